import math

import pytest

import detslice
from tests.support.scenes import A, B, figure, found, labels, run, save, target


@pytest.mark.parametrize(
    ("rule", "bad_target", "bad_prediction"),
    [
        ("not_finite", None, found([math.nan] * 4)),
        ("not_finite", None, found([0, 0, math.inf, 1])),
        ("not_finite", target([1, 2, 3]), None),
        ("not_finite", target([1, 2, "wide", 4]), None),
        ("negative_size", target([10, 30, 20, -20], area=-400), None),
        ("negative_size", None, found([10, 30, -20, 20])),
        ("invalid_score", None, found(B, math.nan)),
        ("invalid_score", None, target(B)),
        ("invalid_area", target(B, area=-1), None),
        ("unknown_image", target(B, image=5), None),
        ("unknown_image", None, found(B, image=5)),
        ("unknown_class", target(B, label=9), None),
        ("unknown_class", None, found(B, label=None)),
    ],
)
def test_an_invalid_row_stops_the_evaluation_or_is_set_aside(tmp_path, rule, bad_target, bad_prediction):
    targets, predictions = (
        [target(A), *filter(None, [bad_target])],
        [found(A), *filter(None, [bad_prediction])],
    )
    paths = save(tmp_path, labels(targets), predictions)
    culprit = paths[0 if bad_target else 1]
    with pytest.raises(detslice.InputError) as refusal:
        detslice.evaluate(*paths)
    for part in (f"{rule}, 1 row", f"{culprit}, index 1", "on_invalid='drop'"):
        assert part in str(refusal.value)
    result = detslice.evaluate(*paths, on_invalid="drop")
    assert result.rejected.select("file", "row", "rule").rows() == [(str(culprit), 1, rule)]
    assert figure(result) == 1
    assert "Set aside 1 invalid row" in result.notes[0]


def test_flat_and_protruding_boxes_are_kept_and_counted():
    boxes = [[-5, 10, 20, 20], [50, 50, 20, 0]]
    image = {"id": 1, "width": 100, "height": 100}
    result = run([target(box) for box in boxes], [found(boxes[0]), found(boxes[1], 0.8)], [image])
    assert figure(result) == pytest.approx(51 / 101)
    assert result.targets["x"][0] == -5
    assert ["no area" in result.notes[0], "outside the image" in result.notes[1]] == [True, True]


def test_rows_outside_the_chosen_images_and_classes_are_left_out_not_rejected():
    targets = [target(A), target(B, 2), target(B, label=2)]
    predictions = [found(A), found([math.nan] * 4, image=2), found(B, image=77), found(B, label=55)]
    result = run(targets, predictions, [1, 2], [1, 2], images=[1], classes=["c1"])
    assert (len(result.targets), len(result.predictions), len(result.rejected)) == (1, 1, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"on_invalide": "drop"}, "unknown key 'on_invalide'; did you mean 'on_invalid'"),
        ({"iou": 50}, "iou: Input should be less than or equal to 1"),
        ({"sizes": {"edges": [9, 3]}}, "must rise"),
        ({"classes": ["dog"]}, "the classes are 'c1'"),
        ({"images": [1, 4]}, "names 1 image that targets does not have"),
        ({"attributes": {"wether": {}}}, "no attribute 'wether'"),
        ({"protocol": "imagenet"}, "Unknown protocol"),
        ({"device": "tpu"}, "Unknown device"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(detslice.InputError, match=message):
        run([target(A)], [found(A)], **settings)
