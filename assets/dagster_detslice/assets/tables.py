"""One asset per table that follows from the matches."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
import polars as pl

from dagster_detslice.assets import describe
from dagster_detslice.resources import ResultsFolder
from detslice.model.slice_keys import ALL
from detslice.model.tables import KEYS, TABLES
from detslice.report import charts
from detslice.slices.views import VIEWS
from detslice.steps import shards, tables
from detslice.steps.workspace import Workspace
from detslice.store.scan import history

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


def _tables(step: str, group: str, names: Sequence[str], deps: Sequence[str]) -> dg.AssetsDefinition:
    """Tables that are quick to make share a step, since a step has a cost of its own."""

    @dg.multi_asset(name=step, specs=[describe.table_spec(name, group, deps) for name in names], can_subset=True)
    def build(
        context: dg.AssetExecutionContext, detslice_results: ResultsFolder
    ) -> Iterator[dg.MaterializeResult[None]]:
        with detslice_results.open(context) as space:
            for name in (name for name in names if dg.AssetKey(name) in context.selected_asset_keys):
                tables.build(space, name)
                yield dg.MaterializeResult(asset_key=name, metadata=_shown(space, name) | describe.stored(space, name))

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
    *(_tables(name, "match", [name], ["matches"]) for name in OBJECTS),
    *(_tables(name, "slice", [name], OBJECTS) for name in ("summary", "slices", "slice_ap")),
    _tables("views", "views", list(VIEWS), ["slices", "slice_ap"]),
    _tables("explain", "explain", ["errors", "confusions", "weak_slices", "thresholds", "calibration"], OBJECTS),
]
