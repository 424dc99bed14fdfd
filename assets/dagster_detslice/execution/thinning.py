"""Remove the runs of pruned nights from Dagster's database, where they take about 1.5 MB each."""

from collections.abc import Collection

import dagster as dg

from dagster_detslice.execution import runs
from dagster_detslice.execution.instance import home, is_our_own
from detslice.store.folder import Store

_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def runs_of(instance: dg.DagsterInstance, evaluations: Collection[str]) -> list[str]:
    """The ids of those nights' finished runs. In a team's database, any job but ours may hold their own work too."""
    ended = instance.get_runs(dg.RunsFilter(statuses=_ENDED, job_name=None if is_our_own() else runs.JOB))
    return [run.run_id for run in ended if run.tags.get(runs.PARTITION_TAG) in evaluations]


def remove_runs(instance: dg.DagsterInstance, store: Store, run_ids: list[str]) -> None:
    for run_id in run_ids:
        instance.delete_run(run_id)
        # Dagster empties the run's own SQLite file, which then keeps its size.
        for path in (home(store) / "history" / "runs").glob(f"{run_id}.db*"):
            path.unlink(missing_ok=True)
