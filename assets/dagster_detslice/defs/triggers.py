"""The schedule and the sensor that start runs. Both only ask for what is pending, so nothing is evaluated twice."""

import dagster as dg

from dagster_detslice.defs.keys import EVALUATIONS, Naming
from dagster_detslice.execution import runs
from detslice.model.errors import InputError
from detslice.project import alerts, submit
from detslice.project.arrivals import is_ready
from detslice.project.config import Project
from detslice.project.pending import Survey, survey, wanted_stages
from detslice.project.state import NightState
from detslice.store.folder import Store
from detslice.store.history import History

MOST_RESTARTS = 3


def nightly(project: Project, store: Store, naming: Naming) -> dg.ScheduleDefinition:
    settings = project.config.nightly

    def tick(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        found = _survey(project, store, look_for_damage=True)
        ready, status = [], [*found.damaged, *found.problems, *found.untested, *found.idle, *found.notes]
        for night in _not_under_way(found.pending, store, context.instance):
            if night.is_complete or is_ready(night.request, settings.quiet_seconds):
                ready.append(night)
            else:
                status.append(f"{night.request.title}: an input is still being written.")
        # Only the schedule alerts on these. The sensor would also see a file that is missing for a moment.
        for line in filter(None, [*status, alerts.tell_of_unusable_files(project, store, found)]):
            context.log.warning(line)
        # A run key tells the runs of one tick apart. A sensor's would stop the night from ever being run again.
        requests = [_run_request(night, store, naming, context.instance, run_key=night.id) for night in ready]
        return requests or dg.SkipReason(" ".join(status) or "Nothing is pending.")

    as_schedule = dg.schedule(
        name="nightly",
        job_name=runs.JOB,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Evaluate all that is pending, missed and failed nights included, oldest first.",
    )
    try:
        return as_schedule(tick)
    except dg.DagsterInvalidDefinitionError:
        message = f"{project.file}: nightly.cron '{settings.cron}' is not a cron schedule such as '0 2 * * *'."
        raise InputError(message) from None


def new_predictions(project: Project, store: Store, naming: Naming) -> dg.SensorDefinition:
    settings = project.config.nightly

    @dg.sensor(
        name="new_predictions",
        job_name=runs.JOB,
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Evaluate predictions as soon as they are written to the end.",
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        found = _survey(project, store)
        runs.fail_dead_runs(context.instance, store)
        # The sensor makes each attempt once. The schedule retries failures.
        attempts = {night.id: _attempt(night, context.instance) for night in found.pending}
        tried = set((context.cursor or "").split()) & set(attempts.values())
        untried = [night for night in found.pending if attempts[night.id] not in tried]
        ready, waiting = _ready_and_waiting(_not_under_way(untried, store, context.instance), settings.quiet_seconds)
        requests = [_run_request(night, store, naming, context.instance) for night in ready]
        undelivered = alerts.tell_of_overdue(project, store, found)
        for sentence in found.damaged:  # the reason below is not kept when the tick asks for the runs that mend them
            context.log.warning(sentence)
        status = [
            *filter(None, [undelivered]),
            *found.overdue.values(),
            *found.problems,
            *found.untested,
            *(f"{night.request.title}: an input is not written to the end." for night in waiting),
        ]
        reason = None if requests else " ".join(status) or "No new predictions."
        cursor = " ".join(sorted(tried | {attempts[night.id] for night in ready}))
        return dg.SensorResult(requests, reason, cursor or " ")

    return tick


def _attempt(night: NightState, instance: dg.DagsterInstance) -> str:
    """An interrupted run was no fair attempt, unless the night is what interrupts them all."""
    return f"{night.attempt}#{min(runs.interruptions(instance, night.id), MOST_RESTARTS)}"


def _ready_and_waiting(nights: list[NightState], quiet_seconds: float) -> tuple[list[NightState], list[NightState]]:
    """A night waits while its files are being written, or its baseline's of the same day are."""
    ready: list[NightState] = []
    waiting: dict[tuple[str, str | None, object], NightState] = {}
    for night in nights:
        request = night.request
        baseline_is_there = (request.dataset, request.criteria.baseline, request.date) not in waiting
        if night.is_complete or (baseline_is_there and is_ready(request, quiet_seconds)):
            ready.append(night)
        else:
            waiting[request.dataset, request.model, request.date] = night
    return ready, list(waiting.values())


def _survey(project: Project, store: Store, *, look_for_damage: bool = False) -> Survey:
    """The file is read again at each tick, so a new model needs no restart."""
    try:
        return (
            survey(Project.load(project.file), store, look_for_damage=look_for_damage)
            if project.file.exists()
            else Survey()
        )
    except InputError as error:
        return Survey(problems=[str(error)])


def _not_under_way(nights: list[NightState], store: Store, instance: dg.DagsterInstance) -> list[NightState]:
    """Those that have no run, as they are now: a run may have ended since the survey."""
    busy = runs.under_way(instance, store)
    snapshot = store.snapshot()
    history = History(snapshot)
    fresh = (NightState(snapshot, night.id, night.request, history) for night in nights if night.id not in busy)
    return [night for night in fresh if wanted_stages(night)]


def _run_request(
    night: NightState, store: Store, naming: Naming, instance: dg.DagsterInstance, run_key: str | None = None
) -> dg.RunRequest:
    """The partition is added here, because only a sensor can return a request for one."""
    selection = runs.selection(night, wanted_stages(night), naming)
    submit.save(NightState(store, night.id, night.request, night.history))
    instance.add_dynamic_partitions(str(EVALUATIONS.name), [night.id])
    return dg.RunRequest(run_key, partition_key=night.id, tags=runs.tags(night), asset_selection=selection)
