"""Put the assets, jobs, schedules and sensors together for one project."""

import os
from collections.abc import Sequence

import dagster as dg

from dagster_detslice.defs import predict, status, triggers
from dagster_detslice.defs.asking import Setup
from dagster_detslice.defs.assets import build_assets
from dagster_detslice.defs.keys import Naming
from dagster_detslice.defs.prefix import prefix_of, remember_prefix
from dagster_detslice.defs.resources import IO_KEY, NoValues, ResultsFolder
from dagster_detslice.execution.executor import guarded_executor
from dagster_detslice.execution.tags import JOB, PREDICT_JOB
from detslice.project.config import Execution, Project
from detslice.store.folder import Store

RESULTS_VARIABLE = "DETSLICE_RESULTS"
_ABOUT = {
    JOB: "Evaluate one model's predictions for one night.",
    PREDICT_JOB: "Run one model's `predict` command on one night's checkpoint.",
}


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
    predicts = project.has_checkpoints
    assets = _assets_and_jobs(folder, execution, predicts=predicts, standalone=standalone)
    setup = Setup(project, store, naming, predicts)
    automation = dg.Definitions(
        schedules=triggers.schedules(setup),
        sensors=[triggers.new_predictions(setup, assets.jobs or []), status.stored_assets(setup)],
    )
    return dg.Definitions.merge(assets, automation)


def job_for(results: str, execution: str, project_file: str | None = None) -> dg.JobDefinition:
    """One job alone, which workers rebuild from these strings.

    With a project file, it is the one that runs a checkpoint. Otherwise it evaluates requests as they were saved.
    """
    folder, predicts = ResultsFolder(root=results, project_file=project_file), project_file is not None
    definitions = _assets_and_jobs(folder, Execution.model_validate_json(execution), predicts=predicts, standalone=True)
    return definitions.resolve_job_def(PREDICT_JOB if predicts else JOB)


def _assets_and_jobs(
    folder: ResultsFolder, execution: Execution, *, predicts: bool, standalone: bool
) -> dg.Definitions:
    naming, executor = Naming(execution.key_prefix), guarded_executor(folder.root, execution)
    by_job = {JOB: build_assets(naming, predicts=predicts)}
    if predicts:
        by_job[PREDICT_JOB] = [predict.build_asset(naming)]
    return dg.Definitions(
        assets=[asset for assets in by_job.values() for asset in assets],
        jobs=[
            dg.define_asset_job(
                name, dg.AssetSelection.assets(*assets), description=_ABOUT[name], executor_def=executor
            )
            for name, assets in by_job.items()
        ],
        resources={"detslice_results": folder, IO_KEY: NoValues()},
        executor=executor if standalone else None,
    )
