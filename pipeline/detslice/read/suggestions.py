"""Suggestions: a model's boxes that an export has put among the labels, under classes of their own.

Until someone gives one its real class in a labelling tool, it is no label.
"""

from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from detslice.read import conform

ENDING = " (suggested)"  # of such a class's name
LEFT_OUT = "suggested by a model and not accepted"


class Accepted(NamedTuple):
    rows: pl.DataFrame
    classes: pa.Table | None
    skipped: dict[str, int]


def accepted(rows: pl.DataFrame, classes: pa.Table | None) -> Accepted:
    """Both without the suggestions. `rows` has `label`, and the others keep their place in the file as `row`."""
    is_suggested = None if classes is None else pc.ends_with(classes["name"], ENDING)
    if classes is None or not pc.any(is_suggested).as_py():
        return Accepted(rows, classes, {})
    is_a_label = ~conform.as_text(rows["label"]).is_in(classes.filter(is_suggested)["id"].to_pylist()).fill_null(False)
    kept = rows.with_columns(row=pl.int_range(pl.len())).filter(is_a_label)
    return Accepted(kept, classes.filter(pc.invert(is_suggested)), {LEFT_OUT: len(rows) - len(kept)})
