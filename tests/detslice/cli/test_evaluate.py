import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

import detslice
from tests.support.deployment import checks_of, runs_in
from tests.support.projects import assert_tables_equal_the_engines, stored
from tests.support.scenes import A, B, found, labels, random_scene, save, target
from tests.support.small_project import bad, document, good


@pytest.fixture(scope="module")
def first(tmp_path_factory, cli_in):
    """One evaluation in three shards, of a model whose name holds markup and an escape code."""
    folder = tmp_path_factory.mktemp("first")
    paths = save(folder, *random_scene(0, packed=False))
    arguments = ("evaluate", *paths, "--model", "[red]m\x1b", "--date", "2026-02-03")
    outcome = cli_in(folder, *arguments, "--shards", 3)
    assert outcome.status == 0, outcome.err
    return SimpleNamespace(folder=folder, paths=paths, arguments=arguments, out=outcome.out, err=outcome.err)


def test_evaluate_stores_the_tables_that_python_gives(first):
    (evaluation,) = stored(first.folder / "results", "evaluations")["evaluation"]
    assert_tables_equal_the_engines(first.folder / "results", evaluation, detslice.evaluate(*first.paths))


def test_a_name_is_printed_as_text(first):
    assert "[red]m\\x1b on labels, 2026-02-03" in first.out


def test_progress_goes_to_stderr_without_dagsters_noise(first):
    assert "Matching images" in first.err
    assert not any(noise in first.out + first.err for noise in ("DEBUG", "STEP_", "Warning", "\x1b"))


def test_the_query_that_evaluate_prints_works(first, monkeypatch, capsys):
    monkeypatch.chdir(first.folder)
    exec("\n".join(line.strip() for line in first.out.splitlines()[-3:]))
    assert "shape: (" in capsys.readouterr().out


@pytest.mark.parametrize("stage", ["matches", "official_figures"])
def test_each_shard_is_a_step(first, stage):
    ((_, events),) = runs_in(first.folder)
    assert len({event.step_key for event in events if f"{stage}_shard[" in (event.step_key or "")}) == 3


def test_the_same_request_again_starts_no_run_and_can_print_json(first, cli_in):
    out = cli_in(first.folder, *first.arguments, "--json").out
    assert json.loads(out)["summary"]["AP"] == detslice.evaluate(*first.paths).summary["value"][0]
    assert [run.is_success for run, _ in runs_in(first.folder)] == [True]


@pytest.fixture(scope="module")
def refused(tmp_path_factory, cli_in):
    """The second of two predictions has a negative width."""
    folder = tmp_path_factory.mktemp("refused")
    return folder, cli_in(folder, "evaluate", *save(folder, labels([target(A)]), [found(A), found([5, 5, -1, 1])]))


def test_an_invalid_row_exits_with_2_and_is_named(refused):
    status, out, err = refused[1]
    assert (status, out, "predictions.json, index 1" in err, "Traceback" in err) == (2, "", True, False)


def test_an_invalid_row_is_stored_in_rejected_and_nothing_is_scored(refused):
    assert stored(refused[0] / "results", "rejected")["rule"].to_list() == ["negative_size"]
    assert detslice.scan(refused[0] / "results", "slices").collect().is_empty()


def test_an_invalid_row_fails_the_check_of_its_rule(refused):
    checks = checks_of(runs_in(refused[0])[0][1])
    assert [name for name, check in checks.items() if not check.passed] == ["negative_size"]
    assert "index 1" in checks["negative_size"].description


def test_dropped_rows_are_counted_in_the_output_and_in_a_comparison(cli, tmp_path):
    paths = save(tmp_path, labels([target(A)]), [found(A), found([5, 5, -1, 1])])
    status, out, _ = cli("evaluate", *paths, "--on-invalid", "drop")
    assert (status, "Set aside 1 invalid row" in out) == (0, True)
    assert "1 of the candidate" in cli("compare", "predictions", "predictions", "--markdown").out


def test_a_new_floor_changes_the_stored_report_and_keeps_the_verdict(cli, tmp_path):
    cli("evaluate", *save(tmp_path, document(), good()), "--model", "old")
    arguments = ("evaluate", *save(tmp_path, document(), bad()), "--model", "new")
    cli(*arguments, "--baseline", "old")
    status, out, _ = cli(*arguments, "--floor", "recall >= 0.75", "--json")
    assert (status, json.loads(out)["gates"][0]["gate"]) == (3, "recall >= 0.75")
    page = (tmp_path / "results" / "_reports" / f"{json.loads(out)['evaluation']}.html").read_text()
    assert ("fails: it is 0.500" in page, "is old on labels" in page) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "labels.json", "missing.json"], "missing.json does not exist"),
        (["evaluate", "labels.json", "predictions.json", "--date", "03/04/2026"], "YYYY-MM-DD"),
        (["evaluate", "labels.json", "predictions.json", "--shards", "0"], "shards"),
        (["evaluate", "labels.json", "predictions.json", "--set", "min_target=3"], "did you mean 'min_targets'"),
        (["evaluate", "labels.json", "predictions.json", "--floor", "be good"], "Cannot read the floor"),
        (["evaluate", "labels.json", "predictions.json", "--results", "labels.json"], "is a file"),
        (["compare", "a", "b"], "no complete evaluation"),
        (["run"], "detslice init"),
    ],
)
def test_bad_usage_exits_with_2(cli, tmp_path, arguments, message):
    save(tmp_path, labels([target(A)]), [found(A)])
    status, _, err = cli(*arguments)
    assert (status, message in err) == (2, True)


def test_help_loads_no_heavy_library():
    program = "import sys, detslice.cli; sys.exit(bool({'torch', 'dagster', 'polars'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_check_says_what_was_read_and_writes_nothing(cli, tmp_path):
    paths = save(tmp_path, labels([target(A, occlusion=2), target(B, iscrowd=1)]), [found(A)])
    status, out, _ = cli("check", *paths)
    assert status == 0
    for part in ("format coco, 2 boxes as xywh", "1 target, 1 prediction, 1 ignored box", "occlusion: heavy 1"):
        assert part in out
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_init_writes_a_project_that_runs_and_overwrites_nothing(cli, tmp_path):
    save(tmp_path, labels([target(A)]), [found(A)])
    (tmp_path / "workspace.yaml").write_text("mine")
    assert cli("init", "labels.json", "predictions.json", "--model", 'a "b" \\ $c').status == 0
    assert (tmp_path / "workspace.yaml").read_text() == "mine"
    assert (cli("run").status, cli("init").status) == (0, 2)
    assert stored(tmp_path / "results", "evaluations")["model"].item() == 'a "b" \\ $c'
