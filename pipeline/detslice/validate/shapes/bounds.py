"""The upright box around a mask, an oriented box or keypoints, for rows that state no box."""

import numpy as np
import polars as pl

from detslice.model.reading import MASK_HEIGHT, MASK_WIDTH, POINTS, RINGS, RUNS
from detslice.ops import rings, runs
from detslice.ops.rings import Lists

MEASURED = "shape_measured"  # a column of what `runs.measure` gives for RUNS


def with_measures(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds MEASURED, if the rows have run lengths, and drops the rings that enclose nothing."""
    if RINGS in rows:
        rows = rows.with_columns(rings.enclosing(rows[RINGS]))
    if RUNS not in rows:
        return rows
    heights = rows[MASK_HEIGHT].fill_null(1).clip(1, runs.MAX_PIXELS)
    return rows.with_columns(runs.measure(rows[RUNS], heights).to_struct(MEASURED))


def is_whole_mask() -> pl.Expr:
    """For rows with MEASURED: whether the runs fill an image of the size that they state."""
    height, width = pl.col(MASK_HEIGHT), pl.col(MASK_WIDTH)
    fills = pl.col(MEASURED).struct.field("total") == height.cast(pl.Float64) * width
    return ((height > 0) & (width > 0) & fills).fill_null(False)


def with_boxes(rows: pl.DataFrame) -> pl.DataFrame:
    """A box stays null if the shape cannot give one either."""
    if RUNS in rows:
        measured = pl.col(MEASURED).struct
        rows = _filled(rows, rows.select(pl.when(is_whole_mask()).then(measured.field(name)) for name in "xywh"))
    if RINGS in rows and rows["x"].has_nulls():
        rows = _filled(rows, _of_rings(rows[RINGS]))
    if POINTS in rows and rows["x"].has_nulls():
        rows = _filled(rows, _of_keypoints(rows[POINTS]))
    return rows


def _filled(rows: pl.DataFrame, boxes: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        pl.when(pl.col("x").is_null()).then(box).otherwise(box.name).alias(box.name) for box in boxes
    )


def _of_rings(polygons: pl.Series) -> pl.DataFrame:
    points = rings.all_points(polygons)
    return _extents(points, points.numbers[::2], points.numbers[1::2], 2)


def _of_keypoints(lists: pl.Series) -> pl.DataFrame:
    """Without the points that are not placed, which models put at 0, 0. With none at all, the box has no area."""
    points = Lists.of(lists).in_points(3)
    x, y = points.numbers[::3], points.numbers[1::3]
    is_placed = (x != 0) | (y != 0)
    is_placed |= (points.per_list(np.logical_or, is_placed, 3) == 0).repeat(points.lengths // 3)
    counts = np.nan_to_num(points.per_list(np.add, is_placed.astype(np.int64), 3)).astype(np.int64)
    return _extents(Lists(x[is_placed], counts), x[is_placed], y[is_placed], 1)


def _extents(lists: Lists, x: rings.Floats, y: rings.Floats, width: int) -> pl.DataFrame:
    left, top = (lists.per_list(np.minimum, axis, width) for axis in (x, y))
    right, bottom = (lists.per_list(np.maximum, axis, width) for axis in (x, y))
    with np.errstate(invalid="ignore", over="ignore"):  # infinite points, which a rule rejects
        return pl.DataFrame({"x": left, "y": top, "w": right - left, "h": bottom - top}, nan_to_null=True)
