"""Floors that a slice must hold, such as "pedestrian, heavy occlusion: recall >= 0.4 at score 0.5"."""

from typing import NamedTuple

import polars as pl

from detslice.model.errors import InputError
from detslice.model.floors import Floor, parse_floor
from detslice.model.slice_keys import select_slice
from detslice.model.wording import some
from detslice.result import Result
from detslice.slices.counts import slices_table


class FloorResult(NamedTuple):
    gate: str
    value: float | None  # None, and so not passed, if the figure is undefined
    targets: int
    passed: bool
    problem: str | None = None  # why the gate could not be checked

    def __str__(self) -> str:
        if self.problem:
            return f"'{self.gate}' cannot be checked: {self.problem}"
        seen = "undefined" if self.value is None else f"{self.value:.3f}"
        return f"'{self.gate}' {'holds' if self.passed else 'fails'}: it is {seen}, on {self.targets:,} targets"


def check_floor(result: Result, text: str) -> FloorResult:
    """Raises `InputError` if the gate cannot be read, or names something that the evaluation does not have."""
    gate = parse_floor(text)
    key = select_slice(gate.slice, result.catalog.classes, result.catalog.sizes, result.slice_ap)
    row = _table(result, gate).filter(**key).collect()
    value = row[gate.metric].item() if len(row) else None
    return FloorResult(text, value, row["targets"].item() if len(row) else 0, value is not None and value >= gate.floor)


def _table(result: Result, gate: Floor) -> pl.LazyFrame:
    if gate.metric.startswith("ap"):
        return result.scan("slice_ap")
    settings = result.catalog.settings
    iou = round(settings.iou if gate.iou is None else gate.iou, 6)
    if iou not in settings.ious:
        raise InputError(f"A gate asks for IoU {iou}. The evaluation has {some(settings.ious, 11)}.")
    if gate.score is None:
        return result.scan("slices").filter("deployed", iou_threshold=iou)
    on_grid = gate.score in result.catalog.facts.score_thresholds
    table = result.scan("slices") if on_grid else slices_table(result.slicer, [gate.score]).lazy()
    return table.filter(iou_threshold=iou, score_threshold=gate.score)
