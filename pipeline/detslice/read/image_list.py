"""The image set that `--images` names: a list, a folder of images, a table, or COCO labels."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa
from PIL import ExifTags, Image

from detslice import progress
from detslice.problems import InputError, some
from detslice.read import conform, names
from detslice.read.files import Location, files_in, locate, read_text, stem
from detslice.read.formats import coco, table
from detslice.read.records import column
from detslice.read.source import Source

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")


def read_image_list(given: Any) -> pa.Table:
    """An IMAGES table."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame | pa.Table):
        frame = given.collect() if isinstance(given, pl.LazyFrame) else pl.DataFrame(given)
        return _from_table(frame, "images")
    if not isinstance(given, str | os.PathLike):
        return _from_ids(list(given), "images")
    source = Source(locate(given))
    if not source.path.exists():
        raise InputError(f"{source} does not exist.")
    if source.path.is_dir():
        return _from_folder(source.path)
    if source.suffix in table.SUFFIXES:
        return _from_table(pl.concat(table.frames(source.path)), str(source))
    if isinstance(source.json, dict) and "images" in source.json:
        return coco.read_images(source.json, str(source))
    if source.json is not None:
        raise InputError(f"{source} has no 'images'. Give a list of images, one a line, a folder or a table.")
    entries = [line.strip() for line in read_text(source.path).splitlines()]
    return _from_ids([entry for entry in entries if entry], str(source))


def _from_ids(ids: Sequence[Any], source: str) -> pa.Table:
    if not ids:
        raise InputError(f"{source} names no images.")
    return conform.images(column("id", list(ids)).unique(maintain_order=True).to_frame(), source)


def _from_table(frame: pl.DataFrame, source: str) -> pa.Table:
    known = names.standardize(frame, names.IMAGE_FIELDS)
    if "id" not in known and "file_name" not in known:
        raise InputError(f"{source} needs a column 'id' or 'file_name'. It has {some(frame.columns, 20)}.")
    return conform.images(known if "id" in known else known.with_columns(id="file_name"), source)


def images_in(folder: Location) -> list[Location]:
    return files_in(folder, *IMAGE_SUFFIXES)


def _from_folder(folder: Location) -> pa.Table:
    files = images_in(folder)
    if not files:
        raise InputError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    rows = [(stem(p), p.name, *image_size(p)) for p in progress.counted(files, "Reading image sizes")]
    return conform.images(pl.DataFrame(rows, ["id", "file_name", "width", "height"], orient="row"), str(folder))


def image_size(path: Location) -> tuple[int, int]:
    """Width and height as the image is shown, which is what labels refer to."""
    try:
        with path.open("rb") as file, Image.open(file) as image:
            # Asking a PNG for its EXIF would decode it.
            turned = image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the size of {path}: {error}") from None


def image_list_files(path: Location) -> list[Location]:
    return images_in(path) if path.is_dir() else [path]
