"""CVAT XML 1.1, for images and for video tracks."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform, names, records
from detslice.read.files import read_xml
from detslice.read.source import Source
from detslice.read.video import MAX_FRAMES


def recognises(source: Source, options: Options) -> bool:
    return (source.xml is not None and source.xml.tag == "annotations") or (source.path / "annotations.xml").is_file()


def files(source: Source, options: Options) -> list[Location]:
    return [source.path if source.suffix else source.path / "annotations.xml"]


def read(source: Source, options: Options) -> Reading:
    (path,) = files(source, options)
    root = read_xml(path) if source.xml is None else source.xml
    images, boxes = _images(root)
    if root.find("track") is not None:
        if images:
            raise InputError(f"{path} has both images and tracks. Export it as 'CVAT for images' or 'CVAT for video'.")
        images, boxes = _video(root, path)
    frame = names.standardize(records.columns(boxes, str(path), skip=["box"]), names.BOX_FIELDS)
    if boxes and options.side == "predictions" and "score" not in frame:
        raise InputError(f"{path}: no box has a 'score' attribute. Are the targets and predictions swapped?")
    frame = frame.with_columns(pl.lit(None, pl.String).alias(n) for n in ("image", "label", "score") if n not in frame)
    frame = frame.with_columns(records.box_columns([box["box"] for box in boxes]))
    table = conform.boxes(frame, str(path), options, "xyxy")
    declared = pl.Series(
        [(name.text or "").strip() for name in root.iterfind("meta/*/labels/label/name")], dtype=pl.String
    )
    declared = declared.unique(maintain_order=True)
    return Reading(
        "cvat",
        str(path),
        lambda: [table],
        options.layout("xyxy"),
        images=conform.images(records.columns(images, str(path)) if images else pl.DataFrame(schema=["id"]), str(path)),
        classes=conform.classes(declared, declared, str(path)),
        lists_every_image=True,
        lists_every_class=len(declared) > 0,
        row_name="box",
    )


def _images(root: Element) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Images go by name: CVAT's own ids are positions in the task, which no other file shares."""
    images, boxes = [], []
    for image in root.iterfind("image"):
        name = image.get("name")
        images.append({"id": name, "file_name": name, "width": image.get("width"), "height": image.get("height")})
        boxes += [{**row, "image_id": name} for row in _shapes(image)]
    return images, boxes


def _video(root: Element, path: Location) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    boxes = [{**row, "class_name": track.get("label")} for track in root.iterfind("track") for row in _shapes(track)]
    try:
        used = [int(box.pop("frame")) for box in boxes]
        start, stop = (int(root.findtext(f"meta/*/{end}_frame") or 0) for end in ("start", "stop"))
        step = int((root.findtext("meta/*/frame_filter") or "").removeprefix("step=") or 1)
        listed = range(start, stop + 1, step)
    except (KeyError, ValueError):
        raise InputError(f"{path}: a frame number is missing, or is not a whole number.") from None
    if stop - start > MAX_FRAMES:
        raise InputError(f"{path} declares more than {MAX_FRAMES:,} frames.")
    size = {side: root.findtext(f"meta//original_size/{side}") for side in ("width", "height")}
    group = root.findtext("meta/*/name") or stem(path)
    images = [{"id": f"frame_{n:06}", "group": group, **size} for n in sorted({*listed, *used})]
    return images, [{**box, "image_id": f"frame_{n:06}"} for box, n in zip(boxes, used, strict=True)]


def _shapes(parent: Element) -> Iterator[dict[str, Any]]:
    for shape in parent:
        if shape.tag in ("box", "polygon", "mask", "ellipse") and shape.get("outside") != "1":
            custom = {(a.get("name") or ""): a.text for a in shape.iterfind("attribute")}
            own: dict[str, Any] = {key: shape.get(key) for key in ("occluded", "frame", "score") if key in shape.attrib}
            yield {**custom, **own, "class_name": shape.get("label"), "box": _corners(shape)}


def _corners(shape: Element) -> list[Any] | None:
    """The upright box around a shape. None if it cannot be read, which validation reports."""
    corners = [shape.get(key) for key in ("xtl", "ytl", "xbr", "ybr")]
    if shape.tag == "box" and "rotation" not in shape.attrib:
        return corners
    with suppress(ValueError):
        if shape.tag == "polygon":
            xs, ys = zip(*(map(float, point.split(",")) for point in shape.get("points", "").split(";")), strict=True)
            return [min(xs), min(ys), max(xs), max(ys)]
        angle = math.radians(float(shape.get("rotation", 0)))
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        if shape.tag == "mask":
            left, top, w, h = (float(shape.get(key, "")) for key in ("left", "top", "width", "height"))
            return [left, top, left + w, top + h]
        if shape.tag == "ellipse":
            x, y, a, b = (float(shape.get(key, "")) for key in ("cx", "cy", "rx", "ry"))
            dx, dy = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
            return [x - dx, y - dy, x + dx, y + dy]
        left, top, right, bottom = (float(corner or "") for corner in corners)
        w, h = right - left, bottom - top
        dx, dy = (w * cos + h * sin - w) / 2, (w * sin + h * cos - h) / 2
        return [left - dx, top - dy, right + dx, bottom + dy]
    return None
