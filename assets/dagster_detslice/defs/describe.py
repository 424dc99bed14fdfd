"""What the UI shows of a stored stage: where it is, its size, its figures as numbers, and a preview."""

from typing import Any

import dagster as dg

from dagster_detslice.defs import views
from dagster_detslice.defs.keys import Naming
from dagster_detslice.defs.links import to_viewer
from dagster_detslice.defs.previews import CHOSEN_ROWS, preview
from detslice.model.pixels import BROKEN, IS_WHOLE_IMAGE, MISSING, READ
from detslice.model.slice_keys import ALL
from detslice.model.tables import TABLES, VERDICT_TABLES
from detslice.project.night import Night
from detslice.slices.views import VIEWS

Metadata = dict[str, Any]
CODE_VERSION_TAG = "dagster/code_version"


def materialization(naming: Naming, night: Night, stage: str, asset: str, shown: Metadata) -> dg.AssetMaterialization:
    """For an asset that is reported outside its own step."""
    version = {CODE_VERSION_TAG: str(night.graph[stage].version)}
    return dg.AssetMaterialization(naming.key(asset), None, shown, str(night.request.night), version)


def metadata(night: Night, asset: str) -> Metadata:
    """For an asset that is stored."""
    details = _of_table(night, asset) if asset in TABLES else _of_other_stage(night, asset)
    return _link(night, asset) | details | in_brief(night, asset)  # the UI keeps this order


def in_brief(night: Night, asset: str) -> Metadata:
    """The part of it that takes little room in Dagster's database."""
    if asset not in TABLES:
        return whereabouts(night, asset)
    rows = night.store.footer(night.store.file(asset, night.id)).num_rows
    size = {"dagster/row_count": rows, "dagster/partition_row_count": rows}
    return _numbers(night, asset) | size | whereabouts(night, asset)


def whereabouts(night: Night, asset: str) -> Metadata:
    path = night.store.file(asset, night.id) if asset in TABLES else night.state.place(asset).path
    return _link(night, asset) | {"evaluation": night.id, "path": dg.MetadataValue.path(str(path))}


def _link(night: Night, asset: str) -> Metadata:
    return to_viewer(night.request, asset) if asset in TABLES or asset == "report" else {}


def _numbers(night: Night, table: str) -> Metadata:
    if table == "summary":
        figures = night.get(table).filter(class_name=ALL).drop_nulls("value").select("metric", "value").collect()
        named = {f"{metric} ({night.request.night.series})": round(value, 4) for metric, value in figures.rows()}
        return {"shape": night.catalog.scored} | named
    if table == "pixels":
        files = night.get(table).filter(IS_WHOLE_IMAGE).select("file").collect().to_series()
        return {f"images {state}": int((files == state).sum()) for state in (READ, MISSING, BROKEN)}
    return views.numbers(night, table) if table in VIEWS else {}


def _of_other_stage(night: Night, stage: str) -> Metadata:
    if stage in ("raw_targets", "raw_predictions"):
        reading = night.get(stage)
        return {"source": dg.MetadataValue.path(reading.source), "format": reading.format}
    if stage == "valid_rows":
        return {"rows": night.get(stage).inventory.headline}
    if stage == "report" and (report := night.get(stage)).first_screen:  # which only one that was just drawn has
        return {"summary": dg.MetadataValue.md(report.first_screen), "pictures": dg.MetadataValue.md(report.pictures)}
    return {}


def _of_table(night: Night, table: str) -> Metadata:
    if table in VIEWS:
        return views.shown(night, table)
    if table in VERDICT_TABLES:
        return {"table": preview(CHOSEN_ROWS[table](getattr(night.verdict, table).lazy()))}
    if table in CHOSEN_ROWS:
        return {"table": preview(CHOSEN_ROWS[table](night.get(table)))}
    if table == "evaluations":
        return {"rows": night.catalog.headline, "notes": " ".join(night.notes) or "None."}
    return {}
