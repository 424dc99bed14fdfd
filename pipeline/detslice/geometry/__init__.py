"""Geometries: how a kind of shape is held, and how alike two of them are."""

from detslice.geometry.box import UprightBoxes
from detslice.geometry.keypoints import Poses
from detslice.geometry.mask import Masks
from detslice.geometry.oriented import OrientedBoxes
from detslice.geometry.shapes import Shapes
from detslice.model.shapes import BOX, KEYPOINTS, MASK, ORIENTED, Shape

__all__ = ["GEOMETRIES", "Shapes"]

GEOMETRIES: dict[Shape, type[Shapes]] = {BOX: UprightBoxes, MASK: Masks, ORIENTED: OrientedBoxes, KEYPOINTS: Poses}
