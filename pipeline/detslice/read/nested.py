"""The one decoder of JSON that has a record per image, with the image's objects inside it.

A format declares where each of our columns is: as a path of keys such as `box2d.x1`, or as a function of the record.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, stem, suffix
from detslice.model.reading import Options, Reading
from detslice.model.settings import Layout
from detslice.model.shapes import BOX, Shape
from detslice.read import conform, names, records, shapes
from detslice.read.files import JSON_LINES, read_json, read_json_lines
from detslice.read.source import Source

Record = dict[str, Any]
Place = str | Callable[[Record], Any]
# A column of this name stands for all keys of the object at its place, each under its own name.
EVERY_KEY = "*"
SHAPELESS = "without a box, such as points and lines"
FILE_STEM = "file stem"  # a key that the decoder adds to a record which is alone in its file, in a folder
_KINDS, _OUTLINE = "its kinds", "its outline"


class Decoded(NamedTuple):
    images: pl.DataFrame
    boxes: pl.DataFrame  # as `conform.boxes` takes them
    more: dict[str, Any]  # fields of the reading


@dataclass(frozen=True)
class Nested:
    name: str
    layout: Layout
    image: Mapping[str, Place]  # with `id`
    # The image's objects, for labels and for predictions. Where the labels' are None, nobody has labelled it.
    objects: tuple[Place, Place]
    box: Sequence[str] | Callable[[Record], Any]  # four paths, or a function that gives None for a shape without area
    fields: Mapping[str, Place]  # of an object, with `label`
    kinds: Callable[[Record], Collection[str]] | None = None  # of an object, for `shapes.had`, if it may be no box
    outline: Callable[[Record, Record, Shape], Any] | None = None  # from it and its image, for `shapes.drawn`
    entries: Callable[[Any], Any] = lambda document: document  # the records in a file's document
    row_name: str = "record"
    facts: Mapping[str, Any] = field(default_factory=dict)  # fields of the reading

    def files(self, source: Source, options: Options) -> list[Location]:
        return source.files(".json", *JSON_LINES)

    def read(self, source: Source, options: Options) -> Reading:
        source.require_flat(".json")
        return self.conformed(self.decode(source, self.files(source, options), options), source, options)

    def conformed(self, decoded: Decoded, source: Source, options: Options) -> Reading:
        images = conform.images(decoded.images, str(source))
        return conform.reading(
            self.name, decoded.boxes, str(source), options, self.layout, images=images, **decoded.more
        )

    def decode(self, source: Source, paths: list[Location], options: Options) -> Decoded:
        images: list[Record] = []
        boxes: list[Record] = []
        unlabelled, shapeless = [], 0
        for path, row, record in self._records(source, paths):
            try:
                image, things = _picked(record, self.image), at(record, self.objects[options.side == "predictions"])
                own = [self._object(thing, image, options.shape) for thing in _listed(things)]
            except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError) as error:
                cause = f"it has no {error}." if isinstance(error, KeyError) else error
                raise InputError(f"{path}, {self.row_name} {row} is not as {self.name} writes it: {cause}") from None
            if things is None and options.side == "targets":
                unlabelled.append(len(images))
            place = {"file": str(path), "row": row, "owner": len(images)}
            boxes += [box | place for box in own if box["box"] is not None]
            shapeless += sum(box["box"] is None for box in own)
            images.append(image)

        described = names.standardize(records.columns(images, str(source)), names.IMAGE_FIELDS)
        described = described if images else pl.DataFrame(schema={"id": pl.String})
        frame, classes = _box_frame(boxes, described["id"], str(source), options)
        found = self._shapes(boxes, options)
        more = {
            **found.facts,
            "classes": classes,
            "unlabelled": conform.as_text(described["id"]).gather(unlabelled).to_list(),
            "skipped": {SHAPELESS: shapeless},
            "row_name": self.row_name,
        }
        return Decoded(described, frame.with_columns(found.columns), more | dict(self.facts))

    def _records(self, source: Source, paths: list[Location]) -> Iterator[tuple[Location, int, Record]]:
        for path in progress.counted(paths, "Reading files"):
            if suffix(path) in JSON_LINES:
                numbered = read_json_lines(path)
            else:
                entries = self.entries(source.json if source.suffix else read_json(path))
                if isinstance(entries, dict):
                    entries = [entries if source.suffix else entries | {FILE_STEM: stem(path)}]
                numbered = dict(enumerate(records.objects(entries, str(path), "the images")))
            yield from ((path, row, record) for row, record in numbered.items())

    def _object(self, thing: Record, image: Record, shape: Shape | None) -> Record:
        box = self.box(thing) if callable(self.box) else [at(thing, path) for path in self.box]
        own = {**_picked(thing, self.fields), "box": box}
        if self.kinds and self.outline and box is not None:
            own[_KINDS] = self.kinds(thing)
            own[_OUTLINE] = self.outline(thing, image, shape) if shape and shape != BOX else None
        return own

    def _shapes(self, boxes: list[Record], options: Options) -> shapes.Found:
        if self.kinds is None:
            return shapes.Found([BOX], BOX, [])
        return shapes.drawn([box[_KINDS] for box in boxes], [box[_OUTLINE] for box in boxes], options)


def at(record: Record, place: Place) -> Any:
    """What the record has at that place, or None."""
    if callable(place):
        return place(record)
    key, _, rest = place.partition(".")
    found = record.get(key)
    return at(found, rest) if rest and found is not None else found


def _picked(record: Record, places: Mapping[str, Place]) -> Record:
    picked = {name: at(record, place) for name, place in places.items()}
    others = picked.pop(EVERY_KEY, None) or {}
    stated = {name: value for name, value in picked.items() if value is not None or name not in others}
    return {**others, **stated}


def _listed(things: Any) -> list[Any]:
    if not isinstance(things, list | None):
        raise TypeError("its objects are not a list.")
    return things or []


def _box_frame(boxes: list[Record], image_ids: pl.Series, source: str, options: Options) -> tuple[pl.DataFrame, Any]:
    """The frame that `conform.boxes` takes, and the classes if rows have both an id and a name."""
    given = records.columns(boxes, source, skip=("box", "file", "row", "owner", _KINDS, _OUTLINE))
    classes = conform.classes_in_rows(given, source)
    frame = names.standardize(given, names.FIELDS_BY_CLASS_ID)
    frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in ("label", "score") if name not in frame)
    if boxes and options.side == "predictions" and not frame["score"].count():
        raise InputError(f"{source}: no object has a score. Are the targets and predictions swapped?")
    return pl.DataFrame(
        [
            *(column.head(len(boxes)) for column in frame if column.name != "image"),
            *records.box_columns([box["box"] for box in boxes]),
            pl.Series("file", [box["file"] for box in boxes], pl.String),
            pl.Series("row", [box["row"] for box in boxes], pl.Int64),
            image_ids.gather([box["owner"] for box in boxes]).alias("image"),
        ]
    ), classes
