"""Run the job for a request, from this process."""

import dagster as dg

from dagster_detslice import cluster, runs
from dagster_detslice.executor import failure_message, run_failure_message
from dagster_detslice.instance import open_instance
from dagster_detslice.resources import BAD_INPUT, EVALUATIONS
from detslice import protocols
from detslice.model import progress
from detslice.model.errors import InputError, RunError
from detslice.model.settings import Checks
from detslice.ops.tensors import pick_device
from detslice.project.config import Execution
from detslice.report import charts
from detslice.steps import finish
from detslice.steps.workspace import Workspace
from detslice.store.folder import Store
from detslice.store.request import Request
from detslice.store.scan import current, revive

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ensure_evaluated(request: Request, results: Store, execution: Execution) -> Workspace:
    """Run the job unless the evaluation is already whole. Raises `InputError` or `RunError` if the run fails."""
    protocols.require_known(request.settings.protocol)
    if execution.executor == "celery":
        cluster.broker()
    else:
        pick_device(request.device)
    if request.id in results.complete():
        # What was asked for the first time still stands, unless it is given anew.
        earlier = Request.load(results, request.id) if results.request(request.id).exists() else request
        unsaid = [name for name in ("image_folder", "webhook_variable") if getattr(request, name) is None]
        unsaid += ["checks"] * (request.checks == Checks())
        request = request.model_copy(update={name: getattr(earlier, name) for name in unsaid})
        if request.id not in current(results)["evaluation"]:
            revive(results, request.id)
    request.save(results)
    if finish.is_whole(Workspace(results, request.id)):
        progress.log.info("Already evaluated")
    else:
        _launch(request, results, execution)
    return Workspace(results, request.id)


def _launch(request: Request, results: Store, execution: Execution) -> None:
    charts.warm_up()
    where = {"results": str(results.root), "execution": execution.model_dump_json()}
    job = dg.build_reconstructable_job("dagster_detslice.build", "job_for", reconstructable_kwargs=where)
    with open_instance(results) as instance:
        runs.fail_dead_runs(instance, results)
        instance.add_dynamic_partitions(str(EVALUATIONS.name), [request.id])
        with dg.execute_job(job, instance, run_config=_QUIET, tags=runs.tags(request)) as result:
            failures = result.get_step_failure_events()
            ending = [run_failure_message(event) for event in result.all_events if event.is_run_failure]
            succeeded = result.success
    for event in failures:
        known = event.step_failure_data.user_failure_data
        if known and BAD_INPUT in known.metadata:
            raise InputError(failure_message(event))
    if not succeeded:
        raise RunError(failure_message(failures[0]) if failures else "\n".join(ending) or "The run was stopped.")
