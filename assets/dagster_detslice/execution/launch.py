"""Run a job for a request, from this process."""

from functools import cache
from typing import Any

import dagster as dg

from dagster_detslice.defs import partitions
from dagster_detslice.defs.keys import Naming
from dagster_detslice.defs.prefix import prefix_of
from dagster_detslice.execution import cluster, dead_runs, runs, tags
from dagster_detslice.execution.executor import failure_message, is_bad_input, run_failure_message, was_interrupted
from dagster_detslice.execution.instance import open_instance
from detslice import protocols
from detslice.model import progress
from detslice.model.errors import InputError, RunError
from detslice.model.night_key import NightKey
from detslice.model.request import PredictRequest, Request
from detslice.ops.tensors import pick_device
from detslice.project import alerts
from detslice.project.config import Execution, Project
from detslice.project.night import Night
from detslice.project.pending import wanted_stages
from detslice.project.predicting import attempt
from detslice.project.state import NightState
from detslice.project.submit import submit
from detslice.report import charts
from detslice.store import predicted
from detslice.store.folder import Store

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ensure_evaluated(request: Request, store: Store, execution: Execution, *, even_if_pruned: bool = False) -> Night:
    """Run the job for whatever the night lacks. Raises `InputError` or `RunError` if the run fails."""
    protocols.require_known(request.settings.protocol)
    if execution.executor == "celery":
        cluster.broker()
    else:
        pick_device(request.device)
    with alerts.telling_of_a_full_disk(store, request):
        night = submit(store, request)
        if wanted := night.missing() if even_if_pruned else wanted_stages(night):
            _evaluate(night, wanted, execution)
        else:
            progress.log.info("Already evaluated")
    return Night.open(store, night.id, writable=False)


def ensure_predicted(request: PredictRequest, store: Store, project: Project) -> None:
    """Run the job that runs its checkpoint. Raises `InputError` or `RunError` if the run fails."""
    if project.config.execution.executor == "celery":
        cluster.broker()
    with alerts.telling_of_a_full_disk(store, request):
        predicted.save_request(store, request)
        job = _job(store, project.config.execution, project_file=str(project.file))
        _execute(job, store, request.night, {tags.ATTEMPT: attempt(project, request)})


def _evaluate(night: NightState, wanted: list[str], execution: Execution) -> None:
    charts.warm_up()
    selection = runs.selection(night, wanted, Naming(prefix_of(night.store, execution.key_prefix)))
    _execute(_job(night.store, execution), night.store, night.request.night, {tags.EVALUATION: night.id}, selection)


def _job(store: Store, execution: Execution, **more: str) -> Any:
    """In a form from which workers can rebuild it."""
    execution = execution.model_copy(update={"key_prefix": prefix_of(store, execution.key_prefix)})
    where = {"results": str(store.root), "execution": execution.model_dump_json(), **more}
    return dg.build_reconstructable_job("dagster_detslice.build", "job_for", reconstructable_kwargs=where)


def _execute(
    job: Any, store: Store, night: NightKey, own_tags: dict[str, str], selection: list[dg.AssetKey] | None = None
) -> None:
    with open_instance(store) as instance:
        dead_runs.close(instance, store)
        partitions.add(instance, [night])
        # Dagster asks its database this twice for every input of every step, which is a tenth of a small run.
        instance.has_dynamic_partition = cache(instance.has_dynamic_partition)  # type: ignore[method-assign]
        all_tags = tags.of_night(night) | own_tags
        with dg.execute_job(job, instance, run_config=_QUIET, tags=all_tags, asset_selection=selection) as result:
            failures = result.get_step_failure_events()
            ending = [run_failure_message(event) for event in result.all_events if event.is_run_failure]
            succeeded = result.success
            is_stopped = any(map(was_interrupted, result.all_events))
    if is_stopped:
        raise KeyboardInterrupt
    for event in failures:
        if is_bad_input(event):
            raise InputError(failure_message(event))
    if not succeeded:
        raise RunError(failure_message(failures[0]) if failures else "\n".join(ending) or "The run was stopped.")
