"""Comparisons between evaluations whose labels differ."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.ops import blocks
from tests.support import small_project
from tests.support.scenes import KEY, A, B, X, found, labels, random_scene, row, run, target
from tests.support.world import TWO, WORLD, baseline, blind, blind_predictions, evaluate, leads

FIGURES = [*KEY, "metric", "targets", "baseline", "candidate"]


def assert_same_figures(table, expected):
    assert_frame_equal(table.select(FIGURES), expected.select(FIGURES), check_row_order=False)


def on_images(predictions, condition):
    images = WORLD.images.filter(condition)
    own = pl.col("image_id").is_in(images["id"].implode())
    return evaluate(predictions.filter(own), images, WORLD.targets.filter(own))


def test_reordered_labels_give_the_same_verdicts_and_leave_nothing_out():
    shuffled = evaluate(blind_predictions(), targets=WORLD.targets.sample(fraction=1, shuffle=True, seed=0))
    verdict = detslice.judge(baseline(), shuffled).verdict
    assert_frame_equal(verdict.comparisons, detslice.compare(baseline(), blind()))
    assert verdict.cautions == []


def test_lost_targets_have_the_candidates_numbers():
    shuffled = evaluate(blind_predictions(), targets=WORLD.targets.reverse())
    lost = detslice.lost(baseline(), shuffled)
    assert_frame_equal(lost.select("image_id", *"xywh"), shuffled.targets[lost["target"]].select("image_id", *"xywh"))


@pytest.mark.parametrize("block_rows", [None, 1])
def test_images_that_one_side_lacks_are_left_out_of_both(monkeypatch, block_rows):
    old, new = pl.col("id") <= 950, pl.col("id") > 30
    expected = detslice.compare(on_images(WORLD.predictions(0), old & new), on_images(blind_predictions(), old & new))
    monkeypatch.setattr(blocks, "BLOCK_ROWS", block_rows or blocks.BLOCK_ROWS)
    verdict = detslice.judge(on_images(WORLD.predictions(0), old), on_images(blind_predictions(), new)).verdict
    assert_frame_equal(verdict.comparisons, expected)
    assert leads(verdict.comparisons)[0][0] == "2, heavy occlusion"
    (said,) = verdict.cautions
    assert ("the 920 images" in said, "50 images and" in said, "and 30 images and" in said) == (True, True, True)


@pytest.mark.parametrize("seed", range(4))
def test_a_changed_label_leaves_out_its_class_in_its_image_and_nothing_else(seed):
    # The reference deletes those cells from the labels and from both files, and evaluates again.
    document, first = random_scene(seed, images=30, packed=False)
    second = random_scene(seed + 50, images=30, packed=False)[1] + first[::2]
    rng = np.random.default_rng(seed)
    moved, dropped = (document["annotations"][n] for n in rng.choice(len(document["annotations"]), 2, replace=False))
    edited = [
        {**entry, "bbox": [1, 2, 30, 40]} if entry is moved else entry
        for entry in document["annotations"]
        if entry is not dropped
    ]
    cells = {(entry["image_id"], entry["category_id"]) for entry in (moved, dropped)}

    def outside(entries):
        return [entry for entry in entries if (entry["image_id"], entry["category_id"]) not in cells]

    shared = {**document, "annotations": outside(document["annotations"])}
    expected = detslice.compare(*(detslice.evaluate(shared, outside(side)) for side in (first, second)))
    table = detslice.compare(
        detslice.evaluate(document, first), detslice.evaluate({**document, "annotations": edited}, second)
    )
    # `overlap` depends on the deleted boxes, so the attributes are not compared.
    assert_same_figures(*(rows.filter(attribute="all") for rows in (table, expected)))


def test_a_newly_labelled_object_does_not_turn_the_baselines_find_into_a_false_positive():
    old = small_project.document()
    new = {**old, "annotations": [*old["annotations"], *(target(X, image) for image in range(1, 21))]}
    finds = [*small_project.good(), *(found(X, image=image) for image in range(1, 21))]
    table = detslice.compare(detslice.evaluate(old, finds), detslice.evaluate(new, finds))
    assert (table["delta"].abs().max(), row(table, metric="recall")["targets"]) == (0, 80)


def test_a_class_that_only_one_side_labels_is_left_out_with_all_its_predictions():
    old = evaluate(WORLD.predictions(0).filter(~TWO), targets=WORLD.targets.filter(~TWO))
    verdict = detslice.judge(old, baseline()).verdict
    assert (set(verdict.comparisons["class_name"]), verdict.comparisons["delta"].abs().max()) == (
        {"all", "1", "3", "4"},
        0,
    )
    assert "No label of '2' is shared" in verdict.cautions[0]


def test_images_that_were_numbered_anew_are_paired_by_file_name():
    old = small_project.document()
    new = labels(
        [{**entry, "image_id": 61 - entry["image_id"]} for entry in old["annotations"]],
        [{**image, "id": 61 - image["id"]} for image in old["images"]],
    )
    half = small_project.good()[:60]
    renumbered = [{**entry, "image_id": 61 - entry["image_id"]} for entry in half]
    assert detslice.lost(detslice.evaluate(old, half), detslice.evaluate(new, renumbered, join="id")).is_empty()


def test_objects_are_sliced_as_the_candidates_labels_describe_them():
    before = run([target(A, occlusion=0), target(B, occlusion=0)], [found(A), found(B)])
    after = run([target(A, occlusion=0), target(B, occlusion=2)], [found(A)])
    entry = row(detslice.compare(before, after), occlusion="heavy", metric="ap")
    assert (entry["targets"], entry["baseline"], entry["candidate"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda: run([target(X)], []), "share no target"),
        (lambda: run([target(A, 2)], [], [2]), "share no image"),
        (lambda: run([target(A), target(B)], [], iou=0.75), "`iou` differs"),
        (lambda: run([target(A), target(B)], [], sizes={"edges": [5, 10]}), "`sizes` differs"),
    ],
)
def test_evaluations_that_share_nothing_are_refused(other, reason):
    with pytest.raises(detslice.InputError, match=reason):
        detslice.compare(run([target(A), target(B)], [found(A)]), other())


def test_compare_logs_what_was_left_out(caplog, monkeypatch):
    monkeypatch.setattr(detslice.model.progress.log, "propagate", True)
    detslice.compare(on_images(WORLD.predictions(0), pl.col("id") <= 950), baseline())
    assert "leaves out 50 images" in caplog.text


def redrawn(where):
    return WORLD.targets.with_columns(w=pl.when(where).then(pl.col("w") + 0.5).otherwise("w"))


def test_a_redrawn_class_is_named_and_its_missing_false_positives_are_no_improvement():
    candidate = evaluate(WORLD.predictions(0).filter(~TWO), targets=redrawn(TWO))
    verdict = detslice.judge(baseline(), candidate).verdict
    assert ("No label of '2'" in verdict.cautions[0], "improved" in verdict.comparisons["verdict"]) == (True, False)
    assert detslice.judge(baseline(), candidate, margin=0.02).answer == 4


def test_labels_of_which_little_is_left_cannot_tell():
    candidate = evaluate(WORLD.predictions(0), targets=redrawn(pl.col("image_id") % 4 > 0))
    assert detslice.judge(baseline(), candidate).answer == 4
