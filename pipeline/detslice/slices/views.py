"""The four small views of `slices` that people look at first. Each is at the primary IoU threshold."""

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.slice_keys import ALL, SLICE_KEY

VIEWS = {
    "by_class": "class_name",
    "by_size": "size",
    "by_occlusion": "occlusion",
    "by_threshold": "score_threshold",
}


def along(dimension: str) -> pl.Expr:
    """The rows that are sliced on this one column of the slice key, and on no other."""
    return pl.all_horizontal((pl.col(name) == ALL) != (name == dimension) for name in SLICE_KEY[:-1])


def at_operating_point(slices: pl.LazyFrame, slice_ap: pl.LazyFrame, iou: float) -> pl.LazyFrame:
    """One row per slice: its AP, and its counts at the operating score."""
    counts = slices.filter("deployed", iou_threshold=iou)
    ap = slice_ap.select(*SLICE_KEY, pl.col(r"^ap.*$"))
    return counts.join(ap, on=SLICE_KEY, maintain_order="left")


def by_dimension(dimension: str, catalog: Catalog, slices: pl.LazyFrame, slice_ap: pl.LazyFrame) -> pl.DataFrame:
    return at_operating_point(slices.filter(along(dimension)), slice_ap, catalog.settings.primary_iou).collect()


def by_threshold(catalog: Catalog, slices: pl.LazyFrame) -> pl.DataFrame:
    whole = slices.filter(**dict.fromkeys(SLICE_KEY, ALL), iou_threshold=catalog.settings.primary_iou)
    return whole.drop_nulls("score_threshold").sort("score_threshold").collect()
