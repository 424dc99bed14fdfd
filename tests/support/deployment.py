"""A project's Dagster definitions and instance, driven as the daemon and the UI would drive them."""

import dagster as dg

from dagster_detslice.build import build_definitions
from dagster_detslice.execution.instance import open_instance
from detslice.store.folder import Store

_CHECKED = dg.DagsterEventType.ASSET_CHECK_EVALUATION


class Deployment:
    def __init__(self, config, theirs=None, **options):
        """With `theirs`, ours are merged into a team's own definitions."""
        self.folder, self.store = config.parent, Store(config.parent / "results")
        ours = build_definitions(config, standalone=theirs is None, **options)
        self.defs = dg.Definitions.merge(theirs, ours) if theirs else ours
        self.instance = open_instance(self.store)
        self.cursor = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.instance.dispose()

    def schedule(self):
        context = dg.build_schedule_context(self.instance, repository_def=self.defs.get_repository_def())
        return self.defs.resolve_schedule_def("nightly").evaluate_tick(context)

    def sensor(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.defs)
        tick = self.defs.resolve_sensor_def("new_predictions").evaluate_tick(context)
        self.cursor = tick.cursor
        return tick

    def look_at_stored_assets(self):
        context = dg.build_sensor_context(self.instance, definitions=self.defs)
        return self.defs.resolve_sensor_def("stored_assets").evaluate_tick(context).skip_message

    def materialize(self, evaluation, *assets):
        """As the UI's button and backfills do it: not through our job."""
        selection = [dg.AssetKey.from_user_string(name) for name in assets] or None
        return self.defs.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=self.instance, partition_key=evaluation, asset_selection=selection, raise_on_error=False
        )

    def launch(self, tick):
        """Run what a tick asked for, and return the evaluations."""
        job = self.defs.resolve_job_def("evaluation")
        for request in tick.run_requests:
            job.execute_in_process(
                instance=self.instance, partition_key=request.partition_key, asset_selection=request.asset_selection
            )
        return [request.partition_key for request in tick.run_requests]

    def materialized(self, evaluation):
        """The assets that the UI shows as materialized for that partition."""
        keys = self.defs.resolve_all_asset_keys()
        return {key.to_user_string() for key in keys if evaluation in self.instance.get_materialized_partitions(key)}

    def check(self, evaluation, asset, name):
        """The latest result that the UI shows."""
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        records = self.instance.event_log_storage.get_asset_check_execution_history(key, 100)
        return next(record.evaluation for record in records if record.partition == evaluation)


def runs_in(folder):
    """Each run with its events, newest first."""
    with open_instance(Store(folder / "results")) as instance:
        return [(run, instance.all_logs(run.run_id)) for run in instance.get_runs()]


def checks_of(events):
    results = (event.dagster_event.event_specific_data for event in events if event.dagster_event_type == _CHECKED)
    return {result.check_name: result for result in results}
