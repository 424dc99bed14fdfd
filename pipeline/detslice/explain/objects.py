"""The `images`, `targets` and `predictions` tables: coded rows spelled out for people. No stage reads them back."""

from collections.abc import Iterator

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.codes import EVERY_CLASS, NOTHING, OCCLUSIONS, OUTCOMES, TARGET
from detslice.model.reading import PROPERTY
from detslice.model.rows import (
    MATCHED_PREDICTIONS,
    MATCHED_TARGETS,
    PREDICTION_ATTRIBUTES,
    TARGET_ATTRIBUTES,
    name_of,
    pieces,
    properties,
)
from detslice.model.tables import ATTRIBUTES
from detslice.slices.rows import EvaluationRows, Rows

_IGNORED_AS = (None, "object", "region")  # by `kind`


def images_table(catalog: Catalog) -> pl.DataFrame:
    images = catalog.images
    attributes = pl.DataFrame([images[PROPERTY + name].alias(name) for name in properties(images.columns)])
    return images.with_columns(image_id="id", attributes=_packed(attributes, len(images)))


def targets_table(rows: Rows) -> Iterator[pl.DataFrame]:
    coded, attributes = rows.targets(*MATCHED_TARGETS, *TARGET_ATTRIBUTES), rows.target_attributes()
    for positions in pieces(len(coded)):
        piece = slice(positions.start, positions.stop)
        packed = _packed(attributes[piece], len(positions))
        yield spelled_targets(coded[piece], rows.catalog).with_columns(attributes=packed)


def spelled_targets(coded: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    """All columns of `targets` but `attributes`."""
    found = pl.col("found")
    missed = (pl.col("kind") == TARGET) & ~found
    general = pl.col("label") == EVERY_CLASS
    named = _named(catalog)
    named["class_name"] = named["class_name"].fill_null(pl.col("labelled_as"))
    return coded.with_columns(
        _thresholds("found_at", catalog),
        **named,
        occlusion=name_of("occlusion", OCCLUSIONS),
        outcome=pl.when(found).then(pl.lit("found")).when(missed).then(pl.lit("missed")).otherwise(pl.lit("ignored")),
        ignored_as=pl.when(general).then(pl.lit("every_class")).otherwise(name_of("kind", _IGNORED_AS)),
        score=pl.when(found).then("prediction_score"),
        error=pl.when(missed).then(name_of("prediction_outcome", OUTCOMES).fill_null("missed")),
    )


def predictions_table(rows: EvaluationRows) -> Iterator[pl.DataFrame]:
    catalog, has_target = rows.catalog, pl.col("target") != NOTHING
    for piece in rows.prediction_pieces(*MATCHED_PREDICTIONS, *PREDICTION_ATTRIBUTES):
        yield piece.with_columns(
            _thresholds("correct_at", catalog),
            _thresholds("ignored_at", catalog),
            **_named(catalog),
            outcome=name_of("outcome", OUTCOMES),
            target=pl.when(has_target).then("target"),
            iou=pl.when(has_target).then("iou"),
        )


def _named(catalog: Catalog) -> dict[str, pl.Expr]:
    return {
        "image_id": name_of("image", catalog.images["id"]),
        "class_name": name_of("label", catalog.classes),
        "size": name_of("size", catalog.sizes),
    }


def _thresholds(column: str, catalog: Catalog) -> pl.Expr:
    ious = dict(enumerate(catalog.settings.ious))
    return pl.col(column).list.eval(pl.element().replace_strict(ious, return_dtype=pl.Float64))


def _packed(attributes: pl.DataFrame, size: int) -> pl.Series:
    """One list of (attribute, value) per row, so that the table has one schema for every dataset."""
    entries = [pl.struct(attribute=pl.lit(values.name), value=values) for values in attributes]
    if not entries or not size:
        return pl.Series([[]], dtype=ATTRIBUTES).new_from_index(0, size)
    return pl.select(pl.concat_list(entries)).to_series()
