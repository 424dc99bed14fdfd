"""Identity: a stored thing is named by all that decides it, and by nothing else.

* What comes before the catalog, such as the matches, is named by a digest, and shared by all nights that have it.
* The catalog and the tables are named by the evaluation id.
* The verdict, the report and the tables from pixels also depend on what the id leaves out. Each has a receipt for that.
"""

import hashlib
import json
from collections.abc import Mapping

from pydantic import JsonValue

from detslice.graph import Graph
from detslice.model.request import INPUTS, Input, Request
from detslice.store.receipts import DecidedBy

GIVEN = {f"given_{role}": role for role in INPUTS}  # the sources that are files, with their fields in a request
# The sources that the id leaves out.
CHANGING = ("baseline", "options", "floors", "accepted", "image_folder", "history")


def shared_identity(graph: Graph, name: str, request: Request) -> str:
    """A digest of the stage and all before it: their versions and declared settings, and their files' content."""
    lineage = [*graph.upstream(name), name]
    stages = [graph[each] for each in lineage if each in graph]
    settings = {setting for stage in stages for setting in stage.settings}
    files: list[Input | None] = [getattr(request, GIVEN[each]) for each in lineage if each in GIVEN]
    decided_by: list[object] = [
        {stage.name: stage.version for stage in stages},
        request.settings.model_dump(mode="json", include=settings, exclude_defaults=True),
        [given.fingerprint if given else None for given in files],
        [given.path for given in files if given] if graph[name].quotes_paths else [],
    ]
    if "image_files" in lineage and request.settings.slices_by_pixels:  # which have no fingerprint to be shared by
        decided_by.append(request.id)
    return hashlib.sha256(json.dumps(decided_by, sort_keys=True).encode()).hexdigest()[:32]


def beyond_the_id(graph: Graph, name: str, tokens: Mapping[str, JsonValue]) -> DecidedBy:
    """What decides a stage besides the evaluation id. `tokens` has what stands for each of CHANGING."""
    decided_by: DecidedBy = {source: tokens[source] for source in _changing_sources(graph, name)}
    lineage = [graph[each] for each in (*graph.upstream(name), name) if each in graph]
    beyond = (stage for stage in lineage if stage.makes and not stage.is_table)  # the id has the tables' versions
    decided_by["versions"] = {stage.name: stage.version for stage in beyond if _changing_sources(graph, stage.name)}
    return decided_by


def _changing_sources(graph: Graph, name: str) -> list[str]:
    return [source for source in CHANGING if source in graph.upstream(name)]
