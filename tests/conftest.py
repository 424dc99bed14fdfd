import io
import os
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import lru_cache, partial
from typing import NamedTuple

import pytest
import torch

from data.make_sample import make_sample
from tests.support.projects import webhook


@pytest.fixture(autouse=True, scope="session")
def _isolated(tmp_path_factory):
    """Nothing of the developer's own set-up is read or written."""
    torch.set_num_threads(1)  # the tests already run side by side
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("DAGSTER_", "AWS_", "DETSLICE_")) and name != "DETSLICE_REQUIRE_PROGRAMS":
                patch.delenv(name)
        for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(autouse=True, scope="session")
def _quicker_dagster():
    """Dagster builds a new SQLAlchemy engine for each query, and so compiles each anew. That is a third of a test."""
    from dagster._core.storage import sql
    from dagster._core.storage.event_log.sqlite import sqlite_event_log
    from dagster._core.storage.runs.sqlite import sqlite_run_storage

    @lru_cache(maxsize=16)
    def engine_for(address, poolclass, timeout):
        return sql.create_engine(address, poolclass=poolclass, connect_args={"timeout": timeout})

    def create_engine(address, poolclass, connect_args=None):
        return engine_for(address, poolclass, (connect_args or {}).get("timeout", 5))

    with pytest.MonkeyPatch.context() as patch:
        for storage in (sqlite_event_log, sqlite_run_storage):
            patch.setattr(storage, "create_engine", create_engine)
        yield


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli_in():
    """Run `detslice ...` in this process, in the given folder."""
    from detslice.cli import main

    def run(folder, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            patch.chdir(folder)
            patch.setattr(sys, "argv", ["detslice", *map(str, arguments)])
            with pytest.raises(SystemExit) as ended:
                main()
        return Outcome(ended.value.code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture
def cli(tmp_path, monkeypatch, cli_in):
    """The same in an empty folder, which is also the test's working folder."""
    monkeypatch.chdir(tmp_path)
    return partial(cli_in, tmp_path)


@pytest.fixture
def alerts(monkeypatch):
    """The bodies that the project's webhook gets."""
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        yield received


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The synthetic sample, with three nights. The last one has the regression."""
    folder = tmp_path_factory.mktemp("sample")
    make_sample(folder, nights=3)
    return folder


@pytest.fixture(scope="session")
def program():
    def find(*names):
        path = next(filter(None, map(shutil.which, names)), None)
        if path is None:
            (pytest.fail if os.environ.get("DETSLICE_REQUIRE_PROGRAMS") else pytest.skip)(f"needs {names[0]}")
        return path

    return find


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
