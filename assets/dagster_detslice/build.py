"""Put the assets, job, schedule and sensor together for one project."""

import os

import dagster as dg

from dagster_detslice import triggers
from dagster_detslice.assets import ALL_ASSETS
from dagster_detslice.executor import guarded_executor
from dagster_detslice.resources import IO_KEY, NoValues, ResultsFolder
from dagster_detslice.runs import JOB
from detslice.project.config import Execution, Project
from detslice.store.folder import Store

RESULTS_VARIABLE = "DETSLICE_RESULTS"


def build_definitions(
    config: str | os.PathLike[str] | None = None, *, results: str | None = None, standalone: bool = False
) -> dg.Definitions:
    """Definitions to merge into your own. `config` defaults to $DETSLICE_CONFIG or ./detslice.toml.

    `results` overrides the file's results folder. `standalone` also makes our executor the code location's
    default, which the UI's Materialize uses; a code location can have only one.
    """
    project = Project.load_if_any(config)
    store = Store(results or project.results)
    graph = _graph(str(store.root), project.config.execution, standalone=standalone)
    schedule, sensor = triggers.nightly(project, store), triggers.new_predictions(project, store)
    return dg.Definitions.merge(graph, dg.Definitions(schedules=[schedule], sensors=[sensor]))


def job_for(results: str, execution: str) -> dg.JobDefinition:
    """The job alone. Workers rebuild it from these two strings."""
    return _graph(results, Execution.model_validate_json(execution), standalone=True).resolve_job_def(JOB)


def _graph(results: str, execution: Execution, *, standalone: bool) -> dg.Definitions:
    executor = guarded_executor(results, execution)
    job = dg.define_asset_job(
        JOB,
        dg.AssetSelection.assets(*ALL_ASSETS),
        description="Evaluate one model's predictions for one night. Each partition is one evaluation.",
        executor_def=executor,
    )
    return dg.Definitions(
        assets=ALL_ASSETS,
        jobs=[job],
        resources={"detslice_results": ResultsFolder(root=results), IO_KEY: NoValues()},
        executor=executor if standalone else None,
    )
