"""JSON Lines, or a JSON list, with one box a record."""

from typing import Any

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import flat, names, outlines, records, shape_fields
from detslice.read.files import read_json_lines
from detslice.read.formats import coco
from detslice.read.source import Source


def files(source: Source, options: Options) -> list[Location]:
    return [source.path]


def read(source: Source, options: Options) -> Reading:
    rows = dict(enumerate(source.json)) if isinstance(source.json, list) else read_json_lines(source.path)
    if not rows and options.side == "predictions":
        return coco.from_document([], str(source), options)
    if not rows:
        raise InputError(f"{source} is empty.")
    items = records.objects(list(rows.values()), str(source), "the records")
    box_key = names.find(list(items[0]), *names.BOX_LISTS)
    if box_key and isinstance(items[0][box_key], dict):
        items = [_with_box_lifted(item, box_key) for item in items]
    frame = records.columns(items, str(source), skip=["row"])
    stated = options.columns.values() if isinstance(options.columns, dict) else ()
    for key in frame.columns:
        if names.find([key], *names.BOX_LISTS, *stated) and any(isinstance(item.get(key), list) for item in items):
            frame = frame.with_columns(_box_lists([item.get(key) for item in items]).alias(key))
    fields = shape_fields.in_records(items, frame.columns)
    frame = frame.with_columns(pl.Series(key, values, pl.Object) for key, values in fields.items())
    frame = frame.insert_column(0, pl.Series("row", list(rows)))
    return flat.from_frame(frame, str(source), options, "table" if source.json else "jsonl")


def _box_lists(boxes: list[Any]) -> pl.Series:
    parts = records.box_columns(boxes)
    if shape_fields.have_five_numbers(boxes, unread=parts[0].null_count()):
        return outlines.flat_numbers(boxes)
    return pl.select(pl.concat_list(parts)).to_series()


def _with_box_lifted(item: dict[str, Any], key: str) -> dict[str, Any]:
    """Hugging Face's pipelines and Ultralytics' `to_json` write a box as an object, such as {"xmin": 1, ...}."""
    box = item.get(key)
    return {name: value for name, value in item.items() if name != key} | (box if isinstance(box, dict) else {})
