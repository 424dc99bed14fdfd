"""Publish the tables that follow from the matches."""

import json

from detslice.model import progress
from detslice.ops import memory
from detslice.slices.views import VIEWS
from detslice.steps import shards
from detslice.steps.inputs import validate_inputs
from detslice.steps.workspace import Workspace

DERIVED = ("summary", "slices", "slice_ap", *VIEWS, "errors", "confusions", "weak_slices", "thresholds", "calibration")
EVERY_TABLE = ("rejected", "images", *shards.OBJECT_TABLES, *DERIVED)


def build(space: Workspace, table: str) -> None:
    """Publish one of EVERY_TABLE."""
    if space.has(table):
        return
    if table in ("rejected", "images"):
        validate_inputs(space)
    elif table in shards.OBJECT_TABLES:
        shards.merge(space, table)
    else:
        for needed in ("images", *(("slices", "slice_ap") if table in VIEWS else shards.OBJECT_TABLES)):
            build(space, needed)
        progress.log.info("Computing %s", table)
        memory.release(sum(space.catalog.facts.predictions))
        rows = space.result.table(table)
        space.publish(table, [rows], json.dumps(space.result.official[1]) if table == "summary" else "")
