"""What has changed since the baseline, object by object."""

import pytest

import detslice
from detslice.query import choosing
from detslice.report import galleries, words
from tests.support.scenes import A, B, X, found, labels, run, target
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
    def evaluated(names, predictions):
        images = [{"id": number, "file_name": name} for number, name in enumerate(names, 1)]
        return detslice.evaluate(labels([target(A, 1), target(A, 2)], images), predictions)

    baseline, candidate = (
        evaluated(["a.jpg", "b.jpg"], [found(X, image=1)]),
        evaluated(["b.jpg", "a.jpg"], [found(X, image=1), found(X, image=2)]),
    )
    assert candidate.objects("all", "new_false", baseline=baseline)["image_id"].to_list() == ["1"]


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
