"""Which rows of `targets` or `predictions` a slice or a finding holds."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from detslice.attributes import columns
from detslice.attributes.expressions import of_predictions
from detslice.model import reasons
from detslice.model.catalog import Catalog, Scope
from detslice.model.codes import IGNORED_OBJECT, TARGET
from detslice.model.errors import InputError
from detslice.model.expression import Expression
from detslice.model.reading import PROPERTY
from detslice.model.slice_keys import ALL, Condition, attribute_values, conditions, select_slice
from detslice.query.evaluation import Evaluation
from detslice.store.restore import position

Key = Mapping[str, Any]
# At the end of a name: as `slice_name` words it, as ATTRIBUTE=VALUE, or as the bare expression.
_REASON = re.compile(
    rf"(?:(?:(?:\bobjects)? in |\w+=)(?:{reasons.WORDS}) \()?\b(?P<column>{'|'.join(reasons.BUILT_IN)})"
    r" ?(?:(?P<sign><|>=) ?(?P<edge>\d*\.?\d+(?:e[-+]\d+)?))?\)?\s*$"
)


def select(text: str, evaluation: Evaluation) -> dict[str, str]:
    """The key of a slice, or of a finding as the output names it: "Gloves in dark images (brightness < 0.21)"."""
    values = attribute_values(evaluation.slice_ap)
    reason = _REASON.search(text)
    try:
        return select_slice(text, evaluation.catalog, values)
    except InputError:
        end = reasons.end_of(reason["column"], is_high=reason["sign"] != "<") if reason else None
        if reason is None or end is None or (reason["edge"] is None) != (end.column == reasons.AT_EDGE):
            raise
    key = select_slice(text[: reason.start()].rstrip(", "), evaluation.catalog, values)
    if key["attribute"] != ALL:
        raise InputError(f"'{text}' has an attribute and a reason. Make one slice of both, with an expression.")
    return key | {"attribute": end.reason, "value": end.value(float(reason["edge"] or 1))}


def in_slice(evaluation: Evaluation, table: str, key: Key) -> pl.LazyFrame:
    if table == "predictions" and key["occlusion"] != ALL:
        raise InputError("A false positive has no occlusion. Leave that out.")
    named = {name: key[name] for name in ("class_name", "size", "occlusion") if key[name] != ALL}
    rows = evaluation.scan(table).filter(True, **named)
    if expression := reasons.expression_in(key["value"]):
        return _with_reason(evaluation, table, rows, Expression(expression))
    for condition in conditions(key):
        rows = _with_attribute(evaluation.catalog, table, rows, condition)
    return rows


def _with_attribute(catalog: Catalog, table: str, rows: pl.LazyFrame, condition: Condition) -> pl.LazyFrame:
    attribute, value = condition
    if PROPERTY + attribute in catalog.images:
        image_ids = catalog.images.filter(pl.col(PROPERTY + attribute) == value)["id"]
        return rows.filter(pl.col("image_id").is_in(image_ids.implode()))
    if table == "targets":
        entry = pl.element().struct
        is_wanted = (entry.field("attribute") == attribute) & (entry.field("value") == value)
        return rows.filter(pl.col("attributes").list.eval(is_wanted).list.any())
    if attribute not in catalog.box_attributes:
        raise InputError(f"A false positive has no attribute '{attribute}': only targets can. Leave that out.")
    return _filtered(rows, catalog, lambda boxes: of_predictions(catalog, attribute, boxes) == value)


def _with_reason(evaluation: Evaluation, table: str, rows: pl.LazyFrame, reason: Expression) -> pl.LazyFrame:
    catalog, targets = evaluation.catalog, evaluation.scan("targets")
    if columns.SCOPES[reason.columns[0]] == Scope.TARGET:
        if table == "predictions":
            raise InputError(f"Only targets have {reason.columns[0]}, so this has no false positives.")
        numbers = targets.select("target").collect()
        measures = numbers.hstack(columns.object_measures(numbers, evaluation.pixels))
        return rows.filter(pl.col("target").is_in(measures.filter(reason.parsed)["target"].implode()))
    kind = pl.when(pl.col("outcome") == "ignored").then(IGNORED_OBJECT).otherwise(TARGET)
    coded = targets.select(image=position("image_id", catalog.images["id"]), kind=kind).collect()
    images = columns.image_columns(catalog, coded, evaluation.pixels)

    def holds(boxes: pl.DataFrame) -> pl.Series:
        return columns.box_columns(catalog, boxes, images, reason.columns).select(reason.parsed).to_series()

    return _filtered(rows, catalog, holds)


def _filtered(rows: pl.LazyFrame, catalog: Catalog, holds: Callable[[pl.DataFrame], pl.Series]) -> pl.LazyFrame:
    """The rows whose boxes pass. They are coded and tested batch by batch, since there can be many millions."""
    boxes = pl.struct(
        *"xywh",
        image=position("image_id", catalog.images["id"]),
        label=position("class_name", catalog.classes),
        size=position("size", catalog.sizes),
    )
    return rows.filter(boxes.map_batches(lambda batch: holds(batch.struct.unnest()), pl.Boolean, is_elementwise=True))
