"""Write the `evaluations` row, which marks an evaluation complete."""

import datetime
import json
from importlib.metadata import version

import polars as pl

from detslice.model.tables import FORMAT_VERSION
from detslice.steps import tables
from detslice.steps.verdict import PAIR_TABLES, own_verdict
from detslice.steps.workspace import Workspace
from detslice.store.folder import metadata, remove_tree
from detslice.store.request import RULES_VERSION


def is_whole(space: Workspace) -> bool:
    """Complete, with nothing pruned or lost since."""
    return space.has(*tables.EVERY_TABLE, *PAIR_TABLES, "evaluations") and space.results.report(space.id).exists()


def notes(space: Workspace) -> list[str]:
    tables.build(space, "summary")
    return [*space.catalog.facts.notes, *json.loads(metadata(space.results.file("summary", space.id))[1])]


def complete(space: Workspace) -> None:
    if not space.has("evaluations"):
        for table in tables.EVERY_TABLE:
            tables.build(space, table)
        own_verdict(space)
        space.publish("evaluations", [_row(space)])
    remove_tree(space.work)


def _row(space: Workspace) -> pl.DataFrame:
    request, catalog, facts = space.request, space.catalog, space.catalog.facts
    now = datetime.datetime.now(datetime.UTC)
    row = {
        "targets_path": request.targets.path,
        "predictions_path": request.predictions.path,
        "images_path": request.images and request.images.path,
        "targets_fingerprint": request.targets.fingerprint,
        "predictions_fingerprint": request.predictions.fingerprint,
        **facts.model_dump(include={"target_format", "prediction_format", "protocol", "targets", "rejected"}),
        "settings": request.settings.model_dump_json(),
        "images": len(catalog.images),
        "classes": len(catalog.classes),
        "predictions": sum(facts.predictions),
        "unit": catalog.unit,
        "notes": notes(space),
        "detslice_version": version("detslice"),
        "rules_version": RULES_VERSION,
        "format_version": FORMAT_VERSION,
        "requested_at": request.requested_at,
        "finished_at": now,
        "seconds": (now - request.requested_at).total_seconds(),
    }
    return pl.DataFrame([row])
