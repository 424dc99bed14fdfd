"""Label mistakes on which several runs agree. One model can be wrong by itself; several are seldom wrong alike."""

from collections.abc import Sequence

import polars as pl

SAME_OBJECT = 0.5  # IoU
MOST_WITNESSES = 9  # that are consulted unasked


def agreed(own: pl.DataFrame, witnesses: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One run's `label_mistakes`, ranked again by the mean suspicion of all runs. `runs` says how many have each.

    A witness that does not suspect a place counts as 0 there. A place that only witnesses suspect is not listed,
    since their labels may be older, and mended since.
    """
    places = _in_every_frame(own)
    suspicion, runs = own["suspicion"], pl.repeat(1, len(own), dtype=pl.Int64, eager=True)
    for witness in witnesses:
        pairs = places.join(_in_every_frame(witness), on=["image_id", "mistake", "class_name"], suffix="_other")
        seconded = pairs.filter(iou_with("_other") >= SAME_OBJECT).group_by("rank").agg(pl.max("suspicion_other"))
        theirs = own.select("rank").join(seconded, on="rank", how="left", maintain_order="left")["suspicion_other"]
        suspicion, runs = suspicion + theirs.fill_null(0), runs + theirs.is_not_null()
    together = own.with_columns(suspicion=suspicion / (1 + len(witnesses)), runs=runs)
    return together.sort(-pl.col("suspicion"), "rank").with_columns(rank=pl.int_range(1, pl.len() + 1))


def _in_every_frame(mistakes: pl.DataFrame) -> pl.DataFrame:
    """Two runs may lead with different ones of the same near-identical frames."""
    frames = mistakes.with_columns(image_id=pl.concat_list("image_id", "also_in")).explode("image_id")
    return frames.select("rank", "image_id", "mistake", "class_name", "suspicion", *"xywh")


def iou_with(suffix: str) -> pl.Expr:
    """Of a row's box with the one whose columns end in that."""
    x, y, w, h = map(pl.col, "xywh")
    other_x, other_y, other_w, other_h = (pl.col(name + suffix) for name in "xywh")
    width = pl.min_horizontal(x + w, other_x + other_w) - pl.max_horizontal(x, other_x)
    height = pl.min_horizontal(y + h, other_y + other_h) - pl.max_horizontal(y, other_y)
    shared = width.clip(0) * height.clip(0)
    return shared / (w * h + other_w * other_h - shared)
