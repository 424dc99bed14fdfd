"""`detslice init`: the files with which a project begins."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from detslice.cli.options import option
from detslice.cli.terminal import say
from detslice.model.errors import InputError


def init(
    targets: Annotated[str, typer.Argument(metavar="[TARGETS]", help="Your labels.")] = "labels.json",
    predictions: Annotated[
        str, typer.Argument(metavar="[PREDICTIONS]", help="Your predictions; {date} stands for the night.")
    ] = "predictions/{date}.json",
    dataset: Annotated[str, option("Default: validation.", "NAME")] = "validation",
    model: Annotated[str, option("Default: detector.", "NAME")] = "detector",
) -> None:
    """Write a commented detslice.toml here, and the files that `dg dev` and `dagster dev` need. Overwrites nothing."""
    if os.path.lexists("detslice.toml"):
        raise InputError("detslice.toml is already here. Edit it, or remove it first.")
    values = {"targets": targets, "predictions": predictions, "dataset": dataset, "model": model}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    module = "src/detslice_project.py" if Path("src").is_dir() else "detslice_project.py"  # where dg looks
    for_dagster = ["workspace.yaml", "dagster.yaml", "dg.toml", module]
    if _is_dg_project():
        say("This is a dg project, so its set-up stays as it is. docs/nightly.md says how to add detslice to it.")
        for_dagster = []
    for name in ("detslice.toml", *for_dagster):
        if os.path.lexists(name):
            say(f"Kept your {name}. docs/nightly.md says how to add detslice to a Dagster project.")
            continue
        template = files("dagster_detslice").joinpath("templates", Path(name).name).read_text(encoding="utf-8")
        Path(name).write_text(Template(template).substitute(quoted, storage="results/_dagster"), encoding="utf-8")
        say(f"Wrote {name}")
    say("Check the paths in detslice.toml. Then `detslice run` evaluates, and `detslice ui` starts the schedule.")


def _is_dg_project() -> bool:
    """There our dg.toml would hide the team's code location, and our dagster.yaml would set up their instance."""
    pyproject = Path("pyproject.toml")
    return os.path.lexists("dg.toml") or (pyproject.is_file() and b"[tool.dg" in pyproject.read_bytes())
