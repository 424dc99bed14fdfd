"""Geometries: how a kind of shape is held, how large it is, and how alike two of them are."""

from detslice.geometry.box import UprightBoxes
from detslice.geometry.shapes import Shapes

__all__ = ["GEOMETRIES", "Shapes"]

GEOMETRIES: dict[str, type[Shapes]] = {"box": UprightBoxes}
