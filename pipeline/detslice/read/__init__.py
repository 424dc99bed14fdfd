"""Reading: from a file, folder or table in memory to a `Reading`. Nothing here knows of metrics."""

import gc
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location, locate, stem
from detslice.model.reading import Options, Reading
from detslice.read import arrow_files, conform, delimited, flat
from detslice.read.files import JSON_LINES, YAML
from detslice.read.formats import (
    bdd,
    coco,
    crowdhuman,
    csv,
    cvat,
    darknet,
    dota,
    huggingface,
    jsonl,
    kitti,
    kitti_tracking,
    label_studio,
    labelme,
    lvis,
    mot,
    openimages,
    table,
    tensors,
    text,
    visdrone,
    visdrone_vid,
    voc,
    voc_results,
    wider,
    yolo,
)
from detslice.read.guess import formats, unknown
from detslice.read.source import Source


class Format(Protocol):
    def files(self, source: Source, options: Options) -> list[Location]:
        """Every file that `read` depends on, so that a change to any of them makes a new evaluation."""

    def read(self, source: Source, options: Options) -> Reading: ...


FORMATS: dict[str, Format] = {
    "bdd100k": bdd,
    "coco": coco,
    "crowdhuman": crowdhuman.FORMAT,
    "csv": csv,
    "cvat": cvat,
    "darknet": darknet.FORMAT,
    "dota": dota,
    "huggingface": huggingface,
    "jsonl": jsonl,
    "kitti": kitti,
    "kitti-tracking": kitti_tracking,
    "label-studio": label_studio,
    "labelme": labelme.FORMAT,
    "lvis": lvis,
    "mot": mot,
    "openimages": openimages,
    "table": table,
    "text": text,
    "torchvision": tensors,
    "visdrone": visdrone,
    "visdrone-vid": visdrone_vid,
    "voc": voc,
    "voc-results": voc_results,
    "wider": wider,
    "yolo": yolo,
}
# Single files that bring in others.
_WITH_COMPANIONS = (".txt", *delimited.SUFFIXES, *YAML)


def read(given: Any, options: Options) -> Reading:
    collecting = gc.isenabled()
    gc.disable()  # the collector would walk a large JSON document again and again, doubling the time
    try:
        reading = _read(given, options)
    finally:
        if collecting:
            gc.enable()
    if options.protocol == "kitti" and not reading.lookalikes:  # KITTI's labels, converted to another format
        reading = replace(reading, every_class=kitti.EVERY_CLASS, lookalikes=kitti.LOOKALIKES)
    if options.class_names:
        named = conform.named_classes(options.class_names, f"The list of the {options.side}' classes")
        return replace(reading, classes=named, lists_every_class=True, labels_are="ids")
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
        if not given or (isinstance(given[0], Mapping) and coco.is_a_result(given[0])):
            return coco.from_document(list(given), options.side, options)
        return tensors.from_dicts(given, options.side, options)
    raise InputError(
        f"The {options.side} are a {type(given).__name__}. "
        "Expected a path, a polars or Arrow table, or a list with one dict per image."
    )


def input_files(path: Location, options: Options) -> list[Location]:
    source = Source(path)
    may_have_class_names = source.suffix in (*arrow_files.PARQUET, *JSON_LINES) and huggingface.names_file(path)
    if path.is_dir() or source.suffix in _WITH_COMPANIONS or stem(path) == huggingface.METADATA or may_have_class_names:
        return _format_of(source, options).files(source, options)
    return [path]


def _format_of(source: Source, options: Options) -> Format:
    if options.side == "predictions" and source.is_empty_folder:
        return text  # YOLO's tools write no file for an image on which they find nothing
    if options.format is None:
        if message := unknown.binary_kind(source):
            raise InputError(message)
        name = formats.format_of(source, options)
        if name is None:
            raise InputError(unknown.describe(source, options, list(FORMATS)))
        return FORMATS[name]
    if options.format not in FORMATS:
        raise InputError(f"Unknown format '{options.format}'. The formats are {', '.join(FORMATS)}.")
    if not FORMATS[options.format].files(source, options):
        raise InputError(unknown.binary_kind(source) or f"{source} holds no files of the format {options.format}.")
    return FORMATS[options.format]
