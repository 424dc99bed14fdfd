"""The headline figures, for all objects together. With a baseline they are the verdict's own, so the two agree."""

from typing import NamedTuple

from detslice.model.selection import ANY, Selection
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.query import choosing
from detslice.query.subject import Subject
from detslice.report import words
from detslice.report.selections import operating_words
from detslice.slices.views import at_operating_point

EVERYTHING = dict.fromkeys(SLICE_KEY, ALL)


class Figure(NamedTuple):
    metric: str  # a key of `terms.TERMS`
    name: str
    value: float | None
    selection: Selection  # the objects behind it
    interval: str = ""  # of the change if there is one, and otherwise of the value
    baseline: float | None = None
    delta: float | None = None
    verdict: str | None = None


def figures(subject: Subject) -> list[Figure]:
    return _compared(subject) or _alone(subject)


def _compared(subject: Subject) -> list[Figure]:
    rows = subject.gate.verdict.comparisons.filter(**EVERYTHING).rows_by_key(
        "metric", named=True, include_key=True, unique=True
    )
    names = {
        "ap": "AP",
        "recall_at_score": "Recall",
        "false_positives": "False positives per image",
        "recall": "Recall at any score",
        "iou": f"Mean {subject.catalog.words.similarity}",
        "score": "Mean score",
    }
    # A figure that is a count leads to what it counts, and any other to what has moved it.
    score = next(iter(subject.gate.verdict.scores[-1:]), None)
    counted = {
        "recall_at_score": Selection(outcome="missed", score=score),
        "false_positives": Selection(outcome="false", score=score),
        "recall": Selection(outcome="missed", score=ANY),
    }
    compared = []
    for metric, name in names.items():
        if row := rows.get(metric):
            selection = counted.get(metric) or choosing.of_change(row)[0]
            interval = "" if row["delta_low"] is None else f"({row['delta_low']:+z.3f} to {row['delta_high']:+z.3f})"
            change = (interval, row["baseline"], row["delta"], row["verdict"])
            compared.append(Figure(metric, name, row["candidate"], selection, *change))
    return compared


def _alone(subject: Subject) -> list[Figure]:
    evaluation, catalog = subject.evaluation, subject.catalog
    whole = evaluation.scan("slices").filter(**EVERYTHING)
    rows = at_operating_point(whole, evaluation.scan("slice_ap"), catalog.settings.primary_iou).collect()
    if rows.is_empty():
        return []
    row, at = rows.row(0, named=True), operating_words(catalog)

    def interval(metric: str) -> str:
        return words.interval(row[f"{metric}_low"], row[f"{metric}_high"])

    return [
        Figure("ap", "AP", row["ap"], Selection(outcome="found"), interval("ap")),
        Figure("ap50", "AP50", row["ap50"], Selection(outcome="missed", score=ANY), interval("ap50")),
        Figure("recall_at_score", f"Recall at {at}", row["recall"], Selection(outcome="missed"), interval("recall")),
        Figure("precision", f"Precision at {at}", row["precision"], Selection(outcome="false"), f"{row['fp']:,} false"),
    ]
