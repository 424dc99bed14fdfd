"""Thin old evaluations down to their slice history."""

import datetime
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, listed
from detslice.model.tables import PRUNED_TABLES
from detslice.model.verdict import Baseline
from detslice.project.state import RESTORED, SHARED_STAGES, NightState
from detslice.store.baselines import run_names
from detslice.store.folder import SHARED, WORK, Store, remove_tree
from detslice.store.history import History

ABANDONED_DAYS = 7


class Prunable(NamedTuple):
    paths: list[Location]
    nights: set[str]  # that do not stay whole, also those that were pruned before


def prunable(store: Store, keep: int, pinned: Collection[str] = ()) -> Prunable:
    """What may go when each model keeps its last `keep` nights whole. `pinned` ids and MODEL@DATE names stay."""
    history = History(store)
    from_end = pl.int_range(pl.len()).reverse().over("dataset", "model")
    pinned = [name for text in pinned for name in run_names(history, text)]
    named = pl.format("{}@{}", "model", "date").is_in(pinned)
    kept = {*history.current.filter((from_end < keep) | named)["evaluation"], *history.complete.intersection(pinned)}
    kept_nights = _states(store, kept, history)
    # So that every night that stays can be compared again, its baseline keeps its matches, or else its tables.
    runs = {run for night in kept_nights if isinstance(night.baseline, Baseline) for run in night.baseline.runs}
    baselines = _states(store, runs - kept, history)
    kept |= {night.id for night in baselines if not night.has(*RESTORED)}
    old = [evaluation for evaluation in history.every["evaluation"] if evaluation not in kept]
    files = [
        path for night in old for path in (*(store.file(table, night) for table in PRUNED_TABLES), store.report(night))
    ]
    shared = _shared(store, kept_nights, baselines, _states(store, old, history))
    work = [
        parent / name
        for parent in (store.root / WORK, store.cache / "labels", store.cache / "images")
        for name in listed(parent)
    ]
    return Prunable([*(path for path in files if path.exists()), *shared, *filter(_is_abandoned, work)], set(old))


def _states(store: Store, evaluations: Iterable[str], history: History) -> list[NightState]:
    states = []
    for evaluation in evaluations:
        with suppress(InputError):  # it has no request, and so names no shared stage
            states.append(NightState.open(store, evaluation, history))
    return states


def _shared(store: Store, kept: list[NightState], baselines: list[NightState], old: list[NightState]) -> list[Location]:
    """The shared stages that only old nights use, or that nobody has used for a week."""
    in_use = {state.place(name).path for state in kept for name in SHARED_STAGES}
    in_use |= {state.place(name).path for state in baselines for name in RESTORED}
    of_old_nights = {state.place(name).path for state in old for name in SHARED_STAGES}
    parents = [store.root / SHARED / name for name in SHARED_STAGES]
    folders = [parent / name for parent in parents for name in sorted(listed(parent)) if "." not in name]
    return [path for path in folders if path not in in_use and (path in of_old_nights or _is_abandoned(path))]


def _is_abandoned(folder: Location) -> bool:
    """Nothing has written to it for a week. A later run would redo it."""
    horizon = time.time() - datetime.timedelta(days=ABANDONED_DAYS).total_seconds()
    return all(path.stat().st_mtime < horizon for path in every_file(folder) or [folder])


def remove(paths: list[Location]) -> None:
    for path in paths:
        if path.is_dir():
            path.with_name(f"{path.name}.json").unlink(missing_ok=True)  # a bundle's manifest goes first
            remove_tree(path)
        else:
            path.unlink(missing_ok=True)


def every_file(path: Location) -> list[Location]:
    return [inner for inner in path.rglob("*") if inner.is_file()] if path.is_dir() else [path]
