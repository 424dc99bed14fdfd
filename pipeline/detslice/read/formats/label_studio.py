"""Label Studio's JSON and JSON-MIN exports: one task per image, with regions in percent of its size."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.shapes import BOX, MASK, ORIENTED, Shape
from detslice.read import extents, shapes
from detslice.read.nested import EVERY_KEY, Nested, Record
from detslice.read.pictures import IMAGE_SUFFIXES
from detslice.read.source import Source

_UPLOADED = re.compile(r"^.*upload/\d+/[0-9a-f]{8}-")  # what Label Studio puts before an uploaded file's name
_CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")


def _tasks(document: Any) -> Any:
    """JSON-MIN has a record per annotation, of which each task's latest counts."""
    if not isinstance(document, list) or not all(isinstance(task, dict) and "data" not in task for task in document):
        return document
    in_turn = sorted(enumerate(document), key=lambda pair: str(pair[1].get("updated_at")))
    return list({str(task.get("id", f"at {position}")): task for position, task in in_turn}.values())


def _data(task: Record) -> Record:
    data: Record = task.get("data", {key: task[key] for key in task.keys() & {"image", "img", "ocr", "url"}})
    return data


def _image_key(task: Record) -> str:
    data = _data(task)
    named = (key for key, value in data.items() if urlsplit(str(value)).path.lower().endswith(IMAGE_SUFFIXES))
    return "image" if "image" in data else next(named, next(iter(data), "image"))


def _file_name(task: Record) -> str:
    """The path in the image's address. The rest may be a signature, which must not reach a table."""
    address = urlsplit(_data(task)[_image_key(task)])
    local = parse_qs(address.query).get("d")
    return _UPLOADED.sub("", local[0] if local else unquote(address.path)).lstrip("/")


def _results(task: Record, key: str) -> list[Record] | None:
    """One annotation's or prediction's results, or None if the task has none."""
    if "data" not in task:  # JSON-MIN
        regions = [entry for value in task.values() if isinstance(value, list) for entry in value]
        found = [{**region, "value": region} for region in regions if isinstance(region, dict)]
        return found if found or "annotation_id" in task else None
    entries = task.get(key) or (task.get("completions") if key == "annotations" else None) or []
    entries = [entry for entry in entries if isinstance(entry, dict) and not entry.get("was_cancelled")]
    if key == "predictions" and len({entry.get("model_version") for entry in entries}) > 1:
        raise ValueError("it has the predictions of several models. Export those of one.")
    if not entries:
        return None
    latest = max(reversed(entries), key=lambda entry: (bool(entry.get("ground_truth")), entry.get("updated_at") or ""))
    return [{"score": latest.get("score"), **result} for result in latest.get("result") or []]


def _is_region(result: Record) -> bool:
    return not {"x", "points", "rle"}.isdisjoint(result["value"])


def _choices(results: list[Record]) -> Record:
    chosen = (result for result in results if "choices" in result["value"])
    return {result["from_name"]: ", ".join(result["value"]["choices"]) for result in chosen}


def _regions(results: list[Record] | None) -> list[Record] | None:
    """A region's shape, its class and its choices may be separate results, with one id."""
    if results is None:
        return None
    parts: dict[Any, list[Record]] = {}
    for position, result in enumerate(filter(_is_region, results)):
        parts.setdefault(result.get("id") or position, []).append(result)
    return [
        {**own[0], **{key: value for result in own for key, value in result["value"].items()}, "own": _choices(own)}
        for own in parts.values()
    ]


def _side(task: Record, name: str) -> Any:
    """Only results have the image's size, so an image without annotations may have it from a prediction."""
    predictions = (entry for entry in task.get("predictions") or [] if isinstance(entry, dict))
    results = chain(_results(task, "annotations") or [], *(entry.get("result") or [] for entry in predictions))
    return next((result[name] for result in results if name in result), None)


def _image_properties(task: Record) -> Record:
    whole = [result for result in _results(task, "annotations") or [] if not _is_region(result)]
    return {key: value for key, value in _data(task).items() if key != _image_key(task)} | _choices(whole)


def _scales(region: Record) -> list[float]:
    """To pixels, or to shares where the region does not have its image's size."""
    return [region.get(f"original_{side}", 1) / 100 for side in ("width", "height")]


def _ellipse(region: Record) -> tuple[float, float, float, float, float]:
    across, down = _scales(region)
    radii = region["radiusX"] * across, region["radiusY"] * down
    return region["x"] * across, region["y"] * down, *radii, region.get("rotation") or 0


def _points(region: Record) -> list[extents.Point]:
    """A rectangle turns about its first corner."""
    across, down = _scales(region)
    if "points" in region:
        return [(x * across, y * down) for x, y in region["points"]]
    if "radiusX" in region:
        return extents.ellipse_outline(*_ellipse(region))
    x, y = region["x"] * across, region["y"] * down
    upright = extents.box_outline([x, y, x + region["width"] * across, y + region["height"] * down])
    return extents.turned(upright, region.get("rotation") or 0, about=(x, y))


def _corners(region: Record) -> list[float] | None:
    if region.keys().isdisjoint(("points", "height", "radiusX")):  # a keypoint or a brush mask
        return None
    return extents.of_ellipse(*_ellipse(region)) if "radiusX" in region else extents.of_points(_points(region))


def _kinds(region: Record) -> tuple[str, ...]:
    if "points" in region or "radiusX" in region:
        return shapes.ring_kinds(region.get("points", ()))
    return (ORIENTED,) if region.get("rotation") else (BOX,)


def _outline(region: Record, image: Record, wanted: Shape) -> Any:
    ring = extents.as_ring(_points(region))
    if wanted != MASK:
        return ring
    return [ring] if MASK in _kinds(region) else None


_FORMAT = Nested(
    "label-studio",
    "xyxy",
    entries=_tasks,
    image={
        "id": _file_name,
        "file_name": _file_name,
        "width": lambda task: _side(task, "original_width"),
        "height": lambda task: _side(task, "original_height"),
        EVERY_KEY: _image_properties,
    },
    objects=(
        lambda task: _regions(_results(task, "annotations")),
        lambda task: _regions(_results(task, "predictions")),
    ),
    box=_corners,
    kinds=_kinds,
    outline=_outline,
    fields={
        "label": lambda region: next((region[key][0] for key in _CLASS_KEYS if region.get(key)), None),
        "score": "score",
        "has size": lambda region: "original_width" in region,
        EVERY_KEY: "own",
    },
    row_name="task",
    facts={"lists_every_image": True, "labels_are": "names"},
)


def files(source: Source, options: Options) -> list[Location]:
    return _FORMAT.files(source, options)


def read(source: Source, options: Options) -> Reading:
    decoded = _FORMAT.decode(source, files(source, options), options)
    has_size = set(decoded.boxes.get_column("has size", default=[]))
    if len(has_size) > 1:
        raise InputError(f"{source}: only some regions have 'original_width' and 'original_height'. Give all or none.")
    format = replace(_FORMAT, layout="xyxy-normalized") if has_size == {False} else _FORMAT
    return format.conformed(decoded._replace(boxes=decoded.boxes.drop("has size", strict=False)), source, options)
