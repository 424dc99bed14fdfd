"""Which shapes a file has, and which of them is read.

A reader converts only the shape that is asked for, or the file's own if it has no boxes. So scoring the boxes of a file
that also has masks costs little more than if it had none.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, get_args

import polars as pl

from detslice.model.reading import Options
from detslice.model.shapes import BOX, KEYPOINTS, MASK, ORIENTED, Shape
from detslice.read import outlines

FOUR_POINTS = "four points"  # a kind of row: a polygon, which may be meant as an oriented box


class Found(NamedTuple):
    has: list[Shape]
    read: Shape
    columns: list[pl.Series]  # for the frame that `conform.boxes` takes
    flagged: bool = True  # its keypoints come with visibility flags

    @property
    def facts(self) -> dict[str, Any]:
        """Fields of the reading."""
        return {"shapes": self.has, "shape": self.read, "flagged": self.flagged}


def had(kinds: Counter[str], rows: int, options: Options) -> list[Shape]:
    """For a file with so many rows of each kind: any shape that half of them have, or that is asked for and one has.

    An upright box among turned ones is an oriented box too, so one turned box is enough for that.
    """
    enough = {kind for kind, number in (+kinds).items() if 2 * number >= rows or kind in (options.shape, ORIENTED)}
    if FOUR_POINTS in enough or (kinds[FOUR_POINTS] and options.shape == ORIENTED):
        enough.add(ORIENTED)
    return [shape for shape in get_args(Shape) if shape in enough] or [BOX]


def has_four_points(ring: Sequence[Any]) -> bool:
    """Of x, y, x, y, ... Some tools repeat the first point at the end."""
    return len(ring) == 8 or (len(ring) == 10 and list(ring[:2]) == list(ring[8:]))


def ring_kinds(points: Iterable[Sequence[Any]]) -> tuple[str, ...]:
    """Of a row that is one polygon."""
    return (MASK, FOUR_POINTS) if has_four_points(list(chain.from_iterable(points))) else (MASK,)


def drawn(kinds: Sequence[Collection[str]], values: list[Any], options: Options) -> Found:
    """For a labelling tool's file, from each row's kinds, and its value of the shape that is asked for."""
    has = had(Counter(chain.from_iterable(kinds)), len(kinds), options)
    if options.shape == ORIENTED and has == [BOX]:  # none of its boxes happens to be turned
        has.append(ORIENTED)
    if options.shape == BOX or options.shape not in has:
        return Found(has, BOX, [])
    return Found(has, options.shape, columns_of(options.shape, values))


def columns_of(shape: Shape, values: list[Any]) -> list[pl.Series]:
    """From values as COCO's `segmentation`, Ultralytics' `poly`, or COCO's `keypoints`."""
    convert = {MASK: outlines.of_segmentations, ORIENTED: outlines.of_one_ring, KEYPOINTS: outlines.of_keypoints}
    return convert[shape](values)
