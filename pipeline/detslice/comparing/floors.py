"""Floors that a slice must hold, such as "pedestrian, heavy occlusion: recall >= 0.4 at score 0.5"."""

from collections.abc import Sequence

import polars as pl

from detslice.model.errors import InputError
from detslice.model.floors import Floor, FloorResult, parse_floor
from detslice.model.slice_keys import select_slice
from detslice.model.wording import some
from detslice.slices.counts import slices_table
from detslice.slices.patterns import Slicer
from detslice.slices.rows import Rows


def check_floors(floors: Sequence[str], rows: Rows, slices: pl.LazyFrame, slice_ap: pl.LazyFrame) -> list[FloorResult]:
    """A floor that names no slice fails: one that can never trip is worse than none."""
    results = []
    for text in floors:
        try:
            results.append(_check(text, rows, slices, slice_ap))
        except InputError as error:
            results.append(FloorResult(text, None, 0, passed=False, problem=str(error)))
    return results


def _check(text: str, rows: Rows, slices: pl.LazyFrame, slice_ap: pl.LazyFrame) -> FloorResult:
    floor = parse_floor(text)
    key = select_slice(floor.slice, rows.catalog.classes, rows.catalog.sizes, slice_ap.collect())
    table = slice_ap if floor.metric.startswith("ap") else _counts(floor, rows, slices)
    row = table.filter(**key).collect()
    if row.is_empty():
        return FloorResult(text, None, 0, passed=False)
    value = row[floor.metric].item()
    return FloorResult(text, value, row["targets"].item(), passed=value is not None and value >= floor.least)


def _counts(floor: Floor, rows: Rows, slices: pl.LazyFrame) -> pl.LazyFrame:
    """Every slice at the floor's IoU and score. A score that is off the grid is counted here."""
    settings = rows.settings
    iou = settings.primary_iou if floor.iou is None else round(floor.iou, 6)
    if iou not in settings.ious:
        raise InputError(f"A floor asks for IoU {iou}. The evaluation has {some(settings.ious, 11)}.")
    if floor.score is None:
        return slices.filter("deployed", iou_threshold=iou)
    if floor.score not in rows.catalog.score_thresholds:
        slices = slices_table(Slicer(rows), [floor.score]).lazy()
    return slices.filter(iou_threshold=iou, score_threshold=floor.score)
