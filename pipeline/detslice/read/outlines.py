"""From the values in which files state masks, corners and keypoints to the shape columns of a reading.

Nothing is refused here. A value that makes no sense becomes a shape that fails one of validation's rules.
"""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import torch
from numpy.typing import NDArray

from detslice.model.reading import MASK_HEIGHT, MASK_WIDTH, POINTS, RINGS, RUNS
from detslice.model.skeleton import VISIBLE_FLAG
from detslice.ops import quadrilaterals, runs
from detslice.ops.rings import Floats, Lists, is_placed, nested

Values = Sequence[Any] | pl.Series  # one for each row

NUMBERS = pl.List(pl.Float64)
_NO_NUMBERS = [math.nan] * 24  # which is a whole number of points of any kind
_NO_RUNS = "?!"
_COMPRESSED = pa.struct({"size": pa.large_list(pa.float64()), "counts": pa.large_string()})


def plain(values: Values) -> list[Any]:
    """As lists and dicts, also where a table has them as text or arrays."""
    listed = values.to_list() if isinstance(values, pl.Series) else list(values)
    if set(map(type, listed)) <= {list, dict, type(None)}:
        return listed
    return [_parsed(value) if isinstance(value, str) else _listed(value) for value in listed]


def _parsed(text: str) -> Any:
    """JSON, or a Python list or dict as pandas writes it into a CSV file."""
    try:
        return json.loads(text.replace("'", '"')) if text.strip() else None
    except (ValueError, RecursionError):
        return _NO_NUMBERS


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value


def flat_numbers(values: Values) -> pl.Series:
    """One list of numbers for each row, also from a list of points."""
    if isinstance(values, pl.Series) and _depth(values.dtype) == 1:
        return values.cast(NUMBERS)
    listed = plain(values)
    try:
        return pl.Series(pa.array(listed, pa.large_list(pa.float64())))
    except (pa.ArrowException, OverflowError):
        return pl.Series(pa.array(list(map(_numbers, listed)), pa.large_list(pa.float64())))


def _depth(dtype: Any) -> int | None:
    """How deep a type's numbers lie in lists. None if it holds anything else."""
    if not isinstance(dtype, pl.List | pl.Array):
        return 0 if dtype.is_numeric() else None
    inner = _depth(dtype.inner)
    return None if inner is None else inner + 1


def _numbers(value: Any) -> list[float] | None:
    try:
        return None if value is None else list(np.asarray(value, dtype=np.float64).ravel())
    except (TypeError, ValueError, OverflowError):
        return _NO_NUMBERS


def of_one_ring(values: Values) -> list[pl.Series]:
    """From each row's points, such as four corners."""
    ring = flat_numbers(values)
    return [nested(ring, np.ones(len(ring), np.int64)).alias(RINGS)]


def of_turned_boxes(numbers: Floats, is_given: NDArray[np.bool_]) -> list[pl.Series]:
    """From [N, 5]: the centre, the size, and the angle in radians, clockwise."""
    boxes = torch.from_numpy(numbers[is_given])
    corners = quadrilaterals.of_turned_boxes(boxes[:, :2], boxes[:, 2:4], boxes[:, 4])
    corners[(boxes[:, 2:4] < 0).any(1)] = math.nan
    return of_one_ring(Lists(corners.numpy().ravel(), 8 * is_given).column())


def of_keypoints(values: Values, *, flagged: bool = True) -> list[pl.Series]:
    """From each row's x, y and flag of every point. Without flags, one that is negative or at 0, 0 is not labelled."""
    points = flat_numbers(values)
    if flagged:
        return [points.alias(POINTS)]
    pairs = Lists.of(points).in_points(2)
    places = pairs.numbers.reshape(-1, 2)
    triples = np.column_stack([places, VISIBLE_FLAG * (is_placed(places) & (places >= 0).all(1))])
    return [Lists(triples.ravel(), pairs.lengths // 2 * 3).column().alias(POINTS)]


def of_segmentations(values: Values) -> list[pl.Series]:
    """From COCO's field: a list of rings, or the `size` and `counts` of run lengths."""
    if isinstance(values, pl.Series):
        if _depth(values.dtype) == 2:
            return [values.cast(pl.List(NUMBERS)).alias(RINGS)]
        if _is_compressed(values.dtype):
            size = values.struct.field("size").cast(NUMBERS)
            return _run_columns(values.struct.field("counts").cast(pl.String, strict=False), size)
    listed = plain(values)
    if listed and isinstance(listed[0], dict):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):  # as most files of predictions are
            compressed = pl.Series(pa.array(listed, _COMPRESSED)).struct
            if not compressed.field("counts").has_nulls():
                return _run_columns(compressed.field("counts"), compressed.field("size"))
    masks = [value if isinstance(value, dict) else None for value in listed]
    rings = _ring_column([value if mask is None else None for value, mask in zip(listed, masks, strict=True)])
    if not any(masks):
        return [rings]
    texts = pl.Series([_text(mask) if mask else None for mask in masks], dtype=pl.String)
    return [rings, *_run_columns(texts, flat_numbers([mask.get("size") if mask else None for mask in masks]))]


def _is_compressed(dtype: Any) -> bool:
    fields = dtype.to_schema() if isinstance(dtype, pl.Struct) else {}
    return fields.get("counts") in (pl.String, pl.Binary) and "size" in fields and _depth(fields["size"]) == 1


def _ring_column(values: list[Any]) -> pl.Series:
    kind = pa.large_list(pa.large_list(pa.float64()))
    try:
        return pl.Series(RINGS, pa.array(values, kind))
    except (pa.ArrowException, OverflowError):
        return pl.Series(RINGS, pa.array(list(map(_rings, values)), kind))


def _rings(value: Any) -> list[Any] | None:
    """Some tools write a single ring without the list around it."""
    if value is None or value == []:
        return None
    is_nested = isinstance(value, list) and hasattr(value[0], "__len__") and not isinstance(value[0], str)
    return list(map(_numbers, value if is_nested else [value]))


def _text(mask: Mapping[str, Any]) -> str:
    counts = mask.get("counts")
    if isinstance(counts, str):
        return counts if counts.isascii() else _NO_RUNS
    if isinstance(counts, bytes):
        return counts.decode("latin-1")
    try:
        lengths = np.asarray(counts, dtype=np.int64)
    except (TypeError, ValueError, OverflowError):
        return _NO_RUNS
    if lengths.ndim != 1 or not lengths.size or lengths.min() < 0 or lengths.max() > runs.MAX_PIXELS:
        return _NO_RUNS
    return runs.encode(lengths)


def _run_columns(texts: pl.Series, sizes: pl.Series) -> list[pl.Series]:
    height, width = (sizes.list.get(side, null_on_oob=True).cast(pl.Int64, strict=False) for side in (0, 1))
    return [texts.alias(RUNS), height.alias(MASK_HEIGHT), width.alias(MASK_WIDTH)]
