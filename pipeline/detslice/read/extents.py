"""The upright box around a shape, as its corners: left, top, right, bottom. Angles are in degrees, clockwise."""

import math
from collections.abc import Sequence


def of_points(points: Sequence[Sequence[float | str]]) -> list[float]:
    xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
    return [min(xs), min(ys), max(xs), max(ys)]


def of_ellipse(x: float, y: float, across: float, down: float, angle: float = 0) -> list[float]:
    """From its centre and its two radii."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    dx, dy = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return [x - dx, y - dy, x + dx, y + dy]


def of_turned_box(corners: Sequence[float], angle: float, about: tuple[float, float]) -> list[float]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    x, y = about
    offsets = [(side - x, end - y) for side in corners[::2] for end in corners[1::2]]
    return of_points([(x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in offsets])
