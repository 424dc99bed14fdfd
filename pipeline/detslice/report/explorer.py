"""The slice explorer's data: every slice's counts as packed arrays, which stay small with a thousand classes."""

import base64
import gzip
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detslice.model.slice_keys import SLICE_KEY
from detslice.query.evaluation import Evaluation

MOST_TREND_POINTS = 400_000
MISSING = 65535  # in shares, which are stored in ten-thousandths


def _pack(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(gzip.compress(values.astype(dtype).tobytes(), 4, mtime=0)).decode()


def _shares(columns: pl.DataFrame) -> str:
    return _pack(columns.select((pl.all() * 10_000).round().fill_null(MISSING)).to_numpy(order="c"), "<u2")


def explorer_data(evaluation: Evaluation, comparisons: pl.DataFrame, history: pl.LazyFrame) -> dict[str, Any]:
    """`history` holds `slice_ap` for the model's nights. explorer.js reads what this returns."""
    catalog, grid = evaluation.catalog, evaluation.catalog.score_thresholds
    slices = evaluation.slice_ap.with_row_index("slice")
    numbered = slices.lazy().select("slice", *SLICE_KEY)

    def per_slice(table: pl.LazyFrame, *order: str) -> pl.LazyFrame:
        return table.join(numbered, on=SLICE_KEY).drop(SLICE_KEY).sort("slice", *order, maintain_order=True)

    # Both tables hold the same slices in the same order, each by IoU and then by score.
    counts = evaluation.scan("slices").filter(pl.col("score_threshold").is_in(grid)).select("tp", "fp").collect()
    steps = {
        name: -np.diff(counts[name].fill_null(0).to_numpy().reshape(-1, len(grid)), append=0) for name in ("tp", "fp")
    }
    errors = per_slice(
        evaluation.scan("errors").select(*SLICE_KEY, "error", "count", "targets_missed", "ap_gain")
    ).collect()
    kinds = evaluation.errors["error"].unique(maintain_order=True)
    errors = (
        slices.select("slice")
        .join(kinds.to_frame(), how="cross")
        .join(errors, on=["slice", "error"], how="left", maintain_order="left")
    )

    nights = (
        history.select(pl.col("date").unique().sort())
        .collect()["date"]
        .tail(MOST_TREND_POINTS // max(len(slices), 1) + 2)
    )
    past = per_slice(history.select(*SLICE_KEY, "date", "ap").filter(pl.col("date").is_in(nights.implode()))).collect()
    trend = (
        slices.select("slice")
        .join(nights.to_frame(), how="cross")
        .join(past, on=["slice", "date"], how="left", maintain_order="left")
    )

    patterns = slices.select(SLICE_KEY[1:]).unique(maintain_order=True).with_row_index("pattern")
    classes = ["all", *catalog.classes]
    calibration = evaluation.calibration.drop_nulls("mean_score").select(
        pl.col("class_name").cast(pl.Enum(classes)).to_physical(), "size", "predictions",
        pl.col("mean_score", "precision", "calibration_error").round(3),
    )  # fmt: skip
    return {
        "classes": classes,
        "patterns": patterns.drop("pattern").to_dicts(),
        "imageAttributes": [name.removeprefix("@") for name in catalog.images.columns if name.startswith("@")],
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
        "calibration": calibration.rows(),
        "counts": {
            **{name: _pack(values, "<i4") for name, values in steps.items()},
            "errors": _pack(errors.select("count", "targets_missed").fill_null(-1).to_numpy(order="c"), "<i4"),
        },
        "shares": {
            "ap": _shares(slices.select("ap", "ap_low", "ap_high")),
            "gain": _shares(errors.select("ap_gain")),
            "trend": _shares(trend.select("ap")),
        },
    }
