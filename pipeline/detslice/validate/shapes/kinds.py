"""What validation asks of each shape, and the faults that they can have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from detslice.model.shapes import BOX, Shape

STATES_BOX = "shape_states_box"  # a column: the row's box is the file's own, and not the bounds of its shape
FAULT = "shape_fault"  # a column: the first of these rules that the row's shape fails
EMPTY, POINT_COUNT, POINTS, CROSSING, MASK_SIZE, RUN_LENGTHS = FAULTS = (
    "empty_shape",
    "wrong_point_count",
    "invalid_points",
    "self_crossing",
    "wrong_mask_size",
    "invalid_mask",
)


@dataclass(frozen=True)
class Kind:
    """That of upright boxes, which need nothing more. Rows come with their image's `width` and `height`."""

    shape: Shape = BOX

    def faults(self, rows: pl.DataFrame) -> Mapping[str, pl.Series]:
        """For each of FAULTS that it can have, which rows have it. They are in the file's units."""
        return {}

    def remark(self, fault: str, row: Mapping[str, Any]) -> str:
        """What else to say of a row with that fault, if anything."""
        return ""

    def coded(self, rows: pl.DataFrame, *, normalized: bool) -> pl.DataFrame:
        """Valid rows of either side, whose boxes are in pixels, with the shape's coded columns and `area`."""
        return rows

    def described(self, targets: pl.DataFrame) -> pl.DataFrame:
        """Coded targets, with what their shape says of them."""
        return targets


def scales(rows: pl.DataFrame) -> pl.DataFrame:
    """From shares to pixels. Without an image's size, shares stay as they are."""
    return rows.select(pl.col("width", "height").fill_null(1))
