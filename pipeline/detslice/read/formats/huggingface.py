"""Hugging Face datasets, with one row per image and its boxes in `objects`: Parquet, or an image folder's metadata."""

import json
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, files_under, parts_below, stem, suffix
from detslice.model.reading import Options, Reading
from detslice.model.settings import ClassNames
from detslice.model.wording import some
from detslice.read import arrow_files, conform, flat, names, splits
from detslice.read.class_names import read_class_names
from detslice.read.files import JSON_LINES, read_bytes
from detslice.read.guess.layouts import unrecorded_layout
from detslice.read.nested import EVERY_KEY, Decoded, Nested, Record
from detslice.read.pictures import IMAGE_SUFFIXES, image_size
from detslice.read.records import BOX
from detslice.read.source import Source

METADATA = "metadata"  # the stem of an image folder's file of labels


def _objects(record: Record) -> list[Record]:
    """From an object of lists, or a list of objects."""
    objects = record["objects"] or []
    if not isinstance(objects, dict):
        return list(objects)
    lists = {key: values for key, values in objects.items() if isinstance(values, list)}
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


_IN_JSON = Nested(
    "huggingface",
    "xywh",
    image={"id": lambda record: record.get("image_id", record["file_name"]), EVERY_KEY: lambda record: record},
    objects=(_objects, _objects),
    box=lambda thing: thing[names.find(list(thing), *names.BOX_LISTS) or "bbox"] or [],
    fields={EVERY_KEY: lambda thing: thing},
    row_name="line",
)


def metadata_files(source: Source) -> list[Location]:
    """Those of an image folder, or of its splits' folders."""
    found = (folder / f"{METADATA}.jsonl" for folder in (source.path, *source.folders))
    return [path for path in found if path.is_file()]


def _data_files(source: Source, options: Options) -> tuple[list[Location], list[str]]:
    if not source.path.is_dir():
        return [source.path], []
    return splits.files_of_one_split(metadata_files(source) or arrow_files.tables_under(source), source.path, options)


def names_file(data: Location) -> Location | None:
    """An id2label beside the data, or one folder up."""
    beside = (folder / name for folder in data.absolute().parents[:2] for name in ("id2label.json", "config.json"))
    found = (path for path in beside if path.is_file())
    return next((path for path in found if stem(path) == "id2label" or b'"id2label"' in read_bytes(path)), None)


def _pictures(paths: list[Location]) -> dict[str, Location]:
    """An image folder's files, by their `file_name`."""
    folders = [path.parent for path in paths if stem(path) == METADATA]
    return {
        "/".join(parts_below(folder, path)): path for folder in folders for path in files_under(folder, *IMAGE_SUFFIXES)
    }


def files(source: Source, options: Options) -> list[Location]:
    paths, _ = _data_files(source, options)
    return [*paths, *filter(None, map(names_file, paths[:1])), *_pictures(paths).values()]


def read(source: Source, options: Options) -> Reading:
    paths, notes = _data_files(source, options)
    in_json = suffix(paths[0]) in (".json", *JSON_LINES)
    decoded = _IN_JSON.decode(source, paths, options) if in_json else _from_parquet(paths, source, options)
    if stem(paths[0]) == METADATA:
        decoded = _of_one_split(decoded, str(source), options, notes)
    images = conform.images(_with_sizes(decoded.images, _pictures(paths)), str(source))

    boxes = decoded.boxes.with_columns(conform.as_number(decoded.boxes[name]) for name in BOX)
    if options.boxes is None:
        sizes = pl.DataFrame(images.select(["id", "width", "height"]))
        sized = boxes.select(*BOX, pl.col("^area$"), id=conform.as_text(boxes["image"])).join(sizes, on="id")
        options = replace(options, boxes=unrecorded_layout(sized, str(source), options))
        notes.append(f"Read {source}'s boxes as {options.boxes}, the one layout that fits.")
    named = names_file(paths[0])
    class_names: ClassNames = [] if in_json else _class_names(arrow_files.schema_of(paths[0]))
    classes = conform.named_classes(class_names or (read_class_names(named) if named else []), str(source))
    more: dict[str, Any] = decoded.more | {"images": images, "lists_every_image": True, "notes": notes}
    if classes is not None:
        more |= {"classes": classes, "lists_every_class": True}
    return conform.reading("huggingface", boxes, str(source), options, "xywh", **more)


def _of_one_split(decoded: Decoded, source: str, options: Options, notes: list[str]) -> Decoded:
    """One metadata file may describe the images in the folders of several splits."""
    if "file_name" not in decoded.images:
        return decoded
    folders = [str(name).split("/")[:-1] for name in decoded.images["file_name"]]
    is_wanted, said = splits.in_one_split(folders, source, options)
    notes += said
    images = decoded.images.filter(pl.Series(is_wanted, dtype=pl.Boolean))
    return Decoded(images, decoded.boxes.filter(pl.col("image").is_in(images["id"].implode())), decoded.more)


def _with_sizes(images: pl.DataFrame, pictures: dict[str, Location]) -> pl.DataFrame:
    if not pictures or "width" in images or "file_name" not in images:
        return images
    found = [pictures.get(str(name).removeprefix("./")) for name in images["file_name"]]
    sizes = [image_size(path) if path else (None, None) for path in progress.counted(found, "Reading image sizes")]
    return images.with_columns(*pl.DataFrame(sizes, {"width": pl.Int64, "height": pl.Int64}, orient="row"))


def _from_parquet(paths: list[Location], source: Source, options: Options) -> Decoded:
    schema = arrow_files.schema_of(paths[0])
    # The pictures themselves are never loaded.
    columns = ["image.path" if f.name == "image" and pa.types.is_struct(f.type) else f.name for f in schema]
    rows = pl.concat(arrow_files.frames(paths, source.path, columns), how="diagonal_relaxed")
    if "objects" not in rows:
        raise InputError(f"{source} has no column 'objects'.")
    if isinstance(rows.schema.get("image"), pl.Struct):
        rows = rows.with_columns(pl.col("image").struct.field("path").alias("image"))
    images = names.standardize(rows.drop("objects"), names.IMAGE_FIELDS)
    if "id" not in images:
        named = "file_name" in images and not images["file_name"].has_nulls()
        ids = images["file_name"] if named else pl.int_range(len(rows), eager=True)
        images = pl.DataFrame([ids.alias("id"), *images])

    objects = _one_row_per_box(rows["objects"], str(source))
    box = names.find(objects.columns, *names.BOX_LISTS)
    boxes = names.standardize(objects.drop("row", box or "row"), names.BOX_FIELDS)
    if box is None or "label" not in boxes or (options.side == "predictions" and "score" not in boxes):
        raise InputError(
            f"{source}: 'objects' needs bbox, category and, for predictions, score. "
            f"It has {some(objects.drop('row').columns, 20)}."
        )
    numbers = (part.alias(name) for name, part in zip(BOX, flat.unpack(objects[box], str(source)), strict=True))
    return Decoded(images, boxes.with_columns(*numbers, row=objects["row"], image=images["id"][objects["row"]]), {})


def _one_row_per_box(objects: pl.Series, source: str) -> pl.DataFrame:
    """From a struct of lists, or a list of structs."""
    rows = objects.to_frame().with_columns(row=pl.int_range(pl.len()))
    try:
        if isinstance(objects.dtype, pl.Struct):
            rows = rows.unnest("objects")
            listed = [name for name, dtype in rows.schema.items() if isinstance(dtype, pl.List)]
            return rows.filter(pl.max_horizontal(pl.col(listed).list.len()) > 0).explode(listed)
        return rows.filter(pl.col("objects").list.len() > 0).explode("objects").unnest("objects")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{source}: 'objects' must hold lists of equal length. {error!s:.100}") from None


def _class_names(schema: pa.Schema) -> list[str]:
    """The names of the ClassLabel in `objects`, wherever the library's version has put it."""
    try:
        open_ = [("objects", json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]["objects"])]
    except (KeyError, TypeError, ValueError, RecursionError):
        return []
    while open_:
        field, node = open_.pop()
        if isinstance(node, list):
            open_ += [(field, inner) for inner in node]
        elif isinstance(node, dict):
            if isinstance(node.get("names"), list) and names.find([field], *names.BOX_FIELDS["label"]):
                return [str(name) for name in node["names"]]
            open_ += [(field if key == "feature" else key, inner) for key, inner in node.items()]
    return []
