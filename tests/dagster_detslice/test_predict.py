"""Real `predict` commands, through Dagster Pipes."""

import os
import signal
import sys
from pathlib import Path

import pytest

import detslice
from dagster_detslice.defs.asking import NEEDS_A_RESTART
from tests.support import small_project
from tests.support.checkpoints import PREDICT, calls, configure, model_lines, train
from tests.support.deployment import Deployment, runs_in
from tests.support.projects import DETSLICE, running, wait_for
from tests.support.small_project import arrive, bad, good

NIGHT = "2026-03-01 street/yolo"
# It starts a child, as a data loader would, and neither ends by itself.
HANGING = """
import os, pathlib, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
pathlib.Path("note").write_text(f"{os.getpid()} {child.pid}")
pathlib.Path("note").rename("processes")
time.sleep(600)
"""


def logged(folder):
    return "\n".join(event.user_message for _, events in runs_in(folder) for event in events)


def have_ended(folder):
    """A process that nobody has waited for stays listed, as a zombie."""
    states = (Path(f"/proc/{process}/stat") for process in (folder / "processes").read_text().split())
    return all(not state.exists() or state.read_text().split()[2] == "Z" for state in states)


def test_run_predicts_and_evaluates_a_checkpoint_once_with_its_log_in_dagster(cli, tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, bad())
    assert [cli("run").status for _ in range(2)] == [0, 0]
    assert detslice.load(tmp_path / "results").by_occlusion["recall"].to_list() == [1, 0]
    assert (len(calls(tmp_path)), "loading the weights" in logged(tmp_path)) == (1, True)


def test_a_failing_command_is_named_with_its_last_lines_and_alerts_once(cli, tmp_path, alerts):
    configure(tmp_path, script="import os; raise MemoryError(f'CUDA is full in {os.getpid()}')")
    train(tmp_path, 1, good())
    for _ in range(2):
        status, _, err = cli("run")
        assert (status, "exit status 1. Its log ends:\nTraceback" in err, "CUDA is full" in err) == (2, True, True)
    (alert,) = alerts
    assert "/checkpoint_predictions?partition=2026-03-01%20street%2Fyolo" in alert["text"]


def test_output_that_cannot_be_read_says_how_to_run_the_command_again(cli, tmp_path):
    configure(tmp_path, script="import sys; open(sys.argv[2], 'w').write('image,x,y')")
    train(tmp_path, 1, good())
    err = cli("run").err
    (folder,) = tmp_path.glob("results/_predictions/*/2026-03-01")
    assert ("is not valid JSON" in err, f"delete {folder}, so that it runs again" in err) == (True, True)


def test_a_program_that_does_not_exist_is_named(cli, tmp_path):
    configure(tmp_path, lines=model_lines().replace(sys.executable, "pyhton"))
    train(tmp_path, 1, good())
    assert "could not be started: [Errno 2] No such file or directory: 'pyhton'" in cli("run").err


def test_the_command_never_sees_the_webhooks_address(cli, tmp_path, alerts):
    configure(tmp_path, script="import os, sys; print(*os.environ.values(), 'was all', sep='\\n'); sys.exit(1)")
    train(tmp_path, 1, good())
    cli("run")
    assert ("was all" in logged(tmp_path), "s3cr3t" in logged(tmp_path)) == (True, False)


def test_of_a_flood_of_output_the_end_is_logged(cli, tmp_path):
    configure(tmp_path, script="import sys; print('x\\n' * 3_000_000, '1%\\r2%\\r100%'); sys.exit(1)")
    train(tmp_path, 1, good())
    assert cli("run").err.endswith("x\n100%\n")
    assert len(logged(tmp_path)) < 100_000


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
def test_the_time_limit_ends_the_command_and_its_children(cli, tmp_path):
    configure(tmp_path, "predict_minutes = 0.03", HANGING)
    train(tmp_path, 1, good())
    assert "was stopped at its time limit" in cli("run").err
    assert wait_for(lambda: have_ended(tmp_path), 10)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
def test_a_killed_run_takes_its_command_along_and_the_sensor_starts_it_again(tmp_path, alerts):
    config = configure(tmp_path, script=HANGING)
    train(tmp_path, 1, good())
    with Deployment(config) as project:
        assert len(project.sensor().run_requests) == 1
        with running([*DETSLICE, "run"], tmp_path / "log", cwd=tmp_path) as run:
            wait_for((tmp_path / "processes").exists)
            os.killpg(run.pid, signal.SIGKILL)
        assert wait_for(lambda: have_ended(tmp_path), 20)
        assert [request.job_name for request in project.sensor().run_requests] == ["predict_from_checkpoint"]
    assert ["was killed" in alert["text"] for alert in alerts] == [True]


def test_a_command_that_speaks_pipes_can_log_and_add_metadata(tmp_path):
    speaking = """
from dagster_pipes import open_dagster_pipes
with open_dagster_pipes() as pipes:
    pipes.log.warning("two images were blank")
    pipes.report_asset_materialization({"images_per_second": 41.5})
"""
    with Deployment(configure(tmp_path, script=PREDICT + speaking)) as project:
        train(tmp_path, 1, good())
        project.launch(project.sensor())
        assert project.shown(NIGHT, "checkpoint_predictions")["images_per_second"].value == 41.5
    assert ("two images were blank" in logged(tmp_path), "after closed" in logged(tmp_path)) == (True, False)


def test_materializing_every_asset_goes_from_the_checkpoint_to_the_report(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        train(tmp_path, 1, good())
        project.sensor()
        assert project.materialize(NIGHT).success
        assert len(project.materialized(NIGHT)) == len(project.defs.resolve_all_asset_keys())
        assert (len(calls(tmp_path)), project.sensor().run_requests) == (1, [])


def test_the_predictions_of_a_checkpoint_are_shown_as_materialized_while_they_are_there(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        train(tmp_path, 1, good())
        project.launch(project.sensor()), project.launch(project.sensor())
        (folder,) = tmp_path.glob("results/_predictions/*/2026-03-01")
        for source, target, is_shown in ((folder, tmp_path / "away", False), (tmp_path / "away", folder, True)):
            source.rename(target)
            project.look_at_stored_assets()
            assert ("checkpoint_predictions" in project.materialized(NIGHT)) == is_shown


def test_a_failing_checkpoint_gets_three_tries_and_more_once_the_command_is_edited(tmp_path):
    with Deployment(configure(tmp_path, script="raise SystemExit(1)")) as project:
        train(tmp_path, 1, good())
        assert [project.launch(project.sensor()) for _ in range(2)] == [[NIGHT], []]
        assert [project.launch(project.schedule("nightly_checkpoints")) for _ in range(3)] == [[NIGHT], [NIGHT], []]
        configure(tmp_path, lines=model_lines("runs/{date}/best.pt", "--half"))
        assert len(project.sensor().run_requests) == 1


def test_a_night_waits_for_its_baselines_checkpoint_of_the_same_day(tmp_path):
    candidate = (
        '[[models]]\nname = "int8"\ndataset = "street"\npredictions = "predictions/{date}.json"\nbaseline = "yolo"'
    )
    with Deployment(configure(tmp_path, candidate)) as project:
        train(tmp_path, 1, good()), arrive(tmp_path, 1, bad())
        assert project.launch(project.sensor()) == [NIGHT]
        assert [request.partition_key for request in project.sensor().run_requests] == [NIGHT, "2026-03-01 street/int8"]


def test_a_projects_first_checkpoint_asks_for_a_restart(tmp_path):
    with Deployment(small_project.configure(tmp_path)) as project:
        configure(tmp_path)
        train(tmp_path, 1, good())
        assert NEEDS_A_RESTART in project.sensor().skip_message
