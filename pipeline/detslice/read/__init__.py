"""Reading: from a file, folder or table in memory to a `Reading`. Nothing here knows of metrics."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl
import pyarrow as pa

from detslice.problems import InputError
from detslice.read.files import Location, locate
from detslice.read.formats import coco, kitti, table, tensors
from detslice.read.reading import Options, Reading
from detslice.read.source import Source


class Format(Protocol):
    def recognises(self, source: Source, options: Options) -> bool: ...

    def read(self, source: Source, options: Options) -> Reading: ...


# The first that recognises an input reads it.
FORMATS: dict[str, Format] = {"table": table, "coco": coco, "kitti": kitti}


def read(given: Any, options: Options) -> Reading:
    if isinstance(given, str | os.PathLike):
        source = Source(locate(given))
        if not source.path.exists():
            raise InputError(f"{source} does not exist.")
        return _format_of(source, options).read(source, options)
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    if isinstance(given, pl.DataFrame | pa.Table | pa.RecordBatch):
        return table.from_frame(pl.DataFrame(given), options.side, options)
    if isinstance(given, Mapping) and "annotations" in given:
        return coco.from_document(dict(given), options.side, options)
    if isinstance(given, Sequence):
        if not given or (isinstance(given[0], Mapping) and "bbox" in given[0]):
            return coco.from_document(list(given), options.side, options)
        return tensors.from_dicts(given, options.side, options)
    raise InputError(
        f"The {options.side} are a {type(given).__name__}. "
        "Expected a path, a polars or Arrow table, or a list with one dict per image."
    )


def input_files(path: Location, options: Options) -> list[Location]:
    """Every file that reading `path` depends on."""
    source = Source(path)
    return source.text_files if path.is_dir() else [path]


def _format_of(source: Source, options: Options) -> Format:
    known = ", ".join(FORMATS)
    if options.format is not None:
        if options.format not in FORMATS:
            raise InputError(f"Unknown format '{options.format}'. The formats are {known}.")
        return FORMATS[options.format]
    for reader in FORMATS.values():
        if reader.recognises(source, options):
            return reader
    raise InputError(
        f"{source} is in no format that detslice recognises ({known}). "
        f"If it is one of these, name it with {options.flag('format')}."
    )
