"""Coded rows as the `images`, `targets` and `predictions` tables that users read, and back."""

from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl
import torch

from detslice.model.catalog import Catalog, Facts
from detslice.model.codes import EVERY_CLASS, NOTHING, OCCLUSIONS, OUTCOMES, TARGET
from detslice.model.reading import PROPERTY
from detslice.model.tables import ATTRIBUTES, TABLES
from detslice.ops import memory
from detslice.outcomes.rows import Rows
from detslice.validate.attributes import properties

PREDICTION_COLUMNS = (
    *("prediction", "image", "label", "x", "y", "w", "h", "size", "score"),
    *("outcome", "target", "iou", "correct_at", "correct_for", "ignored_at"),
)
TARGET_COLUMNS = (
    *(
        "target",
        "row",
        "image",
        "label",
        "labelled_as",
        "x",
        "y",
        "w",
        "h",
        "area",
        "kind",
        "size",
        "occlusion",
    ),
    *("visibility", "truncation", "overlap", "found", "found_at", "under_neighbour"),
    *("prediction", "prediction_outcome", "prediction_score", "iou"),
)
_KINDS = (None, "object", "region")


def _name(column: str, names: Sequence[str | float | None] | pl.Series) -> pl.Expr:
    position = pl.col(column)
    return pl.lit(pl.Series(names)).gather(pl.when(position >= 0).then(position))


def _position(column: str, names: Sequence[str] | pl.Series) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64)


def _thresholds(column: str, catalog: Catalog) -> pl.Expr:
    ious = dict(enumerate(catalog.settings.ious))
    return pl.col(column).list.eval(pl.element().replace_strict(ious, return_dtype=pl.Float64))


def _levels(column: str, catalog: Catalog) -> pl.Expr:
    levels = {iou: level for level, iou in enumerate(catalog.settings.ious)}
    return pl.col(column).list.eval(pl.element().replace_strict(levels, return_dtype=pl.Int8))


def _packed(attributes: pl.DataFrame, size: int) -> pl.Series:
    entries = [pl.struct(attribute=pl.lit(values.name), value=values) for values in attributes]
    if not entries or not size:
        return pl.Series([[]], dtype=ATTRIBUTES).new_from_index(0, size)
    return pl.select(pl.concat_list(entries)).to_series()


def _unpacked(packed: pl.Series, names: Sequence[str]) -> list[pl.Series]:
    return [packed.list.get(index).struct.field("value").alias(name) for index, name in enumerate(names)]


def _names_in(packed: pl.Series) -> list[str]:
    """Every row lists the same attributes in the same order."""
    return [entry["attribute"] for entry in packed[0]] if len(packed) else []


def _named(catalog: Catalog) -> dict[str, pl.Expr]:
    return {
        "image_id": _name("image", catalog.images["id"]),
        "class_name": _name("label", pl.Series(catalog.classes, dtype=pl.String)),
        "size": _name("size", catalog.sizes),
    }


def images_table(catalog: Catalog) -> pl.DataFrame:
    images = catalog.images
    attributes = pl.DataFrame([images[PROPERTY + name].alias(name) for name in properties(images)])
    return TABLES["images"].conform(images.with_columns(image_id="id", attributes=_packed(attributes, len(images))))


def catalog_from(images: pl.DataFrame, classes: list[str], facts: Facts) -> Catalog:
    names = [PROPERTY + name for name in _names_in(images["attributes"])]
    columns = _unpacked(images["attributes"], names)
    return Catalog(images.rename({"image_id": "id"}).drop("attributes").with_columns(columns), classes, facts)


def predictions_table(coded: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    has_target = pl.col("target") != NOTHING
    rows = coded.with_columns(
        _thresholds("correct_at", catalog),
        _thresholds("ignored_at", catalog),
        **_named(catalog),
        outcome=_name("outcome", OUTCOMES),
        target=pl.when(has_target).then("target"),
        iou=pl.when(has_target).then("iou"),
    )
    return TABLES["predictions"].conform(rows)


def targets_table(rows: Rows) -> pl.DataFrame:
    coded, catalog = rows.targets(*TARGET_COLUMNS), rows.catalog
    found, counted = pl.col("found"), pl.col("kind") == TARGET
    missed = counted & ~found
    named = _named(catalog)
    named["class_name"] = named["class_name"].fill_null(pl.col("labelled_as"))
    table = coded.with_columns(
        _thresholds("found_at", catalog),
        **named,
        occlusion=_name("occlusion", OCCLUSIONS),
        outcome=pl.when(found).then(pl.lit("found")).when(missed).then(pl.lit("missed")).otherwise(pl.lit("ignored")),
        ignored_as=pl.when(pl.col("label") == EVERY_CLASS).then(pl.lit("every_class")).otherwise(_name("kind", _KINDS)),
        score=pl.when(found).then("prediction_score"),
        error=pl.when(missed).then(_name("prediction_outcome", OUTCOMES).fill_null("missed")),
        attributes=_packed(rows.target_attributes(), len(coded)),
    )
    return TABLES["targets"].conform(table)


class Published(Rows):
    """An evaluation read back from its tables, a few columns and classes at a time."""

    def __init__(
        self, catalog: Catalog, scan: Callable[[str], pl.LazyFrame], device: torch.device | None = None
    ) -> None:
        super().__init__(catalog, device or torch.device("cpu"))
        self._scan = scan

    @cached_property
    def _decoders(self) -> dict[str, pl.Expr]:
        catalog = self.catalog
        return {
            "image": _position("image_id", catalog.images["id"]),
            "label": _position("class_name", catalog.classes),
            "size": _position("size", catalog.sizes).cast(pl.Int8),
            **{name: _levels(name, catalog) for name in ("correct_at", "ignored_at", "found_at")},
        }

    def targets(self, *columns: str) -> pl.DataFrame:
        general = pl.col("ignored_as") == "every_class"
        decoders = {
            **self._decoders,
            "label": pl.when(general).then(EVERY_CLASS).otherwise(self._decoders["label"]),
            "kind": pl.col("ignored_as").replace_strict({None: 0, "object": 1}, default=2, return_dtype=pl.Int8),
            "occlusion": _position("occlusion", OCCLUSIONS).cast(pl.Int8),
            "found": pl.col("outcome") == "found",
            "prediction_outcome": _position("error", OUTCOMES),
        }
        return _select(self._scan("targets"), decoders, columns)

    def target_attributes(self) -> pl.DataFrame:
        table = self._scan("targets")
        names = _names_in(table.head(1).select("attributes").collect().to_series())
        values = {name: pl.col("attributes").list.get(n).struct.field("value") for n, name in enumerate(names)}
        return _select(table, values, names)

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        decoders = {
            **self._decoders,
            "outcome": _position("outcome", OUTCOMES).cast(pl.Int8),
            "target": pl.col("target").fill_null(NOTHING),
        }
        start, length = self._span(classes)
        memory.release(length)
        return _select(self._scan("predictions").slice(start, length), decoders, columns)


def _select(table: pl.LazyFrame, decoders: dict[str, pl.Expr], columns: Sequence[str]) -> pl.DataFrame:
    chosen = (decoders.get(name, pl.col(name)).alias(name) for name in columns)
    return table.select(chosen).collect(engine="streaming").rechunk()
