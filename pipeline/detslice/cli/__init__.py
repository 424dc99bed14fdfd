"""The command line. Commands import what they need when they run, so that --help answers at once."""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from detslice.cli import (
    compare,
    evaluate,
    export,
    init,
    mistakes,
    nights,
    options,
    pictures,
    prune,
    rank,
    run,
    serve,
    view,
)
from detslice.cli.terminal import complain
from detslice.model.errors import InputError, RunError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (
    evaluate.evaluate,
    evaluate.check,
    compare.compare,
    rank.rank,
    nights.list_,
    nights.accept,
    view.view,
    pictures.report,
    pictures.show,
    export.export,
    mistakes.mistakes,
    init.init,
    run.run,
    prune.prune,
    serve.ui,
    serve.worker,
):
    app.command(command.__name__.rstrip("_"))(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("detslice"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Where an object detector fails, whether it got worse, and whether that is noise.

    Exit status: 0 done, 2 bad input or usage, 3 a regression or a failed floor, 4 cannot tell,
    130 stopped with Ctrl-C, 1 anything else.
    """


def start() -> None:
    """The program's entry: what concerns the whole process, then `main`."""
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for tensors, whose cost is mostly page faults
    for stream in (sys.stdout, sys.stderr):  # a Windows console may lack the letters of a class's name
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Importing torch and Dagster makes a million lasting objects, which the collector need not keep walking.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()


def main() -> None:
    options.opened_folders.clear()
    try:
        app()
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # polars' panics are no exceptions
        message = _explained(error)
        if message is None:
            raise
        complain(message)
        sys.exit(1)


def _explained(error: BaseException) -> str | None:
    """A message for an error that is no fault of the program."""
    from detslice.store import damage

    if damaged := [sentence for store in options.opened_folders for sentence in damage.after(error, store)]:
        return "\n".join([*damaged, "`detslice run`, or the same `detslice evaluate` again, rebuilds what it can."])
    if damage.is_a_full_disk(error) and not isinstance(error, RunError):
        return damage.FULL_DISK
    return str(error) if isinstance(error, RunError | OSError) else None
