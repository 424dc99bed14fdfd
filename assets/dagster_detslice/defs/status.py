"""Keep what Dagster shows as materialized equal to what the results folder holds.

Runs report all that they make. But files also go when they are pruned or deleted, and come when a command such as
`detslice compare` rebuilds them, or when Dagster's database is new.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import dagster as dg

from dagster_detslice.defs import checks
from dagster_detslice.defs.describe import Metadata
from dagster_detslice.defs.keys import EVALUATIONS, STORED_STAGES, Naming, assets_of
from dagster_detslice.execution import runs
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.tables import TABLES
from detslice.project.state import NightState
from detslice.store.folder import REQUESTS, Store
from detslice.store.history import History

SECONDS_BETWEEN_LOOKS = 60
MOST_REPORTED = 1000  # in one look, since a tick is cut off after a minute
_PAGE = 500
_ASSETS = [asset for stage in STORED_STAGES for asset in assets_of(stage)]


def stored_assets(store: Store, naming: Naming) -> dg.SensorDefinition:
    @dg.sensor(
        name="stored_assets",
        minimum_interval_seconds=SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Show an asset as materialized exactly when its files are there. It starts no runs.",
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        if runs.under_way(context.instance, store):
            return dg.SkipReason("A run is under way, and reports for itself.")
        gone, found = forget_gone(context.instance, store, naming), report_found(context.instance, store, naming)
        return dg.SkipReason(f"{gone:,} materializations were gone, and {found:,} were found.")

    return tick


def forget_gone(instance: dg.DagsterInstance, store: Store, naming: Naming) -> int:
    """Stop showing the partitions whose files are gone. Returns how many those were."""
    shown = {asset: instance.get_materialized_partitions(naming.key(asset)) for asset in _ASSETS}
    nights, forgotten = _nights(store), 0  # in this order, so that what a run makes meanwhile is not taken for gone
    for asset, partitions in shown.items():
        if gone := {night.id for night in nights if night.id in partitions and not _exists(night, asset)}:
            _forget(instance, naming, asset, gone)
            forgotten += len(gone)
    return forgotten


def report_found(instance: dg.DagsterInstance, store: Store, naming: Naming) -> int:
    """Show the partitions of complete nights whose files are there. Returns how many were not shown yet."""
    nights = [night for night in _nights(store) if night.is_complete]
    unshown = list(islice(_unshown(instance, nights, naming), MOST_REPORTED))
    instance.add_dynamic_partitions(str(EVALUATIONS.name), sorted({night.id for night, _ in unshown}))
    for night, asset in unshown:
        metadata: Metadata = {
            "path": dg.MetadataValue.path(str(_path(night, asset))),
            "note": "It was found in the folder.",
        }
        instance.report_runless_asset_event(dg.AssetMaterialization(naming.key(asset), None, metadata, night.id))
    return len(unshown)


def _unshown(
    instance: dg.DagsterInstance, nights: list[NightState], naming: Naming
) -> Iterator[tuple[NightState, str]]:
    for asset in _ASSETS:
        stored = [night for night in nights if _exists(night, asset)]
        shown = instance.get_materialized_partitions(naming.key(asset))
        yield from ((night, asset) for night in stored if night.id not in shown)


def _nights(store: Store) -> list[NightState]:
    snapshot, nights = store.snapshot(), []
    history = History(snapshot)
    for name in sorted(snapshot.names(REQUESTS)):
        with suppress(InputError):  # not a request that this release can read
            nights.append(NightState.open(snapshot, name.removesuffix(".json"), history))
    return nights


def _exists(night: NightState, asset: str) -> bool:
    return night.store.has(asset, night.id) if asset in TABLES else night.place(asset).exists()


def _path(night: NightState, asset: str) -> Location:
    return night.store.file(asset, night.id) if asset in TABLES else night.place(asset).path


def _forget(instance: dg.DagsterInstance, naming: Naming, asset: str, gone: set[str]) -> None:
    """Dagster can wipe only a whole asset. So the other partitions' latest events are then reported again."""
    key = naming.key(asset)
    events: list[dg.AssetMaterialization | dg.AssetCheckEvaluation] = [*_latest_materializations(instance, key)]
    for spec in checks.specs(naming, asset):
        events += _latest_evaluations(instance, spec.key)
    instance.wipe_assets([key])
    for event in events:
        if event.partition not in gone:
            instance.report_runless_asset_event(event)


def _latest_materializations(instance: dg.DagsterInstance, key: dg.AssetKey) -> list[dg.AssetMaterialization]:
    """Each partition's, oldest first."""
    latest: dict[str | None, dg.AssetMaterialization] = {}
    cursor, has_more = None, True
    while has_more:
        page = instance.fetch_materializations(key, _PAGE, cursor)  # newest first
        for record in page.records:
            if record.asset_materialization:
                latest.setdefault(record.partition_key, record.asset_materialization)
        cursor, has_more = page.cursor, page.has_more
    return list(reversed(latest.values()))


def _latest_evaluations(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> list[dg.AssetCheckEvaluation]:
    """The same for a check, without their links to the materializations that are wiped."""
    latest: dict[str | None, dg.AssetCheckEvaluation] = {}
    cursor = None
    while page := instance.event_log_storage.get_asset_check_execution_history(key, _PAGE, cursor):
        for record in page:
            if isinstance(record.evaluation, dg.AssetCheckEvaluation):  # and not one that was only planned
                latest.setdefault(record.partition, checks.for_partition(record.evaluation, record.partition))
        cursor = page[-1].id
    return list(reversed(latest.values()))
