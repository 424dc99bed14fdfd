"""The angles of oriented boxes: which column has them, and in what unit."""

import math
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.shapes import BOX, ORIENTED, Angles
from detslice.read import conform, names

_COLUMNS, _IF_STATED = ("angle", "theta", "rotation"), ("r", "angle_rad", "angle_deg")
_TOOLS = {"radians": "Ultralytics and MMRotate", "degrees-anticlockwise": "detectron2", "degrees": "CVAT"}
FEWEST = 8  # fewer angles can look like another unit by chance


class Unit(NamedTuple):
    to_radians: float  # the factor that makes an angle radians, clockwise
    suspicions: list[str]


def column_in(frame: pl.DataFrame, options: Options) -> str | None:
    """One of only zeros turns nothing, and counts only if its unit is stated or oriented boxes are asked for."""
    name = names.find(frame.columns, *_COLUMNS, *(_IF_STATED if options.angles else ()))
    if name is None:
        return None
    with suppress(InputError):  # words with commas
        angles = conform.as_number(frame[name])
        if (angles != 0).any() or (angles.count() and (options.angles or options.shape == ORIENTED)):
            return name
    return None


def unit_of(angles: pl.Series, convention: Angles | None, source: str, options: Options) -> Unit:
    """No numbers can show which way angles turn, but they can rule out a unit."""
    if convention is None:
        ways = ", ".join(f"{options.advice('angles', way)} for {tool}" for way, tool in _TOOLS.items())
        raise InputError(
            f"{source} has boxes with an angle, and tools differ in how they measure it. Use {ways}. "
            f"To score upright boxes, use {advice.setting('shape', BOX)}."
        )
    sizes, sign = angles.drop_nans().drop_nulls().abs().sort(), -1 if convention.endswith("anticlockwise") else 1
    if convention.startswith("degrees"):
        look_like_radians = sizes.n_unique() >= FEWEST and 1 < sizes[-1] <= math.pi + 0.01
        suspicion = (
            f"No angle in {source} is above pi, but they were read as degrees. If they are radians, use "
            f"{options.advice('angles', 'radians')}."
        )
        return Unit(sign * math.pi / 180, [suspicion] if look_like_radians else [])
    if (sizes > 4 * math.pi).sum() > len(sizes) / 10:
        raise InputError(
            f"{source}: the angles reach {sizes[-1]:g}, so they are no radians. Use "
            f"{options.advice('angles', 'degrees')}, or {options.advice('angles', 'degrees-anticlockwise')}."
        )
    return Unit(sign, [])
