"""The geometry of one of CVAT's elements. What cannot be read is None, which validation reports."""

from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from detslice.model.shapes import BOX, MASK, ORIENTED, Shape
from detslice.ops import bitmaps
from detslice.read import extents, shapes
from detslice.read.nested import Record

_CORNERS, _ELLIPSE, _PATCH = ("xtl", "ytl", "xbr", "ybr"), ("cx", "cy", "rx", "ry"), ("left", "top", "width", "height")


def _numbers(shape: Element, keys: tuple[str, ...]) -> list[float]:
    return [float(shape.get(key, "")) for key in keys]


def _points(shape: Element) -> list[extents.Point]:
    """A box or an ellipse turns about its centre."""
    if shape.tag in ("polygon", "points"):
        return [(float(x), float(y)) for x, y in (point.split(",") for point in shape.get("points", "").split(";"))]
    angle = float(shape.get("rotation", 0))
    if shape.tag == "ellipse":
        x, y, across, down = _numbers(shape, _ELLIPSE)
        return extents.ellipse_outline(x, y, across, down, angle)
    left, top, right, bottom = upright = _numbers(shape, _CORNERS)
    return extents.turned(extents.box_outline(upright), angle, about=((left + right) / 2, (top + bottom) / 2))


def corners(shape: Element) -> list[Any] | None:
    """Of the upright box around it. A skeleton states none."""
    if shape.tag == "box" and "rotation" not in shape.attrib:
        return [shape.get(key) for key in _CORNERS]
    with suppress(ValueError):
        if shape.tag == "mask":
            left, top, w, h = _numbers(shape, _PATCH)
            return [left, top, left + w, top + h]
        if shape.tag == "ellipse":
            x, y, across, down = _numbers(shape, _ELLIPSE)
            return extents.of_ellipse(x, y, across, down, float(shape.get("rotation", 0)))
        return extents.of_points(_points(shape))
    return None


def kinds(shape: Element) -> tuple[str, ...]:
    if shape.tag == "box":
        return (ORIENTED,) if shape.get("rotation", "").strip("0.") else (BOX,)
    return shapes.ring_kinds(point.split(",") for point in shape.get("points", "").split(";"))


def outline(shape: Element, image: Record, wanted: Shape) -> Any:
    """As COCO's `segmentation`, or as corners. A box is no mask, as in CVAT's own export."""
    with suppress(ValueError, TypeError, OverflowError):
        if shape.tag == "mask":
            return _painted(shape, int(image["height"]), int(image["width"])) if wanted == MASK else None
        ring = extents.as_ring(_points(shape))
        if wanted == ORIENTED:
            return ring
        return None if shape.tag == "box" else [ring]
    return None


def _painted(shape: Element, height: int, width: int) -> dict[str, Any]:
    """CVAT's runs go along the rows of the mask's own rectangle, and start with background."""
    left, top, across, down = map(int, _numbers(shape, _PATCH))
    lengths = np.array(shape.get("rle", "").split(","), dtype=np.int64)
    if lengths.sum() != across * down or across > width + 1 or down > height + 1:
        return {"size": [height, width], "counts": []}
    pixels = bitmaps.unrolled(lengths).reshape(down, across)
    return bitmaps.encode_patch(bitmaps.Patch(pixels, left, top), height, width)


def joint_names(root: Element) -> list[str]:
    """In the order of the first skeleton that the labels declare, or else of the first that is drawn."""
    joints = [label for label in root.iterfind("meta/*/labels/label") if label.findtext("parent")]
    declared = [
        label.findtext("name", "") for label in joints if label.findtext("parent") == joints[0].findtext("parent")
    ]
    first = root.find("*/skeleton")
    return declared or [point.get("label", "") for point in ([] if first is None else first.iterfind("points"))]


def keypoints(skeleton: Element, names: list[str]) -> list[float] | None:
    """A point that is `outside` is not labelled. A class with other joints keeps its own order."""
    by_name = {point.get("label", ""): point for point in skeleton.iterfind("points")}
    numbers: list[float] = []
    with suppress(ValueError):
        for name in names if by_name.keys() <= set(names) else by_name:
            point = by_name.get(name)
            if point is None or point.get("outside") == "1":
                numbers += [0, 0, 0]
            else:
                numbers += [*_points(point)[0], 1 if point.get("occluded") == "1" else 2]
        return numbers
    return None
