"""Suspect shapes that are in another convention than their boxes, or than the other side's shapes."""

import math

import polars as pl
import pyarrow as pa
import torch
from torch import Tensor

from detslice.model.errors import InputError
from detslice.model.reading import RINGS
from detslice.model.shapes import BOX, ORIENTED, WORDS
from detslice.ops import quadrilaterals, rings, tensors
from detslice.validate import conventions, sample
from detslice.validate.coding import Coder
from detslice.validate.conventions import MIN_BOXES

MANY_OUTSIDE = 0.3  # of the rows, whose shape lies outside their own box
LONG = 1.5  # a box with sides in this ratio has a clear direction


def suspicions(targets: Coder, target_rows: pa.Table, predictions: Coder, prediction_rows: pa.Table) -> list[str]:
    """`target_rows` are all of the labels, and `prediction_rows` the first batch of the predictions."""
    if targets.kind.shape == BOX:
        return []
    if targets.kind.shape == ORIENTED:
        return _turned_another_way(targets, target_rows, predictions, prediction_rows)
    return [*_outside_their_boxes(targets, target_rows), *_outside_their_boxes(predictions, prediction_rows)]


def _outside_their_boxes(coder: Coder, batch: pa.Table) -> list[str]:
    """A row's box and its shape describe one object, however poor the model."""
    reading, some_rows = coder.reading, sample.spread_rows(batch)
    if BOX not in reading.shapes:
        return []
    without_boxes = some_rows.set_column(some_rows.column_names.index("x"), "x", pa.nulls(len(some_rows), pa.float64()))
    own = coder.place(without_boxes).select(pl.col(*"xywh").name.prefix("own_"))
    x, y, w, h, own_x, own_y, own_w, own_h = map(pl.col, (*"xywh", *own.columns))
    both = pl.DataFrame(some_rows.select([*"xywh"])).hstack(own).drop_nulls().filter(w > 0, h > 0, own_w + own_h > 0)
    is_inside = (own_x + own_w / 2).is_between(x, x + w) & (own_y + own_h / 2).is_between(y, y + h)
    share, are_shares = both.select(
        outside=(~is_inside).mean(),
        normalized=(pl.max_horizontal(own_x + own_w, own_y + own_h).median() <= 1.05) & ((x + w).median() > 16),
    ).row(0)
    shapes = WORDS[coder.kind.shape].many
    if are_shares and len(both) >= MIN_BOXES:
        raise InputError(
            f"{reading.source}: the {shapes} are within 0..1, but the boxes are in pixels. Write both alike."
        )
    if len(both) < MIN_BOXES or share < MANY_OUTSIDE:
        return []
    return [
        f"In {reading.source}, {share:.0%} of the {shapes} lie outside the boxes of their own rows. Are they for a "
        "resized image, or are x and y swapped?"
    ]


def _turned_another_way(
    targets: Coder, target_rows: pa.Table, predictions: Coder, prediction_rows: pa.Table
) -> list[str]:
    """Two directions agree by cos(2 x their difference): 1 if they are the same, and -1 at a right angle."""
    confident = _long_boxes(predictions, prediction_rows.take(sample.most_confident(prediction_rows, sample.CONFIDENT)))
    labelled = _long_boxes(targets, sample.on_images(targets, target_rows, confident["image"]))
    _, nearest = conventions.nearest(_at_centres(confident), _at_centres(labelled))
    paired = nearest >= 0
    if int(paired.sum()) < MIN_BOXES:
        return []
    ours, theirs = (
        tensors.tensor(confident["direction"])[paired],
        tensors.tensor(labelled["direction"])[nearest[paired]],
    )

    def agreement(directions: Tensor) -> float:
        return float(torch.cos(2 * (directions - theirs)).mean())

    mistakes = {
        "as if they were mirrored. Do the angles of one side turn anticlockwise?": -ours,
        "at a right angle. Are the width and the height of one side swapped?": ours + math.pi / 2,
    }
    return [
        f"The confident predictions lie on their targets {how}"
        for how, corrected in mistakes.items()
        if agreement(corrected) > max(0.7, agreement(ours) + 0.3)
    ]


def _long_boxes(coder: Coder, batch: pa.Table) -> pl.DataFrame:
    """Those that are whole, with their `direction` in radians."""
    rows = coder.place(batch).filter(pl.col("image") >= 0, pl.col(RINGS).list.len() == 1, pl.col("w", "h").is_finite())
    rows = rows.filter(pl.col(RINGS).list.first().list.len() == 8).select("image", *"xywh", RINGS)
    corners = torch.tensor(rings.each_ring(rows[RINGS])[0].numbers).view(-1, 4, 2)
    lengths = (corners[:, 1:3] - corners[:, :2]).norm(dim=2)  # [N, 2]
    own = tensors.frame(
        direction=quadrilaterals.direction(corners).deg2rad(), is_long=lengths.amax(1) > LONG * lengths.amin(1)
    )
    return coder.in_pixels(rows.hstack(own).filter("is_long"))


def _at_centres(rows: pl.DataFrame) -> pl.DataFrame:
    """A small square on each centre, which no mistake in the direction moves."""
    x, y, w, h = map(pl.col, "xywh")
    side = pl.max_horizontal(w, h) / 4
    return rows.select("image", x=x + (w - side) / 2, y=y + (h - side) / 2, w=side, h=side)
