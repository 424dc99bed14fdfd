"""Keep what Dagster shows as materialized equal to what the results folder holds.

Runs report all that they make. But files also go when they are pruned or deleted, and come when a command such as
`detslice compare` rebuilds them, or when Dagster's database is new. And an earlier evaluation stands for its night
again, without a run, when its inputs or settings come back.
"""

import hashlib
import time
from collections import defaultdict
from contextlib import suppress
from graphlib import TopologicalSorter

import dagster as dg

from dagster_detslice.defs import checks, describe, partitions, predict
from dagster_detslice.defs.asking import Setup
from dagster_detslice.defs.assets import dependencies
from dagster_detslice.defs.keys import STORED_STAGES, Naming, assets_of
from dagster_detslice.execution import dead_runs, runs
from detslice.model.errors import InputError
from detslice.model.night_key import NightKey
from detslice.model.tables import TABLES
from detslice.project.lookout import TICK_SECONDS
from detslice.project.night import Night
from detslice.project.pending import wanted_stages
from detslice.project.predicting import PREDICT_ASSET
from detslice.project.state import SHARED_STAGES, NightState
from detslice.store import damage, predicted
from detslice.store.folder import PREDICTED, SHARED, Store
from detslice.store.history import History
from detslice.store.snapshot import CopyingSnapshot

SECONDS_BETWEEN_LOOKS = 60
_PAGE = 500
# A run that only judges a night again leaves this asset alone, so its time tells when the whole night was last shown.
_WITNESS = "images"
_STAGE_OF = {asset: stage for stage in STORED_STAGES for asset in assets_of(stage)}
# Each after those that it depends on, or Dagster would call it out of date.
_ORDER = TopologicalSorter({stage: dependencies(stage) for stage in STORED_STAGES}).static_order()
_ASSETS = [asset for stage in _ORDER for asset in assets_of(stage)]


def stored_assets(setup: Setup) -> dg.SensorDefinition:
    store, naming = setup.store, setup.naming

    @dg.sensor(
        name="stored_assets",
        minimum_interval_seconds=SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Show an asset as materialized exactly when its files are there. It starts no runs.",
    )
    def tick(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        instance, snapshot = context.instance, CopyingSnapshot(store)
        dead_runs.close(instance, store)
        if runs.under_way(instance):
            return dg.SkipReason("A run is under way, and reports for itself.")
        shared = [f"{SHARED}/{stage}" for stage in SHARED_STAGES]
        of_checkpoints = [f"{PREDICTED}/{name}" for name in sorted(snapshot.names(PREDICTED))]
        last_event = instance.event_log_storage.get_maximum_record_id()
        both_sides = [snapshot.outline(*shared, *of_checkpoints), last_event, partitions.listed(instance)]
        outline = hashlib.sha256(repr(both_sides).encode()).hexdigest()
        if outline == context.cursor:
            return dg.SkipReason("Nothing has changed.")
        gone, found = bring_up_to_date(instance, store, naming)
        context.update_cursor(outline)
        return dg.SkipReason(f"{gone:,} materializations were gone, and {found:,} were found.")

    return tick


def bring_up_to_date(instance: dg.DagsterInstance, store: Store, naming: Naming) -> tuple[int, int]:
    """Returns how many materializations were gone, and how many were found. It may leave some for the next call."""
    deadline = time.time() + TICK_SECONDS
    shown = {asset: instance.get_materialized_partitions(naming.key(asset)) for asset in _ASSETS}
    nights = _complete_nights(store)  # in this order, so that what a run makes meanwhile is not taken for gone
    partitions.add(instance, (night.request.night for night in nights.values()))
    if not runs.under_way(instance):
        partitions.tidy(instance, store)
    stored = {key: [asset for asset in _ASSETS if _exists(night, asset)] for key, night in nights.items()}

    forgotten, found = _bring_predicted_up_to_date(instance, store, naming, nights)
    for asset in _ASSETS:
        if gone := {key for key in shown[asset] & nights.keys() if asset not in stored[key]}:
            _forget(instance, naming, asset, gone)
            forgotten += len(gone)
    for key in sorted(nights):  # the UI leads with the check that was reported last
        is_stale = _shows_another_evaluation(instance, naming, nights[key])
        unshown = [asset for asset in stored[key] if is_stale or key not in shown[asset]]
        if unshown and time.time() < deadline:
            _report(instance, naming, Night(nights[key], writable=False), unshown)
            found += len(unshown)
    return forgotten, found


def _bring_predicted_up_to_date(
    instance: dg.DagsterInstance, store: Store, naming: Naming, nights: dict[str, NightState]
) -> tuple[int, int]:
    """The same for the predictions that came from checkpoints."""
    key, gone, found = naming.key(PREDICT_ASSET), set[str](), 0
    shown = instance.get_materialized_partitions(key)
    of_model: dict[tuple[str, str], list[NightKey]] = defaultdict(list)
    for night in nights.values():
        if predicted.is_predicted(store, night.request.predictions.path):
            of_model[night.request.dataset, night.request.model].append(night.request.night)
    for (dataset, model), own in of_model.items():
        stored = predicted.stored(store, dataset, model)
        gone |= shown.intersection(str(each) for each in own if each.date not in stored)
        for each in own:
            if each.date in stored and str(each) not in shown:
                metadata = predict.metadata(stored[each.date])
                instance.report_runless_asset_event(dg.AssetMaterialization(key, None, metadata, str(each)))
                found += 1
    if gone:
        _forget(instance, naming, PREDICT_ASSET, gone)
    return len(gone), found


def _complete_nights(store: Store) -> dict[str, NightState]:
    """By partition. One whose newest evaluation is not complete shows what that one's runs have made of it."""
    history, nights = History(CopyingSnapshot(store)), {}
    for key, evaluation in history.newest.items():
        if evaluation in history.complete:
            with suppress(InputError):  # it has no request that this release can read
                nights[str(key)] = NightState.open(history.store, evaluation, history)
    return nights


def _exists(night: NightState, asset: str) -> bool:
    return night.store.has(asset, night.id) if asset in TABLES else night.place(asset).exists()


def _shows_another_evaluation(instance: dg.DagsterInstance, naming: Naming, night: NightState) -> bool:
    revived_at = night.history.revived.get(night.id)
    if revived_at is None or wanted_stages(night):  # once its run is over, all can be shown
        return False
    partition = [str(night.request.night)]
    since = dg.AssetRecordsFilter(naming.key(_WITNESS), partition, after_timestamp=revived_at.timestamp())
    return not instance.fetch_materializations(since, 1).records


def _report(instance: dg.DagsterInstance, naming: Naming, night: Night, assets: list[str]) -> None:
    """A night that is pruned, or is waiting for a run, gets its figures but neither previews nor checks."""
    is_whole = not night.state.missing()
    for asset in assets:
        stage, shown, results = _STAGE_OF[asset], describe.whereabouts(night, asset), []
        with suppress(InputError, *damage.SIGNS):  # a damaged file is for the next run to name
            shown = describe.metadata(night, asset) if is_whole else describe.in_brief(night, asset)
            results = checks.of_stage(naming, night, stage) if is_whole and checks.specs(naming, asset) else []
        instance.report_runless_asset_event(describe.materialization(naming, night, stage, asset, shown))
        for result in results:
            instance.report_runless_asset_event(checks.for_partition(result, str(night.request.night)))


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
