"""Masks, from polygons or run lengths. All become run lengths at their image's size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import MASK_HEIGHT, MASK_WIDTH, RINGS, RUNS
from detslice.model.shapes import MASK, Shape
from detslice.model.wording import some
from detslice.ops import bitmaps, rings, runs
from detslice.validate.shapes import kinds
from detslice.validate.shapes.bounds import MEASURED, is_whole_mask
from detslice.validate.shapes.kinds import STATES_BOX, Kind

# In pixels, from the origin and round all rings of an object. Rasterising takes 80 bytes for each.
LONGEST_OUTLINE = 2_000_000
_HEIGHT, _WIDTH = (pl.col(side).round().cast(pl.Int64, strict=False) for side in ("height", "width"))


@dataclass(frozen=True)
class MaskKind(Kind):
    shape: Shape = MASK

    def faults(self, rows: pl.DataFrame) -> Mapping[str, pl.Series]:
        has_runs = rows[RUNS].is_not_null() if RUNS in rows else pl.repeat(False, len(rows), eager=True)
        found = {kinds.EMPTY: ~has_runs}
        if RINGS in rows:
            found[kinds.EMPTY] &= rows[RINGS].list.len().fill_null(0) == 0
            found[kinds.POINT_COUNT] = pl.Series(rings.has_odd_ring(rows[RINGS]))
            found[kinds.POINTS] = _is_unbounded(rows[RINGS])
        if RUNS in rows:
            is_other_size = (pl.col(MASK_HEIGHT) != _HEIGHT) | (pl.col(MASK_WIDTH) != _WIDTH)
            found[kinds.MASK_SIZE] = has_runs & rows.select(is_other_size).to_series()
            found[kinds.RUN_LENGTHS] = has_runs & rows.select(~is_whole_mask()).to_series()
        return found

    def remark(self, fault: str, row: Mapping[str, Any]) -> str:
        if fault != kinds.MASK_SIZE:
            return ""
        return f"size [{row[MASK_HEIGHT]}, {row[MASK_WIDTH]}], not [{row['height']:.0f}, {row['width']:.0f}]"

    def coded(self, rows: pl.DataFrame, *, normalized: bool) -> pl.DataFrame:
        """A prediction's area is that of the box that it states, as in pycocotools. Every box becomes the mask's."""
        rows = rows.with_columns(mask_height=_HEIGHT, mask_width=_WIDTH, rings=_in_pixels(rows, normalized=normalized))
        texts, measured = _with_polygons(rows, normalized=normalized)
        has_pixels = measured["pixels"] > 0
        stated = pl.col("area") if "area" in rows else pl.when(STATES_BOX).then(pl.col("w") * pl.col("h"))
        if "score" in rows:  # only a label's polygons are ever edited again
            rows = rows.drop("rings")
        return rows.with_columns(
            *(pl.when(has_pixels).then(measured[name]).otherwise(name).cast(pl.Float64) for name in "xywh"),
            area=stated.fill_null(measured["pixels"]),
            mask=texts,
            pixels=measured["pixels"],
        )


def _is_unbounded(polygons: pl.Series) -> pl.Series:
    points = rings.all_points(polygons)
    places = points.numbers.reshape(-1, 2)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(places, axis=0, prepend=np.zeros((1, 2))))
        firsts = ((points.lengths.cumsum() - points.lengths) // 2)[points.lengths > 0]
        steps[firsts] = np.abs(places[firsts])
        length = points.per_list(np.add, steps.ravel())
    return pl.Series(~(length <= LONGEST_OUTLINE) & (points.lengths > 0))


def _in_pixels(rows: pl.DataFrame, *, normalized: bool) -> pl.Series:
    """Each row's polygons, or null."""
    if RINGS not in rows:
        return pl.repeat(None, len(rows), dtype=pl.List(pl.List(pl.Float64)), eager=True)
    return rings.scaled(rows[RINGS], *kinds.scales(rows).to_numpy().T) if normalized else rows[RINGS]


def _with_polygons(rows: pl.DataFrame, *, normalized: bool) -> tuple[pl.Series, pl.DataFrame]:
    """Every row's run lengths, and their measures."""
    is_polygon = rows[RUNS].is_null() if RUNS in rows else pl.repeat(True, len(rows), eager=True)
    if RUNS in rows and not is_polygon.any():
        return rows[RUNS], rows[MEASURED].struct.unnest()
    own = rows.select("rings", "mask_height", "mask_width").filter(is_polygon)
    if normalized and _is_unbounded(own["rings"]).any():  # `faults` has seen them only as shares
        raise InputError(f"A polygon is over {LONGEST_OUTLINE:,} pixels round. Is it in pixels, but read as shares?")
    texts = bitmaps.rasterise(*own)
    measured = runs.measure(texts, own["mask_height"])
    if is_polygon.all():
        return texts, measured
    order = pl.concat([is_polygon.arg_true(), (~is_polygon).arg_true()]).arg_sort()
    others = rows.select(RUNS, MEASURED).filter(~is_polygon)
    return pl.concat([texts, others[RUNS]])[order], pl.concat([measured, others[MEASURED].struct.unnest()])[order]


def with_sizes_of_masks(images: pl.DataFrame, placed: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """An image of unknown size has that of its first mask. `placed` has rows of `image`, MASK_HEIGHT and MASK_WIDTH."""
    for rows in placed:
        sized = rows.filter(pl.col(MASK_HEIGHT) > 0, pl.col(MASK_WIDTH) > 0).unique("image", keep="first")
        positions = images.select(image=pl.int_range(pl.len()))
        sizes = positions.join(sized, on="image", how="left", maintain_order="left")
        images = images.with_columns(
            pl.col("width").fill_null(sizes[MASK_WIDTH]), pl.col("height").fill_null(sizes[MASK_HEIGHT])
        )
    return images


def require_sizes(images: pl.DataFrame, used: pl.Series) -> None:
    """Of the images at those positions, on which polygons are to be rasterised."""
    own = images[used.filter(used >= 0).unique().sort()]
    if len(unsized := own.filter(pl.col("width").is_null())):
        raise InputError(
            f"Polygons become masks at their image's size, which is unknown for {some(unsized['id'], 3)}. Use "
            f"{advice.setting('images', 'PATH')} with the folder of images, or a table of id, width and height."
        )
    area = pl.col("width").round() * pl.col("height").round()
    if len(unfit := own.filter(~area.is_between(1, runs.MAX_PIXELS))):
        raise InputError(
            f"An image with masks has from 1 to {runs.MAX_PIXELS:,} pixels, unlike {some(unfit['id'], 3)}."
        )
