"""One asset per table that follows from the matches."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
import polars as pl

from dagster_detslice.assets import describe
from dagster_detslice.resources import ResultsFolder
from detslice.report import charts
from detslice.slice.keys import ALL
from detslice.slice.views import VIEWS
from detslice.steps import shards, tables
from detslice.steps.workspace import Workspace
from detslice.store.scan import history
from detslice.store.tables import KEYS, TABLES

OBJECTS = shards.OBJECT_TABLES
CHART_ROWS, TREND_LINES = 25, 6
_VIEW_COLUMNS = ("targets", "ap", "ap50", "tp", "fp", "fn", "precision", "recall", "f1", "low_support")
# The rows worth a look in the UI, for tables that are too long to show.
_PREVIEWS = {
    "summary": pl.col("class_name") == ALL,
    "errors": pl.all_horizontal(pl.col("class_name", "size", "occlusion", "attribute") == ALL),
    "calibration": pl.all_horizontal(pl.col("class_name", "size") == ALL),
    **dict.fromkeys(("confusions", "weak_slices", "thresholds"), pl.lit(True)),
}


def _table(name: str, group: str, deps: Sequence[str]) -> dg.AssetsDefinition:
    @dg.multi_asset(name=name, specs=[describe.table_spec(name, group, deps)])
    def build(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> dg.MaterializeResult[None]:
        with detslice_results.open(context) as space:
            tables.build(space, name)
            return dg.MaterializeResult(metadata=_shown(space, name) | describe.stored(space, name))

    return build


def _shown(space: Workspace, name: str) -> dict[str, Any]:
    rows = space.results.scan(name, space.id).drop(*KEYS)
    if name in VIEWS:
        return _view(space, name, rows.collect())
    return {"table": describe.preview(rows.filter(_PREVIEWS[name]).collect())} if name in _PREVIEWS else {}


def _view(space: Workspace, name: str, view: pl.DataFrame) -> dict[str, Any]:
    dimension, request = VIEWS[name], space.request
    if name == "by_threshold":
        chart, lines = charts.against_threshold(view), view.gather_every(5)
    else:
        view = view.sort("targets", descending=True, maintain_order=True) if name == "by_class" else view
        chart, lines = charts.bars(view.head(CHART_ROWS), dimension), view.head(TREND_LINES)
    nights = history(space.results, name, request.dataset, request.model, request.date, space.id)
    followed = lines.select(dimension).join(
        nights.select(dimension, "date", "recall").collect(), on=dimension, maintain_order="left"
    )
    trend = charts.trend(followed, dimension, f"{request.model} over the nights")
    pictures = (describe.image(svg.encode(), "svg+xml", what) for svg, what in ((chart, "chart"), (trend, "trend")))
    return {
        "table": describe.preview(view.select(dimension, *(c for c in _VIEW_COLUMNS if c in TABLES[name].columns))),
        **{key: dg.MetadataValue.md(picture) for key, picture in zip(("chart", "trend"), pictures, strict=True)},
    }


ASSETS = [
    *(_table(name, "match", ["matches"]) for name in OBJECTS),
    *(_table(name, "slice", OBJECTS) for name in ("summary", "slices", "slice_ap")),
    *(_table(name, "views", ["slices", "slice_ap"]) for name in VIEWS),
    *(
        _table(name, "explain", OBJECTS)
        for name in ("errors", "confusions", "weak_slices", "thresholds", "calibration")
    ),
]
