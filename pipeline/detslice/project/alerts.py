"""Which news of a night is worth an alert, and which has been told already."""

from pydantic import BaseModel

from detslice.model.floors import FloorResult
from detslice.model.verdict import Criteria, Verdict
from detslice.project import webhook
from detslice.project.night import Night
from detslice.report import words
from detslice.store import format1
from detslice.store.receipts import receipt_path


class _Told(BaseModel):
    criteria: Criteria  # what the night was held against
    causes: list[str]


def bad_news(verdict: Verdict, floors: list[FloorResult]) -> dict[str, list[str]]:
    """The lines of an alert, by their cause. There are none if all is well."""
    news = {}
    if findings := words.findings(verdict.comparisons, "regressed"):
        headline = f"{words.headline(verdict.comparisons)} against {verdict.baseline}"
        news[f"regressed against {verdict.baseline}"] = [headline, *map(words.finding, findings[:5])]
    if verdict.failed:
        news["not compared"] = [f"Not compared: {verdict.reason}"]
    return news | {f"floor {result.floor}": [f"Floor {result}"] for result in floors if not result.passed}


def tell_bad_news(night: Night, floors: list[FloorResult]) -> str | None:
    """Alert once for each cause, however often the night is judged. Returns what went wrong in sending, if anything."""
    request, path = night.request, receipt_path(night.store, night.id, "alerts")
    told = (
        _Told.model_validate_json(path.read_bytes()) if path.exists() else _Told(criteria=request.criteria, causes=[])
    )
    news = bad_news(night.verdict, floors)
    lines = [line for cause, lines in news.items() if cause not in told.causes for line in lines]
    if lines and night.verdict.set_aside:
        lines.append(night.verdict.set_aside)
    if not _is_old_news(night, told) and (problem := webhook.post(request.webhook_variable, request.title, lines)):
        return problem
    # After sending: a kill in between repeats the alert, where the other order would lose it.
    now_told = _Told(criteria=request.criteria, causes=sorted({*told.causes, *news}))
    if now_told != told or not path.exists():
        night.store.write_text(path, now_told.model_dump_json())
    return None


def _is_old_news(night: Night, told: _Told) -> bool:
    """Neither an upgrade nor an edit of the criteria may send an alert for every night of the past."""
    if format1.wrote(night.store, "evaluations", night.id):
        return True
    history, request = night.state.history, night.request
    is_past = night.id in history.complete and history.nights(request.dataset, request.model)[-1][1] != night.id
    return is_past and told.criteria != request.criteria
