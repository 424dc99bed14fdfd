"""The graph of a stored night: `stages.STAGES`, then the row that completes the night, and its report.

These two have five more sources: the night's `request`, its `history` and the `earlier_mistakes` in that,
`other_night`, and whether someone has `accepted` it.
"""

import datetime
from importlib.metadata import version

import polars as pl

from detslice.graph import Graph, Stage
from detslice.model.catalog import Catalog
from detslice.model.report import Report
from detslice.model.request import Request
from detslice.model.tables import FORMAT_VERSION
from detslice.report.compose import SHOWN_TABLES, compose_report
from detslice.stages import STAGES


def _evaluations_table(request: Request, catalog: Catalog, notes: list[str]) -> pl.DataFrame:
    now = datetime.datetime.now(datetime.UTC)
    row = {
        "targets_path": request.targets.path,
        "predictions_path": request.predictions.path,
        "images_path": request.images.path if request.images else None,
        "targets_fingerprint": request.targets.fingerprint,
        "predictions_fingerprint": request.predictions.fingerprint,
        "target_format": catalog.facts.target_format,
        "prediction_format": catalog.facts.prediction_format,
        "protocol": catalog.protocol,
        "settings": request.settings.model_copy(update={"shape": catalog.facts.shape}).model_dump_json(),
        "images": len(catalog.images),
        "classes": len(catalog.classes),
        "targets": catalog.facts.targets,
        "predictions": sum(catalog.facts.predictions),
        "rejected": catalog.facts.rejected,
        "unit": catalog.unit,
        "notes": notes,
        "detslice_version": version("detslice"),
        "rules_version": request.rules_version,
        "format_version": FORMAT_VERSION,
        "requested_at": request.requested_at,
        "finished_at": now,
        "seconds": (now - request.requested_at).total_seconds(),
    }
    return pl.DataFrame([row])


NIGHT_STAGES = Graph(
    [
        *STAGES.values(),
        Stage(
            "evaluations",
            _evaluations_table,
            inputs=("request", "catalog", "notes"),
            after=(*(stage.name for stage in STAGES.values() if stage.is_table), "verdict"),
            makes=pl.DataFrame,
            group="report",
        ),
        Stage(
            "report",
            compose_report,
            inputs=(
                *("request", "evaluation", "catalog", "evaluations", "slicer", *SHOWN_TABLES),
                *("verdict", "floor_results", "accepted", "image_folder", "history"),
                *("earlier_mistakes", "other_night"),
            ),
            makes=Report,
            group="report",
            about="One HTML file that leads from the verdict to the pictures, and works offline.",
        ),
    ]
)
