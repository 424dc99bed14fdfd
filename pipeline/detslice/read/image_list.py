"""Images that the user names apart from the labels: a list, a folder of images, a table, or COCO labels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, locate, stem
from detslice.model.wording import some
from detslice.read import arrow_files, conform, delimited, names, records
from detslice.read.files import JSON_LINES, read_json_lines, read_names
from detslice.read.formats import coco
from detslice.read.pictures import IMAGE_SUFFIXES, image_size
from detslice.read.source import Source

_ID_NAMES = (*names.IMAGE_FIELDS["id"], *names.IMAGE_FIELDS["file_name"], "stem")


def read_image_list(given: Any) -> pa.Table | None:
    """An IMAGES table."""
    if given is None:
        return None
    if isinstance(given, pl.DataFrame | pl.LazyFrame | pa.Table):
        return _from_table(given.collect() if isinstance(given, pl.LazyFrame) else pl.DataFrame(given), "images")
    if not isinstance(given, str | os.PathLike):
        if not isinstance(given, Iterable):
            raise InputError(f"Images cannot be a {type(given).__name__}. Give a path, a table, a list or a dict.")
        return _from_json(dict(given) if isinstance(given, Mapping) else list(given), Path("images"))
    source = Source(locate(given))
    path, name = source.path, str(source)
    if not path.exists():
        raise InputError(f"{source} does not exist.")
    if path.is_dir():
        return _from_folder(path)
    if source.suffix in arrow_files.SUFFIXES:
        return _from_table(pl.concat(arrow_files.frames([path], path)), name)
    if source.suffix in delimited.SUFFIXES:
        rows = delimited.read_csv(path, lambda cells: names.find(cells, *_ID_NAMES) is not None, "id or file_name")
        return _from_table(rows, name)
    if source.suffix in JSON_LINES:
        return _from_json(list(read_json_lines(path).values()), path)
    return _from_json(source.json, path) if source.suffix == ".json" else _from_ids(read_names(path), name)


def image_list_files(path: Location) -> list[Location]:
    return files_in(path, *IMAGE_SUFFIXES) if path.is_dir() else [path]


def _from_json(document: Any, path: Location) -> pa.Table:
    if isinstance(document, dict) and "images" in document:
        return coco.read_images(document, str(path))
    if isinstance(document, dict):  # from each image to its attributes, or to one that is named after the file
        document = [{**(v if isinstance(v, dict) else {stem(path): v}), "id": key} for key, v in document.items()]
    if isinstance(document, list) and not any(isinstance(entry, dict) for entry in document):
        return _from_ids(document, str(path))
    return _from_table(records.columns(records.objects(document, str(path), "the images"), str(path)), str(path))


def _from_ids(ids: Sequence[Any], source: str) -> pa.Table:
    if not ids:
        raise InputError(f"{source} names no images.")
    return conform.images(records.column("id", list(ids)).unique(maintain_order=True).to_frame(), source)


def _from_table(frame: pl.DataFrame, source: str) -> pa.Table:
    known = names.standardize(frame, names.IMAGE_FIELDS)
    if "id" not in known and "file_name" not in known:
        known = names.standardize(known, {"file_name": ("stem",)})
    if "id" not in known and "file_name" not in known:
        raise InputError(f"{source} needs a column 'id' or 'file_name'. It has {some(frame.columns, 20)}.")
    return conform.images(known if "id" in known else known.with_columns(id="file_name"), source)


def _from_folder(folder: Location) -> pa.Table:
    files = image_list_files(folder)
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    rows = [(stem(p), p.name, *image_size(p)) for p in progress.counted(files, "Reading image sizes")]
    return conform.images(pl.DataFrame(rows, ["id", "file_name", "width", "height"], orient="row"), str(folder))
