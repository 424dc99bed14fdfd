"""The command line. Commands import what they need when they run, so that --help answers at once."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from detslice.cli import compare, evaluate, nights, pictures, project, rank, serve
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
    pictures.report,
    pictures.show,
    project.init,
    project.run,
    project.prune,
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

    Exit status: 0 done, 2 bad input or usage, 3 a regression or a failed floor, 4 cannot tell, 1 anything else.
    """


def start() -> None:
    """The program's entry: what concerns the whole process, then `main`."""
    os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for tensors, whose cost is mostly page faults
    # Importing torch and Dagster makes a million lasting objects, which the collector need not keep walking.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()


def main() -> None:
    try:
        app()
    except InputError as error:
        complain(str(error))
        sys.exit(2)
    except (RunError, OSError) as error:
        complain(str(error))
        sys.exit(1)
