"""The runs of one comparison, made ready: on shared labels, at their operating scores, and with their AP."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
from torch import Tensor

from detslice.comparing.aligned import Aligned, align
from detslice.comparing.labels import SharedLabels
from detslice.comparing.operating import AT_THE_OPERATING_SCORE, operating_point
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.model.tables import TABLES
from detslice.model.verdict import CompareOptions, Metric
from detslice.model.wording import some
from detslice.slices.ap import slice_ap_table
from detslice.slices.patterns import Slicer
from detslice.slices.rows import Rows


class Compared(NamedTuple):
    """What a comparison needs of an evaluation."""

    id: str | None  # None, like the model's name, if it is only in memory
    model: str | None
    rows: Rows
    slice_ap: pl.LazyFrame


@dataclass(frozen=True, eq=False)
class Side:
    rows: Aligned
    operating: Tensor | None  # [classes]
    slice_ap: pl.DataFrame  # on what is compared, which may be less than the run's own table has

    @property
    def overall_ap(self) -> float:
        overall = self.slice_ap.filter(**dict.fromkeys(SLICE_KEY, ALL))["ap"].drop_nulls()
        return float(overall[0]) if len(overall) else 0.0


class Lineup(NamedTuple):
    sides: list[Side]
    same_scale: bool  # a score means the same on every side
    cautions: list[str]
    undecided: str
    gating: list[Metric]  # of the options' metrics, those that can decide a verdict here


def line_up(runs: list[Compared], options: CompareOptions, *, intervals: bool = False) -> Lineup:
    """The candidate comes last. Raises `NothingSharedError` if the runs cannot be compared at all."""
    aligned = align([run.rows for run in runs])
    same_model = all(run.model is not None and run.model == runs[-1].model for run in runs)
    operating = operating_point(aligned, options, same_model=same_model)
    sides = []
    for position, (run, rows) in enumerate(zip(runs, operating.runs, strict=True)):
        if rows.is_whole:
            slice_ap = run.slice_ap.collect()
        else:
            slice_ap = TABLES["slice_ap"].conform(slice_ap_table(Slicer(rows), intervals=intervals))
        sides.append(Side(rows, None if operating.scores is None else operating.scores[position], slice_ap))
    labels = aligned[-1].labels
    cautions = [*filter(None, [labels.left_out]), *operating.cautions]
    gating = [name for name in options.metrics if not (operating.is_arbitrary and name in AT_THE_OPERATING_SCORE)]
    undecided = operating.undecided or _too_little_shared(labels, options)
    return Lineup(sides, operating.same_scale, cautions, undecided, gating or options.metrics)


def _too_little_shared(labels: SharedLabels, options: CompareOptions) -> str:
    advice = "Evaluate the baseline on the candidate's labels, or accept the candidate."
    if labels.is_little:
        return f"Most of the targets differ between the two sets of labels. {advice}"
    if labels.left_out_classes and options.margin is not None and options.margin_on != "overall":
        return f"The margin cannot be shown for {some(labels.left_out_classes)}. {advice}"
    return ""
