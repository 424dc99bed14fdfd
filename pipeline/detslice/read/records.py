"""Turn JSON objects into columns, whatever mix of types a key holds."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import polars as pl

from detslice.model.errors import InputError

MAX_KEYS = 500
HOLDERS = ("attributes", "meta", "metadata")
BOX = ("box0", "box1", "box2", "box3")


def objects(value: Any, source: str, what: str) -> list[dict[str, Any]]:
    """`value`, once it is known to be a list of objects."""
    if not isinstance(value, list):
        raise InputError(f"{source}: {what} must be a list.")
    if set(map(type, value)) - {dict}:
        index = next(index for index, item in enumerate(value) if not isinstance(item, dict))
        raise InputError(f"{source}: index {index} of {what} is {value[index]!r:.60}, not an object.")
    return value


def column(name: str, values: list[Any]) -> pl.Series:
    """Numbers or booleans if all values are; else text. Lists and objects become null."""
    types = set(map(type, values)) - {type(None)}
    if any(hasattr(kind, "tolist") for kind in types):  # numpy's and torch's scalars
        return column(name, list(map(_plain, values)))
    try:
        if types in ({int}, {bool}, {str}, set()):
            return pl.Series(name, values)
        if types <= {int, float}:
            return pl.Series(name, values, pl.Float64)
    except (OverflowError, TypeError):
        pass  # integers too long for any number type are ids
    return pl.Series(name, [None if isinstance(v, list | dict | None) else str(v) for v in values], pl.String)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def columns(
    records: list[dict[str, Any]], source: str, skip: Collection[str] = (), keys: set[str] | None = None
) -> pl.DataFrame:
    """One column per key. The keys of an object under one of HOLDERS count as the record's own.

    `keys` are those of all records, for a caller that has gathered them already.
    """
    keys = set().union(*records) if keys is None else keys
    for holder in [name for name in HOLDERS if name in keys]:
        records = [_lifted(record, holder) for record in records]
        keys = set().union(*records)
    if len(keys) > MAX_KEYS:
        raise InputError(f"{source} uses {len(keys):,} different keys; the limit is {MAX_KEYS}.")
    found = [column(str(key), [row.get(key) for row in records]) for key in sorted(keys - {*skip}, key=str)]
    return pl.DataFrame(found, height=len(records))


def _lifted(record: dict[str, Any], holder: str) -> dict[str, Any]:
    nested = record.get(holder)
    return {**nested, **record} if isinstance(nested, dict) else record


def box_columns(boxes: list[Any]) -> list[pl.Series]:
    """Four columns from lists of four values. Anything else gives nulls, which validation reports."""
    if set(map(type, boxes)) - {list} or set(map(len, boxes)) - {4}:
        boxes = [box if isinstance(box, list | tuple) and len(box) == 4 else [None] * 4 for box in map(_plain, boxes)]
    flat = column("box", list(chain.from_iterable(boxes)))
    return [flat.gather_every(4, offset).alias(name) for offset, name in enumerate(BOX)]
