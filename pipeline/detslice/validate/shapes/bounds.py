"""The upright box around a mask, an oriented box or keypoints, for rows that state no box."""

import numpy as np
import polars as pl

from detslice.model.reading import MASK_HEIGHT, MASK_WIDTH, POINTS, RINGS, RUNS
from detslice.ops import rings, runs
from detslice.ops.rings import Lists

MEASURED = "shape_measured"  # a column of what `runs.measure` gives for RUNS


def with_measures(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds MEASURED, if the rows have run lengths, and tidies what has no say in a shape."""
    if RINGS in rows:
        rows = rows.with_columns(rings.enclosing(rows[RINGS]))
    if POINTS in rows:
        rows = rows.with_columns(_without_unused_gaps(rows[POINTS], are_labels="score" not in rows))
    if RUNS not in rows:
        return rows
    heights = rows[MASK_HEIGHT].fill_null(1).clip(1, runs.MAX_PIXELS)
    return rows.with_columns(runs.measure(rows[RUNS], heights).to_struct(MEASURED))


def _without_unused_gaps(keypoints: pl.Series, *, are_labels: bool) -> pl.Series:
    """A point whose flag is 0 needs no place, and a prediction needs no flag."""
    points = Lists.of(keypoints)
    if not np.isnan(points.numbers).any() or (points.lengths % 3).any():
        return keypoints
    triples = points.numbers.reshape(-1, 3).copy()
    is_unused = np.column_stack([triples[:, 2] == 0, triples[:, 2] == 0, np.full(len(triples), not are_labels)])
    triples[is_unused & np.isnan(triples)] = 0
    return points._replace(numbers=triples.ravel()).column().alias(keypoints.name)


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
    """Without the points that are not placed. With none at all, the box has no area."""
    points = Lists.of(lists).in_points(3)
    places = points.numbers.reshape(-1, 3)[:, :2]
    is_kept = rings.is_placed(places)
    is_kept |= (points.per_list(np.logical_or, is_kept, 3) == 0).repeat(points.lengths // 3)
    lengths = np.nan_to_num(points.per_list(np.add, is_kept.astype(np.int64), 3)).astype(np.int64)
    x, y = places[is_kept].T
    return _extents(Lists(x, lengths), x, y, 1)


def _extents(lists: Lists, x: rings.Floats, y: rings.Floats, width: int) -> pl.DataFrame:
    left, top = (lists.per_list(np.minimum, axis, width) for axis in (x, y))
    right, bottom = (lists.per_list(np.maximum, axis, width) for axis in (x, y))
    with np.errstate(invalid="ignore", over="ignore"):  # infinite points, which a rule rejects
        return pl.DataFrame({"x": left, "y": top, "w": right - left, "h": bottom - top}, nan_to_null=True)
