"""A project's Dagster definitions and instance, driven as the daemon and the UI would drive them."""

import dagster as dg

from dagster_detslice.build import build_definitions
from dagster_detslice.defs import partitions
from dagster_detslice.defs.keys import NIGHTS
from dagster_detslice.execution.instance import open_instance
from detslice.model.night_key import NightKey
from detslice.project.config import Project
from detslice.store.folder import Store
from detslice.store.history import History

_CHECKED = dg.DagsterEventType.ASSET_CHECK_EVALUATION


class Deployment:
    def __init__(self, config, theirs=None, **options):
        """With `theirs`, ours are merged into a team's own definitions."""
        self.folder, self.store = config.parent, Store(Project.load(config).results)
        ours = build_definitions(config, standalone=theirs is None, **options)
        self.defs = dg.Definitions.merge(theirs, ours) if theirs else ours
        self.instance = open_instance(self.store)
        self._cursors = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.instance.dispose()

    def schedule(self, name="nightly"):
        context = dg.build_schedule_context(self.instance, repository_def=self.defs.get_repository_def())
        return self.defs.resolve_schedule_def(name).evaluate_tick(context)

    def sensor(self):
        return self._tick("new_predictions")

    def look_at_stored_assets(self):
        return self._tick("stored_assets").skip_message

    def _tick(self, name):
        context = dg.build_sensor_context(self.instance, self._cursors.get(name), definitions=self.defs)
        tick = self.defs.resolve_sensor_def(name).evaluate_tick(context)
        self._cursors[name] = tick.cursor
        return tick

    def materialize(self, night, *assets):
        """As the UI's button and backfills do it: not through our job."""
        selection = [dg.AssetKey.from_user_string(name) for name in assets] or None
        return self.defs.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=self.instance, partition_key=night, asset_selection=selection, raise_on_error=False
        )

    def launch(self, tick):
        """Run what a tick asked for, and return the partitions. Unlike the daemon's, these runs guard each step."""
        for request in tick.run_requests:
            self.defs.resolve_job_def(request.job_name).execute_in_process(
                instance=self.instance,
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                tags=request.tags,
                raise_on_error=False,
            )
        return [request.partition_key for request in tick.run_requests]

    @property
    def partitions(self):
        return partitions.listed(self.instance)

    def evaluation(self, night):
        """The id of the evaluation that stands for that partition."""
        return History(self.store).newest[NightKey.parse(night)]

    def materialized(self, night):
        """The assets that the UI shows as materialized for that partition."""
        keys = self.defs.resolve_all_asset_keys()
        return {key.to_user_string() for key in keys if night in self.instance.get_materialized_partitions(key)}

    def failed(self, night):
        """Those that it shows in red."""
        statuses = {
            key.to_user_string(): self.instance.get_status_by_partition(key, [night], NIGHTS)[night]
            for key in self.defs.resolve_all_asset_keys()
        }
        return {asset for asset, status in statuses.items() if status and status.value == "FAILED"}

    def shown(self, night, asset):
        """The metadata of its latest materialization."""
        own = dg.AssetRecordsFilter(dg.AssetKey.from_user_string(asset), [night])
        return self.instance.fetch_materializations(own, 1).records[0].asset_materialization.metadata

    def check(self, night, asset, name):
        """The latest result that the UI shows."""
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        records = self.instance.event_log_storage.get_asset_check_execution_history(key, 100)
        return next(record.evaluation for record in records if record.partition == night)


def runs_in(folder):
    """Each run with its events, newest first."""
    with open_instance(Store(folder / "results")) as instance:
        return [(run, instance.all_logs(run.run_id)) for run in instance.get_runs()]


def checks_of(events):
    results = (event.dagster_event.event_specific_data for event in events if event.dagster_event_type == _CHECKED)
    return {result.check_name: result for result in results}
