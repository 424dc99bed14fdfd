"""Projects on disk, and the servers that some tests start on loopback."""

import contextlib
import datetime
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import polars as pl
from polars.testing import assert_frame_equal

import detslice
from detslice.model.request import Request
from detslice.model.settings import Settings
from detslice.model.tables import KEYS
from detslice.model.verdict import Criteria
from detslice.project.inputs import input_at
from detslice.project.night import Night
from detslice.project.submit import submit
from detslice.query.evaluation import OWN_TABLES
from detslice.stages import RULES_VERSION
from detslice.store.folder import Store

DETSLICE = [sys.executable, "-m", "detslice"]
NIGHTS = ["2026-06-01", "2026-06-02", "2026-06-03"]
CONFIG = """
[nightly]
quiet_seconds = 30
poll_seconds = 2

[datasets.street]
targets = "labels.json"

[[models]]
name = "yolo"
dataset = "street"
predictions = "predictions/{date}.json"
"""


def make_project(folder, sample, nights=(), more=""):
    (folder / "predictions").mkdir(parents=True, exist_ok=True)
    (folder / "detslice.toml").write_text(CONFIG + more)
    shutil.copy(sample / "labels.json", folder)
    for night in nights:
        land(folder, sample, night)
    return folder / "detslice.toml"


def land(folder, sample, night):
    return shutil.copy(sample / "predictions" / f"{night}.json", folder / "predictions")


def request_for(folder, paths, day=1, model="m", settings=None, baseline=None, floors=(), **more):
    """A night that has been asked for in `folder`/results, and of which nothing is made yet."""
    store, settings = Store(folder / "results"), Settings.parse(settings or {})
    sides = {
        role: input_at(path, role, settings, store)
        for role, path in zip(("targets", "predictions"), paths, strict=True)
    }
    request = Request(
        dataset="d",
        model=model,
        date=datetime.date(2026, 1, day),
        settings=settings,
        rules_version=RULES_VERSION,
        criteria=Criteria(baseline=baseline, floors=list(floors)),
        **sides,
        **more,
    )
    return Night(submit(store, request))


def evaluated(*arguments, **options):
    """The same, with every table."""
    night = request_for(*arguments, **options)
    night.make("evaluations")
    return night


def reported(*arguments, **options):
    """The same, with its report too."""
    night = evaluated(*arguments, **options)
    night.make("report")
    night.clear_work()
    return night


def assert_tables_equal_the_engines(results, evaluation, expected):
    for table in OWN_TABLES:
        stored = detslice.scan(results, table).filter(evaluation=evaluation).drop(*KEYS)
        assert_frame_equal(stored.collect(), expected.table(table), check_exact=True)


def stored(results, table):
    return pl.scan_parquet(results / table).collect()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


@contextlib.contextmanager
def running(command, log, **options):
    """A program in a process group of its own, which ends with the block."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def webhook(*refusals, headers=None):
    """An address on loopback, and the list of the JSON bodies that it takes. It first answers with those statuses."""
    received, statuses = [], list(refusals)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = statuses.pop(0) if statuses else 200
            if status == 200:
                received.append(body)
            self.send_response(status)
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook/s3cr3t-t0ken", received
        server.shutdown()
