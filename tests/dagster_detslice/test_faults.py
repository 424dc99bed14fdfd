"""Real processes, killed and raced. The steps' own faults are in tests/detslice/project."""

import errno
import os
import signal
import sqlite3
import subprocess
import sys

import dagster as dg
import polars as pl

import detslice
from dagster_detslice.execution.instance import open_instance
from detslice.project import outbox
from detslice.store.folder import Store
from tests.support.deployment import runs_in
from tests.support.projects import DETSLICE, assert_tables_equal_the_engines, stored
from tests.support.scenes import random_scene, save
from tests.support.small_project import arrive, configure, good

# Dies with SIGKILL just before a file whose path holds argv[1] would appear.
KILLED = """
import os, pathlib, signal, sys
from detslice.cli import main
fatal, replace = sys.argv.pop(1), pathlib.Path.replace
def dying(self, to):
    if fatal in to.as_posix():
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, to)
pathlib.Path.replace = dying
main()
"""


def killed_before(path, folder, *arguments):
    ended = subprocess.run(
        [sys.executable, "-c", KILLED, path, "evaluate", *arguments], cwd=folder, capture_output=True, text=True
    )
    assert ended.returncode == -signal.SIGKILL, ended.stderr
    return ended.stderr


def scene_in(folder):
    return save(folder, *random_scene(1, images=12, packed=False))


def assert_undisturbed(folder, paths):
    (evaluation,) = stored(folder / "results", "evaluations")["evaluation"]
    assert_tables_equal_the_engines(folder / "results", evaluation, detslice.evaluate(*paths))


def test_kills_at_several_points_leave_only_whole_tables_and_resume(cli, tmp_path):
    paths, logs = scene_in(tmp_path), ""
    for point in ("_stages/valid_rows/", "matches/6-12.json", "results/slices/", "results/evaluations/"):
        logs += killed_before(point, tmp_path, *paths, "--shards", "3")
        assert detslice.scan(tmp_path / "results", "summary").collect().is_empty()
        assert all(pl.read_parquet(path).width for path in tmp_path.glob("results/[a-z]*/*"))
    assert (logs.count("Reading /"), logs.count("Matching images")) == (2, 4)  # only the killed shard twice
    assert cli("evaluate", *paths, "--shards", "3").status == 0
    assert_undisturbed(tmp_path, paths)
    assert not list(tmp_path.glob("results/_work/*"))
    with open_instance(Store(tmp_path / "results")) as instance:
        assert [run.status.value for run in instance.get_runs()] == ["SUCCESS", *["FAILURE"] * 4]


def test_re_executing_an_interrupted_run_matches_the_shards_that_never_started(tmp_path):
    paths = scene_in(tmp_path)
    killed_before("matches/0-", tmp_path, *paths, "--shards", "4")
    where = {"results": str(tmp_path / "results"), "execution": "{}"}
    job = dg.build_reconstructable_job("dagster_detslice.build", "job_for", reconstructable_kwargs=where)
    with open_instance(Store(tmp_path / "results")) as instance:
        (run,) = instance.get_runs()
        instance.report_run_failed(run)
        options = dg.ReexecutionOptions.from_failure(run.run_id, instance)
        with dg.execute_job(job, instance, tags=run.tags, reexecution_options=options) as result:
            assert result.success
    assert_undisturbed(tmp_path, paths)


def test_two_runs_of_one_evaluation_at_once_do_the_work_once(tmp_path):
    paths = scene_in(tmp_path)
    command = [*DETSLICE, "evaluate", *paths, "--shards", "2"]
    both = [
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in "ab"
    ]
    (out_a, err_a), (out_b, err_b) = (process.communicate() for process in both)
    assert [process.returncode for process in both] == [0, 0], err_a + err_b
    assert (out_a, (err_a + err_b).count("Matching images")) == (out_b, 2)
    assert_undisturbed(tmp_path, paths)


def test_ctrl_c_stops_the_whole_command_without_a_traceback_and_alerts(tmp_path, alerts):
    configure(tmp_path)
    for day in (1, 2):
        arrive(tmp_path, day, good(day / 10))
    script = KILLED.replace("SIGKILL", "SIGINT").replace("import main", "import start").replace("main()", "start()")
    ended = subprocess.run(
        [sys.executable, "-c", script, "results/slices/", "run"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (ended.returncode, "Traceback" in ended.stderr, len(runs_in(tmp_path))) == (130, False, 1), ended.stderr
    assert ["The run was stopped" in alert["text"] for alert in alerts] == [True]


def test_a_full_disk_under_dagsters_database_is_a_message(cli, tmp_path, monkeypatch):
    def full(*_):
        raise RuntimeError("The run could not be stored") from sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(dg.DagsterInstance, "add_dynamic_partitions", full)
    status, _, err = cli("evaluate", *scene_in(tmp_path))
    assert (status, "The disk is full" in err) == (1, True)


def test_a_disk_that_is_full_before_the_run_begins_alerts_once(cli, tmp_path, monkeypatch, alerts):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    configure(tmp_path)
    arrive(tmp_path, 1, good())
    monkeypatch.setattr(dg.DagsterInstance, "add_dynamic_partitions", full)
    monkeypatch.setattr(outbox, "_save", no_room)
    assert [cli("run").status for _ in range(2)] == [1, 1]
    assert ["The disk is full" in alert["text"] for alert in alerts] == [True]


def test_a_full_disk_is_a_message_and_running_again_finishes(cli, tmp_path, monkeypatch):
    paths, fsync = scene_in(tmp_path), os.fsync

    def full(descriptor):
        if (tmp_path / "results" / "targets").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        status, _, err = cli("evaluate", *paths)
    assert (status, "No space left" in err, "Traceback" in err) == (1, True, False)
    assert cli("evaluate", *paths).status == 0
    assert_undisturbed(tmp_path, paths)
