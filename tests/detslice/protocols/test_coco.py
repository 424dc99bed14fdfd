import numpy as np
import pytest

import detslice
from detslice.model.settings import COCO_IOUS
from detslice.ops import blocks
from detslice.slices.curves import RECALL_LEVELS
from tests.support import reference
from tests.support.scenes import A, B, X, figure, found, random_scene, row, run, target


def summary_of(result, class_name="all"):
    return dict(result.summary.filter(class_name=class_name).select("metric", "value").rows())


@pytest.mark.parametrize("seed", range(25))
def test_summary_equals_pycocotools(seed):
    document, predictions = random_scene(seed)
    result = detslice.evaluate(document, predictions)
    assert summary_of(result) == pytest.approx(reference.twelve(document, predictions), abs=1e-9)
    label = seed % 3 + 1
    expected = reference.twelve(document, predictions, catIds=[label])
    assert summary_of(result, f"c{label}") == pytest.approx(expected, abs=1e-9)


def test_the_comparison_with_pycocotools_can_fail():
    document, predictions = random_scene(0)
    result = detslice.evaluate(document, predictions[::-1])  # only ties are ordered differently
    assert summary_of(result) != pytest.approx(reference.twelve(document, predictions), abs=1e-9)


def test_summary_is_the_same_class_by_class(monkeypatch):
    scene = random_scene(3)
    whole = detslice.evaluate(*scene).summary
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1)
    assert detslice.evaluate(*scene).summary.equals(whole)


def test_thresholds_are_numpys_floats():
    assert list(COCO_IOUS) == np.linspace(0.5, 0.95, 10).tolist()
    assert RECALL_LEVELS.tolist() == np.linspace(0, 1, 101).tolist()


def test_on_equal_iou_the_later_target_wins():
    left, right = target([0, 0, 10, 10]), target([4, 0, 10, 10])
    predictions = [found([2, 0, 10, 10], 0.9), found([0, 0, 10, 10], 0.8)]
    assert figure(run([left, right], predictions), "AP50") == 1
    assert figure(run([right, left], predictions), "AP50") == pytest.approx(51 / 101)


def test_no_predictions_score_zero_and_absent_sizes_are_null():
    result = run([target(A)], [])
    assert [figure(result, name) for name in ("AP", "AR100", "APm", "APl")] == [0, 0, None, None]


def test_an_image_without_predictions_counts():
    result = run([target(A, 1), target(A, 2)], [found(A)], [1, 2])
    assert (figure(result), figure(result, "AR100")) == pytest.approx((51 / 101, 0.5))


def test_an_image_without_targets_counts():
    assert figure(run([target(A)], [found(A, 0.8), found(A, 0.9, image=2)], [1, 2])) == 0.5


def test_equal_scores_rank_by_image_number_then_file_order():
    result = run([target(A)], [found(A, 1), found(X, 1)])
    assert (figure(result), figure(run([target(A)], [found(X, 1), found(A, 1)]))) == (1, 0.5)
    assert "tied" in result.notes[0]
    assert result.by_threshold["precision"].max() == 0.5
    assert figure(run([target(A, 9)], [found(X, 1, 10), found(A, 1, 9)], [10, 9])) == 1
    assert figure(run([target(A, 10)], [found(A, 1, 10), found(X, 1, 9)], [10, 9])) == 0.5


def test_the_cap_applies_per_class_to_the_summary_alone_and_is_announced():
    boxes = [[30 * n, 0, 20, 20] for n in range(150)]
    targets, predictions = [target(box) for box in boxes], [found(box, 1 - box[0] / 1e4) for box in boxes]
    result = run(targets, predictions)
    assert (figure(result), figure(result, "AR100")) == pytest.approx((67 / 101, 2 / 3))
    assert "cut 50 predictions" in result.notes[-1]
    assert row(result.slice_ap)["ap"] == pytest.approx(1)
    assert figure(run(targets, predictions, max_detections=300)) == 1
    for rows_ in (targets, predictions):
        for entry in rows_[::2]:
            entry["category_id"] = 2
    assert figure(run(targets, predictions, declared=[1, 2])) == 1


def test_late_false_positives_cost_no_ap_but_show_in_the_counts():
    result = run([target(A)], [found(A), *[found(X, 0.5)] * 9])
    assert figure(result) == 1
    assert row(result.slices, iou_threshold=0.5, score_threshold=0.5)["precision"] == 0.1


def test_the_curve_is_not_extended_to_recall_one():
    assert figure(run([target(A), target(B)], [found(A)])) == pytest.approx(51 / 101)
    assert figure(run([target(A), target(B)], [found(A), found(B, 0.8)])) == 1


def test_an_iou_of_exactly_point_nine_matches_and_can_be_looked_up():
    result = run([target([0, 0, 10, 10])], [found([0, 0, 10, 9])])
    assert figure(result) == pytest.approx(0.9)
    assert row(result.slices, iou_threshold=0.9, score_threshold=0.15)["tp"] == 1


def test_the_ignore_flag_is_honoured():
    assert figure(run([target(A), target(B, ignore=1, iscrowd=0)], [found(A)])) == 1


def test_other_sizes_are_not_false_positives():
    large = [200, 200, 150, 150]
    result = run([target(A), target(large)], [found(large, 0.9), found(A, 0.8)])
    assert (figure(result, "APs"), figure(result, "APl")) == (1, 1)
    result = run([target([0, 0, 30, 30])], [found([0, 0, 34, 34])])
    assert (figure(result, "APs"), row(result.slice_ap, size="small")["ap"]) == pytest.approx((0.6, 0.6))


def test_a_box_on_the_edge_is_two_sizes_for_coco_and_one_in_slices():
    result = run([target([0, 0, 32, 32])], [found([0, 0, 32, 32])])
    assert (figure(result, "APs"), figure(result, "APm")) == (1, 1)
    assert result.by_size["size"].to_list() == ["medium"]


def test_the_area_field_decides_a_targets_size():
    result = run([target([0, 0, 60, 60], area=900)], [found([0, 0, 60, 60])])
    assert (figure(result, "APs"), figure(result, "APm")) == (1, None)
