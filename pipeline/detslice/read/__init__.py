"""Reading: from a file, folder or table in memory to a `Reading`. Nothing here knows of metrics."""

import gc
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location, locate
from detslice.model.reading import Options, Reading
from detslice.read import conform, delimited, flat
from detslice.read.formats import (
    bdd,
    coco,
    csv,
    cvat,
    huggingface,
    jsonl,
    kitti,
    kitti_tracking,
    lvis,
    mot,
    openimages,
    table,
    tensors,
    text,
    visdrone,
    voc,
    voc_results,
    yolo,
    yolo_layout,
)
from detslice.read.source import Source


class Format(Protocol):
    def recognises(self, source: Source, options: Options) -> bool: ...

    def files(self, source: Source, options: Options) -> list[Location]:
        """Every file that `read` depends on, so that a change to any of them makes a new evaluation."""

    def read(self, source: Source, options: Options) -> Reading: ...


# The first that recognises an input reads it, so the particular ones come before the general.
FORMATS: dict[str, Format] = {
    "huggingface": huggingface,
    "table": table,
    "lvis": lvis,
    "coco": coco,
    "jsonl": jsonl,
    "openimages": openimages,
    "csv": csv,
    "cvat": cvat,
    "voc": voc,
    "voc-results": voc_results,
    "kitti": kitti,
    "kitti-tracking": kitti_tracking,
    "yolo": yolo,
    "visdrone": visdrone,
    "mot": mot,
    "text": text,
    "bdd100k": bdd,
}
# Single files that bring in others.
_WITH_COMPANIONS = (".txt", *delimited.SUFFIXES, *yolo_layout.YAML)


def read(given: Any, options: Options) -> Reading:
    collecting = gc.isenabled()
    gc.disable()  # the collector would walk a large JSON document again and again, doubling the time
    try:
        reading = _read(given, options)
    finally:
        if collecting:
            gc.enable()
    if options.class_names:
        named = conform.indexed_classes(options.class_names, options.flag("classes"))
        return replace(reading, classes=named, lists_every_class=True)
    return reading


def _read(given: Any, options: Options) -> Reading:
    if isinstance(given, str | os.PathLike):
        source = Source(locate(given))
        if not source.path.exists():
            raise InputError(f"{source} does not exist.")
        return _format_of(source, options).read(source, options)
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    if isinstance(given, pl.DataFrame | pa.Table | pa.RecordBatch):
        return flat.from_frame(pl.DataFrame(given), options.side, options)
    if isinstance(given, Mapping) and "annotations" in given:
        return (lvis.from_document if lvis.is_lvis(dict(given)) else coco.from_document)(
            dict(given), options.side, options
        )
    if isinstance(given, Sequence):
        if not given or (isinstance(given[0], Mapping) and "bbox" in given[0]):
            return coco.from_document(list(given), options.side, options)
        return tensors.from_dicts(given, options.side, options)
    raise InputError(
        f"The {options.side} are a {type(given).__name__}. "
        "Expected a path, a polars or Arrow table, or a list with one dict per image."
    )


def input_files(path: Location, options: Options) -> list[Location]:
    source = Source(path)
    if path.is_dir() or source.suffix in _WITH_COMPANIONS:
        return _format_of(source, options).files(source, options)
    return [path]


def _format_of(source: Source, options: Options) -> Format:
    known = ", ".join(sorted(FORMATS))
    if options.format is not None:
        if options.format not in FORMATS:
            raise InputError(f"Unknown format '{options.format}'. The formats are {known}.")
        if not FORMATS[options.format].files(source, options):
            raise InputError(f"{source} holds no files of the format {options.format}.")
        return FORMATS[options.format]
    if isinstance(options.columns, list) and source.text_files:
        return csv if source.suffix else yolo if yolo.recognises(source, options) and not options.boxes else text
    for reader in FORMATS.values():
        if reader.recognises(source, options):
            return reader
    if source.first_lines:
        raise InputError(
            f"{source} has lines such as {' '.join(source.first_lines[0])!r:.120}, in no format that detslice "
            f"recognises. List their fields, for example {options.flag('columns')} image,class,score,x1,y1,x2,y2."
        )
    if source.path.is_dir() and not any(source.path.iterdir()):
        raise InputError(f"{source} is empty. For a model that found nothing, give a JSON file that holds [].")
    raise InputError(
        f"{source} is empty, or in no format that detslice recognises ({known}). "
        f"If it is one of these, name it with {options.flag('format')}."
    )
