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
        claim = f"{_percent(row['recall'])} found, against {_percent(row['enclosing_recall'])} {others}"
        points = 100 * row["excess_misses"] / evaluation.catalog.facts.targets
        cost = f"{count(row['targets'], 'target')}; costs {_points(points)} of overall recall"
        worded.append(Worded(row, slice_name(row), claim, cost))
    return worded


def false_pockets(evaluation: Evaluation, most: int) -> list[Worded]:
    worded = []
    for row in evaluation.false_pockets.head(most).iter_rows(named=True):
        claim = f"{_percent(1 - row['precision'])} false, against {_percent(1 - row['precision_elsewhere'])} elsewhere"
        cost = f"{count(row['predictions'], 'prediction')}; costs {count(round(row['excess_fp']), 'false positive')}"
        worded.append(Worded(row, slice_name(row), claim, cost))
    return worded


def _percent(share: float) -> str:
    """Near either end, whole numbers would hide a doubling."""
    is_near_an_end = 0 < share < 0.03 or 0.97 < share < 1
    return f"{share:.1%}" if is_near_an_end else f"{share:.0%}"


def _points(points: float) -> str:
    return f"{points:.1f} points" if points >= 0.05 else "under 0.1 points"
