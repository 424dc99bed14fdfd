"""Floors that a slice must hold, such as "pedestrian, heavy occlusion: recall >= 0.4 at score 0.5"."""

from collections.abc import Sequence

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.floors import Floor, FloorResult, parse_floor
from detslice.model.slice_keys import ALL, Condition, attribute_values, select_slice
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


def require_known_slices(floors: Sequence[str], catalog: Catalog, values: list[Condition]) -> None:
    """Raises `InputError` for a floor that could never be checked where attributes have only these values."""
    for text in floors:
        try:
            _slice_of(parse_floor(text), catalog, values)
        except InputError as error:
            raise InputError(str(FloorResult(text, None, 0, passed=False, problem=str(error)))) from None


def _slice_of(floor: Floor, catalog: Catalog, values: list[tuple[str, str]]) -> pl.Expr:
    """Which rows of a slice table the floor is about."""
    settings = catalog.settings
    if floor.iou is not None and round(floor.iou, 6) not in settings.ious:
        raise InputError(f"A floor asks for IoU {floor.iou}. The evaluation has {some(settings.ious, 11)}.")
    if floor.metric.startswith("ap") and floor.metric.endswith("_low") and not settings.intervals:
        raise InputError(f"{floor.metric} needs the setting `intervals`.")
    key = select_slice(floor.slice, catalog, values)
    conditions = {name: pl.col(name) == value for name, value in key.items()}
    if floor.every_class:
        if key["class_name"] != ALL:
            raise InputError(f"It is for every class, and also names '{key['class_name']}'.")
        conditions["class_name"] = (pl.col("class_name") != ALL) & (pl.col("targets") > 0)
    return pl.all_horizontal(*conditions.values())


def _check(text: str, rows: Rows, slices: pl.LazyFrame, slice_ap: pl.LazyFrame) -> FloorResult:
    floor = parse_floor(text)
    inside = _slice_of(floor, rows.catalog, attribute_values(slice_ap.collect()))
    table = slice_ap if floor.metric.startswith("ap") else _counts(floor, rows, slices)
    lowest_first = table.filter(inside).sort(floor.metric, maintain_order=True).collect()  # undefined ones lead
    if lowest_first.is_empty():
        return FloorResult(text, None, 0, passed=False)
    failing = len(lowest_first) - int((lowest_first[floor.metric] >= floor.least).sum())
    lowest = lowest_first.row(0, named=True)
    result = FloorResult(text, lowest[floor.metric], lowest["targets"], passed=not failing)
    return result._replace(lowest_class=lowest["class_name"], failing_classes=failing) if floor.every_class else result


def _counts(floor: Floor, rows: Rows, slices: pl.LazyFrame) -> pl.LazyFrame:
    """Every slice at the floor's IoU and score. A score that is off the grid is counted here."""
    iou = rows.settings.primary_iou if floor.iou is None else round(floor.iou, 6)
    if floor.score is None:
        return slices.filter("deployed", iou_threshold=iou)
    if floor.score not in rows.catalog.score_thresholds:
        slices = slices_table(Slicer(rows), [floor.score]).lazy()
    return slices.filter(iou_threshold=iou, score_threshold=floor.score)
