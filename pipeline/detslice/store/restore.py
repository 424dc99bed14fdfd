"""Coded rows from a night's tables, for nights that have no stored matches: those of format 1, above all."""

from collections.abc import Callable, Sequence

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.codes import (
    CORRECT,
    EVERY_CLASS,
    IGNORE_REGION,
    IGNORED_OBJECT,
    NOTHING,
    OCCLUSIONS,
    OUTCOMES,
    TARGET,
)
from detslice.model.reading import PROPERTY
from detslice.model.rows import (
    MATCHED_PREDICTIONS,
    MATCHED_TARGETS,
    OVERLAP,
    Attributes,
    Matches,
    ScannedMatches,
    outline_text,
)
from detslice.model.shapes import BOX

Scan = Callable[[str], pl.LazyFrame]  # gives one of the night's tables


def matches(catalog: Catalog, scan: Scan) -> Matches:
    targets, predictions = scan("targets"), scan("predictions")
    image, label = position("image_id", catalog.images["id"]), position("class_name", catalog.classes)
    ignored_as = pl.col("ignored_as")
    coded_targets = targets.with_columns(
        image=image,
        label=pl.when(ignored_as == "every_class").then(EVERY_CLASS).otherwise(label),
        kind=ignored_as.replace_strict({None: TARGET, "object": IGNORED_OBJECT}, default=IGNORE_REGION),
        occlusion=position("occlusion", OCCLUSIONS),
        found=pl.col("outcome") == "found",
        found_at=_levels("found_at", catalog),
        prediction_outcome=pl.when(pl.col("outcome") == "found").then(CORRECT).otherwise(position("error", OUTCOMES)),
    )
    coded_predictions = predictions.with_columns(
        image=image,
        label=label,
        correct_at=_levels("correct_at", catalog),
        ignored_at=_levels("ignored_at", catalog),
        outcome=position("outcome", OUTCOMES),
        target=pl.col("target").fill_null(NOTHING),
    )
    return ScannedMatches(
        _as_declared(coded_targets, MATCHED_TARGETS),
        _as_declared(coded_predictions, MATCHED_PREDICTIONS),
        sum(catalog.facts.predictions),
    )


def attributes(catalog: Catalog, scan: Scan) -> Attributes:
    targets, predictions = scan("targets"), scan("predictions")
    size = position("size", catalog.sizes).cast(pl.Int8)
    # Labels without a single row name no attribute, but every dataset has `overlap`.
    values = unpacked_attributes(targets) or [pl.lit(None, pl.String).alias(PROPERTY + OVERLAP)]
    if catalog.facts.shape != BOX:
        shapes = scan("shapes").drop_nulls("target").sort("target").collect()
        values.append(pl.lit(outline_text(shapes, catalog.facts.shape)))
    return Attributes(targets.select(size, OVERLAP, *values), predictions.select(size))


def unpacked_attributes(table: pl.LazyFrame) -> list[pl.Expr]:
    """One property per entry of the column `attributes`. Every row lists the same ones in the same order."""
    first_rows = table.select("attributes").head(1).collect().to_series()
    names = [entry["attribute"] for entries in first_rows for entry in entries]
    entries = pl.col("attributes").list
    return [entries.get(position).struct.field("value").alias(PROPERTY + name) for position, name in enumerate(names)]


def position(column: str, names: Sequence[str] | pl.Series) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64)


def _levels(column: str, catalog: Catalog) -> pl.Expr:
    levels = {iou: level for level, iou in enumerate(catalog.settings.ious)}
    return pl.col(column).list.eval(pl.element().replace_strict(levels, return_dtype=pl.Int8))


def _as_declared(rows: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    return rows.select(pl.col(name).cast(dtype) for name, dtype in schema.items())
