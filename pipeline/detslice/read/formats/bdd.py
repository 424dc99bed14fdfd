"""BDD100K (Scalabel) JSON: a list of frames, a file per video, or the first release's file per image."""

from dataclasses import replace
from typing import Any

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform
from detslice.read.nested import EVERY_KEY, FILE_STEM, Nested, Record, at
from detslice.read.source import Source

CLASSES = (
    *("pedestrian", "rider", "car", "truck", "bus", "train"),
    *("motorcycle", "bicycle", "traffic light", "traffic sign"),
)
ALIASES = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle", "van": "car", "caravan": "car"}
CROWDS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_CORNERS = ("x1", "y1", "x2", "y2")
_UNUSED = ("url", "id", "manualShape", "manualAttributes", FILE_STEM)


def _frames(document: Any) -> Any:
    if isinstance(document, list) and document and all(map(is_one_box, document)):
        return _gathered(document)
    is_video = isinstance(document, dict) and "frames" in document and not _is_one_image(document)
    return document["frames"] if is_video else document


def is_one_box(record: Any) -> bool:
    """The first release took predictions as one record per box, with its image's name."""
    keys = record.keys() if isinstance(record, dict) else set()
    return {"name", "category"} <= keys and not {"box2d", "bbox"}.isdisjoint(keys)


def _gathered(boxes: list[Record]) -> list[Record]:
    labels: dict[str, list[Record]] = {}
    for box in boxes:
        corners = box.get("box2d", box.get("bbox"))
        corners = dict(zip(_CORNERS, corners, strict=False)) if isinstance(corners, list) else corners
        labels.setdefault(str(box["name"]), []).append(
            {key: box.get(key) for key in ("category", "score")} | {"box2d": corners or {}}
        )
    return [{"name": name, "labels": own} for name, own in labels.items()]


def _is_one_image(record: Record) -> bool:
    frames = record.get("frames")
    return isinstance(frames, list) and any(isinstance(frame, dict) and "objects" in frame for frame in frames)


def _labels(frame: Record) -> Any:
    return (frame["frames"][0]["objects"] if _is_one_image(frame) else frame.get("labels")) or []


def _properties(record: Record) -> Record:
    """Its own keys and its attributes. The tracking release capitalizes those."""
    attributes = {key[:1].lower() + key[1:]: value for key, value in (record.get("attributes") or {}).items()}
    return attributes | {key: value for key, value in record.items() if key not in (*_UNUSED, "attributes")}


def _corners(label: Record) -> list[Any] | None:
    """Lanes and drivable areas have none."""
    return None if label.get("box2d") is None else list(map(label["box2d"].get, _CORNERS))


_FORMAT = Nested(
    "bdd100k",
    "xyxy-inclusive",
    entries=_frames,
    image={"id": "name", "width": "size.width", "height": "size.height", EVERY_KEY: _properties},
    objects=(_labels, _labels),
    box=_corners,
    fields={
        "label": lambda label: CROWDS.get(label.get("category", ""), label.get("category")),
        # Scalabel takes an ignored label for a crowd.
        "ignore": lambda label: label.get("category") in CROWDS or at(label, "attributes.ignored"),
        EVERY_KEY: _properties,
    },
    row_name="frame",
    facts={"lists_every_image": True, "aliases": ALIASES, "labels_are": "names"},
)


def files(source: Source, options: Options) -> list[Location]:
    return _FORMAT.files(source, options)


def read(source: Source, options: Options) -> Reading:
    reading = _FORMAT.read(source, options)
    (table,) = reading.batches()
    # The benchmark's ids apply only to the benchmark's classes.
    is_official = options.side == "targets" and set(table["label"].unique().to_pylist()) <= set(CLASSES)
    return replace(reading, classes=conform.indexed_classes(CLASSES if is_official else [], str(source), first=1))
