"""The partitions. Each is one night, whichever of its evaluations stands for it, and they are kept in date order."""

from collections.abc import Iterable

import dagster as dg

from dagster_detslice.defs.keys import NIGHTS
from detslice.model.night_key import NightKey
from detslice.store.folder import REQUESTS, Store

_NAME = str(NIGHTS.name)


def listed(instance: dg.DagsterInstance) -> list[str]:
    return list(instance.get_dynamic_partitions(_NAME))


def add(instance: dg.DagsterInstance, nights: Iterable[NightKey]) -> None:
    if new := set(map(str, nights)).difference(listed(instance)):
        instance.add_dynamic_partitions(_NAME, sorted(new))


def tidy(instance: dg.DagsterInstance, store: Store) -> None:
    """Only while no run is under way, as that would miss its partition for a moment.

    Dagster lists partitions as they were added, so those after a late night are added again. Their events stay. The
    partitions that release 0.1.0 named by an evaluation's id go.
    """
    keys, requests = listed(instance), store.names(REQUESTS)
    wanted = sorted(key for key in keys if f"{key}.json" not in requests)
    in_place = next((position for position, key in enumerate(wanted) if key != keys[position]), len(wanted))
    for key in keys[in_place:]:
        instance.delete_dynamic_partition(_NAME, key)
    if wanted[in_place:]:
        instance.add_dynamic_partitions(_NAME, wanted[in_place:])
