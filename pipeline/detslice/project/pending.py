"""Which of a project's nights need a run."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from detslice.model.errors import InputError
from detslice.model.request import Request
from detslice.project.arrivals import DATE, requests_from_files
from detslice.project.config import ModelEntry, Project
from detslice.project.state import NightState
from detslice.store.folder import Store
from detslice.store.history import History, revive
from detslice.store.migration import migrate
from detslice.store.requests import load_request


@dataclass
class Survey:
    pending: list[NightState] = field(default_factory=list)  # oldest first, and baselines before their candidates
    idle: list[str] = field(default_factory=list)  # a sentence for each model that has no new predictions
    problems: list[str] = field(default_factory=list)


def survey(project: Project, store: Store) -> Survey:
    """A night is pending if it is not complete, has lost a file, or has a verdict or report that is out of date.

    One model's trouble is noted, and does not stop the others. This also migrates the folder, and makes an earlier
    evaluation the newest again if its inputs and settings have come back.
    """
    migrate(store)
    found, snapshot = Survey(), store.snapshot()
    history = History(snapshot)
    wanted: list[Request] = []
    for model in project.config.models:
        problems: list[str] = []
        try:
            requests = _wanted(project, model, store, history, problems)
        except (InputError, OSError) as error:
            requests, problems = [], [f"{model.name}: {error}"]
        if not problems and all(request.id in history.complete for request in requests):
            found.idle.append(_idle_sentence(model, history))
        wanted += requests
        found.problems += problems

    by_id = {request.id: request for request in wanted}
    if superseded := (by_id.keys() & history.complete) - set(history.current["evaluation"]):
        for evaluation in superseded:
            revive(store, evaluation)
        history = History(store)
    states = (NightState(snapshot, evaluation, request, history) for evaluation, request in by_id.items())
    baselines = {(model.dataset, model.name): model.baseline for model in project.config.models}
    found.pending = sorted(filter(wanted_stages, states), key=partial(_turn, baselines))
    return found


def wanted_stages(state: NightState) -> list[str]:
    """What a project wants made of that night. A pruned one stays pruned, and keeps the verdict that it had."""
    return state.lost() if state.store.is_pruned(state.id) else state.missing()


def _wanted(project: Project, model: ModelEntry, store: Store, history: History, problems: list[str]) -> list[Request]:
    """One request for each of the model's nights, whether its file is still there or only its results are."""
    stored = history.nights(model.dataset, model.name)
    by_date: dict[datetime.date, Request] = {}
    for request in requests_from_files(project, model, store, problems):
        # At a fixed path, the same content is the same night, however often the file is touched.
        if DATE not in model.predictions and stored and stored[-1][1].endswith(request.digest):
            request = request.model_copy(update={"date": stored[-1][0]})
        by_date[request.date] = request
    for date, evaluation in stored:
        if date not in by_date:
            with suppress(InputError):  # without its request, nothing could be done about it
                by_date[date] = project.up_to_date(load_request(store, evaluation))
    return list(by_date.values())


def _idle_sentence(model: ModelEntry, history: History) -> str:
    nights = history.nights(model.dataset, model.name)
    last = nights[-1][0] if nights else "none"
    return f"No new predictions from {model.name} on {model.dataset} (last night evaluated: {last})."


def _turn(baselines: dict[tuple[str, str], str], state: NightState) -> tuple[str, int, datetime.date]:
    """By day, and within a day by the length of the chain of baselines that the night waits for."""
    request = state.request
    chain, day = [request.model], str(request.date)
    while (baseline := baselines.get((request.dataset, chain[-1]))) and baseline not in chain:
        chain.append(baseline)
    name, pinned, its_day = chain[-1].rpartition("@")
    if pinned and (name, its_day) != (request.model, day):  # after the night that it is pinned to
        return max(day, its_day), len(chain) + len(baselines), request.date
    return day, len(chain), request.date
