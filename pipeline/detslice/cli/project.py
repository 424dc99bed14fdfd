"""The commands that work on a detslice.toml: `init`, `run` and `prune`."""

import json
import os
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import complain, heading, say, showing_progress, warn
from detslice.model.errors import InputError, RunError
from detslice.model.wording import count, some

if TYPE_CHECKING:
    from detslice.model.gate import Gate
    from detslice.project.config import Project
    from detslice.project.night import Night
    from detslice.project.pending import Survey
    from detslice.project.state import NightState
    from detslice.store.folder import Store

ALERT_PATIENCE_SECONDS = 15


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


def run(
    config: o.ConfigFile = None,
    gate: Annotated[
        bool,
        option(
            "Exit with 3 if a model's last night regressed or fails a floor, and 4 if it cannot tell.",
            None,
            None,
            "--gate",
        ),
    ] = False,
    rescore: Annotated[
        bool, option("Evaluate earlier nights on today's labels, even on images that are new.", None, None, "--rescore")
    ] = False,
) -> None:
    """Evaluate all that is pending in detslice.toml, oldest first."""
    with showing_progress():
        from detslice.cli.verdict import exit_with
        from detslice.model.floors import require_checkable
        from detslice.project.config import Project
        from detslice.project.pending import survey
        from detslice.store.folder import Store

        project = Project.load(config)
        store = o.watched(Store(project.results))
        found = survey(project, store, rescore=rescore, look_for_damage=True)
    for sentence in found.damaged:
        warn("Warning: ", sentence)
    errors = _predict_pending(project, store, found)
    if found.to_predict:
        found = survey(project, store, rescore=rescore)
    errors += _evaluate_pending(project, store, found)
    _send_alerts(project, store, found)
    for sentence in found.idle:
        say(sentence)

    # The last nights stand whoever evaluated them, so that running again gives the same exit status.
    gates = []
    for night in _last_nights(project, store):
        try:
            gates.append(_show_last_night(night))
            require_checkable(gates[-1].floors)
            if gate:
                gates[-1].require_usable()
        except InputError as error:
            complain(f"{night.request.title}: {error}")
            errors.append(error)
    for sentence in (*found.notes, *found.overdue.values(), *([] if gate else found.untested)):
        say(sentence, "yellow")
    if errors:
        heading(f"{count(len(errors), 'problem')}: see the errors above.", "red")
        raise typer.Exit(2 if all(isinstance(error, InputError) for error in errors) else 1)
    if gate:
        exit_with(gates, found.untested if project.config.models else [f"{project.file} lists no model."])


def _predict_pending(project: "Project", store: "Store", found: "Survey") -> list[Exception]:
    """Run the checkpoints that are new. Returns the errors, which it has shown."""
    errors: list[Exception] = []
    for request in found.to_predict:
        try:
            with showing_progress(steps_in_a_log=False):
                from dagster_detslice.execution.launch import ensure_predicted

                ensure_predicted(request, store, project)
            say(f"{request.title}  Predicted from {request.checkpoint.path}")
        except (InputError, RunError) as error:
            complain(f"{request.title}: {error}")
            errors.append(error)
    return errors


def _evaluate_pending(project: "Project", store: "Store", first: "Survey") -> list[Exception]:
    """Returns the errors, which it has shown. It looks again at the end, as a late night is a later one's baseline."""
    with showing_progress():
        from dagster_detslice.execution.launch import ensure_evaluated
        from detslice.cli import overview
        from detslice.project.pending import survey

    errors: list[Exception] = [InputError(problem) for problem in first.problems]
    for problem in first.problems:
        complain(problem)
    pending, tried, failed = first.pending, set(), set()
    while pending:
        for state in pending:
            tried.add(state.attempt)
            try:
                with showing_progress(steps_in_a_log=False):
                    night = ensure_evaluated(state.request, store, project.config.execution)
                overview.show_night(night)
            except (InputError, RunError) as error:
                complain(" ".join([f"{state.request.title}: {error}", *_way_out(state)]))
                errors.append(error)
                failed.add(state.id)
        pending = [state for state in survey(project, store).pending if state.id not in failed]
        pending = [state for state in pending if state.attempt not in tried]
    return errors


def _send_alerts(project: "Project", store: "Store", found: "Survey") -> None:
    """Without a daemon, nobody else would try again before the next night, so this waits a little."""
    from detslice.project import alerts, outbox

    alerts.tell_of_overdue(project, store, found)
    if warning := outbox.deliver(store, patience=ALERT_PATIENCE_SECONDS):
        warn("Warning: ", warning)


def _way_out(state: "NightState") -> list[str]:
    """For a stored night that has lost a file which cannot be rebuilt, and would fail every run."""
    lost = state.lost()
    if not state.store.has("comparisons", state.id) or not lost:
        return []
    files = f"{state.store.request(state.id)} and {state.store.file('evaluations', state.id)}"
    return [f"This night has lost {some(lost)}. To give it up, delete {files}."]


def _last_nights(project: "Project", store: "Store") -> "Iterator[Night]":
    from detslice.project.night import Night
    from detslice.project.state import NightState
    from detslice.store.history import History
    from detslice.store.requests import load_request

    history = History(store)
    for model in project.config.models:
        for _, evaluation in history.nights(model.dataset, model.name)[-1:]:
            request = project.up_to_date(load_request(store, evaluation))
            yield Night(NightState(store, evaluation, request, history), writable=False)


def _show_last_night(night: "Night") -> "Gate":
    from detslice.cli import overview
    from detslice.cli.verdict import show_gate
    from detslice.model.verdict import ACCEPTED

    gate = night.gate()
    say()
    overview.show_evaluation(night)
    show_gate(gate)
    if gate.regressed and night.request.criteria.baseline == ACCEPTED:
        say(f"  Nights like this will go on failing. If it is fine as it is, run: detslice accept {night.id}")
    overview.show_whereabouts(night)
    return gate


def prune(
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="Nights per model that stay whole.")] = 14,
    delete: Annotated[bool, option("Delete. Without this, only list.", None, None, "--yes")] = False,
    results: o.ResultsFolder = None,
    config: Annotated[Text, option("Its named baselines are kept. Default: ./detslice.toml.", "FILE")] = None,
) -> None:
    """Remove old nights' per-object data and reports. Their slices, figures and verdicts stay."""
    from detslice.cli.overview import short
    from detslice.project import prune as pruning
    from detslice.project.config import Project
    from detslice.store.folder import Store
    from detslice.store.migration import migrate

    project = Project.load_if_any(config)
    store = o.watched(Store(results or project.results))
    paths, nights = pruning.prunable(store, keep, [model.baseline for model in project.config.models])
    megabytes = sum(file.stat().st_size for path in paths for file in pruning.every_file(path)) / 1e6
    for path in paths:
        say(f"  {short(path)}")
    runs = _runs_in_dagster(store, nights)
    amount = f"{count(len(paths), 'item')}, {megabytes:,.1f} MB"
    if runs:
        amount += f", and {count(len(runs), 'run')} in Dagster's database"
    if not paths and not runs:
        say("Nothing to prune.")
    elif not delete:
        say(f"Would delete {amount}. Pass --yes.")
    else:
        migrate(store)
        pruning.remove(paths)
        _tell_dagster(store, project.config.execution.key_prefix, runs)
        say(f"Deleted {amount}.")


def _runs_in_dagster(store: "Store", nights: set[str]) -> list[str]:
    from dagster_detslice.execution import thinning
    from dagster_detslice.execution.instance import has_instance, open_instance

    if not nights or not has_instance(store) or not store.is_writable():
        return []
    with open_instance(store) as instance:
        return thinning.runs_of(instance, store, nights)


def _tell_dagster(store: "Store", key_prefix: str, runs: list[str]) -> None:
    """So that it shows as materialized just what is left, although the runs that made that are gone."""
    from dagster_detslice.defs import status
    from dagster_detslice.defs.keys import Naming
    from dagster_detslice.defs.prefix import prefix_of
    from dagster_detslice.execution import thinning
    from dagster_detslice.execution.instance import has_instance, open_instance

    if has_instance(store):
        naming = Naming(prefix_of(store, key_prefix))
        with open_instance(store) as instance:
            thinning.remove_runs(instance, store, runs)
            status.bring_up_to_date(instance, store, naming)
