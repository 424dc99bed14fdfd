"""The scores at which two models are compared: their scales, their cuts, and equal false positives."""

import polars as pl
import pytest

import detslice
from detslice.report import words
from tests.support.scenes import A, X, found, row, run, target
from tests.support.world import WORLD, baseline, evaluate, leads

SCORE = pl.col("score")


def rescored(score, model=0):
    return evaluate(WORLD.predictions(model).with_columns(score=score))


def with_one_score(stray, others):
    return pl.when(pl.int_range(pl.len()) == 0).then(stray).otherwise(others)


@pytest.mark.parametrize("stray", [1.0000001, 37, 1e9, -3])
def test_a_stray_score_does_not_hide_that_all_others_were_halved(stray):
    halved = rescored(with_one_score(stray, SCORE / 2))
    table = detslice.compare(baseline(), halved)
    assert (halved.catalog.usual_score, row(table, metric="recall_at_score")["verdict"]) == (0.5, "regressed")


@pytest.mark.parametrize("stray", [100.00001, 1e9])
def test_a_stray_score_does_not_move_a_scale_in_percent(stray):
    assert rescored(with_one_score(stray, SCORE * 100)).catalog.usual_score == 50


def test_a_stray_score_is_noted():
    assert any("do not set the scale: 1 prediction" in note for note in rescored(with_one_score(37, SCORE)).notes)


@pytest.mark.parametrize(("factor", "answer", "scale"), [(100, 0, "0 to 100"), (50, 3, "0 to 50")])
def test_scores_in_percent_are_compared_at_50_and_the_change_of_scale_is_said(factor, answer, scale):
    gate = detslice.judge(baseline(), rescored(SCORE * factor))
    assert (gate.answer, f"the candidate's from {scale}" in gate.verdict.cautions[0]) == (answer, True)


def test_halved_scores_in_percent_are_held_to_the_baselines_operating_score():
    gate = detslice.judge(rescored(SCORE * 100), rescored(SCORE * 50))
    assert (gate.answer, "scale of the scores has changed" in gate.verdict.cautions[0]) == (3, True)


LOGITS = ((SCORE + 1e-6) / (1 - SCORE + 1e-6)).log()


@pytest.mark.parametrize(
    ("options", "answer"), [({}, 4), ({"metrics": ["ap", "recall"]}, 0), ({"equal_false_positives": True}, 0)]
)
def test_scores_on_an_unknown_scale_cannot_pass_a_gate_that_needs_an_operating_score(options, answer):
    assert detslice.judge(baseline(), rescored(LOGITS), **options).answer == answer


def another_detector(model=0):
    """As good as the baseline, but with lower scores, and in a file that was cut much higher."""
    return WORLD.predictions(model).filter(SCORE >= 0.2).with_columns(score=SCORE * 0.7)


@pytest.mark.parametrize("order", [1, -1])
def test_equal_detectors_whose_files_were_cut_differently_do_not_regress_either_way(order):
    gate = detslice.judge(*[baseline(), evaluate(another_detector())][::order])
    assert (gate.answer, "cut at different scores" in gate.verdict.cautions[0]) == (0, True)
    assert gate.verdict.comparisons.filter(attribute="all", size="all", occlusion="all")["delta"].abs().max() < 1e-3


def test_at_equal_false_positives_both_have_as_many_as_the_one_with_more():
    other = evaluate(another_detector(1))
    entry = row(detslice.compare(baseline(), other), metric="false_positives")
    most = max(side.by_threshold.filter(score_threshold=0.5)["fp"].item() for side in (baseline(), other))
    assert [entry["baseline"], entry["candidate"]] == pytest.approx([most / WORLD.size] * 2, abs=2 / WORLD.size)


def test_a_worse_detector_still_regresses_at_equal_false_positives():
    assert detslice.judge(baseline(), evaluate(another_detector().filter(pl.col("image_id") % 4 > 0))).answer == 3


def test_own_scores_can_be_insisted_on_and_the_cut_is_still_noticed():
    gate = detslice.judge(baseline(), evaluate(another_detector()), equal_false_positives=False)
    assert (gate.answer, "cut at different scores" in gate.verdict.cautions[0]) == (3, True)


def test_stated_operating_scores_are_kept():
    pair = [evaluate(rows, score=0.5) for rows in (WORLD.predictions(0), another_detector())]
    assert {metric for _, metric in leads(detslice.compare(*pair))} == {"recall_at_score"}


@pytest.mark.parametrize(
    "broken",
    [
        lambda rows: rows.with_columns(score=SCORE / 2),
        lambda rows: rows.with_columns(score=SCORE / 2).filter(SCORE >= 0.05),
        lambda rows: rows.with_columns(score=SCORE**3),
        lambda rows: rows.filter(SCORE >= 0.7),
        lambda rows: rows.with_columns(score=SCORE * 0.4).filter(SCORE >= 0.1),
        lambda rows: rows.head(0),
    ],
    ids=["halved", "halved under the same cut", "cubed", "cut above the operating score", "shrunk and cut", "empty"],
)
def test_a_broken_model_is_not_taken_for_another_detector(broken):
    rows = WORLD.predictions(0).filter(SCORE >= 0.05)
    assert detslice.judge(evaluate(rows), evaluate(broken(rows))).answer == 3


def test_fewer_false_positives_from_finding_less_are_no_improvement():
    gate = detslice.judge(baseline(), evaluate(WORLD.predictions(0).filter(pl.col("image_id") % 3 == 0)))
    table = gate.verdict.comparisons
    assert (row(table, metric="false_positives")["verdict"], "improved" in table["verdict"]) == ("shifted", False)


def test_more_false_positives_from_finding_more_as_precisely_are_no_regression():
    def model(finds, false):
        rows = [*(found(A, image=n) for n in range(finds)), *(found(X, 0.6, n) for n in range(false))]
        return run([target(A, n) for n in range(300)], rows, range(300))

    verdicts = [
        row(detslice.compare(model(100, 20), model(300, false)), metric="false_positives")["verdict"]
        for false in (60, 90)
    ]
    assert verdicts == ["shifted", "regressed"]


def test_the_headline_says_the_size_first():
    # Of 300 targets a third is still found, which is 34 of AP's 101 points.
    def model(finds):
        return run([target(A, n) for n in range(300)], [found(A, image=n) for n in range(finds)], range(300))

    assert words.headline(detslice.judge(model(300), model(100))) == "AP fell by 66%, from 1.000 to 0.337: 1 regression"


def test_a_failed_floor_is_not_headlined_as_no_regression():
    assert words.headline(detslice.judge(baseline(), baseline(), floors=["recall >= 0.99"])) == "1 failed floor"


def test_rows_that_only_repeat_others_are_not_listed():
    unlabelled = [evaluate(WORLD.predictions(model), targets=WORLD.targets.drop("occlusion")) for model in (0, 1)]
    table = detslice.compare(*unlabelled)
    assert (set(table["occlusion"]), set(table["size"])) == ({"all"}, {"all", "small", "medium", "large"})


def test_a_size_that_holds_every_target_keeps_only_the_rows_that_false_positives_can_change():
    result = run([target(A)], [found(A)])
    assert set(detslice.compare(result, result).filter(size="small")["metric"]) == {"ap", "false_positives"}


def test_a_margin_is_about_the_files_as_they_are():
    assert detslice.judge(baseline(), evaluate(another_detector()), margin=0.02).answer == 3


@pytest.mark.parametrize("score", [0.5, 50])
def test_across_two_scales_the_option_score_may_be_given_on_either(score):
    assert detslice.judge(rescored(SCORE * 100), rescored(SCORE / 2), score=score).answer == 3
