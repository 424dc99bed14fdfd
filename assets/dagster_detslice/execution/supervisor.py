"""The process that Dagster Pipes starts for a `predict` command. The command itself need know nothing of Dagster.

It passes the command's output on to Dagster's log. It ends the command, and all that the command has started, at the
time limit or as soon as the step is gone, so that nothing is left holding a GPU.
"""

import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

import dagster_pipes
from dagster_pipes import PipesContext

POLL_SECONDS, SECONDS_BETWEEN_ENTRIES, GRACE_SECONDS = 0.1, 2, 10
MOST_IN_AN_ENTRY, MOST_LOGGED = 20_000, 1_000_000  # bytes of output. Beyond the second, only its end is logged.
QUOTED_LINES, QUOTED_WIDTH = 8, 300  # of the output, in a failure's message
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Relay:
    """Passes on what is new in the command's output, and in its own Pipes messages if it sends any."""

    def __init__(self, pipes: PipesContext, output: IO[bytes], messages: IO[bytes]) -> None:
        self._pipes, self._output, self._messages = pipes, output, messages
        self._logged, self._last_time = 0, time.monotonic()
        self.last_lines = deque[str](maxlen=QUOTED_LINES)

    def pass_on_if_due(self) -> None:
        if self._logged < MOST_LOGGED and time.monotonic() - self._last_time >= SECONDS_BETWEEN_ENTRIES:
            self.pass_on()

    def pass_on(self) -> None:
        self._last_time = time.monotonic()
        self._pass_on_output()
        for line in self._messages.readlines():
            if not line.endswith(b"\n"):  # it is still being written
                self._messages.seek(-len(line), os.SEEK_CUR)
            elif (message := json.loads(line))["method"] == "log":
                level = logging.getLevelNamesMapping()[message["params"]["level"].upper()]
                self._pipes.log.log(level, message["params"]["message"])
            elif message["method"] == "report_asset_materialization":
                self._pipes.report_asset_materialization(message["params"]["metadata"])

    def _pass_on_output(self) -> None:
        unread = os.fstat(self._output.fileno()).st_size - self._output.tell()
        skipped = max(unread - MOST_IN_AN_ENTRY, 0)
        self._output.seek(skipped, os.SEEK_CUR)
        new = self._output.read(MOST_IN_AN_ENTRY)
        self._logged += len(new)
        # A progress bar draws itself again after each carriage return.
        drawn = (line.rstrip().rpartition("\r")[2] for line in new.decode(errors="replace").split("\n"))
        if lines := [_COLOURS.sub("", line) for line in drawn if line]:
            self.last_lines.extend(line[:QUOTED_WIDTH] for line in lines)
            self._pipes.log.info("\n".join([f"({skipped:,} bytes are left out.)", *lines] if skipped else lines))


def run(pipes: PipesContext, folder: Path) -> tuple[str | None, str]:
    """Returns what went wrong, if anything did, and the last lines that the command printed."""
    order, step = pipes.extras, pipes.extras["step_process"]
    output, messages = folder / "output", folder / "messages"
    messages.touch()
    environment = {name: value for name, value in os.environ.items() if name not in order["secrets"]}
    environment[dagster_pipes.DAGSTER_PIPES_MESSAGES_ENV_VAR] = dagster_pipes.encode_param({"path": str(messages)})
    environment.setdefault("PYTHONUNBUFFERED", "1")
    with output.open("wb") as sink, output.open("rb") as written, messages.open("rb") as sent:
        try:
            command = subprocess.Popen(
                order["command"],
                cwd=order["folder"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"could not be started: {error}. A script needs its interpreter before it.", ""
        relay, deadline = Relay(pipes, written, sent), time.monotonic() + 60 * order["minutes"]
        try:
            while command.poll() is None and time.monotonic() < deadline and _is_alive(step):
                relay.pass_on_if_due()
                time.sleep(POLL_SECONDS)
            status = command.poll()
        finally:
            _end(command)
        relay.pass_on()
    return _problem(status, order["minutes"]), "\n".join(relay.last_lines)


def _problem(status: int | None, minutes: float) -> str | None:
    if status is None:
        return f"was stopped at its time limit, `predict_minutes = {minutes:g}`."
    if status < 0:
        return f"was killed by signal {-status}. Did it run out of memory?"
    return f"ended with the exit status {status}." if status else None


def _is_alive(step: int) -> bool:
    """An orphan gets another parent, except on Windows."""
    return sys.platform == "win32" or os.getppid() == step


def _end(command: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(command.pid)], capture_output=True, check=False)
        return
    with suppress(ProcessLookupError, PermissionError):  # all of its group have ended
        os.killpg(command.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            command.wait(GRACE_SECONDS)
        os.killpg(command.pid, signal.SIGKILL)


def main() -> None:
    if sys.platform != "win32":
        os.setsid()  # so that whatever kills the step's whole group leaves this to end the command
    for asked_to_stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(asked_to_stop, lambda *_: sys.exit(1))
    # Once the step is gone, so is the file for our messages.
    with (
        suppress(FileNotFoundError),
        dagster_pipes.open_dagster_pipes() as pipes,
        tempfile.TemporaryDirectory() as folder,
    ):
        pipes.report_custom_message(list(run(pipes, Path(folder))))


if __name__ == "__main__":
    main()
