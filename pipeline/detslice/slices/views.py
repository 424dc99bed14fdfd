"""The four small views of `slices` that people look at first. Each is at the primary IoU threshold."""

import polars as pl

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


def view(name: str, slices: pl.LazyFrame, slice_ap: pl.LazyFrame, iou: float) -> pl.DataFrame:
    if name == "by_threshold":
        rows = slices.filter(along(""), pl.col("score_threshold").is_not_null(), iou_threshold=iou)
        return rows.sort("score_threshold").collect()
    return at_operating_point(slices.filter(along(VIEWS[name])), slice_ap, iou).collect()
