"""Several processes, and Celery with a real Redis on loopback."""

import contextlib
import os
import signal
import subprocess
from types import SimpleNamespace

import pytest

import detslice
from tests.support import checkpoints
from tests.support.deployment import runs_in
from tests.support.projects import (
    DETSLICE,
    NIGHTS,
    assert_tables_equal_the_engines,
    free_port,
    listening,
    make_project,
    running,
    stored,
    wait_for,
)

# A worker that hangs in its first shard, so that the kill surely comes in the middle of one.
STALLING = """
import os, pathlib, time
from detslice.cli import start
from detslice.match.shard import Shard
def stall(*arguments, carry_on=Shard.__init__):
    try:
        with open("stalled", "x") as note:
            note.write(str(os.getpgid(0)))
    except FileExistsError:
        return carry_on(*arguments)
    time.sleep(600)
Shard.__init__ = stall
start()
"""

# A worker whose process dies in the first step, as one would that runs out of memory.
DYING = """
import os, signal
from detslice.cli import start
from detslice.project.night import Night
Night.make = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
start()
"""


def assert_equal_to_one_process(folder):
    (evaluation,) = stored(folder / "results", "evaluations")["evaluation"]
    expected = detslice.evaluate(folder / "labels.json", folder / "predictions" / f"{NIGHTS[0]}.json")
    assert_tables_equal_the_engines(folder / "results", evaluation, expected)


def test_the_multiprocess_executor_gives_the_same_tables(tmp_path, sample):
    make_project(tmp_path, sample, NIGHTS[:1], '[execution]\nexecutor = "multiprocess"\nworkers = 2\nshards = 3')
    ended = subprocess.run([*DETSLICE, "run"], cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert (ended.returncode, "DEBUG" in ended.stderr) == (0, False), ended.stderr
    assert_equal_to_one_process(tmp_path)


def test_a_steps_process_that_dies_is_an_alert(tmp_path, sample, alerts):
    make_project(tmp_path, sample, NIGHTS[:1], '[execution]\nexecutor = "multiprocess"\nworkers = 1')
    with running([*DETSLICE, "run"], tmp_path / "log", cwd=tmp_path) as run:
        os.kill(wait_for(lambda: step_process(tmp_path)), signal.SIGKILL)
        assert run.wait(300) == 1
    assert ["The run failed" in alert["text"] for alert in alerts] == [True]


def step_process(folder):
    """The id of the process of the run's first step, once Dagster has logged it."""
    if (folder / "results" / "_locks").exists():
        events = (event.dagster_event for _, own in runs_in(folder) for event in own if event.dagster_event)
        return next((event.pid for event in events if event.event_type_value == "STEP_WORKER_STARTED"), None)
    return None


@pytest.fixture
def celery(tmp_path, sample, program, alerts):
    """A project on a real Redis, with a function that starts a command or a script beside it."""
    pytest.importorskip("dagster_celery")
    make_project(tmp_path, sample, NIGHTS[:1], '[execution]\nexecutor = "celery"\nshards = 4\nredelivery_seconds = 10')
    port, log = free_port(), tmp_path / "log"
    options = {"cwd": tmp_path, "env": {**os.environ, "DETSLICE_BROKER_URL": f"redis://:s3cr3t@127.0.0.1:{port}/0"}}
    server = [
        program("redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--requirepass",
        "s3cr3t",
    ]
    with contextlib.ExitStack() as stack:

        def start(command, script=None):
            program = [DETSLICE[0], "-c", script] if script else DETSLICE
            return stack.enter_context(running([*program, command], log, **options))

        redis = stack.enter_context(running(server, log, cwd=tmp_path))
        wait_for(lambda: listening(port))
        yield SimpleNamespace(start=start, redis=redis, log=log)
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "s3cr3t" not in str(alerts)


def stalled_worker(folder, run):
    """The process id of the worker that hangs in a shard."""
    note = folder / "stalled"
    wait_for(lambda: run.poll() is not None or (note.exists() and note.read_text()))
    return int(note.read_text())


def test_a_celery_run_survives_a_worker_killed_mid_shard(tmp_path, celery, alerts):
    workers, run = [celery.start("worker", STALLING) for _ in "ab"], celery.start("run")
    (victim,) = (worker for worker in workers if worker.pid == stalled_worker(tmp_path, run))
    os.killpg(victim.pid, signal.SIGKILL)
    assert (run.wait(400), alerts) == (0, []), celery.log.read_text()
    assert_equal_to_one_process(tmp_path)


def test_a_celery_worker_runs_a_checkpoint(tmp_path, celery):
    execution = 'predict_minutes = 1\n[execution]\nexecutor = "celery"'
    checkpoints.configure(tmp_path, execution, "raise SystemExit('no weights')")
    checkpoints.train(tmp_path, 1, [])
    celery.start("worker")
    assert celery.start("run").wait(300) == 2
    assert "Its log ends:\nno weights" in celery.log.read_text()


def test_a_celery_step_that_kills_every_worker_fails_the_run_with_an_alert(celery, alerts):
    celery.start("worker", DYING)
    assert celery.start("run").wait(300) == 1, celery.log.read_text()
    assert ["was started 3 times, and never ended" in alert["text"] for alert in alerts] == [True]


def test_a_run_whose_redis_goes_away_ends_with_an_alert(tmp_path, celery, alerts):
    celery.start("worker", STALLING)
    run = celery.start("run")
    stalled_worker(tmp_path, run)
    celery.redis.kill()
    assert run.wait(300) == 1, celery.log.read_text()
    assert ["broker could not be reached" in alert["text"] for alert in alerts] == [True]
