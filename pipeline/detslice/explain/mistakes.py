"""The `label_mistakes` table: the suspected places by rank, with those of near-identical frames folded into one row."""

import polars as pl

from detslice.explain import frames
from detslice.explain.suspects import suspects
from detslice.slices.rows import Rows

MOST_ROWS = 5000  # more than anyone will look through
_PLACE = ("label", *"xywh")


def label_mistakes_table(rows: Rows, pixels: pl.LazyFrame) -> pl.DataFrame:
    catalog = rows.catalog
    ranked = suspects(rows).sort("suspicion", "score", -pl.col("prediction"), descending=True)
    labelled = rows.targets(*_PLACE).select(pl.all().gather(ranked["target"]))  # null where there is no label
    places = ranked.rename({name: f"predicted_{name}" for name in _PLACE}).hstack(labelled)
    places = places.with_columns(pl.coalesce(name, f"predicted_{name}") for name in _PLACE)
    classes = pl.Series(catalog.classes, dtype=pl.String)
    places = places.with_columns(
        image_id=catalog.images["id"].gather(places["image"]),
        class_name=classes.gather(places["label"]),
        predicted_as=classes.gather(places["predicted_label"]),
        kind=pl.struct("mistake", "label", "predicted_label").rank("dense"),
    )
    return (
        places.with_columns(frames.leads(places, catalog, pixels, MOST_ROWS))
        .group_by("lead", maintain_order=True)
        .agg(pl.all().first(), also_in=pl.col("image_id").unique(maintain_order=True).slice(1))
        .head(MOST_ROWS)
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )
