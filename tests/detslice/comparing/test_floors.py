import pytest

import detslice
from detslice.comparing.floors import check_floors
from tests.support.scenes import A, B, X, found, row, run, target
from tests.support.world import WORLD, evaluate


def check_floor(result, floor):
    (checked,) = check_floors([floor], result._run.get("rows"), result.scan("slices"), result.scan("slice_ap"))
    return checked


@pytest.mark.parametrize(
    ("floor", "value", "passed"),
    [
        ("c1, heavy occlusion: recall >= 0.4 at score 0.5", 0.5, True),
        ("C1, occlusion=heavy, small: Recall>=0.6", 0.5, False),
        ("heavy: recall >= 1 at score 0.333", 1, True),
        ("weather=rain: precision >= 0.9 at IoU 0.75 and score 0.1", 1, True),
        ("ap50 >= 0.7", 67 / 101, False),
        ("large: recall >= 0.1", None, False),
    ],
)
def test_floors(floor, value, passed):
    targets = [target(A, occlusion=2), target(B, occlusion=2), target(X, occlusion=0)]
    result = check_floor(run(targets, [found(A), found(B, 0.34)], [{"id": 1, "weather": "rain"}]), floor)
    assert (result.value, result.passed, result.problem) == (pytest.approx(value), passed, None)


@pytest.mark.parametrize(
    "floor",
    [
        "dog: recall >= 0.4",
        "recall > 0.4",
        "recall >= 40",
        "small, large: f1 >= 0.1",
        "every class, c1: recall >= 0.1",
        "precision_low >= 0.1",
    ],
)
def test_a_floor_that_cannot_be_checked_fails_and_says_why(floor):
    result = check_floor(run([target(A)], [found(A)]), floor)
    assert (result.passed, bool(result.problem)) == (False, True)


@pytest.mark.parametrize(
    ("floor", "passed", "lowest", "value", "failing"),
    [
        ("every class: recall >= 0.5", True, "c2", 0.5, 0),
        ("Each class: recall >= 0.6", False, "c2", 0.5, 1),
        ("heavy occlusion, every class: recall >= 0.6", True, "c2", 1, 0),
    ],
)
def test_a_floor_on_every_class_is_about_the_lowest_class_that_has_targets(floor, passed, lowest, value, failing):
    # Class 1 is found, class 2 half, though its one hidden target is; class 3 has no targets. Overall recall is 2/3.
    targets = [target(A, occlusion=0), target(B, label=2, occlusion=2), target(X, label=2, occlusion=0)]
    result = check_floor(run(targets, [found(A), found(B, label=2), found(X, label=3)], declared=(1, 2, 3)), floor)
    assert (result.passed, result.lowest_class, result.value, result.failing_classes) == (
        passed,
        lowest,
        value,
        failing,
    )


def test_a_floor_on_a_bound_fails_where_the_figure_itself_would_hold():
    result = evaluate(WORLD.predictions(0), intervals=True)
    overall = row(result.slice_ap)
    between = (overall["ap_low"] + overall["ap"]) / 2
    assert [check_floor(result, f"{name} >= {between:.6f}").passed for name in ("ap", "ap_low")] == [True, False]


def test_a_bound_on_too_few_images_is_undefined_and_fails():
    assert not check_floor(run([target(A)], [found(A)]), "recall_low >= 0").passed


def test_judge_applies_floors_without_a_baseline():
    result = run([target(A), target(B)], [found(A)])
    answers = [
        detslice.judge(None, result, floors=floors).answer for floors in (["recall >= 0.5"], ["recall >= 0.6"], [])
    ]
    assert answers == [0, 3, 4]


def test_judge_refuses_a_mistyped_floor():
    with pytest.raises(detslice.InputError, match="'dog' names no slice"):
        detslice.judge(None, run([target(A)], [found(A)]), floors=["dog: recall >= 0.5"])
