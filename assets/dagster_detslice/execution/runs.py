"""Our runs: their tags, what they select, and which of them are under way in a process that is still alive."""

import time
from contextlib import suppress

import dagster as dg
import filelock

from dagster_detslice.defs.keys import Naming
from dagster_detslice.execution.guard import (
    INTERRUPTED_TAG,
    RUN_LOCK_TAG,
    STEP_LOCK_TAG,
    lock,
    lock_owner,
    run_lock_mark,
)
from detslice.model.errors import InputError
from detslice.project import alerts
from detslice.project.state import NightState
from detslice.store.folder import Store
from detslice.store.requests import load_request

JOB = "evaluation"
PARTITION_TAG = "dagster/partition"
START_SECONDS = 600  # a run that has not taken its lock by then was killed on the way
RESUMES = "Running again resumes from the finished steps."
KILLED = f"The run's process was killed. {RESUMES}"
STOPPED = f"The run was stopped. {RESUMES}"
_ALIVE = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def tags(night: NightState) -> dict[str, str]:
    named = {f"detslice/{name}": str(getattr(night.request, name)) for name in ("dataset", "model", "date")}
    return {PARTITION_TAG: night.id, **named}


def selection(night: NightState, wanted: list[str], naming: Naming) -> list[dg.AssetKey] | None:
    """The assets that a run needs for those stages; None for all of them.

    A night that was once complete runs only what it lacks, because its input files may be gone. The verdict's step
    also checks the floors, and `evaluations` makes the report wait for every table.
    """
    if not night.is_complete and not night.place("report").exists():
        return None
    with_report = ["verdict", "evaluations"] if "report" in wanted else []
    return naming.keys(*dict.fromkeys([*night.to_make(wanted), *with_report]))


def under_way(instance: dg.DagsterInstance, store: Store) -> set[str]:
    """The evaluations that have a run queued or running."""
    fail_dead_runs(instance, store)
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    found = instance.get_runs(dg.RunsFilter(job_name=JOB, statuses=statuses))
    return {run.tags.get(PARTITION_TAG, "") for run in found}


def fail_dead_runs(instance: dg.DagsterInstance, store: Store) -> None:
    """A killed run stays 'started' for ever, and would hold its place in the queue. Its free lock gives it away."""

    def should_hold_its_lock(record: dg.RunRecord) -> bool:
        run = record.dagster_run
        if run.status not in _ALIVE:
            return False
        if run.tags.get(RUN_LOCK_TAG, "").endswith(run.run_id):
            return run.tags[RUN_LOCK_TAG] == run_lock_mark(store, run.run_id)
        is_late = time.time() - record.update_timestamp.timestamp() > START_SECONDS
        return is_late and (run.status == dg.DagsterRunStatus.STARTING or _has_our_executor(run))

    for record in filter(should_hold_its_lock, instance.get_run_records(dg.RunsFilter(statuses=_ALIVE))):
        run = record.dagster_run
        evaluation = run.tags.get(PARTITION_TAG, "")
        # Neither a run for another results folder, nor one whose lock is held, is ours to end.
        with suppress(InputError, filelock.Timeout):
            load_request(store, evaluation)
            with lock(store, evaluation).acquire(blocking=False):
                if (now := instance.get_run_record_by_id(run.run_id)) and should_hold_its_lock(now):
                    alerts.tell_of_failure(store, evaluation, KILLED)
                    instance.add_run_tags(run.run_id, {INTERRUPTED_TAG: evaluation})
                    instance.report_run_failed(run, KILLED)
    _alert_killed_steps(instance, store)


def _has_our_executor(run: dg.DagsterRun) -> bool:
    """Under a team's own executor, a run that has started holds no lock between its steps."""
    pointer = run.job_code_origin.repository_origin.code_pointer if run.job_code_origin else None
    return run.job_name == JOB or getattr(pointer, "module", None) == "dagster_detslice.definitions"


def interruptions(instance: dg.DagsterInstance, evaluation: str) -> int:
    """How many of the night's runs ended through no fault of its files."""
    return instance.get_runs_count(dg.RunsFilter(tags={INTERRUPTED_TAG: evaluation}))


def _alert_killed_steps(instance: dg.DagsterInstance, store: Store) -> None:
    """A step that locked for itself and never let go was killed. Its run is someone else's, so it is left as it is."""
    held = dg.RunsFilter(tags={STEP_LOCK_TAG: lock_owner(store)})
    for run in instance.get_runs(held):
        evaluation = run.tags.get(PARTITION_TAG, "")
        with suppress(InputError, filelock.Timeout), lock(store, evaluation).acquire(blocking=False):
            if (now := instance.get_run_by_id(run.run_id)) and now.tags.get(STEP_LOCK_TAG):
                alerts.tell_of_failure(store, evaluation, KILLED)
                instance.add_run_tags(run.run_id, {STEP_LOCK_TAG: "", INTERRUPTED_TAG: evaluation})
