"""Stored nights in brief, as `detslice list` and the viewer's home page show them. No large table is read."""

import datetime
from typing import Any, NamedTuple

import polars as pl

from detslice.model.shapes import Shape
from detslice.model.slice_keys import ALL
from detslice.model.wording import count
from detslice.store.baselines import last_compared_with
from detslice.store.folder import Store
from detslice.store.history import History
from detslice.store.receipts import Receipt, read_receipt

_OWN_COLUMNS = ("evaluation", "dataset", "model", "date", "images", "targets", "predictions")


class Listed(NamedTuple):
    evaluation: str
    dataset: str
    model: str
    date: datetime.date
    images: int
    targets: int
    predictions: int
    shape: Shape
    # Its first official figure
    metric: str | None
    value: float | None
    verdict: str
    failed_floors: int | None  # None if it has no report
    accepted: bool
    superseded: bool
    pruned: bool

    @property
    def status(self) -> str:
        floors = [count(self.failed_floors, "failed floor")] if self.failed_floors else []
        states = (name for name in ("accepted", "superseded", "pruned") if getattr(self, name))
        return ", ".join([*floors, self.verdict, *states])

    @property
    def tone(self) -> str:
        """`regressed` where its gate fails, `passed` where it was compared and is no worse, and otherwise empty."""
        if self.failed_floors or (self.verdict == "regressed" and not self.accepted):
            return "regressed"
        return "passed" if self.accepted or self.verdict in ("improved", "no regression") else ""


def listed(history: History, chosen: pl.DataFrame) -> list[Listed]:
    """For those rows of `history.every`."""
    store = history.store
    figures = _first_figures(store, chosen["evaluation"].to_list())
    nights = []
    for own in chosen.select(_OWN_COLUMNS).iter_rows(named=True):
        evaluation = own["evaluation"]
        metric, value = figures.get(evaluation, (None, None))
        verdict, report = _latest_verdict(history, evaluation), read_receipt(store, evaluation, "report")
        night = Listed(
            **own,
            shape=history.runs.entries[evaluation].shape,
            metric=metric,
            value=value,
            verdict=_in_a_word(verdict.about) if verdict else "not compared",
            failed_floors=report.about.get("failed_floors") if report else None,
            accepted=history.standings.is_accepted(history.runs.entries[evaluation]),
            superseded=evaluation not in history.runs.unreplaced,
            pruned=store.is_pruned(evaluation),
        )
        nights.append(night)
    return nights


def _latest_verdict(history: History, evaluation: str) -> Receipt | None:
    """Its own or, if that has no baseline, the one against the night that it was last compared with."""
    own = history.standings.verdict_receipt(evaluation)
    other = None if own and own.about["bar"] else last_compared_with(history.store, evaluation)
    return history.standings.verdict_receipt(f"{evaluation}+{other}") if other else own


def _first_figures(store: Store, evaluations: list[str]) -> dict[str, tuple[str, float | None]]:
    stored = [evaluation for evaluation in evaluations if store.has("summary", evaluation)]
    if not stored:
        return {}
    rows = store.scan("summary", *stored).filter(class_name=ALL).unique("evaluation", keep="first").collect()
    return {
        evaluation: (metric, value) for evaluation, metric, value in rows.select("evaluation", "metric", "value").rows()
    }


def _in_a_word(about: dict[str, Any]) -> str:
    """From a verdict's receipt, so that no table need be read."""
    if not about["bar"]:
        return "not compared"
    if about.get("undecided") or not about["tested"]:
        return "cannot tell"
    return {"stays_out": "regressed", "raises": "improved"}.get(about["standing"], "no regression")
