"""The schedules and the sensor that start runs. They only ask for what is pending, so nothing is done twice."""

from collections.abc import Callable, Iterable
from typing import Any

import dagster as dg

from dagster_detslice.defs.asking import Setup, Tick
from dagster_detslice.execution import runs, tags
from detslice.model.errors import InputError
from detslice.model.request import NightRequest
from detslice.project import alerts

MOST_RESTARTS = 3  # by the sensor, of a run that was interrupted
Answer = list[dg.RunRequest] | dg.SkipReason


def schedules(setup: Setup) -> list[dg.ScheduleDefinition]:
    """A schedule can start only one job, so checkpoints have their own."""

    def nightly(context: dg.ScheduleEvaluationContext) -> Answer:
        """Evaluate all that is pending, missed and failed nights included, oldest first."""
        tick = Tick(setup, context.instance, look_for_damage=True)
        found = tick.found
        requests = tick.evaluations(found.pending, [])
        status = [*found.damaged, *tick.status, *found.idle, *found.notes]
        for line in filter(None, [*status, alerts.tell_of_unusable_files(tick.project, tick.store, found)]):
            context.log.warning(line)
        return _with_run_keys(requests) or dg.SkipReason(" ".join(status) or "Nothing is pending.")

    def nightly_checkpoints(context: dg.ScheduleEvaluationContext) -> Answer:
        """Run the checkpoints that are pending, oldest first. One that has failed is tried again on two nights."""
        tick = Tick(setup, context.instance)
        requests = tick.predictions(list(tick.checkpoints().values()))
        return _with_run_keys(requests) or dg.SkipReason("No checkpoint is to be run.")

    of_checkpoints = [_schedule(setup, nightly_checkpoints, tags.PREDICT_JOB)] if setup.predicts else []
    return [_schedule(setup, nightly, tags.JOB), *of_checkpoints]


def _schedule(setup: Setup, tick: Callable[[dg.ScheduleEvaluationContext], Answer], job: str) -> dg.ScheduleDefinition:
    settings = setup.project.config.nightly
    as_schedule = dg.schedule(
        job_name=job,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=tick.__doc__,
    )
    try:
        return as_schedule(tick)
    except dg.DagsterInvalidDefinitionError:
        message = f"{setup.project.file}: nightly.cron '{settings.cron}' is not a cron schedule such as '0 2 * * *'."
        raise InputError(message) from None


def _with_run_keys(requests: dict[str, dg.RunRequest]) -> list[dg.RunRequest]:
    """A run key tells the runs of one tick apart. A sensor's would stop the night from ever being run again."""
    return [request.with_replaced_attrs(run_key=name) for name, request in requests.items()]


def new_predictions(setup: Setup, jobs: Iterable[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name="new_predictions",
        jobs=list(jobs),
        minimum_interval_seconds=setup.project.config.nightly.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Evaluate predictions, and run checkpoints, as soon as they are written to the end.",
    )
    def sense(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        tick = Tick(setup, context.instance)
        found = tick.found

        def numbered(name: str, request: NightRequest) -> str:
            """An interrupted run was no fair attempt, unless the night is what interrupts them all."""
            return f"{name}#{min(runs.interruptions(context.instance, request), MOST_RESTARTS)}"

        # The sensor makes each attempt once, unless damage calls for another. The schedules retry failures.
        checkpoints = tick.checkpoints()
        attempts = {night.id: numbered(night.attempt, night.request) for night in found.pending}
        attempts |= {name: numbered(name, request) for name, request in checkpoints.items()}
        tried = set() if found.damaged else set((context.cursor or "").split())
        if not found.waiting:  # or else a night that failed may only be out of sight
            tried &= set(attempts.values())
        to_predict = [request for name, request in checkpoints.items() if attempts[name] not in tried]
        requests = tick.evaluations([night for night in found.pending if attempts[night.id] not in tried], to_predict)
        requests |= tick.predictions(to_predict)

        if tick.lasting_problems:
            alerts.tell_of_lasting_problems(tick.project, tick.store, tick.lasting_problems)
        undelivered = alerts.tell_of_overdue(tick.project, tick.store, found)
        for sentence in found.damaged:  # the reason below is not kept when the tick asks for the runs that mend them
            context.log.warning(sentence)
        status = [*filter(None, [undelivered]), *found.overdue.values(), *tick.status]
        reason = None if requests else " ".join(status) or "No new predictions."
        cursor = " ".join(sorted(tried | {attempts[name] for name in requests}))
        return dg.SensorResult(list(requests.values()), reason, cursor or " ")

    return sense
