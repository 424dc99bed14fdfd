"""An object's mask, corners or keypoints, in the forms that the exports need."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from detslice.model.shapes import KEYPOINTS, MASK, Shape
from detslice.model.skeleton import VISIBLE_FLAG
from detslice.ops.rings import is_placed
from detslice.query.cases import Row
from detslice.read import shape_fields
from detslice.report.tracing import Line, mask_rings

SQUARE_WITHIN = 0.01  # in pixels: how exactly four corners must form a rectangle to be written as one


class Rectangle(NamedTuple):
    """It starts at its first corner, and is turned by so many degrees, clockwise."""

    x: float
    y: float
    w: float
    h: float
    angle: float


@dataclass(frozen=True)
class Exported:
    kind: Shape
    row: Row  # of `shapes`
    scale: tuple[float, float]  # to pixels. Only oriented boxes can be scored without them.

    def as_field(self) -> tuple[str, Any]:
        """The key under which COCO's JSON has it, with its value."""
        if self.kind == MASK:
            runs = {"size": [self.row["mask_height"], self.row["mask_width"]], "counts": self.row["mask"]}
            return shape_fields.SEGMENTATION, self.row["polygons"] or runs
        if self.kind == KEYPOINTS:
            return shape_fields.JOINTS, [number for point in self.keypoints() for number in point]
        return shape_fields.CORNERS, self.ring()

    def keypoints(self) -> list[tuple[float, float, int]]:
        """With a label's flags. A prediction's points are visible wherever it has placed them."""
        points = np.reshape(self.row["points"], (-1, 3))
        flags = VISIBLE_FLAG * is_placed(points) if self.row["target"] is None else np.ceil(points[:, 2])
        return list(zip(*points[:, :2].T.tolist(), flags.clip(0, VISIBLE_FLAG).astype(int).tolist(), strict=True))

    @property
    def is_one_polygon(self) -> bool:
        return self.kind != MASK or len(self.row["polygons"] or ()) == 1

    def ring(self) -> Line:
        """One polygon. A mask's parts and holes are joined by lines that go there and back, and so fill nothing."""
        if self.kind != MASK:
            corners: Line = (np.reshape(self.row["points"], (4, 2)) * self.scale).ravel().tolist()
            return corners
        if self.is_one_polygon:
            return list(self.row["polygons"][0])
        first, *others = mask_rings(self.row) or [[0.0] * 6]
        return [*first, *(number for ring in others for number in (*first[:2], *ring, *ring[:2])), *first[:2]]

    def rectangle(self) -> Rectangle | None:
        """Of an oriented box, if it is one."""
        if self.kind == MASK:
            return None
        first, second, third, fourth = np.reshape(self.ring(), (4, 2))
        along, across = second - first, fourth - first
        if along[0] * across[1] < along[1] * across[0]:  # the corners run anticlockwise
            along, across = across, along
        w, h = math.hypot(*along), math.hypot(*across)
        is_square = abs(along @ across) <= SQUARE_WITHIN * min(w, h)
        if not is_square or math.dist(first + along + across, third) > SQUARE_WITHIN:
            return None
        return Rectangle(float(first[0]), float(first[1]), w, h, math.degrees(math.atan2(along[1], along[0])) % 360)
