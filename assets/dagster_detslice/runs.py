"""Which evaluations are being worked on, and by a process that is still alive."""

import hashlib
import socket
from pathlib import Path

import dagster as dg
import filelock
import platformdirs

from detslice.nightly import alerts
from detslice.store.request import Request
from detslice.store.results import Results, checked_id

JOB = "evaluation"
PARTITION_TAG = "dagster/partition"
LOCKED_TAG = "detslice/locked_on"  # set once the run holds its evaluation's lock


def local_folder(results: Results) -> Path:
    """For what needs a real file system: locks, and Dagster's own database."""
    if isinstance(results.root, Path):
        return results.root
    return platformdirs.user_data_path("detslice") / hashlib.sha256(str(results.root).encode()).hexdigest()[:16]


def lock(results: Results, evaluation: str) -> filelock.BaseFileLock:
    """Held for the length of a run. The system releases it however the process ends."""
    return filelock.FileLock(local_folder(results) / "_locks" / checked_id(evaluation))


def lock_owner(results: Results) -> str:
    return f"{socket.gethostname()}:{hashlib.sha256(str(results.root).encode()).hexdigest()[:8]}"


def tags(request: Request) -> dict[str, str]:
    named = {f"detslice/{name}": str(getattr(request, name)) for name in ("dataset", "model", "date")}
    return {PARTITION_TAG: request.id, **named}


def fail_dead_runs(instance: dg.DagsterInstance, results: Results) -> None:
    """A killed run stays 'started' for ever, and would hold its place in the queue. Its free lock gives it away."""
    alive = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=alive, tags={LOCKED_TAG: lock_owner(results)})):
        evaluation = run.tags[PARTITION_TAG]
        try:
            with lock(results, evaluation).acquire(blocking=False):
                now = instance.get_run_by_id(run.run_id)
                if now and now.status in alive and now.tags[LOCKED_TAG]:
                    message = "The run's process was killed. Running again resumes from the finished steps."
                    instance.report_run_failed(run, message)
                    request = Request.load(results, evaluation)
                    alerts.post(request.webhook_variable, request.title, [message])
        except filelock.Timeout:
            continue


def under_way(instance: dg.DagsterInstance, results: Results) -> set[str]:
    """The evaluations that have a run queued or running."""
    fail_dead_runs(instance, results)
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    return {
        run.tags.get(PARTITION_TAG, "") for run in instance.get_runs(dg.RunsFilter(job_name=JOB, statuses=statuses))
    }
