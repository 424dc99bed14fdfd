"""Ask for a night, or ask for it again with other criteria."""

from contextlib import suppress

from detslice.model.errors import InputError
from detslice.model.request import Request
from detslice.model.verdict import NoBaseline
from detslice.project.state import NightState
from detslice.store import format1
from detslice.store.folder import REQUESTS, Store
from detslice.store.history import History, revive
from detslice.store.migration import migrate
from detslice.store.requests import load_request, save_request


def submit(store: Store, request: Request) -> NightState:
    """Save the request, so that any step can work on it. It becomes the newest for its model and date."""
    history, evaluation = History(store), request.id
    if history.is_superseded(evaluation, request.night):
        revive(store, evaluation)
        history = History(store)
    state = NightState(store, evaluation, request, history)
    save(state)
    return state


def under_stored_rules(history: History, request: Request) -> Request:
    """A night whose matches the first rules got as today's would keeps its id, so an upgrade rewrites no history."""
    first = request.model_copy(update={"rules_version": 1})
    if request.id in history.complete or first.id not in history.complete:
        return request
    row = history.every.filter(evaluation=first.id).row(0, named=True)
    return first if format1.is_counted_as_today(row, request) else request


def with_images_last_seen(history: History, request: Request) -> Request:
    """The evaluation that stands for its night, if that differs from it only in having seen changed images."""
    if history.is_superseded(request.id, request.night):
        standing = history.newest[request.night]
        with suppress(InputError):  # its request is gone
            later = request.model_copy(update={"images_seen": load_request(history.store, standing).images_seen})
            return later if later.id == standing else request
    return request


def with_earlier_criteria(store: Store, request: Request) -> Request:
    """What an earlier request for the same evaluation gave, and this one leaves unsaid, still stands."""
    if not store.holds(REQUESTS, f"{request.id}.json") or not store.has("evaluations", request.id):
        return request
    earlier = load_request(store, request.id)
    comparing = request.criteria if request.criteria.baseline else earlier.criteria
    criteria = comparing.model_copy(update={"floors": request.criteria.floors or earlier.criteria.floors})
    return request.model_copy(
        update={"criteria": criteria, "image_folder": request.image_folder or earlier.image_folder}
    )


def save(state: NightState) -> None:
    migrate(state.store)
    if state.store.holds(REQUESTS, f"{state.id}.json") and state.is_complete:
        _keep_former_verdict(state)
    save_request(state.store, state.request, state.id)


def _keep_former_verdict(state: NightState) -> None:
    """A verdict against a baseline that was asked for by another name is not out of date: it stays, as a pair."""
    former, own = state.beside(state.id), state.verdict_place()
    has_another_name = former.request.criteria.baseline != state.request.criteria.baseline
    if not has_another_name or state.has("verdict") or not former.has("verdict"):
        return
    verdict = own.load()
    now = state.baseline
    if verdict.baseline and (isinstance(now, NoBaseline) or verdict.baseline != now.latest):
        state.pair_place(verdict.baseline, former.decided_by("verdict")).save(verdict)
        own.remove()
