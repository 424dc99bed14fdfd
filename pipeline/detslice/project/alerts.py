"""Which news of a night is worth an alert, and which has been told already.

A *cause* is a class that regressed, a floor that failed, or a comparison that could not be made. Each alerts once
when it begins, and not again while it lasts, nor when its night is evaluated again.
"""

from pydantic import BaseModel

from detslice.model.gate import Gate
from detslice.model.slice_keys import ALL
from detslice.model.verdict import Criteria
from detslice.project import webhook
from detslice.project.night import Night
from detslice.report import words
from detslice.store import format1
from detslice.store.folder import Store
from detslice.store.receipts import receipt_path
from detslice.store.runs import Entry

_REGRESSED = "regressed in "


class _Told(BaseModel):
    criteria: Criteria  # what the night was held against
    against: str | None = None  # the first run of its bar
    seen: set[str] = set()  # causes that need no alert for this night any more
    announced: set[str] = set()  # those of its present causes that an alert has named, on this night or before


def bad_news(gate: Gate) -> dict[str, list[str]]:
    """The lines of an alert, by their cause. There are none if all is well."""
    verdict, news = gate.verdict, {}
    if gate.regressed:
        classes = set(verdict.comparisons.filter(verdict="regressed")["class_name"])
        findings = words.findings(verdict.comparisons, "regressed")[:5]
        lines = [
            f"{words.headline(gate)} {words.against(verdict)}",
            *map(words.finding, findings),
            *words.cautions(verdict),
        ]
        news = {f"{_REGRESSED}{name}": lines for name in sorted(classes - {ALL} or classes)}
    elif verdict.failed and not gate.accepted:
        news["not compared"] = [f"Not compared: {verdict.reason}"]
    elif verdict.undecided and not gate.accepted:
        news["cannot tell"] = [f"Cannot tell: {verdict.undecided}", *words.cautions(verdict)]
    return news | {f"floor {result.floor}": [f"Floor {result}"] for result in gate.failed_floors}


def tell_bad_news(night: Night, gate: Gate) -> str | None:
    """Returns what went wrong in sending, if anything."""
    request, history, news = night.request, night.state.history, bad_news(gate)
    against = gate.verdict.bar[0] if gate.verdict.bar else None
    own = _told(night.store, night.id)
    twins = [twin for twin in history.runs.twins(Entry.of(request)) if twin != night.id]
    of_this_run = [told for told in (own, *(_told(night.store, twin) for twin in twins)) if told]
    announced = _still_lasting(night, against).union(*(told.announced for told in of_this_run))
    seen = announced.union(*(told.seen for told in of_this_run))

    fresh, problem = news.keys() - seen, None
    if fresh and not _is_old_news(night, own, twins):
        lines = dict.fromkeys(line for cause in news if cause in fresh for line in news[cause])
        problem = webhook.post(request.webhook_variable, request.title, [*night.suspicions, *lines])
        if not problem and webhook.address(request.webhook_variable):
            announced |= fresh

    # After sending: a kill in between repeats the alert, where the other order would lose it.
    unsent = fresh if problem else set()
    dealt_with = (news.keys() - unsent) | (own.seen if own else set())
    now = _Told(criteria=request.criteria, against=against, seen=dealt_with, announced=announced & news.keys())
    if now != own:
        night.store.write_text(receipt_path(night.store, night.id, "alerts"), now.model_dump_json())
    return problem


def _told(store: Store, evaluation: str) -> _Told | None:
    path = receipt_path(store, evaluation, "alerts")
    return _Told.model_validate_json(path.read_bytes()) if path.exists() else None


def _still_lasting(night: Night, against: str | None) -> set[str]:
    """What was announced of the night before. A regression against another bar is a new one."""
    earlier = night.state.history.runs.earlier(night.request)
    before = _told(night.store, earlier[-1].id) if earlier else None
    if before is None:
        return set()
    return {cause for cause in before.announced if before.against == against or not cause.startswith(_REGRESSED)}


def _is_old_news(night: Night, own: _Told | None, twins: list[str]) -> bool:
    """No upgrade, and no edit of the criteria, labels or settings, may send an alert for every night of the past."""
    if any(format1.wrote(night.store, "evaluations", evaluation) for evaluation in (night.id, *twins)):
        return True
    request = night.request
    nights = night.state.history.nights(request.dataset, request.model)
    is_past = bool(nights) and nights[-1][0] > request.date
    return is_past and (bool(twins) if own is None else own.criteria != request.criteria)
