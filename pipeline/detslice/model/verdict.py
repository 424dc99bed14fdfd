"""What an evaluation is held against, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Generic, Literal, NamedTuple, Self, TypeVar

import polars as pl
from pydantic import AfterValidator, Field

from detslice.model.errors import InputError
from detslice.model.floors import parse_floor
from detslice.model.settings import Strict
from detslice.model.tables import TABLES, VERDICT_TABLES

# The two baselines that stand for a model's own earlier nights.
ACCEPTED, PREVIOUS = "accepted", "previous"
MOST_RUNS = 100  # in one baseline
ENOUGH_RUNS = 3  # from this many on, the noise of retraining counts as covered
# Without enough runs, a change up to this many critical values may be a seed's luck, and so begins no new era.
BEYOND_LUCK = 2
MOST_OF_THE_LABELS = 0.8  # a run with a smaller share of the targets would leave too much untested

Metric = Literal["ap", "recall", "recall_at_score", "iou", "false_positives", "score"]
# What a night means for the accepted nights after it: it is one of them, it sets a new bar, it stays out,
# or it was accepted although it could not be compared with those before it.
Standing = Literal["joins", "raises", "stays_out", "starts_over"]
Run = TypeVar("Run")
Other = TypeVar("Other")


def _readable(floor: str) -> str:
    parse_floor(floor)
    return floor


Floors = list[Annotated[str, AfterValidator(_readable)]]


class Judging(Strict):
    """The options of a comparison that a model in detslice.toml can have too."""

    false_alarms: Annotated[float, Field(ge=0.001, le=0.5)] = 0.05
    min_drop: Annotated[float, Field(ge=0, le=1)] = 0.01
    metrics: Annotated[list[Metric], Field(min_length=1)] = [
        "ap",
        "recall",
        "recall_at_score",
        "iou",
        "false_positives",
    ]
    margin: Annotated[float, Field(gt=0, lt=1)] | None = None
    margin_on: Literal["overall", "classes", "slices"] = "classes"
    equal_false_positives: bool | None = None  # None: only for different models whose files were cut differently


class CompareOptions(Judging):
    score: float | None = None  # compare both models at this score, not at their operating scores


class Criteria(Strict):
    """What a night is held against. None of it changes the evaluation itself."""

    baseline: str | None = None  # ACCEPTED, PREVIOUS, or one or more of a model's name, MODEL@DATE and an id
    options: CompareOptions = CompareOptions()
    floors: Floors = []


@dataclass(frozen=True)
class Baseline(Generic[Run]):
    """The runs that a candidate is held against: as evaluation ids, or with their rows."""

    bar: list[Run]  # the candidate is compared with their mean
    others: list[list[Run]] = field(default_factory=list)  # groups that only show how much runs of one recipe vary

    @property
    def runs(self) -> list[Run]:
        return [*self.bar, *(run for group in self.others for run in group)]

    @property
    def latest(self) -> Run:
        """The run that tables name as the baseline, and whose pictures the report shows."""
        return self.bar[-1]

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the variance between runs, which is taken within each group."""
        return len(self.runs) - 1 - len(self.others)

    def with_others(self, groups: list[list[Run]], most: int) -> "Baseline[Run]":
        """With the latest runs of each group in turn, up to `most` runs in all. One run alone shows no spread."""
        baseline = self
        for group in groups:
            room = most - len(baseline.runs)
            if min(len(group), room) > 1:
                baseline = Baseline(self.bar, [*baseline.others, group[-room:]])
        return baseline

    def map(self, function: Callable[[Run], Other]) -> "Baseline[Other]":
        return Baseline([*map(function, self.bar)], [[*map(function, group)] for group in self.others])


def require_run_count(runs: int) -> None:
    if not 0 < runs <= MOST_RUNS:
        raise InputError(f"A baseline has from 1 to {MOST_RUNS} runs, not {runs:,}.")


class NoBaseline(NamedTuple):
    """Why there is nothing to compare with."""

    reason: str  # empty if no baseline was asked for
    failed: bool = False  # there should have been one: this is more than a first night
    is_gone: bool = False  # there is one, but its matches were pruned or deleted


@dataclass(frozen=True)
class Verdict:
    comparisons: pl.DataFrame
    lost: pl.DataFrame
    # Evaluation ids, of which a run that is only in memory has none.
    bar: list[str | None] = field(default_factory=list)  # empty if there was no comparison
    others: list[str | None] = field(default_factory=list)
    noise_runs: int = 1  # how many runs' worth of retraining noise was seen; 1 is none
    reason: str = ""  # why there was no comparison
    failed: bool = False  # there should have been one
    set_aside: str = ""  # a sentence, if either side dropped invalid rows
    cautions: list[str] = field(default_factory=list)  # what differs between the sides, besides the model
    # The scores at which the bar's latest run and the candidate were compared, unless those are their operating scores.
    scores: list[float] = field(default_factory=list)
    undecided: str = ""  # why a pass cannot be given, although nothing regressed
    tested: bool = True  # some row that gates had enough data
    margin: float | None = None  # if no harm beyond it had to be shown
    standing: Standing = "joins"
    may_be_luck: bool = False  # it regressed, but no further than a seed might, with too few runs to know

    @classmethod
    def without_baseline(cls, why: NoBaseline, margin: float | None = None) -> Self:
        comparisons, lost = (TABLES[name].schema.to_frame() for name in VERDICT_TABLES)
        standing: Standing = "stays_out" if why.failed else "joins"
        return cls(comparisons, lost, reason=why.reason, failed=why.failed, margin=margin, standing=standing)

    @property
    def baseline(self) -> str | None:
        """The id of the bar's latest run."""
        return self.bar[-1] if self.bar else None

    @property
    def regressed(self) -> bool:
        return "regressed" in self.comparisons["verdict"]

    def about(self) -> dict[str, Any]:
        """All that it holds besides its tables."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in VERDICT_TABLES}


def standing_of(comparisons: pl.DataFrame, noise_runs: int) -> Standing:
    """What these rows alone say of a night."""
    if "regressed" in comparisons["verdict"]:
        return "stays_out"
    improved = "improved" in comparisons["verdict"] and not may_be_luck(comparisons, "improved", noise_runs)
    return "raises" if improved else "joins"


def may_be_luck(comparisons: pl.DataFrame, verdict: str, noise_runs: int) -> bool:
    """Whether there are rows of that verdict, and an uncovered noise of retraining could explain them all."""
    rows = comparisons.filter(verdict=verdict)
    within_luck = (rows["statistic"].abs() <= BEYOND_LUCK * rows["critical_value"]).all()
    return noise_runs < ENOUGH_RUNS and not rows.is_empty() and within_luck
