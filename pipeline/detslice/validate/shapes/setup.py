"""Once images and classes are joined: all that the rows of the chosen shape are checked against."""

from dataclasses import replace

import polars as pl
import pyarrow as pa

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import MASK_HEIGHT, MASK_WIDTH, POINTS, RINGS, RUNS, Reading
from detslice.model.settings import Settings
from detslice.model.shapes import BOX, MASK, ORIENTED, WORDS
from detslice.model.skeleton import Skeleton
from detslice.validate.classes import ClassJoin
from detslice.validate.images import ImageJoin
from detslice.validate.keys import LEFT_OUT, coded
from detslice.validate.shapes import masks
from detslice.validate.shapes.choice import Chosen, skeleton_of
from detslice.validate.shapes.keypoints import KeypointKind
from detslice.validate.shapes.kinds import Kind
from detslice.validate.shapes.oriented import OrientedKind


def _with_image_codes(sides: Chosen, joined: ImageJoin) -> list[tuple[Reading, pl.DataFrame]]:
    return [(sides.labels, joined.targets), (sides.predictions, joined.predictions)]


def with_mask_sizes(joined: ImageJoin, sides: Chosen) -> ImageJoin:
    """Run lengths state their image's size, which the labels may not."""
    if not joined.images["width"].has_nulls():
        return joined
    placed = (
        pl.DataFrame(batch.select([MASK_HEIGHT, MASK_WIDTH])).with_columns(image=coded(batch["image"], codes))
        for reading, codes in _with_image_codes(sides, joined)
        if reading.shape == MASK
        for batch in reading.batches()
        if RUNS in batch.column_names
    )
    return replace(joined, images=masks.with_sizes_of_masks(joined.images, placed))


def shape_setup(
    sides: Chosen, joined: ImageJoin, label_rows: pa.Table, classes: ClassJoin, settings: Settings, *, pixels: bool
) -> tuple[Kind, Skeleton | None]:
    if sides.shape == BOX:
        return Kind(), None
    if sides.shape == ORIENTED:  # stretching an image changes no ratio of areas
        return OrientedKind(pixels=pixels), None
    if not pixels:
        raise InputError(
            f"{WORDS[sides.shape].many.capitalize()} are scored in pixels, but the images' sizes are unknown. Use "
            f"{advice.setting('images', 'PATH')} with the folder of images, or a table of id, width and height. "
            f"To score their boxes, use {advice.setting('shape', BOX)}."
        )
    if sides.shape == MASK:
        for reading, codes in _with_image_codes(sides, joined):
            for batch in (batch for batch in reading.batches() if RINGS in batch.column_names):
                masks.require_sizes(joined.images, coded(batch["image"], codes))
        return masks.MaskKind(), None
    is_evaluated = coded(label_rows["label"], classes.targets) != LEFT_OUT
    lengths = pl.Series(label_rows[POINTS]).list.len().filter(is_evaluated).drop_nulls()
    skeleton = skeleton_of(sides.labels, lengths, settings)
    return KeypointKind(joints=len(skeleton.names), flagged=sides.labels.flagged), skeleton
