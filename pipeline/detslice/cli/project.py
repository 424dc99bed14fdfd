"""The commands that work on a detslice.toml: `init`, `run` and `prune`."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import complain, heading, say, showing_progress
from detslice.model.errors import InputError, RunError
from detslice.model.wording import count


def init(
    targets: Annotated[str, typer.Argument(metavar="[TARGETS]", help="Your labels.")] = "labels.json",
    predictions: Annotated[
        str, typer.Argument(metavar="[PREDICTIONS]", help="Your predictions; {date} stands for the night.")
    ] = "predictions/{date}.json",
    dataset: Annotated[str, option("Default: validation.", "NAME")] = "validation",
    model: Annotated[str, option("Default: detector.", "NAME")] = "detector",
) -> None:
    """Write a commented detslice.toml here, and the two files that `dagster dev` needs. Overwrites nothing."""
    if os.path.lexists("detslice.toml"):
        raise InputError("detslice.toml is already here. Edit it, or remove it first.")
    values = {"targets": targets, "predictions": predictions, "dataset": dataset, "model": model}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    for name in ("detslice.toml", "workspace.yaml", "dagster.yaml"):
        if os.path.lexists(name):
            say(f"Kept your {name}. docs/nightly.md says how to add detslice to a Dagster project.")
            continue
        template = files("dagster_detslice").joinpath("templates", name).read_text(encoding="utf-8")
        Path(name).write_text(Template(template).substitute(quoted, storage="results/_dagster"), encoding="utf-8")
        say(f"Wrote {name}")
    say("Check the paths in detslice.toml. Then `detslice run` evaluates, and `detslice ui` starts the schedule.")


def run(
    config: o.ConfigFile = None,
    gate: Annotated[
        bool, option("Exit with 3 if a model's last night regressed or fails a gate.", None, None, "--gate")
    ] = False,
) -> None:
    """Evaluate all that is pending in detslice.toml, oldest first."""
    with showing_progress():
        from dagster_detslice.launch import ensure_evaluated
        from detslice.cli import overview
        from detslice.project.config import Project
        from detslice.project.pending import idle_lines, survey
        from detslice.steps.verdict import floor_results, own_verdict, verdict_for
        from detslice.steps.workspace import Workspace
        from detslice.store.folder import Store
        from detslice.store.scan import current

        project = Project.load(config)
        store = Store(project.results)
        found = survey(project, store)
    errors: list[Exception] = [InputError(problem) for problem in found.problems]
    for problem in found.problems:
        complain(problem)
    for request in found.pending:
        try:
            with showing_progress():
                space = ensure_evaluated(request, store, project.config.execution)
            overview.show_night(space, own_verdict(space))
        except (InputError, RunError) as error:
            complain(f"{request.title}: {error}")
            errors.append(error)
    for line in idle_lines(found, store):
        say(line)

    # The last nights stand whoever evaluated them, so that running again gives the same exit status.
    nights, worse = current(store), False
    for model in project.config.models:
        for evaluation in nights.filter(dataset=model.dataset, model=model.name)["evaluation"].tail(1):
            space = Workspace(store, evaluation)
            verdict, gates = verdict_for(space, model.checks), floor_results(space, model.gates)
            say()
            overview.show_evaluation(space)
            overview.show_verdict(verdict, gates)
            overview.show_whereabouts(space, verdict)
            if gate and verdict.failed:  # a gate that cannot compare must not pass
                complain(f"{space.request.title}: {verdict.reason}")
                errors.append(InputError(verdict.reason))
            worse |= verdict.regressed or not all(result.passed for result in gates)
    if errors:
        heading(f"{count(len(errors), 'problem')}: see the errors above.", "red")
        raise typer.Exit(2 if all(isinstance(error, InputError) for error in errors) else 1)
    if gate and worse:
        raise typer.Exit(o.REGRESSION)


def prune(
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="Nights per model that stay whole.")] = 14,
    delete: Annotated[bool, option("Delete. Without this, only list.", None, None, "--yes")] = False,
    results: o.ResultsFolder = None,
    config: Annotated[Text, option("Its named baselines are kept. Default: ./detslice.toml.", "FILE")] = None,
) -> None:
    """Remove old nights' per-object tables and reports. Their slices, figures and verdicts stay."""
    from detslice.cli.overview import short
    from detslice.project import prune as pruning
    from detslice.project.config import Project
    from detslice.store.folder import Store

    project = Project.load_if_any(config)
    paths = pruning.prunable(Store(results or project.results), keep, [m.baseline for m in project.config.models])
    megabytes = sum(file.stat().st_size for path in paths for file in pruning.files_under(path)) / 1e6
    for path in paths:
        say(f"  {short(path)}")
    if delete:
        pruning.remove(paths)
    amount = f"{count(len(paths), 'item')}, {megabytes:,.1f} MB"
    say("Nothing to prune." if not paths else f"Deleted {amount}." if delete else f"Would delete {amount}. Pass --yes.")
