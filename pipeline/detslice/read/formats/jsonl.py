"""JSON Lines, or a JSON list, with one box a record."""

import io
from typing import Any

import polars as pl
import pydantic_core

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import flat, names, records
from detslice.read.files import read_text
from detslice.read.source import Source

SUFFIXES = (".jsonl", ".ndjson")


def recognises(source: Source, options: Options) -> bool:
    first = source.json[0] if isinstance(source.json, list) and source.json else None
    return source.suffix in SUFFIXES or (
        isinstance(first, dict) and (bool(options.columns) or flat.has_box(list(first)))
    )


def files(source: Source, options: Options) -> list[Location]:
    return [source.path]


def read(source: Source, options: Options) -> Reading:
    rows = dict(enumerate(source.json)) if isinstance(source.json, list) else read_lines(source.path)
    if not rows:
        raise InputError(f"{source} is empty.")
    items = records.objects(list(rows.values()), str(source), "the records")
    frame = records.columns(items, str(source), skip=["row"])
    stated = options.columns.values() if isinstance(options.columns, dict) else ()
    for key in frame.columns:
        if names.find([key], "bbox", "box", "boxes", *stated) and any(
            isinstance(item.get(key), list) for item in items
        ):
            parts = records.box_columns([item.get(key) for item in items])
            frame = frame.with_columns(pl.select(pl.concat_list(parts)).to_series().alias(key))
    frame = frame.insert_column(0, pl.Series("row", list(rows)))
    return flat.from_frame(frame, str(source), options, "table" if source.json else "jsonl")


def read_lines(path: Location) -> dict[int, Any]:
    """Each record by its line number."""
    rows: dict[int, Any] = {}
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        try:
            rows |= {number: pydantic_core.from_json(line, allow_inf_nan=True)} if line.strip() else {}
        except ValueError as error:
            raise InputError(f"{path}, line {number} is not valid JSON: {str(error).split(' at line')[0]}.") from None
    return rows
