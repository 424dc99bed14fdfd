"""`detslice run`: all that is pending in a project, and the gate on its last nights."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import option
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
        bool,
        option("Evaluate earlier nights by today's rules, and even on images that are new.", None, None, "--rescore"),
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
