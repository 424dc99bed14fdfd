import json
import shutil
import subprocess
import sys

import dagster as dg
import polars as pl
import pytest

import detslice
from dagster_detslice.execution.instance import open_instance
from detslice.store.folder import Store
from tests.support.projects import CONFIG, NIGHTS, assert_tables_equal_the_engines, land, make_project, stored, webhook
from tests.support.scenes import A, B, found, labels, random_scene, save, target


def runs_in(folder):
    with open_instance(Store(folder / "results")) as instance:
        return [(run, instance.all_logs(run.run_id)) for run in instance.get_runs()]


def checks_of(events):
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
    evaluations = (e.dagster_event.event_specific_data for e in events if e.dagster_event_type == kind)
    return {check.check_name: check for check in evaluations}


def test_evaluate_runs_the_graph_once_and_prints_a_query_that_works(cli, tmp_path, capsys):
    paths = save(tmp_path, *random_scene(0, packed=False))
    status, out, err = cli("evaluate", *paths, "--shards", 3, "--model", "[red]m\x1b", "--date", "2026-02-03")
    assert status == 0
    assert "[red]m\\x1b on labels, 2026-02-03" in out
    assert "Matching images" in err
    assert not any(noise in out + err for noise in ("DEBUG", "STEP_", "Warning", "\x1b"))
    (evaluation,) = stored(tmp_path / "results", "evaluations")["evaluation"]
    assert_tables_equal_the_engines(tmp_path / "results", evaluation, detslice.evaluate(*paths))
    exec("\n".join(line.strip() for line in out.splitlines()[-3:]))
    assert "shape: (" in capsys.readouterr().out

    status, out, err = cli("evaluate", *paths, "--model", "[red]m\x1b", "--date", "2026-02-03", "--json")
    assert json.loads(out)["summary"]["AP"] == detslice.evaluate(*paths).summary["value"][0]
    ((run, events),) = runs_in(tmp_path)
    assert run.is_success
    assert len({event.step_key for event in events if "matches_shard[" in (event.step_key or "")}) == 3


def test_invalid_rows_fail_their_check_and_exit_with_2(cli, tmp_path):
    paths = save(tmp_path, labels([target(A)]), [found(A), found([5, 5, -1, 1])])
    status, out, err = cli("evaluate", *paths)
    assert (status, out) == (2, "")
    assert "predictions.json, index 1" in err
    assert "Traceback" not in err
    assert stored(tmp_path / "results", "rejected")["rule"].to_list() == ["negative_size"]
    assert detslice.scan(tmp_path / "results", "slices").collect().is_empty()
    checks = checks_of(runs_in(tmp_path)[0][1])
    assert [name for name, check in checks.items() if not check.passed] == ["negative_size"]
    assert "index 1" in checks["negative_size"].description

    status, out, _ = cli("evaluate", *paths, "--on-invalid", "drop")
    assert (status, "Set aside 1 invalid row" in out) == (0, True)
    assert "1 of the candidate" in cli("compare", "predictions", "predictions", "--markdown").out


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


def test_nights_from_run_to_compare_to_prune(cli, tmp_path, sample, monkeypatch):
    broken = '\n[[models]]\nname = "broken"\ndataset = "street"\npredictions = "broken/{date}.json"\n'
    make_project(tmp_path, sample, NIGHTS[:2], 'gates = ["pedestrian, heavy occlusion: recall >= 0.5"]' + broken)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "2026-05-01.json").write_text("[{")
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        status, out, err = cli("run", "--gate")
        assert (status, "not valid JSON" in err, "No regression" in out) == (2, True, True)
        assert ["broken on street" in alert["text"] for alert in received] == [True]

        shutil.rmtree(tmp_path / "broken")
        land(tmp_path, sample, NIGHTS[2])
        status, out, _ = cli("run")
        assert (status, "Worse: pedestrian, heavy occlusion" in out) == (0, True)
        status, out, _ = cli("run", "--gate")
        assert (status, "No new predictions from yolo" in out) == (3, True)
        assert len(received) == 2
        assert "pedestrian, heavy occlusion" in received[1]["text"]
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    every = runs_in(tmp_path)
    assert len(every) == 4
    for name in ("no_regression", "gates"):
        check = checks_of(every[0][1])[name]
        assert (check.passed, "pedestrian, heavy occlusion" in check.description) == (False, True)

    assert cli("compare", f"yolo@{NIGHTS[0]}", f"yolo@{NIGHTS[1]}").status == 0
    assert cli("compare", "previous", f"yolo@{NIGHTS[1]}", "--floor", "recall >= 0.99").status == 3
    assert cli("compare", "previous", "yolo", "--min-drop", "0.9").status == 0
    status, out, _ = cli("compare", f"yolo@{NIGHTS[0]}", "yolo", "--markdown")
    assert (status, "| pedestrian, heavy occlusion |" in out) == (3, True)
    table = stored(tmp_path / "results", "comparisons")
    assert table.select("baseline_id", "candidate_id").n_unique() == 3
    assert not table.select("baseline_id", "candidate_id", *table.columns[6:12]).is_duplicated().any()
    in_memory = detslice.compare(*(detslice.evaluate("labels.json", f"predictions/{n}.json") for n in NIGHTS[1:]))
    nightly = table.filter(pl.col("baseline_id").str.contains(NIGHTS[1])).select(in_memory.columns[2:])
    assert nightly.equals(in_memory.drop("baseline_id", "candidate_id"))

    (tmp_path / "typo.toml").write_text(f'{CONFIG}baseline = "prevous"')
    status, _, err = cli("run", "--gate", "--config", "typo.toml")
    assert (status, "'prevous' has no evaluation" in err) == (2, True)

    assert "Would delete" in cli("prune", "--keep", 1).out
    assert len(list((tmp_path / "results" / "targets").iterdir())) == 3
    cli("prune", "--keep", 1, "--yes")
    assert [stored(tmp_path / "results", name)["date"].n_unique() for name in ("targets", "slices")] == [1, 3]
