"""The gate fails closed: what it could not test has not passed."""

import json
import os

import pytest

from tests.support.deployment import checks_of, runs_in
from tests.support.projects import stored
from tests.support.small_project import CONFIG, arrive, bad, configure, good


@pytest.fixture
def evaluate(cli, tmp_path):
    configure(tmp_path)

    def command(predictions, *options):
        (tmp_path / "out.json").write_text(json.dumps(predictions))
        return cli("evaluate", "labels.json", "out.json", *options)

    return command


def with_path(folder, pattern):
    configure(folder)
    (folder / "detslice.toml").write_text(
        CONFIG.replace("predictions/{{date}}.json", pattern).format(model="", dataset="")
    )


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--gate"], 4), (["--gate", "--floor", "recall >= 0.9"], 0)])
def test_a_first_night_passes_a_gate_only_by_a_floor(evaluate, options, status):
    assert evaluate(good(), *options).status == status


def test_a_first_night_cannot_tell_and_its_check_warns(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, good())
    status, _, err = cli("run", "--gate")
    check = checks_of(runs_in(tmp_path)[0][1])["no_regression"]
    assert (status, "nothing was tested" in err, check.passed, check.severity.value) == (4, True, False, "WARN")


def test_a_bad_evaluation_after_a_good_one_on_the_same_day_fails_however_often_it_is_tried(evaluate):
    evaluate(good())
    assert [evaluate(bad(score), "--gate").status for score in (0.9, 0.9, 0.8)] == [3, 3, 3]
    assert evaluate(good(0.8), "--gate").status == 0


def test_a_file_with_an_older_time_at_a_fixed_path_is_still_the_candidate(cli, tmp_path):
    with_path(tmp_path, "out.json")
    (tmp_path / "out.json").write_text(json.dumps(good()))
    cli("run")
    (tmp_path / "out.json").write_text(json.dumps(bad()))
    os.utime(tmp_path / "out.json", (0, 86400))
    assert [cli("run", "--gate").status for _ in range(2)] == [3, 3]


@pytest.mark.parametrize("evaluated_before", [False, True])
@pytest.mark.parametrize(
    ("pattern", "named"),
    [("predicitons/{{date}}.json", "predictions'"), ("predictions/{{date}}.jsno", "2026-03-01.json'")],
)
def test_a_mistyped_path_cannot_tell_and_names_what_nearly_matches(cli, tmp_path, pattern, named, evaluated_before):
    configure(tmp_path, 'gates = ["recall >= 0.1"]')
    arrive(tmp_path, 1, good())
    if evaluated_before:
        assert cli("run", "--gate").status == 0
    with_path(tmp_path, pattern)
    status, _, err = cli("run", "--gate")
    assert (status, "no file matches" in err, named in err) == (4, True, True)


@pytest.mark.parametrize(
    ("name", "status"), [("2026-03-02_v2.json", 4), ("2026-03-01_v2.json", 4), ("2026-03-01_metrics.json", 0)]
)
def test_a_file_that_nearly_matches_is_named_and_stops_the_gate_if_it_may_be_newer(cli, tmp_path, name, status):
    configure(tmp_path, 'gates = ["recall >= 0.1"]')
    arrive(tmp_path, 1, good()).with_name(name).write_text(json.dumps(bad()))
    outcome = cli("run", "--gate")
    assert (outcome.status, name in outcome.out + outcome.err) == (status, True)


def test_files_that_were_cleared_away_after_their_evaluation_do_not_stop_the_gate(cli, tmp_path):
    configure(tmp_path, 'gates = ["recall >= 0.1"]')
    path = arrive(tmp_path, 1, good())
    cli("run")
    path.unlink()
    assert cli("run", "--gate").status == 0


def test_a_project_without_models_cannot_tell(cli, tmp_path):
    (tmp_path / "detslice.toml").write_text("")
    assert cli("run", "--gate").status == 4


@pytest.mark.parametrize("floor", ["c7: recall >= 0.5", "weather=hail: recall >= 0.5", "recall >= 0.5 at iou 0.51"])
def test_a_mistyped_floor_fails_before_any_matching(evaluate, floor):
    status, _, err = evaluate(good(), "--floor", floor)
    assert (status, "cannot be checked" in err, "Matching" in err) == (2, True, False)


def test_a_mistyped_floor_on_a_stored_night_is_bad_input_too(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, good())
    cli("run")
    configure(tmp_path, 'gates = ["c7: recall >= 0.5"]')
    assert cli("run", "--gate").status == 2


def test_a_failed_floor_is_the_headline_of_every_output(evaluate, cli):
    evaluate(bad(0.8), "--model", "old")
    evaluate(bad(), "--model", "new")
    outputs = [
        cli("compare", "old", "new", "--floor", "recall >= 0.9", *form).out for form in ([], ["--json"], ["--markdown"])
    ]
    assert [("1 failed floor" in out, "No regression" in out) for out in outputs] == [(True, False)] * 3


def test_compare_takes_several_runs_and_stores_the_comparison_under_the_last(evaluate, cli, tmp_path):
    for name, predictions in {"a": good()[2:], "b": good()[:-4], "c": good(), "new": bad()}.items():
        evaluate(predictions, "--model", name)
    status, out, _ = cli("compare", "a,b,c", "new", "--json")
    answer = json.loads(out)
    assert (status, answer["answer"], len(answer["baseline_runs"]), answer["noise_runs"]) == (3, "failed", 3, 3)
    assert set(stored(tmp_path / "results", "comparisons")["baseline_id"]) == {answer["baseline_runs"][-1]}
    assert "hide its own change" in cli("compare", "a,new", "new").err


@pytest.mark.parametrize(
    ("candidate", "margin", "status"), [(good(0.8), 0.05, 0), (good(0.8), 0.01, 4), (bad(), 0.05, 3)]
)
def test_the_exit_status_under_a_margin(evaluate, cli, candidate, margin, status):
    evaluate(good(), "--model", "float")
    evaluate(candidate, "--model", "int8")
    assert cli("compare", "float", "int8", "--margin", margin, "--metrics", "recall,iou").status == status


@pytest.mark.parametrize("found_by", ["compare", "previous"])
def test_a_night_that_is_known_to_be_worse_is_not_accepted_however_that_was_found(evaluate, cli, found_by):
    evaluate(good())
    if found_by == "compare":
        evaluate(bad())
        assert cli("compare", "previous", "out").status == 3
    else:
        assert [evaluate(bad(score), "--baseline", "previous", "--gate").status for score in (0.9, 0.8)] == [3, 0]
    assert evaluate(bad(0.7), "--gate").status == 3


def test_new_sizes_do_not_clear_a_standing_regression(evaluate):
    evaluate(good())
    assert evaluate(bad(), "--gate", "--floor", "recall >= 0.1", "--set", "sizes.edges=[5,10]").status == 2
