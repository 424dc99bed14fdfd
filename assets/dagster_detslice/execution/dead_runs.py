"""Runs and steps that were killed, and so could neither alert nor ask to be started again."""

import time
from collections.abc import Callable
from contextlib import suppress

import dagster as dg
import filelock

from dagster_detslice.execution import runs, tags
from dagster_detslice.execution.guard import lock, lock_owner, run_lock_mark
from detslice.model.errors import InputError
from detslice.project import alerts
from detslice.store.folder import Store

START_SECONDS = 600  # a run that has not taken its lock by then was killed on the way
RECENT_FAILURES = 20
KILLED = f"The run's process was killed. {runs.RESUMES}"
_ALIVE = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def close(instance: dg.DagsterInstance, store: Store) -> None:
    """Alert on each, and mark it as interrupted. A lock that it should hold, and does not, gives it away.

    If only the run's own process was killed, Dagster has marked it as failed. If not, it would stay 'started' for
    ever, and hold its place in the queue.
    """

    def run_should_hold_the_lock(record: dg.RunRecord) -> bool:
        run, mark = record.dagster_run, record.dagster_run.tags.get(tags.RUN_LOCK)
        if mark and mark.endswith(run.run_id):
            return mark == run_lock_mark(store, run.run_id) and (run.status in _ALIVE or run.is_failure)
        if run.is_failure:  # before it took the lock. Its night's tag shows that it is not from release 0.1.0.
            is_guarded = mark is not None or tags.STEP_LOCK in run.tags
            return not is_guarded and runs.has_our_executor(run) and tags.names_a_night(run)
        is_late = run.status in _ALIVE and time.time() - record.update_timestamp.timestamp() > START_SECONDS
        return is_late and (run.status == dg.DagsterRunStatus.STARTING or runs.has_our_executor(run))

    def step_should_hold_the_lock(record: dg.RunRecord) -> bool:
        return bool(record.dagster_run.tags.get(tags.STEP_LOCK))

    alive = instance.get_run_records(dg.RunsFilter(statuses=_ALIVE))
    failed = instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), RECENT_FAILURES)
    for record in filter(run_should_hold_the_lock, (*alive, *failed)):
        was_killed = _tell_if_killed(instance, store, record.dagster_run, run_should_hold_the_lock, tags.RUN_LOCK)
        if was_killed and not record.dagster_run.is_failure:
            instance.report_run_failed(record.dagster_run, KILLED)
    # A step that locks for itself is in someone else's run, which is left as it is.
    for run in instance.get_runs(dg.RunsFilter(tags={tags.STEP_LOCK: lock_owner(store)})):
        _tell_if_killed(instance, store, run, step_should_hold_the_lock, tags.STEP_LOCK)


def _tell_if_killed(
    instance: dg.DagsterInstance,
    store: Store,
    run: dg.DagsterRun,
    should_hold_the_lock: Callable[[dg.RunRecord], bool],
    lock_tag: str,
) -> bool:
    # Neither a run for another results folder, nor one whose lock is held, is ours to end.
    with suppress(InputError, filelock.Timeout):
        request = tags.request_of(run, store)
        with lock(store, request.night).acquire(blocking=False):
            if (now := instance.get_run_record_by_id(run.run_id)) and should_hold_the_lock(now):
                alerts.tell_of_failure(store, request, KILLED)
                instance.add_run_tags(run.run_id, {lock_tag: "", tags.INTERRUPTED: runs.work_of(request)})
                return True
    return False
