"""Which shapes a file has, and which of them is read.

A reader converts only the shape that is asked for, or the file's own if it has no boxes. So scoring the boxes of a file
that also has masks costs no more than if it had none.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl

from detslice.model.errors import InputError
from detslice.model.reading import TURN, Options
from detslice.model.settings import Layout
from detslice.model.shapes import BOX, KEYPOINTS, MASK, ORIENTED, Angles, Shape
from detslice.ops.rings import Lists
from detslice.read import conform, names, outlines
from detslice.read.outlines import Values

# The keys of records, and the columns of tables, that hold a shape.
SEGMENTATION, CORNERS, RBOX, JOINTS = FIELDS = ("segmentation", "poly", "rbox", "keypoints")
TURNED = "shape_turned"  # stands for a box of five numbers, whose angle could be in any tool's convention
FOUR_POINTS = "four points"  # a kind of row: a polygon, which may be meant as an oriented box
ANGLE_COLUMNS = ("angle", "theta", "rotation")
SAMPLE = 500  # rows that tell what a file has
_FIRST_BOXES = 20


class Found(NamedTuple):
    has: list[Shape]
    read: Shape
    columns: list[pl.Series]  # for the frame that `conform.boxes` takes
    flagged: bool = True  # its keypoints come with visibility flags

    @property
    def facts(self) -> dict[str, Any]:
        """Fields of the reading."""
        return {"shapes": self.has, "shape": self.read, "flagged": self.flagged}


def had(rows: Iterable[Collection[str]], options: Options) -> list[Shape]:
    """The shapes of a file whose rows have those kinds: any that half of them have, or that is asked for and one has.

    An upright box among turned ones is an oriented box too, so one turned box is enough for that.
    """
    kinds: Counter[str] = Counter()
    total = 0
    for own in rows:
        kinds.update(own)
        total += 1
    enough = {kind for kind, number in kinds.items() if 2 * number >= total or kind in (options.shape, ORIENTED)}
    are_all_four = MASK in enough and kinds[FOUR_POINTS] == kinds[MASK]
    if are_all_four or (kinds[FOUR_POINTS] and options.shape == ORIENTED):
        enough.add(ORIENTED)
    return [shape for shape in get_args(Shape) if shape in enough] or [BOX]


def ring_kinds(numbers: int) -> tuple[str, ...]:
    """Of a row that is one polygon."""
    return (MASK, FOUR_POINTS) if numbers == 8 else (MASK,)


def drawn(has: list[Shape], values: list[Any], options: Options) -> Found:
    """For a format whose reader has made each row's value of the shape that is asked for, as FIELDS hold it."""
    if options.shape == ORIENTED and has == [BOX]:  # none of its boxes happens to be turned
        has = [BOX, ORIENTED]
    if options.shape == BOX or options.shape not in has:
        return Found(has, BOX, [])
    convert = {MASK: outlines.of_segmentations, ORIENTED: outlines.of_one_ring, KEYPOINTS: outlines.of_keypoints}
    return Found(has, options.shape, convert[options.shape](values))


def in_records(rows: list[dict[str, Any]], options: Options) -> dict[str, Values]:
    """The FIELDS that the records have, with each one's value."""
    looked_at = rows if options.shape else rows[:: len(rows) // SAMPLE + 1]
    return {key: [row.get(key) for row in rows] for key in FIELDS if any(key in row for row in looked_at)}


def are_turned(boxes: Values) -> bool:
    """Whether the boxes have five numbers each."""
    first = outlines.plain(boxes[:_FIRST_BOXES])
    return bool(first) and all(isinstance(box, list) and len(box) == 5 for box in first)


def in_columns(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """The same for a table. A column of words or numbers that merely has such a name is a property."""
    found = {key: frame[name] for key in (*FIELDS, TURNED) if (name := names.find(frame.columns, key))}
    return {key: column for key, column in found.items() if _holds_lists(column)}


def _holds_lists(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return bool(column.drop_nulls().head(SAMPLE).str.contains(r"^\s*[\[{]").any())
    return column.dtype.is_nested() or column.dtype.is_object()


def of_fields(
    fields: Mapping[str, Values], frame: pl.DataFrame, boxes: pl.Series, layout: Layout, source: str, options: Options
) -> Found:
    """`frame` may have a column of angles, and `boxes` is null in the rows that state no box."""
    step = len(boxes) // SAMPLE + 1
    samples = {key: outlines.plain(values[::step]) for key, values in fields.items()}
    stated = boxes[::step].is_not_null() if fields else [True]
    kinds = [
        [*([BOX] if has_box else []), *(kind for key in samples for kind in _kinds(key, samples[key][row]))]
        for row, has_box in enumerate(stated)
    ]
    has = had(kinds, options)
    has_boxes = BOX in has
    asked_field = {MASK: SEGMENTATION, KEYPOINTS: JOINTS}.get(options.shape or BOX)
    if options.shape and options.shape not in has and asked_field in fields:  # in rows that the sample passed over
        has.append(options.shape)

    angles = None if ORIENTED in has else _angles(frame)
    if angles is not None:  # a centre and a size with an angle are no upright box
        has = [*(shape for shape in has if shape != BOX or not layout.startswith("cxcywh")), ORIENTED]
    read = options.shape if options.shape in has and options.shape != BOX else BOX if has_boxes else has[0]
    if read == MASK:
        return Found(has, read, outlines.of_segmentations(fields[SEGMENTATION]))
    if read == KEYPOINTS:
        flagged = not any(map(_are_pairs, samples[JOINTS]))
        return Found(has, read, outlines.of_keypoints(fields[JOINTS], flagged=flagged), flagged)
    return Found(has, read, _oriented(fields, angles, layout, source, options) if read == ORIENTED else [])


def _kinds(key: str, value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    if key != SEGMENTATION:
        return (KEYPOINTS if key == JOINTS else ORIENTED,)
    if not isinstance(value, list):
        return (MASK,)
    ring = value[0] if len(value) == 1 and isinstance(value[0], list) else value
    return ring_kinds(0 if ring and isinstance(ring[0], list) else len(ring))


def _are_pairs(points: Any) -> bool:
    return isinstance(points, list) and bool(points) and isinstance(points[0], list) and len(points[0]) == 2


def _angles(frame: pl.DataFrame) -> pl.Series | None:
    name = names.find(frame.columns, *ANGLE_COLUMNS)
    if name is None:
        return None
    try:
        angles = conform.as_number(frame[name])
    except InputError:  # words with commas
        return None
    return angles if (angles != 0).any() or (angles.count() and name.lower() != "rotation") else None


def _oriented(
    fields: Mapping[str, Values], angles: pl.Series | None, layout: Layout, source: str, options: Options
) -> list[pl.Series]:
    if CORNERS in fields:
        return outlines.of_one_ring(fields[CORNERS])
    if angles is None and RBOX not in fields and TURNED not in fields:
        return outlines.of_segmentations(fields[SEGMENTATION])
    if layout.endswith("-normalized"):
        raise InputError(f"{source} has angles with normalized boxes. Give the boxes in pixels, or their four corners.")
    if angles is not None:
        is_cvats = angles.name.lower() == "rotation" and not layout.startswith("cxcywh")
        return [(angles.fill_null(0) * _to_radians("degrees" if is_cvats else None, source, options)).alias(TURN)]
    lists = outlines.flat_numbers(fields[RBOX if RBOX in fields else TURNED])
    is_given = (lists.list.len() == 5).fill_null(False)
    numbers = np.zeros((len(lists), 5))
    numbers[is_given] = Lists.of(lists.filter(is_given)).numbers.reshape(-1, 5)
    numbers[:, 4] *= _to_radians("radians" if RBOX in fields else None, source, options)
    return outlines.of_turned_boxes(numbers, is_given.to_numpy())


def _to_radians(usual: Angles | None, source: str, options: Options) -> float:
    """The factor that makes the file's angles radians, clockwise. No numbers can show which way they turn."""
    convention = options.angles or usual
    if convention is None:
        tools = {"radians": "Ultralytics and MMRotate", "degrees-anticlockwise": "detectron2", "degrees": "CVAT"}
        ways = ", ".join(f"{options.advice('angles', way)} for {tool}" for way, tool in tools.items())
        raise InputError(f"{source} has boxes with an angle, and tools differ in how they measure it. Use {ways}.")
    unit = math.pi / 180 if convention.startswith("degrees") else 1
    return -unit if convention.endswith("anticlockwise") else unit
