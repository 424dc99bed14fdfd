"""What has changed since the baseline, object by object."""

import numpy as np
import polars as pl
import pytest

import detslice
from detslice.model.selection import Selection
from detslice.query import cases, choosing
from detslice.report import galleries, words
from tests.support.projects import evaluated
from tests.support.scenes import A, B, X, found, labels, one_per_image, row, run, save, target
from tests.support.small_project import IMAGES, bad, document, good

TARGETS = [target(A), target(B)]
NEAR_X, FAR = [302, 300, 20, 20], [400, 400, 20, 20]


def changed(before, now, outcome, **settings):
    baseline, candidate = (run(TARGETS, own, declared=(1, 2), **settings) for own in (before, now))
    return candidate.objects("all", outcome, baseline=baseline)["x"].to_list()


def test_lost_and_gained():
    assert [changed([found(A)], [found(B)], outcome) for outcome in ("lost", "gained")] == [[10], [100]]


@pytest.mark.parametrize(
    ("before", "is_new"),
    [
        ([], True),
        ([found(NEAR_X)], False),
        ([found(NEAR_X, 0.3)], True),  # nobody saw that one
        ([found(NEAR_X, label=2)], True),
        ([found(FAR)], True),
    ],
)
def test_a_false_positive_is_new_unless_the_baseline_made_it_too(before, is_new):
    assert changed([found(A), *before], [found(A), found(X)], "new_false") == [300] * is_new


def test_looser_and_less_sure_have_only_what_fell():
    before, now = [found(A, 0.9), found(B, 0.7)], [found([12, 10, 20, 20], 0.95), found(B, 0.6)]
    assert [changed(before, now, outcome) for outcome in ("looser", "less_sure")] == [[10], [100]]


def test_images_that_were_numbered_anew_are_paired_by_their_files():
    def on_files(names, predictions):
        images = [{"id": number, "file_name": name} for number, name in enumerate(names, 1)]
        return detslice.evaluate(labels([target(A, 1), target(A, 2)], images), predictions)

    baseline, candidate = (
        on_files(["a.jpg", "b.jpg"], [found(X, image=1)]),
        on_files(["b.jpg", "a.jpg"], [found(X, image=1), found(X, image=2)]),
    )
    assert candidate.objects("all", "new_false", baseline=baseline)["image_id"].to_list() == ["1"]


def more_false_positives(baseline, candidate):
    """As the verdict counts them, and as `new_false` lists them."""
    counted = row(detslice.compare(baseline, candidate), metric="false_positives")["delta"] * len(candidate.images)
    return round(counted), len(candidate.objects("all", "new_false", baseline=baseline))


def test_flat_labels_list_no_empty_image_but_a_false_positive_on_one_is_new():
    targets, hits = one_per_image(np.ones(60, dtype=bool))
    on_empty_images = hits.head(50).with_columns(pl.col("image_id") + 100)
    baseline, candidate = (detslice.evaluate(targets, own) for own in (hits, pl.concat([hits, on_empty_images])))
    assert more_false_positives(baseline, candidate) == (50, 50)


def test_a_prediction_whose_label_was_removed_is_not_a_new_false_positive():
    fewer = document() | {"annotations": [own for n, own in enumerate(document()["annotations"]) if n % 2 or n >= 40]}
    candidate = detslice.evaluate(fewer, good() + [found(X, 0.6, image) for image in IMAGES if image > 20])
    new = candidate.objects("all", "new_false", baseline=detslice.evaluate(document(), good()))
    assert new["x"].to_list() == [300] * 40


def test_labels_that_were_saved_again_are_the_same_targets():
    moved = [own | {"bbox": [own["bbox"][0] + 1e-4, *own["bbox"][1:]]} for own in reversed(document()["annotations"])]
    baseline, candidate = (
        detslice.evaluate(document(), bad()),
        detslice.evaluate(document() | {"annotations": moved}, good()),
    )
    assert candidate.objects("all", "gained", baseline=baseline)["x"].round().to_list() == [100] * 60


def test_at_equal_false_positives_changes_are_judged_at_the_verdicts_scores(tmp_path, cli):
    # The same ranking on two scales: at score 0.5 only the candidate keeps anything, but nothing has changed.
    for model, scale in (("old", 0.5), ("new", 1)):
        false = [found(X, scale * image / 100, image) for image in IMAGES]
        evaluated(tmp_path, save(tmp_path, document(), good(0.9 * scale) + false), model=model)
    cli("compare", "old", "new", "--equal-fp")
    stored = detslice.load(tmp_path / "results", "new")
    assert [len(stored.objects("all", outcome)) for outcome in ("lost", "gained", "new_false")] == [0, 0, 0]


def test_a_loss_that_the_baseline_had_only_at_a_low_score_comes_last_and_says_so():
    baseline, candidate = run(TARGETS, [found(A, 0.1), found(B, 0.7)]), run(TARGETS, [found(B, 0.2)])
    lost = candidate.objects("all", "lost", baseline=baseline)
    captions = [case.caption for case in cases.cases(candidate, Selection(outcome="lost"), lost)]
    assert (lost["x"].to_list(), ["only at a low score" in each for each in captions]) == ([100, 10], [False, True])


def test_nothing_is_new_on_an_image_that_the_baseline_lacks():
    baseline = run([target(A)], [found(A)])
    candidate = run([target(A), target(A, 2)], [found(A), found(X, image=2)], image_ids=(1, 2))
    assert candidate.objects("all", "new_false", baseline=baseline).is_empty()


def test_a_regression_in_false_positives_shows_only_new_ones_although_the_old_score_higher():
    old, new = ([found(box, score, image) for image in IMAGES] for box, score in ((X, 0.99), (FAR, 0.6)))
    baseline, candidate = (detslice.evaluate(document(), good() + own) for own in (old, old + new))
    subject = candidate._subject(baseline)
    (lead,) = words.findings(subject.gate.verdict.comparisons, "regressed")
    selection = choosing.first_with_objects(subject, choosing.of_change(lead))
    assert galleries.worst(subject, selection, 6).rows["x"].to_list() == [400] * 6


def test_the_pictured_run_has_found_each_lost_target_that_is_shown_first():
    # Most runs find every hidden target, but the last one only those in the images from 51 on.
    *runs, candidate = (
        detslice.evaluate(document(), predictions)
        for predictions in (good(0.8), good(0.7), good(0.75), good(), bad() + good()[101::2], bad())
    )
    lost = candidate.objects("all", "lost", baseline=runs)
    assert [int(image) > 50 for image in lost["image_id"]] == [True] * 10 + [False] * 50
