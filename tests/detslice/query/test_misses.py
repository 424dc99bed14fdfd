"""One target of class c1, at the box A, and what the predictions around it are taken to mean."""

import pytest

from detslice.model.selection import Selection
from detslice.query import cases, misses
from tests.support.scenes import A, B, found, run, target

LOOSE = [10, 10, 20, 60]  # IoU 1/3 with A


def scene(predictions, **settings):
    """A second target, of class c2, is always found."""
    return run([target(A), target(B, label=2)], [found(B, label=2), *predictions], declared=(1, 2), **settings)


def captions(result):
    return [case.caption for case in cases.cases(result, Selection(outcome="missed"), result.objects())]


@pytest.mark.parametrize(
    ("predictions", "caption"),
    [
        ([], "not detected"),
        ([found(LOOSE, 0.02)], "not detected"),
        ([found(A, 0.49, label=2)], "not detected"),
        ([found(LOOSE, 0.5)], "box is off"),
        ([found(A, 0.6, label=2)], "taken for c2"),
        ([found(A, 0.3)], "score too low (0.30)"),
        ([found(A, 0.3), found(LOOSE, 0.4)], "score too low (0.30)"),
        ([found(A, 0.3), found(LOOSE, 0.8)], "box is off"),
        ([found(A, 0.3), found(LOOSE, 0.8), found(A, 0.6, label=2)], "taken for c2"),
    ],
)
def test_a_miss_is_captioned_by_what_happens_at_the_operating_score(predictions, caption):
    assert captions(scene(predictions)) == [f"c1: {caption}"]


def test_a_wrong_class_must_reach_its_own_deployed_score():
    assert captions(scene([found(A, 0.6, label=2)], deployed={"c2": 0.7})) == ["c1: not detected"]


def test_tides_counts_still_blame_a_faint_loose_box():
    result = scene([found(LOOSE, 0.02)])
    assert result.targets["error"].to_list() == ["localization", None]
    assert misses.counts(result) == {"classification": 0, "localization": 0, "low_score": 0, "no_prediction": 1}
