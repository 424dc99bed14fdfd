"""Shapes under the keys of records, or in the columns of a table.

`plan` looks at a file once and settles where its shape is. `Plan.columns` then converts every batch in that way.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from detslice.model.errors import InputError
from detslice.model.reading import TURN, Options
from detslice.model.settings import Layout
from detslice.model.shapes import BOX, KEYPOINTS, MASK, ORIENTED, Angles, Shape
from detslice.model.wording import some
from detslice.ops.rings import Lists
from detslice.read import angles, conform, names, outlines, shapes
from detslice.read.outlines import Values

SEGMENTATION, CORNERS, RBOX, JOINTS = KEYS = ("segmentation", "poly", "rbox", "keypoints")
FIVE_NUMBERS = "shape_five"  # stands for a box with an angle as its fifth number, in any tool's convention
# Of two fields for one shape, the earlier is read.
_SHAPES: dict[str, Shape] = {
    SEGMENTATION: MASK,
    JOINTS: KEYPOINTS,
    CORNERS: ORIENTED,
    RBOX: ORIENTED,
    FIVE_NUMBERS: ORIENTED,
}
_PLAIN = (str, int, float, type(None))

Fields = Mapping[str, Values]


def in_records(rows: list[dict[str, Any]], keys: Collection[str]) -> dict[str, Values]:
    """`keys` are all that the records have. One that holds only words or numbers is a property."""
    found = {key: [row.get(key) for row in rows] for key in KEYS if key in keys}
    return {key: values for key, values in found.items() if not all(isinstance(each, _PLAIN) for each in values)}


def in_columns(frame: pl.DataFrame) -> dict[str, str]:
    """Each field's column. One of words or numbers that merely has such a name is a property."""
    found = {key: name for key in KEYS if (name := names.find(frame.columns, key))}
    return {key: name for key, name in found.items() if _holds_lists(frame[name])}


def _holds_lists(column: pl.Series) -> bool:
    if column.null_count() == len(column):  # as in a file with only its header
        return True
    if column.dtype == pl.String:
        return bool(column.str.contains(r"^\s*[\[{]").any())
    return column.dtype.is_nested() or column.dtype.is_object()


def have_five_numbers(boxes: Values, unread: int) -> bool:
    """Whether most boxes do. `unread` is how many have not four, which spares the usual file a second look."""
    if not unread or 2 * unread < len(boxes):
        return False
    lengths = outlines.flat_numbers(boxes).list.len()
    return bool((lengths == 5).sum() > (lengths == 4).sum())


@dataclass(frozen=True)
class Plan:
    has: list[Shape]
    read: Shape = BOX
    key: str | None = None  # the field that holds it,
    angle_column: str | None = None  # or else the column that turns the boxes
    to_radians: float = 1  # the factor that makes its angles radians, clockwise
    flagged: bool = True
    notes: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)

    @property
    def facts(self) -> dict[str, Any]:
        """Fields of the reading."""
        return shapes.Found(self.has, self.read, [], self.flagged).facts

    def columns(self, fields: Fields, frame: pl.DataFrame) -> list[pl.Series]:
        """For the frame that `conform.boxes` takes."""
        if self.angle_column:
            return [(conform.as_number(frame[self.angle_column]).fill_null(0) * self.to_radians).alias(TURN)]
        if self.key is None:
            return []
        values = fields[self.key]
        if self.key == SEGMENTATION:
            return outlines.of_segmentations(values)
        if self.key == JOINTS:
            return outlines.of_keypoints(values, flagged=self.flagged)
        if self.key == CORNERS:
            return outlines.of_one_ring(values)
        lists = outlines.flat_numbers(values)
        is_given = (lists.list.len() == 5).fill_null(False)
        numbers = np.zeros((len(lists), 5))
        numbers[is_given] = Lists.of(lists.filter(is_given)).numbers.reshape(-1, 5)
        return outlines.of_turned_boxes(numbers * (1, 1, 1, 1, self.to_radians), is_given.to_numpy())


@dataclass(frozen=True)
class About:
    """What `plan` needs to know of a file, besides its fields."""

    name: str
    options: Options
    layout: Layout
    rotation: Angles | None = None  # what its format means by a column `rotation`


def plan(fields: Fields, frame: pl.DataFrame, boxes: int, source: About) -> Plan:
    """`frame` has a row for each value, and may have a column of angles. So many `boxes` are stated."""
    options, given = source.options, {key: _given(values) for key, values in fields.items()}
    kinds = Counter({BOX: boxes, shapes.FOUR_POINTS: _four_points(fields.get(SEGMENTATION, []))})
    for key, number in given.items():
        kinds[_SHAPES[key]] = max(kinds[_SHAPES[key]], number)
    has = shapes.had(kinds, len(frame), options)
    wanted = _wanted(has, options.shape)
    if wanted == BOX:
        column = None if kinds[ORIENTED] else angles.column_in(frame, options)
        return _of_angle_column(has, column, conform.as_number(frame[column]), source) if column else Plan(has)

    # An oriented box that has no field of its own is a polygon of four points.
    key = next((key for key, shape in _SHAPES.items() if shape == wanted and given.get(key)), SEGMENTATION)
    if key == JOINTS:
        return Plan(has, wanted, key, flagged=not _are_pairs(fields[key]))
    if key in (RBOX, FIVE_NUMBERS):
        fifth_numbers = outlines.flat_numbers(fields[key]).list.get(4, null_on_oob=True)
        return _with_unit(Plan(has, wanted, key), fifth_numbers, "radians" if key == RBOX else None, source)
    return Plan(has, wanted, key)


def _wanted(has: list[Shape], asked: Shape | None) -> Shape:
    """The one that is asked for; else the boxes; else the shape whose bounds can stand for them."""
    if asked is not None and asked in has:
        return asked
    return BOX if BOX in has else has[0]


def _given(values: Values) -> int:
    """How many rows have a value that is not empty."""
    if not isinstance(values, pl.Series) or values.dtype.is_object():
        return sum(map(bool, outlines.plain(values)))
    if values.dtype == pl.String:
        return int(values.str.contains(r"[^\s\[\]{}]").sum())
    return int((values.list.len() > 0).sum()) if values.dtype == pl.List else values.count()


def _four_points(segmentations: Values) -> int:
    if isinstance(segmentations, pl.Series) and not segmentations.dtype.is_object():
        segmentations = _short_ones(segmentations)
    rings = (value[0] if len(value) == 1 else value for value in outlines.plain(segmentations) if type(value) is list)
    return sum(isinstance(ring, list) and shapes.has_four_points(ring) and type(ring[0]) is not list for ring in rings)


def _short_ones(segmentations: pl.Series) -> pl.Series:
    """Those that could have four points, so that the others need not become Python's lists."""
    if segmentations.dtype == pl.String:
        return segmentations.filter(segmentations.str.count_matches(",", literal=True).is_in([7, 9]))
    if segmentations.dtype != pl.List:
        return segmentations.clear()
    first = segmentations.list.first()
    return segmentations.filter((first if first.dtype == pl.List else segmentations).list.len().is_in([8, 10]))


def _are_pairs(keypoints: Values) -> bool:
    """Whether the first object's points are lists of an x and a y, without a flag."""
    first = next(filter(None, (outlines.plain(keypoints[row : row + 1])[0] for row in range(len(keypoints)))), None)
    return isinstance(first, list) and isinstance(first[0], list) and len(first[0]) == 2


def _of_angle_column(has: list[Shape], column: str, values: pl.Series, source: About) -> Plan:
    """A column of angles in an unknown unit may be a mere property, unless the box is a centre and a size."""
    options = source.options
    usual = source.rotation if column.lower() == "rotation" else None
    is_known = bool(options.angles or usual)
    others = [shape for shape in has if shape not in (BOX, ORIENTED)]
    if is_known or options.shape == ORIENTED:
        return _with_unit(Plan([*others, ORIENTED], ORIENTED, angle_column=column), values, usual, source)
    note = (
        f"The column {some([column])} of {source.name} was not applied to its boxes. If it turns them, state its unit, "
        f"as in {options.advice('angles', 'radians')}."
    )
    upright = [] if source.layout.startswith("cxcywh") else [BOX]
    return Plan([*upright, *others, ORIENTED], notes=[note])


def _with_unit(chosen: Plan, values: pl.Series, usual: Angles | None, source: About) -> Plan:
    if source.layout.endswith("-normalized"):
        raise InputError(f"{source.name} has angles with normalized boxes. Give the boxes in pixels, or their corners.")
    unit = angles.unit_of(values, source.options.angles or usual, source.name, source.options)
    return replace(chosen, to_radians=unit.to_radians, suspicions=unit.suspicions)
