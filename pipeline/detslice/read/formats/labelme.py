"""LabelMe and X-AnyLabeling: one JSON file per image, with its `shapes`."""

import base64
import io
import math
from itertools import chain
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from detslice.model.shapes import BOX, MASK, ORIENTED, Shape
from detslice.ops import bitmaps
from detslice.read import extents, shapes
from detslice.read.nested import EVERY_KEY, FILE_STEM, Nested, Record

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_TURNED = ("rotation", "oriented_rectangle")


def _file_name(record: Record) -> str | None:
    """The image goes by the JSON file's stem. `imagePath` is stale after a rename, so it counts only if it agrees."""
    path = PureWindowsPath(record.get("imagePath") or "")
    return path.name if path.name and record.get(FILE_STEM, path.stem) == path.stem else None


def _shapes(record: Record) -> list[Record]:
    """Polygons that share a label and a `group_id` are the visible parts of one object."""
    objects: dict[Any, Record] = {}
    for position, shape in enumerate(record["shapes"]):
        is_part = shape.get("group_id") is not None and (shape.get("shape_type") or "polygon") == "polygon"
        key = (shape.get("label"), shape["group_id"]) if is_part else position
        earlier = objects.get(key)
        parts = [*(earlier["parts"] if earlier else []), shape.get("points")]
        objects[key] = {**(earlier or shape), "parts": parts}
    return list(objects.values())


def _corners(shape: Record) -> list[float] | None:
    if shape.get("shape_type") in _WITHOUT_AREA:
        return None
    if shape.get("shape_type") == "circle":
        (x, y), radius = shape["points"][0], math.dist(*shape["points"])
        return extents.of_ellipse(x, y, radius, radius)
    return extents.of_points([point for part in shape["parts"] for point in part]) if shape["points"] else []


def _kinds(shape: Record) -> tuple[str, ...]:
    kind = shape.get("shape_type") or "polygon"
    if kind in _TURNED:
        return (ORIENTED,)
    if kind == "rectangle":
        return (BOX,)
    return shapes.ring_kinds(shape["points"] or ()) if kind == "polygon" and len(shape["parts"]) == 1 else (MASK,)


def _outline(shape: Record, image: Record, wanted: Shape) -> Any:
    """Rectangles and circles are masks too, as in LabelMe's own conversions."""
    kind = shape.get("shape_type")
    if not shape["points"]:
        return None
    if kind == "mask":
        return _painted(shape, image) if wanted == MASK else None
    if kind == "circle":
        (x, y), radius = shape["points"][0], math.dist(*shape["points"])
        parts = [extents.ellipse_outline(x, y, radius, radius)]
    else:
        parts = [extents.box_outline(extents.of_points(shape["points"]))] if kind == "rectangle" else shape["parts"]
    rings = list(map(extents.as_ring, parts))
    return rings if wanted == MASK else list(chain.from_iterable(rings))


def _painted(shape: Record, image: Record) -> dict[str, Any]:
    """A PNG of the rectangle that starts at the shape's first point."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as picture:
            pixels = np.asarray(picture.convert("L")) > 0
    except (OSError, Image.DecompressionBombError):
        raise ValueError("a shape's `mask` is no readable PNG.") from None
    left, top = map(int, shape["points"][0])
    return bitmaps.encode_patch(bitmaps.Patch(pixels, left, top), int(image["height"]), int(image["width"]))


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
    kinds=_kinds,
    outline=_outline,
    fields={
        "label": "label",
        "score": "score",
        "difficult": "difficult",
        EVERY_KEY: lambda shape: {**(shape.get("flags") or {}), **(shape.get("attributes") or {})},
    },
    facts={"labels_are": "names"},  # An image without objects has no file, so the files are not all images.
)
