"""Oriented boxes, held to shapely and to DOTA's rules written out as a loop."""

import numpy as np
import pytest
import shapely
import torch

import detslice
from detslice.ops import quadrilaterals
from tests.support.scenes import figure, labels, row
from tests.support.shapes import one, random_oriented, rectangle, sized, turned


def scored(targets, predictions, **settings):
    document = labels([one(poly=corners) for corners in targets], sized())
    found = [one(poly=corners, score=0.9 - n / 100) for n, corners in enumerate(predictions)]
    return detslice.evaluate(document, found, shape="oriented", **settings)


def polygon(row):
    return shapely.Polygon(np.reshape(row["poly"], (4, 2)))


def by_the_devkit(document, predictions, label):
    targets = [own for own in document["annotations"] if own["category_id"] == label]
    taken, outcomes = set(), []
    for own in sorted((own for own in predictions if own["category_id"] == label), key=lambda own: -own["score"]):
        near = [target for target in targets if target["image_id"] == own["image_id"]]
        ious = [(polygon(own) & polygon(each)).area / (polygon(own) | polygon(each)).area for each in near]
        best = near[np.argmax(ious)] if ious and max(ious) > 0.5 else None
        if best is None or not best["difficult"]:
            outcomes.append(best is not None and best["id"] not in taken)
            taken.add(best and best["id"])
    hits = np.cumsum(outcomes)
    recall, precision = hits / sum(not own["difficult"] for own in targets), hits / np.arange(1, len(hits) + 1)
    return np.mean([precision[recall >= level].max(initial=0) for level in np.arange(0.0, 1.1, 0.1)])


@pytest.mark.parametrize("seed", range(8))
def test_ap_equals_the_devkits_rule(seed):
    document, predictions = random_oriented(seed)
    result = detslice.evaluate(document, predictions)
    expected = [by_the_devkit(document, predictions, label) for label in (1, 2)]
    assert [figure(result, "AP", name) for name in ("c1", "c2", "all")] == pytest.approx(
        [*expected, np.mean(expected)], abs=1e-9
    )


def random_quadrilaterals(seed):
    """On a coarse grid, so that sides often touch, run together or stand upright; and half of them off it."""
    rng = np.random.default_rng(seed)
    return 5000 + rng.integers(0, 5, (4000, 4, 2)) + rng.random((4000, 4, 2)) * (np.arange(4000) >= 2000)[:, None, None]


@pytest.mark.parametrize("seed", range(3))
def test_shared_area_equals_shapelys_also_for_dented_quadrilaterals(seed):
    corners = random_quadrilaterals(seed)
    corners = corners[shapely.is_valid(shapely.polygons(corners))]
    a, b = corners[:-1], corners[1:]
    expected = shapely.area(shapely.intersection(shapely.polygons(a), shapely.polygons(b)))
    assert quadrilaterals.shared_area(torch.tensor(a), torch.tensor(b)).numpy() == pytest.approx(expected, abs=1e-9)


def test_self_crossing_is_what_shapely_calls_not_simple():
    corners = random_quadrilaterals(0)[2000:]
    assert (
        quadrilaterals.crosses_itself(torch.tensor(corners)).tolist()
        == (~shapely.is_simple(shapely.linearrings(corners))).tolist()
    )


def test_perpendicular_boxes_with_the_same_bounds_score_zero():
    sides = labels([one(poly=turned(60, 60, 80, 10, 45))], sized()), [one(poly=turned(60, 60, 80, 10, -45), score=0.9)]
    assert [figure(detslice.evaluate(*sides, shape=shape)) for shape in ("box", "oriented")] == pytest.approx([1, 0])


def test_dota_needs_an_iou_above_a_half_and_voc_does_not():
    sides = [rectangle(0, 0, 20, 10)], [rectangle(0, 0, 10, 10)]
    assert [figure(scored(*sides, protocol=protocol)) for protocol in ("dota", "voc07")] == pytest.approx([0, 1])


@pytest.mark.parametrize(("found", "levels"), [(3, 3), (5, 6), (6, 6), (7, 7)])
def test_dotas_recall_levels_are_numpys(found, levels):
    targets = [rectangle(12 * n, 0, 10, 10) for n in range(10)]
    assert figure(scored(targets, targets[:found])) == pytest.approx(levels / 11)


def test_the_protocol_is_dota_in_any_format():
    assert scored([rectangle(0, 0, 20, 10)], []).summary.select("protocol", "metric").row(0) == ("dota", "AP")


def test_size_goes_by_the_boxs_own_area():
    assert scored([turned(60, 60, 100, 5, 45)], []).targets.select("area", "size").row(0) == (
        pytest.approx(500),
        "small",
    )


@pytest.mark.parametrize(
    ("w", "h", "degrees", "value"),
    [
        (40, 10, 0, "< 15"),
        (40, 10, -10, "< 15"),
        (40, 10, 175, "< 15"),
        (10, 40, 0, "75 to 105"),
        (40, 10, 30, "15 to 45"),
        (40, 10, 45, "45 to 75"),
        (40, 10, -30, ">= 135"),
        (10, 40, 30, "105 to 135"),
    ],
)
def test_targets_are_sliced_by_the_angle_of_their_long_side(w, h, degrees, value):
    assert row(scored([turned(60, 60, w, h, degrees)], []).slice_ap, attribute="angle", value=value)["targets"] == 1


def test_the_angle_takes_the_users_bins():
    result = scored([turned(60, 60, 40, 10, 30)], [], attributes={"angle": {"bins": [90]}})
    assert row(result.slice_ap, attribute="angle", value="< 90")["targets"] == 1


def test_an_expression_can_use_the_angle():
    result = scored(
        [turned(60, 60, 40, 10, degrees) for degrees in (0, 5, 80)], [], attributes={"level": "abs(angle) < 10"}
    )
    assert row(result.slice_ap, attribute="level", value="true")["targets"] == 2


@pytest.mark.parametrize(("apart", "share"), [(10, 0), (7, 0.3)])
def test_overlap_goes_by_the_oriented_boxes_and_not_by_their_bounds(apart, share):
    side_by_side = [turned(60 + step / 2**0.5, 60 - step / 2**0.5, 80, 10, 45) for step in (0, apart)]
    assert scored(side_by_side, []).targets["overlap"].to_list() == [share, share]


def test_an_iou_of_exactly_a_half_is_not_rounded_below_it():
    def rectangle_along(x, y, length):
        return [0, 0, length * x, length * y, length * x - y, length * y + x, -y, x]

    sides = [(x, y) for x in range(1, 8) for y in range(1, 8)]
    ious = {
        scored([rectangle_along(*side, 2)], [rectangle_along(*side, 1)]).predictions["iou"].item() for side in sides
    }
    assert ious == {0.5}
