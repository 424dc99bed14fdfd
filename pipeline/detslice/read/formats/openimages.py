"""Open Images CSV: normalized corners, and class codes whose names are in a file beside it."""

import csv
from dataclasses import replace

from detslice.model.paths import Location, files_in
from detslice.model.reading import Options, Reading
from detslice.read import conform, delimited, flat, names, occlusion
from detslice.read.files import read_text
from detslice.read.source import Source

_FLAGS = {"IsTruncated": "truncated", "IsDepiction": "depiction", "IsInside": "inside"}


def is_header(cells: list[str]) -> bool:
    return all(names.find(cells, name) for name in ("ImageID", "LabelName", "XMin", "XMax", "YMin", "YMax"))


def files(source: Source, options: Options) -> list[Location]:
    beside = files_in(source.path.parent, ".csv") if options.side == "targets" else []
    return [source.path, *(path for path in beside if "classdescriptions" in names.plain(path.name))]


def read(source: Source, options: Options) -> Reading:
    rows = delimited.read_csv(source.path, is_header, "ImageID, LabelName, XMin, XMax, YMin and YMax")
    flags = {column: ours for theirs, ours in _FLAGS.items() if (column := names.find(rows.columns, theirs))}
    rows = rows.with_columns(occlusion.flag(rows[column], str(source)) for column in flags).rename(flags)
    rows = rows.drop(column for column in rows.columns if column.lower().startswith("xclick"))
    stated = replace(options, boxes=options.layout("xyxy-normalized"))
    reading = flat.from_frame(rows, str(source), stated, "csv")
    described = {
        cells[0].strip(): cells[1].strip()
        for path in files(source, options)[1:]
        for cells in csv.reader(read_text(path).replace("\0", "").splitlines())
        if len(cells) > 1
    }
    used = rows[str(names.find(rows.columns, "LabelName"))].drop_nulls().unique().sort()
    classes = conform.classes(used, used.replace(described), str(source)) if described else None
    return replace(reading, format="openimages", classes=classes, protocol="openimages")
