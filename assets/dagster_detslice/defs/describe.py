"""What the UI shows of a stored stage: where it is, its size, a rounded preview, and for the views their charts."""

from typing import Any

import dagster as dg
import polars as pl

from detslice.model.slice_keys import ALL
from detslice.model.tables import TABLES
from detslice.project.night import Night
from detslice.report import charts, markdown
from detslice.slices.views import VIEWS

Metadata = dict[str, Any]
PREVIEW_ROWS, CHART_ROWS, TREND_LINES = 100, 25, 6
_VIEW_COLUMNS = ("targets", "ap", "ap50", "tp", "fp", "fn", "precision", "recall", "f1", "low_support")
# The rows worth a look in the UI. Other tables are too long to show.
_PREVIEWS = {
    "summary": pl.col("class_name") == ALL,
    "errors": pl.all_horizontal(pl.col("class_name", "size", "occlusion", "attribute") == ALL),
    "calibration": pl.all_horizontal(pl.col("class_name", "size") == ALL),
    **dict.fromkeys(("rejected", "confusions", "weak_slices", "thresholds"), pl.lit(True)),
}


def metadata(night: Night, asset: str) -> Metadata:
    """For an asset that is stored."""
    if asset not in TABLES:
        return _of_other_stage(night, asset) | {"path": dg.MetadataValue.path(str(night.state.place(asset).path))}
    path = night.store.file(asset, night.id)
    rows = night.store.footer(path).num_rows
    size = {"dagster/row_count": rows, "dagster/partition_row_count": rows}
    return _of_table(night, asset) | size | {"path": dg.MetadataValue.path(str(path))}


def _of_other_stage(night: Night, stage: str) -> Metadata:
    if stage in ("raw_targets", "raw_predictions"):
        reading = night.get(stage)
        return {"source": dg.MetadataValue.path(reading.source), "format": reading.format}
    if stage == "valid_rows":
        return {"rows": night.get(stage).inventory.counts}
    if stage == "report":
        report = night.get(stage)
        return {"summary": dg.MetadataValue.md(report.first_screen), "pictures": dg.MetadataValue.md(report.pictures)}
    return {}


def _of_table(night: Night, table: str) -> Metadata:
    if table in VIEWS:
        return _of_view(night, table)
    if table in _PREVIEWS:
        return {"table": _preview(night.get(table).filter(_PREVIEWS[table]).head(PREVIEW_ROWS).collect())}
    if table == "evaluations":
        return {"rows": night.catalog.counts, "notes": " ".join(night.notes) or "None."}
    return {}


def _of_view(night: Night, name: str) -> Metadata:
    dimension, view = VIEWS[name], night.get(name).collect()
    if name == "by_class":
        view = view.sort("targets", descending=True, maintain_order=True)
    if name == "by_threshold":
        chart, lines = charts.against_threshold(view), view.gather_every(5)
    else:
        chart, lines = charts.bars(view.head(CHART_ROWS), dimension), view.head(TREND_LINES)
    nights = night.over_the_nights(name).select(dimension, "date", "recall").collect()
    followed = lines.select(dimension).join(nights, on=dimension, maintain_order="left")
    trend = charts.trend(followed, dimension, f"{night.request.model} over the nights")
    return {
        "table": _preview(view.select(dimension, *(column for column in _VIEW_COLUMNS if column in view))),
        "chart": dg.MetadataValue.md(markdown.image(chart.encode(), "svg+xml", "chart")),
        "trend": dg.MetadataValue.md(markdown.image(trend.encode(), "svg+xml", "trend")),
    }


def _preview(rows: pl.DataFrame) -> dg.TableMetadataValue:
    shown = rows.head(PREVIEW_ROWS).with_columns(pl.col(pl.Float64).fill_nan(None).round(3))
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in shown.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)
