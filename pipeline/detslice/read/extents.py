"""The outline of a drawn shape, and the upright box around it: left, top, right, bottom.

Angles are in degrees, clockwise.
"""

import math
from collections.abc import Iterable, Sequence

Point = tuple[float, float]
ELLIPSE_POINTS = 128  # their polygon has all but 0.04% of the ellipse's area


def of_points(points: Sequence[Sequence[float | str]]) -> list[float]:
    xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
    return [min(xs), min(ys), max(xs), max(ys)]


def of_ellipse(x: float, y: float, across: float, down: float, angle: float = 0) -> list[float]:
    """From its centre and its two radii."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    dx, dy = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return [x - dx, y - dy, x + dx, y + dy]


def turned(points: Iterable[Point], angle: float, about: Point) -> list[Point]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    x, y = about
    offsets = [(across - x, down - y) for across, down in points]
    return [(x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in offsets]


def box_outline(corners: Sequence[float]) -> list[Point]:
    left, top, right, bottom = corners
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def ellipse_outline(x: float, y: float, across: float, down: float, angle: float = 0) -> list[Point]:
    turns = (2 * math.pi * step / ELLIPSE_POINTS for step in range(ELLIPSE_POINTS))
    return turned([(x + across * math.cos(turn), y + down * math.sin(turn)) for turn in turns], angle, (x, y))


def as_ring(points: Iterable[Sequence[float | str]]) -> list[float]:
    """x, y, x, y, ..."""
    return [float(number) for x, y in points for number in (x, y)]
