"""Printing. Results go to stdout and progress to stderr, and names from files are never markup or escape codes."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from detslice.model import progress
from detslice.model.wording import printable


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, width=None if sys.stdout.isatty() else 200)


def _text(value: object, style: str = "") -> Text:
    return Text(printable(value), style)


def say(line: object = "", style: str = "") -> None:
    _console().print(_text(line, style), soft_wrap=True)


def heading(line: str, style: str = "") -> None:
    say()
    say(line, f"bold {style}")


def complain(message: str) -> None:
    warn("Error: ", message, "red")


def warn(label: str, message: str, colour: str = "yellow") -> None:
    _console(stderr=True).print(Text(label, f"bold {colour}") + _text(message), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """The first `left` columns are names; the rest are figures."""
    grid = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    for position, name in enumerate(header):
        grid.add_column(_text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    _console().print(grid)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


@contextmanager
def showing_progress(*, steps_in_a_log: bool = True) -> Iterator[None]:
    """One changing line on a terminal. A log gets the warnings, and unless told otherwise a line per step."""
    console = _console(stderr=True)
    with console.status("Starting") as status:

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                if console.is_terminal and record.levelno < logging.WARNING:
                    status.update(_text(record.getMessage()))
                elif steps_in_a_log or record.levelno >= logging.WARNING:
                    console.print(_text(record.getMessage()), soft_wrap=True)

        progress.log.addHandler(handler := Handler())
        progress.log.setLevel(logging.INFO)
        progress.log.propagate = False
        try:
            yield
        finally:
            progress.log.removeHandler(handler)
