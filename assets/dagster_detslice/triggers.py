"""The schedule and the sensor. Both only ask for what is pending, so nothing is evaluated twice."""

from collections.abc import Sequence

import dagster as dg
from dagster._utils.schedules import is_valid_cron_schedule

from dagster_detslice import runs
from dagster_detslice.resources import EVALUATIONS
from detslice.model.errors import InputError
from detslice.project import alerts
from detslice.project.config import Project
from detslice.project.pending import Survey, idle_lines, is_ready, survey
from detslice.store.folder import Store
from detslice.store.request import Request


def nightly(project: Project, results: Store) -> dg.ScheduleDefinition:
    settings = project.config.nightly
    if not is_valid_cron_schedule(settings.cron):
        raise InputError(f"{project.file}: nightly.cron '{settings.cron}' is not a cron schedule such as '0 2 * * *'.")

    @dg.schedule(
        name="nightly",
        job_name=runs.JOB,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Evaluate all that is pending, missed and failed nights included, oldest first.",
    )
    def tick(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        found = _survey(project, results, context.instance)
        # A broken file that has fallen quiet is run too, so that it fails where people look.
        ready = [r for r in found.pending if is_ready(r, settings.quiet_seconds, broken_too=True)]
        status = [*found.problems, *idle_lines(found, results)]
        status += [f"{r.title}: an input is still being written." for r in found.pending if r not in ready]
        for line in status:
            context.log.warning(line)
        if problem := alerts.post(settings.webhook_variable, "the nightly schedule", found.problems):
            context.log.warning(problem)
        requests = _run_requests(ready, results, context.instance)
        return requests or dg.SkipReason(" ".join(status) or "Nothing is pending.")

    return tick


def new_predictions(project: Project, results: Store) -> dg.SensorDefinition:
    settings = project.config.nightly

    @dg.sensor(
        name="new_predictions",
        job_name=runs.JOB,
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Evaluate predictions as soon as they are written to the end.",
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        found = _survey(project, results, context.instance)
        # The sensor tries each evaluation once. The schedule retries failures.
        tried = set((context.cursor or "").split()) & {request.id for request in found.pending}
        fresh = [request for request in found.pending if request.id not in tried]
        ready, arriving = [], set()
        for request in fresh:  # a candidate waits for a baseline that is still being written
            baseline = (request.dataset, request.checks.baseline, request.date)
            if baseline not in arriving and is_ready(request, settings.quiet_seconds, broken_too=False):
                ready.append(request)
            else:
                arriving.add((request.dataset, request.model, request.date))
        requests = _run_requests(ready, results, context.instance)
        waiting = [f"{request.title}: an input is not written to the end." for request in fresh]
        reason = None if requests else " ".join([*found.problems, *waiting]) or "No new predictions."
        cursor = " ".join(sorted(tried | {request.id for request in ready}))
        return dg.SensorResult(requests, reason, cursor or " ")

    return tick


def _survey(project: Project, results: Store, instance: dg.DagsterInstance) -> Survey:
    """The file is read again at each tick, so a new model needs no restart."""
    try:
        found = survey(Project.load(project.file), results) if project.file.exists() else Survey()
    except InputError as error:
        found = Survey(problems=[str(error)])
    busy = runs.under_way(instance, results)
    # In this order: an evaluation that ends between the two looks is then seen by one of them.
    busy |= results.done() if found.pending else set()
    found.pending = [request for request in found.pending if request.id not in busy]
    return found


def _run_requests(requests: Sequence[Request], results: Store, instance: dg.DagsterInstance) -> list[dg.RunRequest]:
    """Partitions are added here, because only a sensor can return a request for them."""
    for request in requests:
        request.save(results)
        instance.add_dynamic_partitions(str(EVALUATIONS.name), [request.id])
    return [dg.RunRequest(request.id, partition_key=request.id, tags=runs.tags(request)) for request in requests]
