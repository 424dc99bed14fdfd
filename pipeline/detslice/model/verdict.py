"""What an evaluation is held against, and what comes of it."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import polars as pl
from pydantic import AfterValidator, Field

from detslice.model.floors import parse_floor
from detslice.model.settings import Strict
from detslice.model.tables import TABLES


def _readable(floor: str) -> str:
    parse_floor(floor)
    return floor


Floors = list[Annotated[str, AfterValidator(_readable)]]
FalseAlarms = Annotated[float, Field(ge=0.001, le=0.5)]
MinDrop = Annotated[float, Field(ge=0, le=1)]


class CompareOptions(Strict):
    false_alarms: FalseAlarms = 0.05
    min_drop: MinDrop = 0.01
    score: float | None = None  # compare both models at this score, not at their operating scores


class Criteria(Strict):
    """What a night is held against. None of it changes the evaluation itself."""

    baseline: str | None = None  # `previous`, a model's name, MODEL@DATE or an evaluation id
    options: CompareOptions = CompareOptions()
    floors: Floors = []


class NoBaseline(NamedTuple):
    """Why there is nothing to compare with."""

    reason: str  # empty if no baseline was asked for
    failed: bool = False  # there should have been one: this is more than a first night


@dataclass(frozen=True)
class Verdict:
    baseline: str | None  # its evaluation id; None if there was no comparison, or it is only in memory
    comparisons: pl.DataFrame
    lost: pl.DataFrame
    reason: str = ""  # why there was no comparison
    failed: bool = False  # there should have been one
    set_aside: str = ""  # a sentence, if either side dropped invalid rows

    @classmethod
    def without_baseline(cls, why: NoBaseline) -> Self:
        return cls(None, TABLES["comparisons"].schema.to_frame(), TABLES["lost"].schema.to_frame(), *why)

    @property
    def regressed(self) -> bool:
        return "regressed" in self.comparisons["verdict"]
