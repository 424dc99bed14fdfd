import numpy as np
import polars as pl
import pytest
import tidecv
from tidecv.errors import main_errors

import detslice
from benchmarks.workloads import COCO, World
from tests.support.scenes import A, B, X, found, one_per_image, row, run, target

TIDE_TYPES = {
    "classification": main_errors.ClassError,
    "localization": main_errors.BoxError,
    "both": main_errors.OtherError,
    "duplicate": main_errors.DuplicateError,
    "background": main_errors.BackgroundError,
    "missed": main_errors.MissedError,
}


@pytest.mark.parametrize("seed", range(3))
def test_error_counts_equal_tidecvs_and_gains_agree(seed):
    world = World(COCO._replace(classes=4, detections=60), 0.02, seed)
    targets = world.targets.with_columns(iscrowd=0)
    predictions = world.predictions().with_columns(pl.col("score") + pl.int_range(pl.len()) * 1e-10)  # no ties
    truth, guesses = tidecv.Data("truth"), tidecv.Data("guesses")
    for image in world.images["id"]:
        truth.add_image(image, "")
    for image, label, *box in targets.select("image_id", "category_id", *"xywh").rows():
        truth.add_ground_truth(image, label, box)
    for image, label, score, *box in predictions.select("image_id", "category_id", "score", *"xywh").rows():
        guesses.add_detection(image, label, score, box)
    theirs = tidecv.TIDE().evaluate(truth, guesses, mode=tidecv.TIDE.BOX)
    gains = theirs.fix_main_errors()

    errors = detslice.evaluate(targets, predictions, images=world.images).errors
    for name, kind in TIDE_TYPES.items():
        ours = row(errors, error=name)
        assert ours["count"] == len(theirs.error_dict[kind]) > 0
        # tidecv's recall levels are k / 100; ten of COCO's lie just above.
        assert ours["ap_gain"] == pytest.approx(gains[kind] / 100, abs=5e-4)


def test_errors_per_slice_say_why_targets_were_missed():
    targets = [target(A, occlusion=2), target(B, occlusion=2), target(X, occlusion=0)]
    errors = run(targets, [found([20, 10, 20, 20]), found(X, 0.8)]).errors
    loose, unseen = (row(errors, occlusion="heavy", error=name) for name in ("localization", "missed"))
    assert (loose["count"], loose["targets_missed"], loose["ap_gain"]) == (None, 1, pytest.approx(51 / 101))
    assert (unseen["count"], row(errors, error="localization")["confident"]) == (1, 1)


def test_confusions_name_both_classes():
    predictions = [found(A, 0.9, label=2), found(B, 0.2, label=2)]
    assert run([target(A), target(B)], predictions, declared=[1, 2]).confusions.rows() == [("c1", "c2", 2, 1)]


def test_calibration_by_arithmetic():
    # At 0.9 one of two is right; at 0.2, none of one. The gap is (2 x 0.4 + 0.2) / 3.
    table = run([target(A)], [found(A), found(B), found(X, 0.2)]).calibration.filter(class_name="c1", size="small")
    assert table.select("score_low", "predictions", "precision").rows() == [(0.2, 1, 0), (0.9, 2, 0.5)]
    assert table["calibration_error"].to_list() == pytest.approx([1 / 3] * 2)


def test_calibration_is_null_with_a_reason_for_other_scores():
    table = run([target(A)], [found(A, 7)]).calibration
    assert set(table.select("calibration_error", "reason").rows()) == {(None, "scores lie outside 0..1")}


def test_thresholds_by_brute_force():
    rng = np.random.default_rng(0)
    targets, _ = one_per_image(np.ones(600, dtype=bool))
    score = rng.random(600).round(2)
    right = rng.random(600) < score + 0.2
    predictions = targets.with_columns(score=score, x=np.where(right, 10, 300))
    table = detslice.evaluate(targets, predictions).thresholds
    chosen = {entry["goal"]: entry for entry in table.iter_rows(named=True)}
    f1 = {cut: 2 * right[score >= cut].sum() / ((score >= cut).sum() + 600) for cut in score}
    assert (chosen["best_f1"]["score_threshold"], chosen["best_f1"]["f1"]) == pytest.approx(
        max(f1.items(), key=lambda e: e[1])
    )
    for entry in chosen.values():
        kept = right[score >= entry["score_threshold"]]
        assert (entry["tp"], entry["fp"]) == (kept.sum(), (~kept).sum())
    # A promise leaves room for luck: more than two standard errors, and not absurdly more.
    kept = chosen["precision"]["tp"] + chosen["precision"]["fp"]
    assert 2 < (chosen["precision"]["precision"] - 0.8) / np.sqrt(0.8 * 0.2 / kept) < 4
    assert 25 < chosen["false_positives"]["fp"] < 60 - 2 * np.sqrt(60)


def test_a_few_right_predictions_promise_nothing():
    table = detslice.evaluate(*one_per_image(np.ones(5, dtype=bool))).thresholds.filter(goal="precision")
    assert table["score_threshold"].item() is None
    assert "with confidence" in table["reason"].item()
