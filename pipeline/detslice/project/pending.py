"""Which of a project's nights need a run."""

import datetime
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from detslice.model.errors import InputError
from detslice.model.request import PredictRequest, Request
from detslice.model.wording import count
from detslice.project.arrivals import DATE, Arrivals, arrivals_at
from detslice.project.config import ModelEntry, Project
from detslice.project.lookout import Lookout, NotYet
from detslice.project.model_files import ModelFiles
from detslice.project.near_misses import near_miss
from detslice.project.new_images import has_new_images
from detslice.project.night_stages import NIGHT_STAGES
from detslice.project.overdue import overdue
from detslice.project.state import NightState
from detslice.project.submit import under_stored_rules, with_images_last_seen
from detslice.store import damage
from detslice.store.folder import REQUESTS, Store
from detslice.store.history import History, revive
from detslice.store.migration import migrate
from detslice.store.requests import load_request, save_request
from detslice.store.runs import Entry
from detslice.store.snapshot import CopyingSnapshot


class Waiting(NamedTuple):
    """An input that is still being written."""

    dataset: str
    model: str
    date: datetime.date | None  # None for the labels, and for a file at a fixed path

    def __str__(self) -> str:
        night = ", ".join(map(str, filter(None, [self.dataset, self.date])))
        return f"{self.model} on {night}: an input is still being written."


@dataclass
class Survey:
    pending: list[NightState] = field(default_factory=list)  # oldest first, and baselines before their candidates
    to_predict: list[PredictRequest] = field(default_factory=list)  # oldest first
    waiting: list[Waiting] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)  # a sentence for each model that has no new predictions
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left as it is, and why
    untested: list[str] = field(default_factory=list)  # why the stored nights may not be the newest
    damaged: list[str] = field(default_factory=list)  # a sentence for each file that was set aside
    overdue: dict[str, str] = field(default_factory=dict)  # a sentence for each wait, by the night that it began with


def survey(
    project: Project,
    store: Store,
    lookout: Lookout | None = None,
    *,
    rescore: bool = False,
    look_for_damage: bool = False,
) -> Survey:
    """A night is pending if it is not complete, has lost a file, or has a verdict or report that is out of date.

    One model's trouble is noted, and does not stop the others. This also migrates the folder, and makes an earlier
    evaluation the newest again if its inputs and settings have come back. With `rescore`, stored nights are
    evaluated on today's labels even if those have images that are new to them, and under today's rules.

    Damaged files are set aside, so that their nights become pending: those that the survey stumbles on, and with
    `look_for_damage` all that a quick look at a local folder shows.
    """
    lookout = lookout or Lookout(store)
    damaged = damage.set_aside(store) if look_for_damage and isinstance(store.root, Path) else []
    try:
        found = _survey(project, lookout, rescore=rescore)
    except damage.SIGNS as error:
        if not (stumbled_on := damage.after(error, store)):
            raise
        damaged += stumbled_on
        found = _survey(project, lookout, rescore=rescore)
    found.damaged = damaged
    return found


def _survey(project: Project, lookout: Lookout, *, rescore: bool) -> Survey:
    store = lookout.store
    migrate(store)
    found, history = Survey(), History(snapshot := CopyingSnapshot(store))
    arrived = _arrived(project, lookout)
    wanted: list[Request] = []
    for model in project.config.models:
        files = ModelFiles(project, model, lookout, [*arrived[model.watched].problems])
        try:
            requests = _requests_of(files, arrived, history, found, rescore=rescore)
        except NotYet:
            requests, files.waiting = [], [None]
        except (InputError, OSError) as error:
            requests, files.problems = [], [f"{model.name}: {error}"]
        is_expecting = bool(files.waiting) or any(project.model_of(each.night) is model for each in found.to_predict)
        if not files.problems and not is_expecting and all(request.id in history.complete for request in requests):
            found.idle.append(_idle_sentence(model, history))
        wanted += requests
        found.problems += files.problems
        found.waiting += [Waiting(model.dataset, model.name, date) for date in files.waiting]

    by_id = {request.id: request for request in wanted}
    in_flux = {(waiting.dataset, waiting.model) for waiting in found.waiting}
    at_rest = {name: request for name, request in by_id.items() if (request.dataset, request.model) not in in_flux}
    if _bring_back(lookout, at_rest, history):
        history = History(snapshot := CopyingSnapshot(store))

    def pending_ids() -> list[str]:
        return [name for name, request in by_id.items() if wanted_stages(NightState(snapshot, name, request, history))]

    pending = lookout.remembered(_decided_by(project, by_id, snapshot), pending_ids)
    states = (NightState(snapshot, evaluation, by_id[evaluation], history) for evaluation in pending)
    baselines = {(model.dataset, model.name): model.baseline for model in project.config.models}
    found.pending = sorted(states, key=partial(_turn, baselines))
    found.to_predict.sort(key=attrgetter("date"))
    return found


def _decided_by(project: Project, wanted: Iterable[str], snapshot: CopyingSnapshot) -> str:
    """A digest of all that decides which of those evaluations are pending."""
    versions = [stage.version for stage in NIGHT_STAGES.values()]
    parts = [str(project.file), project.config.model_dump_json(), sorted(wanted), snapshot.outline(), versions]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _arrived(project: Project, lookout: Lookout) -> dict[str, Arrivals]:
    """What lies at each model's `watched` path."""
    arrived = {}
    for model in project.config.models:
        try:
            arrived[model.watched] = arrivals_at(project.path(model.watched), lookout.known_paths)
        except (InputError, OSError) as error:
            arrived[model.watched] = Arrivals([], [f"{model.name}: {error}"], [])
    return arrived


def _requests_of(
    files: ModelFiles, arrived: dict[str, Arrivals], history: History, found: Survey, *, rescore: bool
) -> list[Request]:
    """One for each of the model's nights. What else it learns is added to `found`."""
    project, model, store = files.project, files.model, history.store
    arrivals = arrived[model.watched].found
    from_files = [_as_stored(model, request, history) for request in files.requests(arrivals)]
    to_predict = files.to_predict(arrivals, history) if model.checkpoint else []
    found.to_predict += to_predict
    if not rescore:
        from_files = [under_stored_rules(history, request) for request in from_files]
        from_files = _without_falsified(from_files, store, history, found.notes)
    requests = _with_stored_nights(project, model, from_files, store, history)
    found.notes += _without_a_request(model, requests, store, history)
    if not files.waiting and (late := overdue(model, [*requests, *to_predict])):
        found.overdue[late.since] = late.sentence
    if missed := near_miss(project, model, arrived, history):
        (found.untested if missed.stops_the_gate else found.notes).append(missed.sentence)
    return requests


def _bring_back(lookout: Lookout, wanted: dict[str, Request], history: History) -> bool:
    """Let complete evaluations stand for their nights again, with their requests. Returns whether any did not."""
    complete = wanted.keys() & history.complete
    without_request = [each for each in complete if not history.store.holds(REQUESTS, f"{each}.json")]
    superseded = [each for each in complete if history.is_superseded(each, wanted[each].night)]
    superseded = [each for each in superseded if lookout.confirms(wanted[each])]
    for evaluation in without_request:  # it was deleted or damaged
        save_request(lookout.store, wanted[evaluation], evaluation)
    for evaluation in superseded:
        revive(lookout.store, evaluation)
    return bool(without_request or superseded)


def wanted_stages(state: NightState) -> list[str]:
    """What a project wants made of that night. A pruned one stays pruned, and keeps the verdict that it had.

    The exception was pruned only because a twin had superseded it, and has now taken that twin's place again.
    """
    store = state.store
    if store.is_pruned(state.id) and all(map(store.is_pruned, state.history.runs.twins(Entry.of(state.request)))):
        return state.lost()
    return state.missing()


def _as_stored(model: ModelEntry, request: Request, history: History) -> Request:
    """At a fixed path, the same content is the same night, and new content is never older than the last night."""
    nights = history.nights(model.dataset, model.name)
    if model.predictions and DATE not in model.predictions and nights:
        last = history.runs.entries[nights[-1][1]]
        is_the_last = last.predictions == request.predictions.fingerprint
        request = request.model_copy(update={"date": last.date if is_the_last else max(last.date, request.date)})
    return with_images_last_seen(history, request)


def _without_falsified(requests: list[Request], store: Store, history: History, notes: list[str]) -> list[Request]:
    """Leave out the requests that would score a stored night on images that it never saw."""
    kept = []
    for request in requests:
        twins = history.runs.twins(Entry.of(request))
        is_new_twin = twins and request.id not in twins
        if not is_new_twin or not has_new_images(store, twins[-1], request):
            kept.append(request)
    if unseen := len(requests) - len(kept):
        notes.append(
            f"{requests[0].model}: the labels have gained images, so the figures of {count(unseen, 'earlier night')} "
            "stay as they were. If those predictions do cover the new images, run `detslice run --rescore`."
        )
    return kept


def _with_stored_nights(
    project: Project, model: ModelEntry, from_files: list[Request], store: Store, history: History
) -> list[Request]:
    """One request for each of the model's nights, whether its file is still there or only its results are."""
    by_date = {request.date: request for request in from_files}
    stored = [evaluation for date, evaluation in history.nights(model.dataset, model.name) if date not in by_date]
    # The verdict comes just before the row of `evaluations`, so a night that has only the one has lost the other.
    without_row = [stem for stem in store.stems("comparisons") if "+" not in stem and stem not in history.complete]
    for evaluation in (*stored, *without_row):
        with suppress(InputError):  # without its request, nothing could be done about it
            request = load_request(store, evaluation)
            if (request.dataset, request.model) == (model.dataset, model.name):
                by_date.setdefault(request.date, project.up_to_date(request))
    return list(by_date.values())


def _without_a_request(model: ModelEntry, requests: list[Request], store: Store, history: History) -> list[str]:
    dates = {request.date for request in requests}
    return [
        f"{model.name}: {store.request(evaluation)} is gone or unusable, and so are the predictions of {date}. That "
        f"night cannot be rebuilt or judged again. To give it up, delete {store.file('evaluations', evaluation)}."
        for date, evaluation in history.nights(model.dataset, model.name)
        if date not in dates
    ]


def _idle_sentence(model: ModelEntry, history: History) -> str:
    nights = history.nights(model.dataset, model.name)
    last = nights[-1][0] if nights else "none"
    return f"No new predictions from {model.name} on {model.dataset} (last night evaluated: {last})."


class _Turn(NamedTuple):
    """Nights run in this order, so that each finds its baseline the first time."""

    day: str  # its own, or that of a later night that it is pinned to
    waits_for: int  # the length of its chain of baselines
    date: datetime.date


def _turn(baselines: dict[tuple[str, str], str], state: NightState) -> _Turn:
    request = state.request
    chain, day = [request.model], str(request.date)
    while (baseline := baselines.get((request.dataset, chain[-1]))) and baseline not in chain:
        chain.append(baseline)
    pinned = [name.strip() for name in chain[-1].split(",") if "@" in name]
    if pinned and f"{request.model}@{day}" not in pinned:
        last_day = max(day, *(name.rpartition("@")[2] for name in pinned))
        return _Turn(last_day, len(chain) + len(baselines), request.date)
    return _Turn(day, len(chain), request.date)
