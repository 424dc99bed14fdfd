"""Flat tables with one box a row: Parquet and Arrow files, and polars or Arrow tables in memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from detslice.problems import InputError, some
from detslice.read import conform, names
from detslice.read.files import Location, suffix
from detslice.read.reading import Options, Reading
from detslice.read.records import BOX
from detslice.read.source import Source
from detslice.settings import Layout

SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
BATCH_ROWS = 1 << 20


def recognises(source: Source, options: Options) -> bool:
    return source.suffix in SUFFIXES


def read(source: Source, options: Options) -> Reading:
    if options.side == "targets":  # whole, because what `occluded` means depends on the whole column
        return from_frame(pl.concat(frames(source.path)), str(source), options)
    return _reading(lambda: frames(source.path), str(source), options)


def from_frame(frame: pl.DataFrame, source: str, options: Options) -> Reading:
    reading = _reading(lambda: [frame], source, options)
    tables = list(reading.batches())
    return replace(reading, batches=lambda: tables)


def _reading(parts: Callable[[], Iterable[pl.DataFrame]], source: str, options: Options) -> Reading:
    given = next(iter(parts())).columns
    box_names, usual = _box_names(given, source, options)
    rest = [name for name in given if name not in box_names]
    image = _found(rest, {**names.IMAGE_FIELDS, "id": names.BOX_FIELDS["image"]})
    label = _found(rest, names.CLASS_FIELDS)
    images = _distinct(parts, image) if "id" in image and len(set(image.values())) > 1 else None
    classes = _distinct(parts, label) if len(label) == 2 else None
    # Columns that describe the image or class have their own table, and are no property of a box.
    moved = {*image.values(), *([label["name"]] if classes is not None else [])} - {image.get("id")}

    def batches() -> Iterator[pa.Table]:
        done = 0
        for frame in parts():
            yield _conform(frame.drop(moved), source, options, done)
            done += len(frame)

    return Reading(
        "table",
        source,
        batches,
        options.layout(usual),
        images=None if images is None else conform.images(images, source),
        classes=None if classes is None else conform.classes(classes["id"], classes["name"], source),
    )


def _found(columns: list[str], fields: names.Synonyms) -> dict[str, str]:
    found = {field: names.find(columns, *wanted) for field, wanted in fields.items()}
    # In a table of boxes, `name` is the class, and a bare width or height is the box's.
    return {f: name for f, name in found.items() if name and names.plain(name) not in ("name", "width", "height")}


def _distinct(parts: Callable[[], Iterable[pl.DataFrame]], columns: dict[str, str]) -> pl.DataFrame:
    picked = (part.select(**columns).drop_nulls("id").unique(maintain_order=True) for part in parts())
    return pl.concat(picked).unique(maintain_order=True)


def frames(path: Location) -> Iterator[pl.DataFrame]:
    """The file's rows in batches; one empty batch if it has none."""
    with _readable(path), path.open("rb") as file:
        if suffix(path) not in (".parquet", ".pq"):
            yield from _or_empty(pa.ipc.open_file(file).read_all())
            return
        parquet = pq.ParquetFile(file, pre_buffer=False)
        if not parquet.metadata.num_rows:
            yield pl.DataFrame(parquet.schema_arrow.empty_table())
        yield from (pl.DataFrame(batch) for batch in parquet.iter_batches(BATCH_ROWS))


def _or_empty(table: pa.Table) -> Iterator[pl.DataFrame]:
    return (pl.DataFrame(table.slice(start, BATCH_ROWS)) for start in range(0, len(table) or 1, BATCH_ROWS))


@contextmanager
def _readable(path: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path} as a table: {error}") from None


def _conform(frame: pl.DataFrame, source: str, options: Options, first_row: int) -> pa.Table:
    given = frame.columns
    box_names, usual = _box_names(given, source, options)
    box = [frame[name] for name in box_names] if len(box_names) == 4 else _unpack(frame[box_names[0]], source)
    frame = names.standardize(frame.drop(box_names), names.BOX_FIELDS)
    for field in ("image", "label", *(["score"] if options.side == "predictions" else [])):
        if field not in frame:
            raise InputError(
                f"{source} has no {field} column. Name it one of {some(names.BOX_FIELDS[field])}. "
                f"Its columns are {some(given, 20)}."
            )
    frame = frame.with_columns(values.alias(name) for name, values in zip(BOX, box, strict=True))
    return conform.boxes(frame, source, options, usual, first_row)


def _box_names(columns: list[str], source: str, options: Options) -> tuple[list[str], Layout]:
    for wanted, layout in names.BOX_COLUMNS:
        found = [name for part in wanted if (name := names.find(columns, part))]
        if len(found) == 4:
            return found, layout
    if name := names.find(columns, "bbox"):
        return [name], "xywh"
    if name := names.find(columns, "box", "boxes"):
        if options.boxes is None:
            raise InputError(
                f"{source}: '{name}' could hold corners or sizes. Pass {options.flag('boxes')} xyxy or xywh."
            )
        return [name], options.boxes
    raise InputError(
        f"{source} has no box columns. Expected x, y, w, h, or x1, y1, x2, y2, or a list named bbox. "
        f"Its columns are {some(columns, 20)}."
    )


def _unpack(boxes: pl.Series, source: str) -> list[pl.Series]:
    if not isinstance(boxes.dtype, pl.List | pl.Array):
        raise InputError(f"{source}: '{boxes.name}' holds {boxes.dtype}. Expected lists of four numbers.")
    boxes = boxes.arr.to_list() if isinstance(boxes.dtype, pl.Array) else boxes
    whole = pl.select(pl.when(boxes.list.len() == 4).then(boxes)).to_series()
    return [whole.list.get(index, null_on_oob=True) for index in range(4)]
