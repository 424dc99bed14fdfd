"""The lines and dots by which a picture shows a mask, an oriented box or keypoints."""

from typing import NamedTuple

import numpy as np
from contourpy import LineType, contour_generator

from detslice.model.catalog import Facts
from detslice.model.shapes import KEYPOINTS, MASK
from detslice.model.skeleton import Skeleton
from detslice.ops.bitmaps import patch_of
from detslice.ops.rings import Floats, is_placed
from detslice.query.cases import Row

Line = list[float]  # x, y, x, y, ...


class Trace(NamedTuple):
    """The page's `pictures.js` reads these fields in this order."""

    rings: list[Line]
    links: list[Line]
    dots: list[Line]

    def is_empty(self) -> bool:
        return not (self.rings or self.dots)


def trace(shape: Row, facts: Facts, scale: tuple[float, float], detail: int) -> Trace:
    """For a row of `shapes`. A mask is traced on at most `detail` of its pixels a side."""
    if facts.shape == MASK:
        return Trace(mask_rings(shape, detail), [], [])
    if facts.shape == KEYPOINTS:
        assert facts.skeleton is not None
        return _of_keypoints(shape, facts.skeleton)
    return Trace([_line(np.reshape(shape["points"], (-1, 2)) * scale)], [], [])


def mask_rings(shape: Row, detail: int | None = None) -> list[Line]:
    """Round its parts and its holes, halfway between the centres of the pixels inside and of those outside."""
    patch, step = patch_of(shape["mask"], shape["mask_height"], detail)
    contours = contour_generator(z=np.pad(patch.pixels, 1), line_type=LineType.Separate).lines(0.5)
    return [_line((_corners(np.asarray(ring)) - 0.5) * step + (patch.left, patch.top)) for ring in contours]


def _corners(ring: Floats) -> Floats:
    """Only the points at which a closed ring turns."""
    steps = np.diff(ring, axis=0)
    turns = np.flatnonzero((steps != np.roll(steps, 1, axis=0)).any(1))
    return ring[turns]


def _of_keypoints(shape: Row, skeleton: Skeleton) -> Trace:
    points = np.reshape(shape["points"], (-1, 3))
    places = points[:, :2]
    is_shown = is_placed(places) if shape["target"] is None else points[:, 2] > 0
    links = [_line(places[[*link]]) for link in skeleton.links if is_shown[[*link]].all()]
    return Trace([], links, [_line(place) for place in places[is_shown]])


def _line(points: Floats) -> Line:
    line: Line = points.round(2).ravel().tolist()
    return line
