"""Hugging Face's Parquet: one row per image, with its boxes in `objects`."""

import json
from dataclasses import replace

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.settings import Layout
from detslice.read import arrow_files, conform, flat, names
from detslice.read.records import BOX
from detslice.read.source import Source


def recognises(source: Source, options: Options) -> bool:
    return any("objects" in arrow_files.schema_of(path).names for path in files(source, options)[:1])


def files(source: Source, options: Options) -> list[Location]:
    return source.files(*arrow_files.PARQUET)


def read(source: Source, options: Options) -> Reading:
    paths = files(source, options) or [source.path]
    schema = arrow_files.schema_of(paths[0])
    # The pictures themselves are never loaded.
    columns = ["image.path" if f.name == "image" and pa.types.is_struct(f.type) else f.name for f in schema]
    rows = pl.concat(arrow_files.frames(paths, columns), how="diagonal_relaxed")
    if "objects" not in rows:
        raise InputError(f"{source} has no column 'objects'.")
    if isinstance(rows.schema.get("image"), pl.Struct):
        rows = rows.with_columns(pl.col("image").struct.field("path").alias("image"))
    described = names.standardize(rows.drop("objects"), names.IMAGE_FIELDS)
    if "id" not in described:
        named = "file_name" in described and not described["file_name"].has_nulls()
        ids = described["file_name"] if named else pl.int_range(len(rows), eager=True)
        described = pl.DataFrame([ids.alias("id"), *described])
    images = conform.images(described, str(source))

    objects = _one_row_per_box(rows["objects"], str(source))
    box = names.find(objects.columns, "bbox", "box", "boxes")
    frame = names.standardize(objects.drop("row", box or "row"), names.BOX_FIELDS)
    if box is None or "label" not in frame or (options.side == "predictions" and "score" not in frame):
        raise InputError(f"{source}: 'objects' needs bbox, category and, for predictions, score.")
    owners = pl.DataFrame(images.select(["id", "width", "height"]))[objects["row"]]
    corners = (
        conform.as_number(part).alias(name)
        for name, part in zip(BOX, flat.unpack(objects[box], str(source)), strict=True)
    )
    frame = frame.with_columns(*corners, row=objects["row"], image=owners["id"])
    layout = options.boxes or _layout(frame.with_columns(owners.drop("id")), str(source), options)
    table, labels = conform.boxes(frame, str(source), replace(options, boxes=layout), layout), _class_names(schema)
    return Reading(
        "huggingface",
        str(source),
        lambda: [table],
        layout,
        images=images,
        classes=conform.indexed_classes(labels, str(source)),
        lists_every_image=True,
        lists_every_class=bool(labels),
        notes=[] if options.boxes else [f"Read {source}'s boxes as {layout}, the one layout that fits."],
    )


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


def _layout(frame: pl.DataFrame, source: str, options: Options) -> Layout:
    """The format does not record it, so it is used only where the boxes rule out the other."""
    a, b, c, d = map(pl.col, BOX)
    outside = (a + c > 1.05 * pl.col("width")) | (b + d > 1.05 * pl.col("height"))
    inverted, leaving = frame.select(inverted=((c < a) | (d < b)).mean(), leaving=outside.mean()).row(0)
    if frame.is_empty() or (inverted or 0) > 0.02:
        return "xywh"
    if (leaving or 0) > 0.1:
        return "xyxy"
    if "area" in frame:
        area = conform.as_number(frame["area"])
        sized: tuple[tuple[Layout, pl.Expr], ...] = (("xywh", c * d), ("xyxy", (c - a) * (d - b)))
        fitting = [name for name, box in sized if frame.select(((box - area).abs() <= 0.02 * area + 1).all()).item()]
        if len(fitting) == 1:
            return fitting[0]
    raise InputError(
        f"{source} does not say whether its boxes are corners or sizes, and both fit. "
        f"Pass {options.flag('boxes')} xyxy or {options.flag('boxes')} xywh."
    )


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
