"""Which news of a night is worth an alert, and which has been told already.

A *cause* is a class that regressed, a floor that failed, a comparison that could not be made, a run that failed, or a
model's files that are overdue or cannot be used. Each alerts once when it begins, and not again while it lasts, nor
when its night is evaluated again.

Each function here stores its alerts in the outbox and tries to send them. It returns a warning if some have to wait.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from urllib.parse import quote, urlencode

from pydantic import BaseModel

from detslice.model.gate import Gate
from detslice.model.request import NightRequest, PredictRequest
from detslice.model.slice_keys import ALL
from detslice.model.verdict import Criteria
from detslice.project import outbox, webhook
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.pending import Survey
from detslice.project.predicting import LAST_LINES, PREDICT_ASSET
from detslice.report import words
from detslice.store import damage, format1
from detslice.store.folder import Store
from detslice.store.receipts import receipt_path
from detslice.store.runs import Entry

_REGRESSED, _UNUSABLE = "regressed in ", "files that cannot be used"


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
    request, history, news = night.request, night.state.history, bad_news(gate)
    against = gate.verdict.bar[0] if gate.verdict.bar else None
    own = _told(night.store, night.id)
    twins = [twin for twin in history.runs.twins(Entry.of(request)) if twin != night.id]
    of_this_run = [told for told in (own, *(_told(night.store, twin) for twin in twins)) if told]
    announced = _still_lasting(night, against).union(*(told.announced for told in of_this_run))
    seen = announced.union(*(told.seen for told in of_this_run))

    fresh = news.keys() - seen
    if fresh and not _is_old_news(night, own, twins):
        lines = [*night.suspicions, *dict.fromkeys(line for cause in news if cause in fresh for line in news[cause])]
        lines.append(f"Scored as {night.catalog.scored}.")
        link = "\n".join(filter(None, [request.link(), _link(request)])) or None
        if outbox.add(night.store, request.webhook_variable, night.id, repr(sorted(fresh)), request.title, lines, link):
            announced |= fresh

    dealt_with = news.keys() | (own.seen if own else set())
    now = _Told(criteria=request.criteria, against=against, seen=dealt_with, announced=announced & news.keys())
    if now != own:
        night.store.write_text(receipt_path(night.store, night.id, "alerts"), now.model_dump_json())
    outbox.forget(night.store, night.id)  # from here on, the receipt remembers
    return outbox.deliver(night.store)


def tell_of_failure(store: Store, request: NightRequest, reason: str) -> str | None:
    """One reason alerts once for a night until that succeeds, and once for a dataset until any of its nights does.

    So labels that are broken do not alert for every night that is evaluated on them.
    """
    of_night, of_dataset = _failure_topics(request)
    if damage.tells_of_a_full_disk(reason):  # one cause, in whichever library's words
        reason = damage.FULL_DISK
    variable, lines, link = request.webhook_variable, ["The run failed.", reason], _link(request)
    cause = reason.partition(LAST_LINES)[0]
    try:
        is_new = not outbox.has_alerted(store, of_night, cause)
        if is_new and outbox.add(store, variable, of_dataset, cause, request.title, lines, link):
            outbox.mark(store, of_night, cause)
    except OSError:  # a full disk has no room for its own alert
        if refusal := webhook.post(variable or "", request.title, lines, link):
            return refusal.reason
        with suppress(OSError):  # a mark is empty, so there is mostly room for that
            outbox.mark(store, of_dataset, cause)
        return None
    return outbox.deliver(store)


@contextmanager
def telling_of_a_full_disk(store: Store, request: NightRequest) -> Iterator[None]:
    """Around asking for a run, which a full disk can stop before there is any run to alert."""
    try:
        yield
    except Exception as error:
        if damage.is_a_full_disk(error):
            tell_of_failure(store, request, damage.FULL_DISK)
        raise


def forget_failures(store: Store, request: NightRequest) -> None:
    for topic in _failure_topics(request):
        outbox.forget(store, topic)


def _failure_topics(request: NightRequest) -> tuple[str, str]:
    if isinstance(request, PredictRequest):
        return f"failures to predict {request.night}", f"failures to predict for {request.night.series}"
    return f"failures of {request.night}", f"failures on {request.dataset}"


def _tell_of_project(
    project: Project, store: Store, topic: str, news: Mapping[str, str], *, is_all: bool = True
) -> str | None:
    """`news` has a sentence for each cause of that topic. If it `is_all` that last, the others may alert anew later."""
    if is_all:
        outbox.forget(store, topic, but=news)
    try:
        for cause, sentence in news.items():
            outbox.add(store, project.config.nightly.webhook_variable, topic, cause, topic, [sentence])
    except OSError as error:  # the cause lasts, so the next look raises it again
        return f"An alert could not be stored: {error}"
    return outbox.deliver(store)


def tell_of_overdue(project: Project, store: Store, found: Survey) -> str | None:
    """A model whose files cannot be read now is not known to be on time, so no wait is forgotten then."""
    return _tell_of_project(
        project, store, "overdue predictions", found.overdue, is_all=not (found.problems or found.waiting)
    )


def tell_of_unusable_files(project: Project, store: Store, found: Survey) -> str | None:
    news = {sentence: sentence for sentence in (*found.problems, *found.untested)}
    return _tell_of_project(project, store, _UNUSABLE, news, is_all=not found.waiting)


def tell_of_lasting_problems(project: Project, store: Store, problems: list[str]) -> str | None:
    """The same for some of them, so that they need not wait for the schedule."""
    return _tell_of_project(project, store, _UNUSABLE, {sentence: sentence for sentence in problems}, is_all=False)


def _link(request: NightRequest) -> str | None:
    asset = PREDICT_ASSET if isinstance(request, PredictRequest) else "report"
    query = urlencode({"partition": str(request.night), "view": "partitions"}, quote_via=quote)
    return f"{request.assets_url}/{asset}?{query}" if request.assets_url else None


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
