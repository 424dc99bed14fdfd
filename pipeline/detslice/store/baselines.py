"""Which evaluations the name of a baseline means."""

from bisect import bisect_right
from collections.abc import Callable
from operator import itemgetter

from detslice.model.errors import InputError
from detslice.model.request import Request
from detslice.model.verdict import ACCEPTED, PREVIOUS, Baseline, NoBaseline, require_run_count
from detslice.store.accepted import accepted_baseline
from detslice.store.folder import Store
from detslice.store.history import History


def baseline_of(
    history: History, request: Request, name: str | None, can_be_read: Callable[[str], bool]
) -> Baseline[str] | NoBaseline:
    """As of the night's date. `can_be_read` says whether a night still has what a comparison needs."""
    if name is None:
        return NoBaseline("")
    if name == ACCEPTED:
        return accepted_baseline(history, request, can_be_read)
    if name in (PREVIOUS, request.model):
        if earlier := history.runs.earlier(request):
            return Baseline([earlier[-1].id])
        return NoBaseline(f"'{request.model}' has no earlier night to compare with.")
    names = run_names(history, name)
    if {f"{request.model}@{request.date}", request.id}.intersection(names):
        return NoBaseline("This night is the baseline.")
    try:
        require_run_count(len(names))
        return Baseline(list(dict.fromkeys(_run(history, request, each) for each in names)))
    except InputError as error:
        return NoBaseline(str(error), failed=True)


def run_names(history: History, text: str) -> list[str]:
    """The names in a list such as `a,b,c`. A model's own name may hold a comma too."""
    models = history.every["model"]
    if "," not in text or text in models or text.rpartition("@")[0] in models:
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


def _run(history: History, request: Request, name: str) -> str:
    """A model's name means its last night up to the request's date."""
    if "@" in name or name in history.complete:
        return history.find(name, request.dataset)
    nights = history.nights(request.dataset, name)
    if up_to_then := bisect_right(nights, request.date, key=itemgetter(0)):
        return nights[up_to_then - 1][1]
    raise InputError(f"The baseline '{name}' has no evaluation on '{request.dataset}' by {request.date}.")


def last_compared_with(store: Store, evaluation: str) -> str | None:
    """Of the comparisons that are stored beside a night's own: the baseline of the latest."""
    prefix = f"{evaluation}+"
    pairs = [name.removesuffix(".parquet") for name in store.names("comparisons") if name.startswith(prefix)]
    latest = max(pairs, key=lambda stem: store.file("comparisons", stem).stat().st_mtime, default=None)
    return latest and latest.removeprefix(prefix)
