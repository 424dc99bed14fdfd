"""Tables as the UI shows them: the rows that are worth a look, rounded."""

from collections.abc import Callable

import dagster as dg
import polars as pl

from detslice.comparing.comparisons import VERDICTS
from detslice.model.pixels import IS_WHOLE_IMAGE
from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name

ROWS = 100


def _weakest_first(slice_ap: pl.LazyFrame) -> pl.LazyFrame:
    rows = slice_ap.drop_nulls("ap").sort("low_support", "ap", maintain_order=True).head(ROWS)
    return _named(rows).select("slice", "targets", "ap", "ap_low", "ap_high", "ap50", "ap75", "low_support")


def _findings_first(comparisons: pl.LazyFrame) -> pl.LazyFrame:
    """Each finding's lead, the rows for all objects, and then the other rows that changed."""
    is_overall, verdict = pl.all_horizontal(pl.col(SLICE_KEY) == ALL), pl.col("verdict").cast(pl.Enum(VERDICTS))
    rows = comparisons.filter(is_overall | (verdict < "no_change"))
    rows = rows.sort(
        ~pl.col("lead").fill_null(False), ~is_overall, verdict, -pl.col("statistic").abs(), nulls_last=True
    )
    figures = ("baseline", "candidate", "delta", "delta_low", "delta_high")
    return _named(rows.head(ROWS)).select("slice", "metric", "verdict", *figures, "targets", "finding")


def _surest_first(lost: pl.LazyFrame) -> pl.LazyFrame:
    rows = lost.sort("finding", -pl.col("baseline_score"), nulls_last=True, maintain_order=True)
    return rows.select("image_id", "class_name", "size", "occlusion", "error", r"^.*_score$", "finding", *"xywh")


def _by_name(findings: pl.LazyFrame) -> pl.LazyFrame:
    return _named(findings).select("rank", "slice", pl.exclude("rank", "slice", *SLICE_KEY))


def _darkest_first(pixels: pl.LazyFrame) -> pl.LazyFrame:
    """After the images that could not be read."""
    return pixels.filter(IS_WHOLE_IMAGE).drop("target", "image_hash").sort("brightness", "image_id")


def _named(rows: pl.LazyFrame) -> pl.LazyFrame:
    """One column for the five of a slice's key, which would fill the screen."""
    few = rows.collect()
    return few.with_columns(slice=pl.Series([slice_name(row) for row in few.to_dicts()], dtype=pl.String)).lazy()


# The other tables are views, or too long to show.
CHOSEN_ROWS: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
    "summary": lambda rows: rows.filter(class_name=ALL),
    "errors": lambda rows: rows.filter(pl.all_horizontal(pl.col(SLICE_KEY) == ALL)),
    "calibration": lambda rows: rows.filter(class_name=ALL, size=ALL),
    "slice_ap": _weakest_first,
    "comparisons": _findings_first,
    "lost": _surest_first,
    "weak_slices": _by_name,
    "false_pockets": _by_name,
    "label_mistakes": lambda rows: rows.with_columns(pl.col("also_in").list.len()),
    "pixels": _darkest_first,
    **dict.fromkeys(("rejected", "confusions", "joint_errors", "thresholds"), lambda rows: rows),
}


def preview(rows: pl.LazyFrame) -> dg.TableMetadataValue:
    shown = rows.head(ROWS).with_columns(pl.col(pl.Float64).fill_nan(None).round(3)).collect()
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in shown.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)
