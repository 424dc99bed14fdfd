"""Masks, held to pycocotools and to bitmaps."""

import numpy as np
import polars as pl
import pytest
from pycocotools import mask
from scipy import ndimage

import detslice
from detslice.geometry.boundary import boundary_ious
from detslice.ops import bitmaps, runs
from tests.support.scenes import figure, labels, row
from tests.support.shapes import (
    HEIGHT,
    WIDTH,
    block,
    by_pycocotools,
    one,
    pixels_of,
    random_masks,
    rectangle,
    rle,
    sized,
    summary_of,
)


def scored(targets, predictions, **settings):
    return detslice.evaluate(labels(targets, sized()), predictions, shape="mask", **settings)


def iou_of(target, prediction, **settings):
    result = scored([one(segmentation=rle(target))], [one(segmentation=rle(prediction), score=0.9)], **settings)
    return result.predictions["iou"].item()


def random_bitmaps(seed, count=40):
    """From single specks to nearly full, in sizes of their own, so that runs are of every length."""
    rng = np.random.default_rng(seed)
    height, width = rng.choice([1, 7, 300]), rng.choice([1, 9, 400])
    return [rng.random((height, width)) < rng.choice([0, 1e-4, 0.01, 0.5, 0.9999, 1]) for _ in range(count)]


@pytest.mark.parametrize("seed", range(16))
def test_summary_equals_pycocotools(seed):
    document, predictions = random_masks(seed, with_boxes=seed % 2)
    result = detslice.evaluate(document, predictions, shape="mask")
    assert summary_of(result) == pytest.approx(by_pycocotools(document, predictions, "segm"), abs=1e-9)


def test_the_comparison_with_pycocotools_can_fail():
    document, predictions = random_masks(0, with_boxes=True)
    as_boxes = detslice.evaluate(document, predictions)
    assert figure(as_boxes) != pytest.approx(by_pycocotools(document, predictions, "segm")["AP"], abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_measures_equal_pycocotools(seed, monkeypatch):
    monkeypatch.setattr(runs, "CHUNK", 500)
    encoded = [rle(pixels) for pixels in random_bitmaps(seed)]
    height, width = encoded[0]["size"]
    measured = runs.measure(pl.Series([own["counts"] for own in encoded]), pl.Series([height] * len(encoded)))
    expected = [(height * width, mask.area(own), *mask.toBbox(own)) for own in encoded]
    assert measured.rows() == expected


@pytest.mark.parametrize("seed", range(12))
def test_shared_pixels_equal_those_of_bitmaps(seed, monkeypatch):
    monkeypatch.setattr(runs, "CHUNK", 500)
    pixels = random_bitmaps(seed, 12)
    texts = pl.Series([rle(own)["counts"] for own in pixels])
    a, b = np.random.default_rng(seed).integers(12, size=(2, 40))
    assert runs.shared_pixels(texts, texts, a, b).tolist() == [
        (pixels[i] & pixels[j]).sum() for i, j in zip(a, b, strict=True)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_patch_holds_the_masks_pixels_and_is_encoded_back(seed):
    for pixels in random_bitmaps(seed, 8):
        patch, _ = bitmaps.patch_of(rle(pixels)["counts"], len(pixels))
        lengths = bitmaps.encode_patch(patch, *pixels.shape)["counts"]
        assert runs.encode(np.array(lengths)) == rle(pixels)["counts"]


@pytest.mark.parametrize("seed", range(5))
def test_damaged_text_never_changes_the_measures_of_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    noise = [bytes(rng.integers(40, 120, rng.integers(0, 30)).astype(np.uint8)).decode() for _ in range(60)]
    good = rle(block(10, 20, 30, 40))["counts"]
    measured = runs.measure(pl.Series([text for bad in noise for text in (bad, good)]), pl.Series([HEIGHT] * 120))
    assert set(measured[1::2].rows()) == {(HEIGHT * WIDTH, 1200, 10, 20, 30, 40)}
    assert HEIGHT * WIDTH not in measured[::2]["total"]


def test_the_square_from_2_to_6_has_16_pixels():
    assert scored([one(segmentation=[rectangle(2, 2, 4, 4)])], []).targets["area"].item() == 16


def test_masks_that_share_a_box_and_no_pixel_score_zero():
    ring, hole = block(10, 10, 60, 60) & ~block(12, 12, 56, 56), block(12, 12, 56, 56)
    box = {"bbox": [10, 10, 60, 60]}
    sides = labels([one(segmentation=rle(ring), **box)], sized()), [one(segmentation=rle(hole), score=0.9, **box)]
    assert [figure(detslice.evaluate(*sides, shape=shape)) for shape in ("box", "mask")] == [1, 0]


def test_a_stated_box_does_not_hide_a_mask_that_lies_outside_it():
    pixels = rle(block(80, 60, 30, 30))
    assert figure(scored([one(segmentation=pixels)], [one(segmentation=pixels, bbox=[0, 0, 5, 5], score=0.9)])) == 1


def test_a_polygon_that_crosses_itself_is_filled_as_pycocotools_fills_it():
    bow_tie = [[10, 10, 60, 60, 60, 10, 10, 60, 5, 35]]
    result = scored([one(segmentation=bow_tie)], [one(segmentation=rle(pixels_of(bow_tie)), score=0.9)])
    assert result.predictions["iou"].item() == 1


def test_a_sliver_beside_an_objects_real_part_is_passed_over():
    assert scored([one(segmentation=[[1, 1, 2, 2], rectangle(10, 10, 5, 5)])], []).targets["area"].item() == 25


def test_a_false_mask_has_the_size_of_its_pixels():
    thin = block(0, 0, 100, 100) & ~block(1, 1, 99, 99)  # 199 pixels in a large box
    assert (
        scored([one(segmentation=rle(block(110, 0, 9, 9)))], [one(segmentation=rle(thin), score=0.9)])
        .predictions["size"]
        .item()
        == "small"
    )


def test_errors_go_by_the_masks():
    whole = block(10, 10, 40, 40)
    result = scored([one(segmentation=rle(whole))], [one(segmentation=rle(whole & ~block(12, 12, 36, 36)), score=0.9)])
    assert result.predictions.select("outcome", "iou").row(0) == ("localization", (1600 - 36**2) / 1600)


def test_slices_of_all_objects_have_the_official_ap_where_no_cap_cuts():
    document, predictions = random_masks(3)
    predictions = [own for own in predictions if own["image_id"] > 1]
    expected = by_pycocotools(document, predictions, "segm")["AP"]
    assert row(detslice.evaluate(document, predictions).slice_ap)["ap"] == pytest.approx(expected, abs=1e-9)


def band(pixels):
    """As the paper's own code has it: erode by a 3 x 3 square, 2% of the diagonal times."""
    steps = max(1, round(0.02 * np.hypot(*pixels.shape)))
    return pixels & ~ndimage.binary_erosion(pixels, np.ones((3, 3)), iterations=steps, border_value=0)


@pytest.mark.parametrize("seed", range(8))
def test_boundary_iou_is_the_lesser_of_the_bands_and_the_masks(seed):
    rng = np.random.default_rng(seed)
    target = block(*rng.integers(0, 40, 2), 90, 90) & ~block(*rng.integers(50, 70, 2), 9, 9)
    prediction = np.roll(target, rng.integers(0, 4, 2), (0, 1))
    ious = [(a & b).sum() / (a | b).sum() for a, b in ((target, prediction), (band(target), band(prediction)))]
    assert iou_of(target, prediction, boundary_iou=True) == min(ious)


@pytest.mark.parametrize("seed", range(4))
def test_the_bands_of_ragged_masks_on_images_of_many_sizes_are_those_of_bitmaps(seed):
    rng, pixels = np.random.default_rng(seed), []
    for size in rng.integers(20, 260, (15, 2)):
        field = ndimage.gaussian_filter(rng.random(size), 12)
        pixels += [field >= np.quantile(field, share) for share in rng.choice([0, 0.2, 0.3, 0.6], 2)]
    rows = [(rle(own)["counts"], *own.shape) for own in pixels]
    masks = pl.DataFrame(rows, ["mask", "mask_height", "mask_width"], orient="row")
    expected = [
        (band(a) & band(b)).sum() / (band(a) | band(b)).sum() for a, b in zip(pixels[::2], pixels[1::2], strict=True)
    ]
    assert boundary_ious(masks, masks, np.arange(0, 30, 2), np.arange(1, 30, 2)).tolist() == expected


def test_boundary_iou_leaves_a_crowd_its_usual_rule():
    targets = [one(segmentation=rle(block(0, 0, 100, 100)), iscrowd=1)]
    result = scored(targets, [one(segmentation=rle(block(40, 40, 20, 20)), score=0.9)], boundary_iou=True)
    assert result.predictions["outcome"].item() == "ignored"
