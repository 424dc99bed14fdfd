"""The slice explorer's data: every slice's counts as packed arrays, which stay small with a thousand classes."""

import base64
import gzip
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detslice.model.slice_keys import ALL, SLICE_KEY, conditions_name, enclosure
from detslice.query.evaluation import Evaluation

MOST_TREND_POINTS = 400_000
MISSING = 65535  # in shares, which are stored in ten-thousandths


def _pack(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(gzip.compress(values.astype(dtype).tobytes(), 4, mtime=0)).decode()


def _shares(columns: pl.DataFrame) -> str:
    return _pack(columns.select((pl.all() * 10_000).round().fill_null(MISSING)).to_numpy(order="c"), "<u2")


def explorer_data(evaluation: Evaluation, comparisons: pl.DataFrame, history: pl.LazyFrame) -> dict[str, Any]:
    """`history` holds `slice_ap` for the model's nights. explorer.js reads what this returns."""
    catalog = evaluation.catalog
    grid = catalog.score_thresholds
    classes = [ALL, *catalog.classes]
    slices = evaluation.slice_ap.with_row_index("slice")
    patterns = slices.select(SLICE_KEY[1:]).unique(maintain_order=True).with_row_index("pattern")

    kinds = evaluation.errors["error"].unique(maintain_order=True)
    errors = _per_slice(slices, kinds, evaluation.scan("errors"), "count", "targets_missed", "ap_gain")
    nights = _latest_nights(history, len(slices))
    trend = _per_slice(slices, nights, history.filter(pl.col("date").is_in(nights.implode())), "ap")
    return {
        "classes": classes,
        "patterns": patterns.drop("pattern").to_dicts(),
        "enclosures": [enclosure(pattern, catalog) for pattern in patterns.drop("pattern").to_dicts()],
        "conditions": [conditions_name(pattern) or None for pattern in patterns.to_dicts()],
        "ious": catalog.settings.ious,
        "iou": catalog.settings.primary_level,
        "scores": grid,
        "score": min(range(len(grid)), key=lambda n: abs(grid[n] - catalog.usual_score)),
        "minTargets": catalog.settings.min_targets,
        "sliceClass": slices["class_name"].cast(pl.Enum(classes)).to_physical().to_list(),
        "slicePattern": slices.join(patterns, on=SLICE_KEY[1:], maintain_order="left")["pattern"].to_list(),
        "targets": slices["targets"].to_list(),
        "regressed": slices.join(comparisons.filter(verdict="regressed"), on=SLICE_KEY, how="semi")["slice"].to_list(),
        "errorKinds": kinds.to_list(),
        "nights": nights.cast(pl.String).to_list(),
        "calibration": _calibration(evaluation, classes),
        "counts": {
            **_count_steps(evaluation),
            "errors": _pack(errors.select("count", "targets_missed").fill_null(-1).to_numpy(order="c"), "<i4"),
        },
        "shares": {
            "ap": _shares(slices.select("ap", "ap_low", "ap_high")),
            "gain": _shares(errors.select("ap_gain")),
            "trend": _shares(trend.select("ap")),
        },
    }


def _per_slice(slices: pl.DataFrame, values: pl.Series, table: pl.LazyFrame, *columns: str) -> pl.DataFrame:
    """The table's `columns` for every slice and each of `values`, in that order. Null where it has no such row.

    `values` has the name of the table's column that holds them.
    """
    numbers = slices.lazy().select("slice", *SLICE_KEY)
    known = table.join(numbers, on=SLICE_KEY).select("slice", values.name, *columns).collect()
    every = slices.select("slice").join(values.to_frame(), how="cross")
    return every.join(known, on=["slice", values.name], how="left", maintain_order="left")


def _latest_nights(history: pl.LazyFrame, slices: int) -> pl.Series:
    dates = history.select(pl.col("date").unique().sort()).collect()["date"]
    return dates.tail(MOST_TREND_POINTS // max(slices, 1) + 2)


def _count_steps(evaluation: Evaluation) -> dict[str, str]:
    """`tp` and `fp` as [slices, levels, scores], each less its value at the next score: small numbers pack better."""
    grid = evaluation.catalog.score_thresholds
    # `slices` holds the slices in the order of `slice_ap`, each by IoU and then by score.
    counts = evaluation.scan("slices").filter(pl.col("score_threshold").is_in(grid)).select("tp", "fp").collect()
    packed = {}
    for column in counts:
        by_score = column.fill_null(0).to_numpy().reshape(-1, len(grid))
        packed[column.name] = _pack(-np.diff(by_score, append=0), "<i4")
    return packed


def _calibration(evaluation: Evaluation, classes: list[str]) -> list[tuple[Any, ...]]:
    position = pl.col("class_name").cast(pl.Enum(classes)).to_physical()
    figures = pl.col("mean_score", "precision", "calibration_error").round(3)
    return evaluation.calibration.drop_nulls("mean_score").select(position, "size", "predictions", figures).rows()
