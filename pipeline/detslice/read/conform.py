"""Bring a reader's loose columns to the declared schemas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from detslice.model.codes import IGNORE_REGION, IGNORED_OBJECT, TARGET
from detslice.model.errors import InputError
from detslice.model.paths import Location, stem
from detslice.model.reading import (
    CLASSES,
    IMAGES,
    KEY,
    PREDICTIONS,
    PROPERTY,
    SHAPE_COLUMNS,
    TARGETS,
    TURN,
    Options,
    Reading,
)
from detslice.model.settings import Layout
from detslice.model.wording import some
from detslice.read import names, occlusion, outlines
from detslice.read.records import BOX

WITHOUT_JOINTS = "shape_without_joints"  # a flag, which makes an ignored object
_REGION_FLAGS = ("iscrowd", "ignore")
_IMAGE_COLUMNS = ("id", "file_name", "width", "height", "video")
_NOT_PROPERTIES = {
    *BOX,
    *(set(TARGETS.names) - {"kind"}),
    *_REGION_FLAGS,
    *SHAPE_COLUMNS,
    TURN,
    WITHOUT_JOINTS,
    "difficult",
    "ignored_object",
    "occluded",
    "score",
}


def _is_plain(values: pl.Series) -> bool:
    return not values.dtype.is_nested() and values.dtype not in (pl.Binary, pl.Object, pl.Duration)


def as_text(values: pl.Series) -> pl.Series:
    """Ids as text. A whole number is spelled the same whether it was stored as 1 or 1.0."""
    if not _is_plain(values):
        raise InputError(f"The column '{values.name}' holds {values.dtype}. Expected text or numbers.")
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def as_number(values: pl.Series) -> pl.Series:
    """Float64, with null for whatever is not a number."""
    if values.dtype != pl.String and not values.dtype.is_numeric():
        return pl.repeat(None, len(values), dtype=pl.Float64, eager=True).alias(values.name)
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() == values.null_count():
        return numbers
    return _with_decimal_points(values.str.normalize("NFKC").str.strip_chars()).cast(pl.Float64, strict=False)


def _with_decimal_points(text: pl.Series) -> pl.Series:
    """A column's commas are decimal ones or group thousands. Where nothing in it says which, stop."""
    commas = text.filter(text.str.contains(r"^-?[\d.]*,[\d.,]+([eE][-+]?\d+)?$"))
    if commas.is_empty():
        return text
    if not commas.str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").all():
        grouped = text.str.contains(r"^-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$").fill_null(False)
        return text.str.replace_all(".", "", literal=True).zip_with(grouped, text).str.replace(",", ".", literal=True)
    if text.str.contains(".", literal=True).any():
        return text.str.replace_all(",", "", literal=True)
    raise InputError(f"'{commas[0]}' could have a decimal comma or a thousands separator. Write numbers with a point.")


def key(values: pl.Series) -> pa.Array:
    if values.dtype not in (pl.Int64, pl.Int32):  # these are encoded first, as that is faster
        values = as_text(values)
    elif len(values) and not values.has_nulls():
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(numbers):  # ids that run without gaps are their own positions
            index, present = numbers - low, np.zeros(high - low + 1, dtype=bool)
            present[index] = True
            if present.all():
                return pa.DictionaryArray.from_arrays(
                    index.astype(np.int32), np.arange(high - low + 1) + low, safe=False
                ).cast(KEY)
    return pc.dictionary_encode(values.rechunk().to_arrow()).cast(KEY)


def _properties(frame: pl.DataFrame, taken: set[str]) -> dict[str, pa.Array]:
    plain = (c for c in frame if _is_plain(c))
    return {PROPERTY + c.name: c.to_arrow() for c in plain if c.name not in taken and c.count()}


def reading(name: str, frame: pl.DataFrame, source: str, options: Options, usual: Layout, **more: Any) -> Reading:
    """A reading of that format with one batch, which `boxes` makes of the frame. `more` are its other fields."""
    table = boxes(frame, source, options, usual)
    return Reading(name, source, lambda: [table], options.layout(usual), **more)


def boxes(frame: pl.DataFrame, source: str, options: Options, usual: Layout, first_row: int = 0) -> pa.Table:
    """A TARGETS or PREDICTIONS table.

    `frame` has `image`, `label` and the four BOX columns in the format's `usual` layout. It may have
    `file`, `row`, `score`, `area`, `iscrowd`, `ignore`, `difficult`, `ignored_object`, `occlusion`, `occluded`,
    `visibility`, `truncation`, TURN and the SHAPE_COLUMNS. Any other column of targets is a property.
    """
    x, y, w, h = (as_number(frame[name]) for name in BOX)
    layout = options.layout(usual)
    if layout.endswith("-1based"):
        x, y = x - 1, y - 1
    if layout.startswith("xyxy"):
        w, h = w - x, h - y
    elif layout.startswith("cxcywh"):
        x, y = x - w / 2, y - h / 2
    if layout.endswith("-inclusive"):
        w, h = w + 1, h + 1
    if TURN in frame:
        turned = pl.DataFrame({"cx": x + w / 2, "cy": y + h / 2, "w": w, "h": h, "angle": frame[TURN]})
        frame = frame.with_columns(outlines.of_turned_boxes(turned.to_numpy(), x.is_not_null().to_numpy()))
        x = y = w = h = x.clear(len(x))  # validation gives it the upright box around those corners
    if options.offset:
        frame = frame.with_columns(image=_shifted(frame["image"], options.offset, source))
    size = len(frame)
    one_file = pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [source], safe=False)
    common = [
        key(frame["file"]) if "file" in frame else one_file,
        frame.get_column("row", default=pl.int_range(first_row, first_row + size, eager=True)).to_arrow(),
        key(frame["image"]),
        key(frame["label"]),
        *(values.to_arrow() for values in (x, y, w, h)),
    ]
    more = {name: frame[name].to_arrow() for name in SHAPE_COLUMNS if name in frame}
    if options.side == "predictions":
        table = pa.table([*common, as_number(frame["score"]).to_arrow()], schema=PREDICTIONS)
    else:
        table = pa.table([*common, *_target_columns(frame, source, options)], schema=TARGETS)
        more |= _properties(frame, _NOT_PROPERTIES)
    for name, values in more.items():
        table = table.append_column(name, values)
    return table


def _shifted(image: pl.Series, offset: int | dict[str, int], source: str) -> pl.Series:
    numbers = as_text(image).cast(pl.Int64, strict=False)
    if not isinstance(offset, int) or numbers.null_count() > image.null_count():
        raise InputError(f"{source}: an offset needs numbered images, or a video format for an offset by sequence.")
    return numbers + offset


def _target_columns(frame: pl.DataFrame, source: str, options: Options) -> list[pa.Array]:
    blank = pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
    frame = frame.with_columns(
        as_number(frame.get_column(name, default=blank)).alias(name) for name in ("area", "visibility", "truncation")
    ).with_columns(pl.col("visibility", "truncation").fill_nan(None))

    def marked(*names: str) -> pl.Expr:
        return pl.any_horizontal(False, *(occlusion.flag(frame[n], source) for n in names if n in frame))

    absorbing = marked("ignored_object", WITHOUT_JOINTS, *(() if options.count_difficult else ("difficult",)))
    kind = pl.when(marked(*_REGION_FLAGS)).then(IGNORE_REGION).when(absorbing).then(IGNORED_OBJECT)
    frame = frame.with_columns(kind=kind.otherwise(TARGET).cast(pl.Int8), occlusion=occlusion.occlusion(frame, source))
    return [frame[name].to_arrow() for name in ("area", "kind", "occlusion", "visibility", "truncation")]


def images(frame: pl.DataFrame, source: str) -> pa.Table:
    """An IMAGES table. `frame` has `id`, and may have `file_name`, `width`, `height` and `video`.

    Its other columns are properties.
    """
    absent = [pl.lit(None, pl.String).alias(name) for name in _IMAGE_COLUMNS if name not in frame]
    full = frame.with_columns(absent)
    ids = _distinct_ids(full["id"], source, "image")
    width, height = (as_number(full[name]).fill_nan(None) for name in ("width", "height"))
    known = (width > 0) & (height > 0) & (width + height).is_finite()  # some exports write -1 or 0
    sizes = pl.select(pl.when(known).then(side) for side in (width, height))
    declared = pl.DataFrame([ids, as_text(full["file_name"]), *sizes, as_text(full["video"]).alias("group")])
    table = declared.to_arrow().cast(IMAGES)
    worded = {side.name for side in (width, height) if not side.count() and full[side.name].dtype == pl.String}
    for name, values in _properties(frame, set(_IMAGE_COLUMNS) - worded).items():
        table = table.append_column(name, values)
    return table


def classes(ids: pl.Series, names: pl.Series, source: str) -> pa.Table:
    """A CLASSES table. A class without a name goes by its id."""
    ids = _distinct_ids(ids, source, "class")
    return (
        pl.DataFrame({"id": ids, "name": as_text(names).str.strip_chars().replace("", None).fill_null(ids)})
        .to_arrow()
        .cast(CLASSES)
    )


def indexed_classes(names: Sequence[str], source: str, first: int = 0) -> pa.Table | None:
    return classes(pl.int_range(first, first + len(names), eager=True), pl.Series(names), source) if names else None


def named_classes(names: Sequence[str] | Mapping[str, str], source: str) -> pa.Table | None:
    """From a list of names for the ids 0, 1, ..., or from each id's name."""
    if isinstance(names, Mapping):
        return classes(pl.Series(list(names)), pl.Series(list(names.values())), source) if names else None
    return indexed_classes(names, source)


def classes_in_rows(rows: pl.DataFrame, source: str) -> pa.Table | None:
    """Some files carry each class's name beside its id."""
    found = names.found(rows.columns, names.CLASS_FIELDS)
    if len(found) < 2:
        return None
    named = rows.select(**found).drop_nulls().unique(maintain_order=True)
    return classes(named["id"], named["name"], source)


def images_named_after(files: Sequence[Location], source: str) -> pa.Table:
    return images(pl.DataFrame({"id": [stem(path) for path in files]}, {"id": pl.String}), source)


def _distinct_ids(values: pl.Series, source: str, what: str) -> pl.Series:
    ids = as_text(values)
    if ids.has_nulls():
        raise InputError(f"{source}: the {what} at index {ids.is_null().arg_max()} has no id.")
    if ids.n_unique() < len(ids):
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        raise InputError(f"{source} lists the {what} id {some(repeated)} more than once. Make them unique.")
    return ids
