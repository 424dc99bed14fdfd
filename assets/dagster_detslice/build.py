"""Put the assets, job, schedule and sensors together for one project."""

import os
from collections.abc import Sequence

import dagster as dg

from dagster_detslice.defs import status, triggers
from dagster_detslice.defs.assets import build_assets
from dagster_detslice.defs.keys import Naming
from dagster_detslice.defs.prefix import prefix_of, remember_prefix
from dagster_detslice.defs.resources import IO_KEY, NoValues, ResultsFolder
from dagster_detslice.execution.executor import guarded_executor
from dagster_detslice.execution.runs import JOB
from detslice.project.config import Execution, Project
from detslice.store.folder import Store

RESULTS_VARIABLE = "DETSLICE_RESULTS"


def build_definitions(
    config: str | os.PathLike[str] | None = None,
    *,
    results: str | None = None,
    key_prefix: str | Sequence[str] | None = None,
    standalone: bool = False,
) -> dg.Definitions:
    """Definitions to merge into your own. `config` defaults to $DETSLICE_CONFIG or ./detslice.toml.

    `results` and `key_prefix` override the file's. `standalone` also makes our executor the code location's
    default, which the UI's Materialize uses; a code location can have only one.
    """
    project = Project.load_if_any(config)
    store, execution = Store(results or project.results), project.config.execution
    if key_prefix is not None:
        prefix = key_prefix if isinstance(key_prefix, str) else "/".join(key_prefix)
        execution = Execution.parse(execution.model_dump() | {"key_prefix": prefix}, "build_definitions")
    if standalone:
        execution = execution.model_copy(update={"key_prefix": prefix_of(store, execution.key_prefix)})
    else:
        remember_prefix(store, execution.key_prefix)
    naming = Naming(execution.key_prefix)
    folder = ResultsFolder(root=str(store.root), project_file=str(project.file) if project.file.exists() else None)
    automation = dg.Definitions(
        schedules=[triggers.nightly(project, store, naming)],
        sensors=[triggers.new_predictions(project, store, naming), status.stored_assets(store, naming)],
    )
    return dg.Definitions.merge(_assets_and_job(folder, execution, standalone=standalone), automation)


def job_for(results: str, execution: str) -> dg.JobDefinition:
    """The job alone, for requests as they were saved. Workers rebuild it from these two strings."""
    definitions = _assets_and_job(
        ResultsFolder(root=results), Execution.model_validate_json(execution), standalone=True
    )
    return definitions.resolve_job_def(JOB)


def _assets_and_job(folder: ResultsFolder, execution: Execution, *, standalone: bool) -> dg.Definitions:
    assets, executor = build_assets(Naming(execution.key_prefix)), guarded_executor(folder.root, execution)
    job = dg.define_asset_job(
        JOB,
        dg.AssetSelection.assets(*assets),
        description="Evaluate one model's predictions for one night. Each partition is one evaluation.",
        executor_def=executor,
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job],
        resources={"detslice_results": folder, IO_KEY: NoValues()},
        executor=executor if standalone else None,
    )
