"""`detslice ui` on loopback, with Dagster's real web server and daemon, in a process group of its own."""

import contextlib
import os
import signal
import subprocess

import dagster as dg

from dagster_detslice.execution.instance import open_instance
from detslice.store.folder import Store
from tests.support.projects import DETSLICE, free_port


class Service:
    def __init__(self, folder, webhook_address):
        self.folder, self.store, self.port = folder, Store(folder / "results"), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.viewer_port = free_port()
        self.viewer_url = f"http://127.0.0.1:{self.viewer_port}"
        self._environment = {**os.environ, "DETSLICE_WEBHOOK_URL": webhook_address}
        self.instance = open_instance(self.store)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            options = {"cwd": self.folder, "env": self._environment, "start_new_session": True}
            ports = ["--port", str(self.port), "--viewer-port", str(self.viewer_port)]
            self._process = subprocess.Popen([*DETSLICE, "ui", *ports], stdout=log, stderr=log, **options)

    def stop(self, how):
        """As systemd does it: first that signal, and then SIGKILL for whatever is left."""
        os.killpg(self._process.pid, how)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def runs(self, *statuses, **night):
        """Those with one of the statuses, if any are named, and with that `date` or `model`."""
        tags = {f"detslice/{name}": value for name, value in night.items()}
        wanted = [dg.DagsterRunStatus[status] for status in statuses]
        return self.instance.get_runs(dg.RunsFilter(statuses=wanted or None, tags=tags))

    def working_process(self, date):
        """The id of the process of that night's run, once it has started a step."""
        for run in self.runs("STARTED", date=date):
            for record in self.instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START):
                with contextlib.suppress(ProcessLookupError):
                    if os.getpgid(record.dagster_event.pid) == self._process.pid:
                        return record.dagster_event.pid
        return None
