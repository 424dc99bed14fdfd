"""LabelMe and X-AnyLabeling: one JSON file per image, with its `shapes`."""

import math
from pathlib import PureWindowsPath
from typing import Any

from detslice.read import extents
from detslice.read.nested import EVERY_KEY, FILE_STEM, Nested, Record

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def _file_name(record: Record) -> str | None:
    """The image goes by the JSON file's stem. `imagePath` is stale after a rename, so it counts only if it agrees."""
    path = PureWindowsPath(record.get("imagePath") or "")
    return path.name if path.name and record.get(FILE_STEM, path.stem) == path.stem else None


def _shapes(record: Record) -> list[Record]:
    """Polygons that share a label and a `group_id` are the visible parts of one object."""
    shapes: dict[Any, Record] = {}
    for position, shape in enumerate(record["shapes"]):
        is_part = shape.get("group_id") is not None and (shape.get("shape_type") or "polygon") == "polygon"
        key = (shape.get("label"), shape["group_id"]) if is_part else position
        earlier = shapes.get(key)
        shapes[key] = {**earlier, "points": earlier["points"] + shape["points"]} if earlier else shape
    return list(shapes.values())


def _corners(shape: Record) -> list[float] | None:
    if shape.get("shape_type") in _WITHOUT_AREA:
        return None
    if shape.get("shape_type") == "circle":
        (x, y), radius = shape["points"][0], math.dist(*shape["points"])
        return extents.of_ellipse(x, y, radius, radius)
    return extents.of_points(shape["points"]) if shape["points"] else []


FORMAT = Nested(
    "labelme",
    "xyxy",
    image={
        "id": lambda record: record.get(FILE_STEM) or _file_name(record),
        "file_name": _file_name,
        "width": "imageWidth",
        "height": "imageHeight",
        EVERY_KEY: "flags",
    },
    objects=(_shapes, _shapes),
    box=_corners,
    fields={
        "label": "label",
        "score": "score",
        "difficult": "difficult",
        EVERY_KEY: lambda shape: {**(shape.get("flags") or {}), **(shape.get("attributes") or {})},
    },
    facts={"labels_are": "names"},  # An image without objects has no file, so the files are not all images.
)
