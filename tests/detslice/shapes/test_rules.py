"""Bad shapes are rows that break named rules."""

import math

import pytest

import detslice
from detslice import InputError
from tests.support.scenes import figure, labels
from tests.support.shapes import HEIGHT, WIDTH, block, one, pose, rectangle, rle, sized

RUNS = rle(block(10, 10, 40, 40))
GOOD = {
    "mask": {"segmentation": RUNS},
    "oriented": {"poly": rectangle(10, 10, 40, 20)},
    "keypoints": {"keypoints": pose()},
}
BAD = [
    *(("mask", value, "empty_shape") for value in (None, [], [[]], [[1, 1, 5, 5]])),
    ("mask", [[1, 1, 5, 5, 1, 5, 7]], "wrong_point_count"),
    *(("mask", [[1, 1, 5, 5, 1, far]], "invalid_points") for far in (math.nan, math.inf, 1e8, None, "x")),
    ("mask", rle(block(10, 10, 40, 40).T), "wrong_mask_size"),
    *(
        ("mask", RUNS | {"counts": counts}, "invalid_mask")
        for counts in (RUNS["counts"][:-9], "", "b'ab'", "é1", None, [5, -1], [9, 9])
    ),
    ("mask", {"counts": RUNS["counts"]}, "invalid_mask"),
    ("oriented", None, "empty_shape"),
    ("oriented", [0, 0, 9, 0, 9, 9], "wrong_point_count"),
    ("oriented", [0, 0, 9, 0, 9, 9, 0, math.nan], "invalid_points"),
    ("oriented", [0, 0, 9, 9, 9, 0, 0, 9], "self_crossing"),
    ("keypoints", [], "empty_shape"),
    ("keypoints", pose()[:-3], "wrong_point_count"),
    ("keypoints", pose()[:-1], "wrong_point_count"),
    ("keypoints", [math.inf, *pose()[1:]], "invalid_points"),
]


@pytest.mark.parametrize("side", ["targets", "predictions"])
@pytest.mark.parametrize(("shape", "value", "rule"), BAD)
def test_a_bad_shape_is_set_aside_under_its_rule_and_the_rest_is_scored(shape, value, rule, side):
    good = one(**GOOD[shape], score=0.9)
    rows = {"targets": [good, good], "predictions": [good, good]}
    rows[side].insert(1, good | dict.fromkeys(GOOD[shape], value))
    result = detslice.evaluate(
        labels(rows["targets"], sized()), rows["predictions"], shape=shape, on_invalid="drop", protocol="coco"
    )
    assert (result.rejected.select("side", "row", "rule").rows(), figure(result)) == ([(side, 1, rule)], 1)


def test_a_bad_shape_stops_the_evaluation_by_default():
    with pytest.raises(InputError, match=r"wrong_mask_size, 1 row: the mask has another size.*\n.*index 0: image '1'"):
        detslice.evaluate(labels([one(segmentation=RUNS)], sized(height=WIDTH, width=HEIGHT)), [], shape="mask")


def test_a_prediction_without_pixels_is_a_false_positive():
    empty = one(segmentation=rle(block(0, 0, 0, 0)), score=0.9)
    assert (
        detslice.evaluate(labels([one(segmentation=RUNS)], sized()), [empty]).predictions["outcome"].item()
        == "background"
    )


def test_polygons_need_their_images_size():
    with pytest.raises(InputError, match="size, which is unknown for '1'"):
        detslice.evaluate(labels([one(segmentation=[rectangle(1, 1, 5, 5)])]), [], shape="mask")


def test_run_lengths_give_an_image_its_size():
    result = detslice.evaluate(
        labels([one(segmentation=[rectangle(10, 10, 40, 40)])]), [one(segmentation=RUNS, score=0.9)]
    )
    assert (figure(result), result.images.select("height", "width").row(0)) == (1, (HEIGHT, WIDTH))


def test_an_image_too_large_for_run_lengths_is_refused():
    with pytest.raises(InputError, match="An image with masks has from 1 to 2,147,483,647 pixels"):
        detslice.evaluate(
            labels([one(segmentation=[rectangle(1, 1, 5, 5)])], sized(height=10**5, width=10**5)), [], shape="mask"
        )


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("segmentation", [[0, 0, 40, 0, 0, 40]], [[40, 40, 40, 0, 0, 40]]),
        ("poly", [20, 0, 40, 9, 20, 40, 0, 9], [20, 0, 40, 30, 20, 40, 0, 30]),
    ],
)
def test_two_shapes_with_the_same_bounds_are_no_duplicates(key, first, second):
    targets = [one(**{key: value}) for value in (first, second, first)]
    assert (
        detslice.evaluate(
            labels(targets, sized()), [], shape="oriented" if key == "poly" else "mask"
        ).account.targets.duplicates
        == 1
    )


def test_very_long_runs_are_an_invalid_mask():
    huge = one(segmentation=RUNS | {"counts": [2_000_000_000, 2_000_000_000, 0, 0] * 100})
    assert (
        detslice.evaluate(labels([huge], sized()), [], shape="mask", on_invalid="drop").rejected["rule"].item()
        == "invalid_mask"
    )


@pytest.mark.parametrize(
    ("shape", "fields", "remark"),
    [
        ("mask", {"segmentation": rle(block(1, 1, 5, 5).T)}, r"size \[160, 120\], not \[120, 160\]"),
        ("keypoints", {"keypoints": pose()[:-3]}, "48 numbers, not the 51 of 17 joints"),
    ],
)
def test_the_message_gives_what_a_shape_has_and_what_it_should_have(shape, fields, remark):
    with pytest.raises(InputError, match=remark):
        detslice.evaluate(labels([one(**GOOD[shape])], sized()), [one(**fields, score=0.9)], shape=shape)


def test_numbers_that_no_figure_uses_may_be_missing():
    target, prediction = [math.nan, math.nan, 0, *pose()[3:]], [*pose()[:-1], None]
    assert (
        figure(detslice.evaluate(labels([one(keypoints=target)], sized()), [one(keypoints=prediction, score=0.9)])) == 1
    )
