"""Our runs: what they select, and which of them are under way."""

import dagster as dg

from dagster_detslice.defs.keys import Naming
from dagster_detslice.execution import tags
from detslice.model.request import NightRequest, PredictRequest, Request
from detslice.project.state import NightState
from detslice.slices.views import VIEWS

RESUMES = "Running again resumes from the finished steps."
STOPPED = f"The run was stopped. {RESUMES}"
_OUR_JOBS = (tags.JOB, tags.PREDICT_JOB)


def selection(night: NightState, wanted: list[str], naming: Naming) -> list[dg.AssetKey] | None:
    """The assets that a run needs for those stages; None for all of them.

    A night that was once complete runs only what it lacks, because its input files may be gone. The verdict's step
    also checks the floors, the views show the verdict, and `evaluations` makes the report wait for every table.
    """
    if not night.is_complete and not night.place("report").exists():
        return None
    with_report = ["verdict", "evaluations"] if "report" in wanted else []
    with_verdict = list(VIEWS) if "verdict" in wanted else []
    return naming.keys(*dict.fromkeys([*night.to_make(wanted), *with_report, *with_verdict]))


def under_way(instance: dg.DagsterInstance) -> set[str]:
    """The partitions that have a run queued or running. `dead_runs.close` goes first."""
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    found = instance.get_runs(dg.RunsFilter(statuses=statuses))
    # A team's own run may have been killed, and nothing of ours would ever end it.
    return {run.tags.get(tags.PARTITION, "") for run in found if has_our_executor(run)}


def has_our_executor(run: dg.DagsterRun) -> bool:
    """Under a team's own executor, a run that has started holds no lock between its steps."""
    pointer = run.job_code_origin.repository_origin.code_pointer if run.job_code_origin else None
    is_our_job = run.job_name in _OUR_JOBS and tags.PARTITION in run.tags
    return is_our_job or getattr(pointer, "module", None) == "dagster_detslice.definitions"


def work_of(request: NightRequest) -> str:
    """A name for what a run reads, by which its interruptions are counted."""
    if isinstance(request, PredictRequest):
        return f"{request.night.file_name}:{request.checkpoint.fingerprint:.12}"
    assert isinstance(request, Request)
    return request.id


def interruptions(instance: dg.DagsterInstance, request: NightRequest) -> int:
    """How many of its runs ended through no fault of its files."""
    return instance.get_runs_count(dg.RunsFilter(tags={tags.INTERRUPTED: work_of(request)}))
