"""BDD100K (Scalabel) JSON: a list of frames, each with its labels."""

from typing import Any

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, names, records
from detslice.read.files import read_json
from detslice.read.source import Source

CLASSES = (
    *("pedestrian", "rider", "car", "truck", "bus", "train"),
    *("motorcycle", "bicycle", "traffic light", "traffic sign"),
)
ALIASES = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle", "van": "car", "caravan": "car"}
CROWDS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}


def _frames(document: Any) -> Any:
    return document.get("frames") if isinstance(document, dict) else document


def recognises(source: Source, options: Options) -> bool:
    first = files(source, options)[:1]
    frames = _frames(source.json if source.suffix else read_json(first[0])) if first else None
    return isinstance(frames, list) and any(
        isinstance(f, dict) and {"name", "labels"} <= f.keys() for f in frames[:1000]
    )


def files(source: Source, options: Options) -> list[Location]:
    """The tracking set has one file per video."""
    return source.files(".json")


def read(source: Source, options: Options) -> Reading:
    documents = [source.json] if source.suffix else map(read_json, files(source, options))
    frames = [frame for part in documents for frame in records.objects(_frames(part), str(source), "the frames")]
    described = records.columns([_lower(frame) for frame in frames], str(source), skip=("labels", "url", "size"))
    if "name" not in described:
        raise InputError(f"{source}: no frame has a 'name'.")
    described = names.standardize(described.with_columns(id="name"), names.IMAGE_FIELDS)
    boxes = [
        {**_lower(label), "image": frame.get("name"), "row": index}
        for index, frame in enumerate(frames)
        for label in records.objects(frame.get("labels") or [], str(source), f"the labels of frame {index}")
        if label.get("box2d") is not None  # lanes and drivable areas have none
    ]
    corners = [
        [box["box2d"].get(k) for k in ("x1", "y1", "x2", "y2")] if isinstance(box["box2d"], dict) else None
        for box in boxes
    ]
    given = records.columns(boxes, str(source), skip=("box2d", "id", "manualShape", "manualAttributes"))
    given = given.with_columns(pl.lit(None, pl.String).alias(n) for n in ("image", "category", "row") if n not in given)
    if boxes and options.side == "predictions" and "score" not in given:
        raise InputError(f"{source}: no label has a 'score'. Are the targets and predictions swapped?")
    category = conform.as_text(given["category"])
    frame = names.standardize(given, names.BOX_FIELDS).with_columns(
        *records.box_columns(corners),
        label=category.replace(CROWDS),
        ignore=category.is_in(list(CROWDS)),
        score=given.get_column("score", default=None),
        row=given["row"].cast(pl.Int64),
    )
    table = conform.boxes(frame, str(source), options, "xyxy-inclusive")
    # The benchmark's ids apply only to the benchmark's classes.
    official = options.side == "targets" and frame["label"].is_in(CLASSES).all()
    return Reading(
        "bdd100k",
        str(source),
        lambda: [table],
        options.layout("xyxy-inclusive"),
        images=conform.images(described, str(source)),
        classes=conform.indexed_classes(CLASSES if official else [], str(source), first=1),
        lists_every_image=True,
        row_name="frame",
        aliases=ALIASES,
    )


def _lower(record: dict[str, Any]) -> dict[str, Any]:
    """The tracking release capitalizes its attributes."""
    attributes = record.get("attributes")
    if not isinstance(attributes, dict):
        return record
    return {**record, "attributes": {key[:1].lower() + key[1:]: value for key, value in attributes.items()}}
