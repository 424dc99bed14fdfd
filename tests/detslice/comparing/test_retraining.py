"""A baseline of several runs, each of which has luck of its own."""

import functools
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from benchmarks import workloads
from detslice.comparing.retraining import PRIOR, mean_of, retraining_error
from detslice.model.verdict import Baseline
from detslice.report import words
from tests.support.scenes import row
from tests.support.world import TWO, WORLD, baseline, blind, evaluate, leads


@functools.cache
def runs():
    """So noisy that a pair of them nearly always differs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workloads, "RUN_NOISE", 0.06)
        return [evaluate(WORLD.retrained(run)) for run in range(13)]


def has_changed(table):
    return table["verdict"].is_in(["regressed", "improved"]).any()


def test_retrainings_that_differ_in_pairs_seldom_alarm_against_five_runs():
    trials = [(runs()[first : first + 5], runs()[first + 5]) for first in range(8)]
    assert sum(has_changed(detslice.compare(five[-1], candidate)) for five, candidate in trials) >= 4
    assert sum("regressed" in detslice.compare(five, candidate)["verdict"] for five, candidate in trials) <= 1


def test_a_harmed_class_is_found_in_that_noise():
    harmed = evaluate(WORLD.retrained(20, handicap=np.array([0, 0.7, 0, 0])))
    assert leads(detslice.compare(runs()[:5], harmed))[0][0].startswith("2")


@pytest.mark.parametrize(
    ("metric", "table", "column"), [("ap", "slice_ap", "ap"), ("recall_at_score", "by_class", "recall")]
)
def test_the_baselines_value_is_the_mean_of_its_runs(metric, table, column):
    whole = {"size": "all", "occlusion": "all", "attribute": "all"} if table == "slice_ap" else {}
    own = [run.table(table).filter(class_name="2", **whole)[column].item() for run in runs()[:3]]
    assert row(detslice.compare(runs()[:3], blind()), class_name="2", metric=metric)["baseline"] == pytest.approx(
        np.mean(own)
    )


def test_false_positives_are_the_mean_of_the_runs_too():
    own = [run.by_class.filter(class_name="2")["fp"].item() / WORLD.size for run in runs()[:3]]
    entry = row(detslice.compare(runs()[:3], blind()), class_name="2", metric="false_positives")
    assert entry["baseline"] == pytest.approx(np.mean(own))


def test_the_order_of_the_runs_changes_nothing():
    assert_frame_equal(detslice.compare(runs()[:4], blind()), detslice.compare(runs()[3::-1], blind()))


@pytest.mark.parametrize("copies", [1, 3])
def test_a_list_of_one_run_however_often_gives_the_table_of_that_run(copies):
    assert_frame_equal(detslice.compare([baseline()] * copies, blind()), detslice.compare(baseline(), blind()))


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ([0], "is not covered"),
        ([0, 0, 0], "is not covered"),
        ([0, 1], "only roughly"),
        ([0, 1, 2], "as 3 runs show it"),
    ],
)
def test_the_method_says_how_far_retraining_is_covered(chosen, said):
    assert said in words.method(detslice.judge([runs()[n] for n in chosen], blind()).verdict)


def test_lost_targets_are_those_that_most_runs_found():
    before = sum((run.targets["outcome"] == "found").cast(int) for run in runs()[:3])
    lost = detslice.lost(runs()[:3], blind(), score=0)
    assert sorted(lost["target"]) == ((before >= 2) & (blind().targets["outcome"] != "found")).arg_true().to_list()


def test_the_error_by_hand():
    # Runs 0.1, 0.2, 0.3 in one group and 0.7, 0.9 in another: squares 0.02 + 0.02, on 3 degrees of freedom.
    # The first row varies 4 times as much as its scatter and the second not at all, so c = (3 - 1) / (4 + 1).
    values = {name: [value, 0.5] for name, value in zip("abcde", (0.1, 0.2, 0.3, 0.7, 0.9), strict=True)}
    table = pl.DataFrame(values | {"scatter": [0.01 / 3, 0.02], "items": [16, 1], "error": 0.1, "metric": "recall"})
    expected = [(0.04 + PRIOR * 0.01 / 3 * 2.6), PRIOR * 0.02 * 1.4]
    errors = retraining_error(table, Baseline(["a", "b", "c"], [["d", "e"]]))
    assert errors.to_list() == pytest.approx([math.sqrt(own / (3 + PRIOR) * 4 / 3) for own in expected])


def squeezed():
    """Every score moves towards 0.5, which changes neither the ranking nor what is found there."""
    return evaluate(WORLD.predictions(0).with_columns(score=0.5 + (pl.col("score") - 0.5) / 2))


def test_a_shift_of_scores_that_changes_nothing_else_is_only_information():
    gate = detslice.judge(baseline(), squeezed())
    changed = gate.verdict.comparisons.filter(~pl.col("verdict").is_in(["no_change", "too_few"]))
    assert (gate.answer, set(changed.select("metric", "verdict").rows())) == (0, {("score", "shifted")})


def test_which_metrics_gate_is_a_setting():
    assert detslice.judge(baseline(), squeezed(), metrics=["score"]).answer == 3
    looser = evaluate(WORLD.predictions(0).with_columns(w=pl.when(TWO).then(pl.col("w") * 1.1).otherwise("w")))
    assert [detslice.judge(baseline(), looser, metrics=[name]).answer for name in ("iou", "recall")] == [3, 0]


@pytest.mark.parametrize(
    ("given", "message"), [([], "from 1 to 100 runs"), (["a"], "not a str"), (None, "not a NoneType")]
)
def test_a_baseline_that_is_no_runs_is_refused(given, message):
    with pytest.raises(detslice.InputError, match=message):
        detslice.compare(given, baseline())


def test_the_mean_of_runs_adds_them_in_order_and_passes_over_nulls():
    values = np.random.default_rng(0).random((10, 200))
    table = pl.DataFrame({f"run {number}": [*run, None, number or None] for number, run in enumerate(values)})
    in_order = functools.reduce(np.add, values) / 10
    assert table.select(mean_of(table.columns)).to_series().to_list() == [*in_order, None, 5]
