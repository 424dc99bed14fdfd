"""Weak slices and pockets of false positives as plain sentences."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from detslice.model.slice_keys import slice_name
from detslice.model.wording import count
from detslice.query.evaluation import Evaluation

Row = Mapping[str, Any]


class Worded(NamedTuple):
    row: Row  # of its table
    name: str  # which `detslice show` takes
    claim: str
    cost: str

    def __str__(self) -> str:
        return f"{self.name}: {self.claim} ({self.cost})"


def weak_slices(evaluation: Evaluation, most: int) -> list[Worded]:
    # Only nights of format version 1 have no account. Theirs was the recall of the whole enclosing slice.
    others = "elsewhere" if evaluation.catalog.facts.account else "around it"
    worded = []
    for row in evaluation.weak_slices.head(most).iter_rows(named=True):
        claim = "{} found, against {} {}".format(*_percents(row["recall"], row["enclosing_recall"]), others)
        points = 100 * row["excess_misses"] / evaluation.catalog.facts.targets
        cost = f"{count(row['targets'], 'target')}; costs {_points(points)} of overall recall"
        worded.append(Worded(row, slice_name(row), claim, cost))
    return worded


def false_pockets(evaluation: Evaluation, most: int) -> list[Worded]:
    worded = []
    for row in evaluation.false_pockets.head(most).iter_rows(named=True):
        claim = "{} false, against {} elsewhere".format(
            *_percents(1 - row["precision"], 1 - row["precision_elsewhere"])
        )
        cost = f"{count(row['predictions'], 'prediction')}; costs {count(round(row['excess_fp']), 'false positive')}"
        worded.append(Worded(row, slice_name(row), claim, cost))
    return worded


def _percents(own: float, elsewhere: float) -> list[str]:
    """Where the two are close, whole numbers could hide a doubling."""
    digits = 1 if abs(own - elsewhere) < 0.05 else 0
    return [f"{share:.{digits}%}" for share in (own, elsewhere)]


def _points(points: float) -> str:
    return f"{points:.1f} points" if points >= 0.05 else "under 0.1 points"
