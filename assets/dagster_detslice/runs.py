"""Which evaluations are being worked on, and by a process that is still alive."""

import hashlib
import socket
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
import filelock
import platformdirs

from detslice.model.errors import InputError
from detslice.project import alerts
from detslice.store.folder import Store, checked_id
from detslice.store.request import Request

JOB = "evaluation"
PARTITION_TAG = "dagster/partition"
LOCKED_TAG = "detslice/locked_on"  # set once the run holds its evaluation's lock
START_SECONDS = 600  # a run that has not got that far by then was killed on the way


def local_folder(results: Store) -> Path:
    """For what needs a real file system: locks, and Dagster's own database."""
    if isinstance(results.root, Path):
        return results.root
    return platformdirs.user_data_path("detslice") / hashlib.sha256(str(results.root).encode()).hexdigest()[:16]


def lock(results: Store, evaluation: str) -> filelock.BaseFileLock:
    """Held for the length of a run. The system releases it however the process ends."""
    return filelock.FileLock(local_folder(results) / "_locks" / checked_id(evaluation))


def lock_owner(results: Store) -> str:
    """Who shares these locks: all who share a results folder, but for an object store only this machine."""
    host = "" if isinstance(results.root, Path) else socket.gethostname()
    return hashlib.sha256(f"{host}{results.root}".encode()).hexdigest()[:16]


def tags(request: Request) -> dict[str, str]:
    named = {f"detslice/{name}": str(getattr(request, name)) for name in ("dataset", "model", "date")}
    return {PARTITION_TAG: request.id, **named}


def fail_dead_runs(instance: dg.DagsterInstance, results: Store) -> None:
    """A killed run stays 'started' for ever, and would hold its place in the queue. Its free lock gives it away."""
    alive = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]

    def should_hold_its_lock(record: dg.RunRecord) -> bool:
        run = record.dagster_run
        if run.status not in alive:
            return False
        if owner := run.tags.get(LOCKED_TAG):
            return owner == lock_owner(results)
        return run.job_name == JOB and time.time() - record.update_timestamp.timestamp() > START_SECONDS

    for record in filter(should_hold_its_lock, instance.get_run_records(dg.RunsFilter(statuses=alive))):
        run = record.dagster_run
        # Neither a run for another results folder, nor one whose lock is held, is ours to end.
        with suppress(InputError, filelock.Timeout):
            request = Request.load(results, run.tags.get(PARTITION_TAG, ""))
            with lock(results, run.tags[PARTITION_TAG]).acquire(blocking=False):
                if (now := instance.get_run_record_by_id(run.run_id)) and should_hold_its_lock(now):
                    message = "The run's process was killed. Running again resumes from the finished steps."
                    instance.report_run_failed(run, message)
                    alerts.post(request.webhook_variable, request.title, [message])


def under_way(instance: dg.DagsterInstance, results: Store) -> set[str]:
    """The evaluations that have a run queued or running."""
    fail_dead_runs(instance, results)
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    return {
        run.tags.get(PARTITION_TAG, "") for run in instance.get_runs(dg.RunsFilter(job_name=JOB, statuses=statuses))
    }
