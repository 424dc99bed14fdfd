"""Remove the runs of pruned nights from Dagster's database, where they take about 1.5 MB each."""

from collections.abc import Collection

import dagster as dg

from dagster_detslice.execution import tags
from dagster_detslice.execution.instance import home, is_our_own
from detslice.store.folder import Store
from detslice.store.history import History

_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def runs_of(instance: dg.DagsterInstance, store: Store, evaluations: Collection[str]) -> list[str]:
    """The ids of their finished runs. In a team's database, one from the UI may be for their own work too."""
    nights = {str(night) for night, newest in History(store).newest.items() if newest in evaluations}

    def is_of_them(run: dg.DagsterRun) -> bool:
        evaluation = run.tags.get(tags.EVALUATION if tags.names_a_night(run) else tags.PARTITION)
        if is_our_own():
            return evaluation in evaluations or run.tags.get(tags.PARTITION) in nights
        return evaluation in evaluations and run.job_name == tags.JOB

    return [run.run_id for run in instance.get_runs(dg.RunsFilter(statuses=_ENDED)) if is_of_them(run)]


def remove_runs(instance: dg.DagsterInstance, store: Store, run_ids: list[str]) -> None:
    for run_id in run_ids:
        instance.delete_run(run_id)
        # Dagster empties the run's own SQLite file, which then keeps its size.
        for path in (home(store) / "history" / "runs").glob(f"{run_id}.db*"):
            path.unlink(missing_ok=True)
