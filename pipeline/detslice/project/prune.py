"""Thin old evaluations down to their slice history."""

import datetime
import time
from collections.abc import Collection

import polars as pl

from detslice.model.paths import Location
from detslice.store.folder import Store, remove_tree
from detslice.store.scan import current, evaluations

PER_OBJECT = ("predictions", "targets")
ABANDONED_DAYS = 7


def prunable(results: Store, keep: int, pinned: Collection[str] = ()) -> list[Location]:
    """What may go when each model keeps its last `keep` nights whole. `pinned` ids and MODEL@DATE names stay."""
    from_end = pl.int_range(pl.len()).reverse().over("dataset", "model")
    named = pl.format("{}@{}", "model", "date").is_in(list(pinned))
    kept = {*current(results).filter((from_end < keep) | named)["evaluation"], *pinned}
    old = [evaluation for evaluation in evaluations(results)["evaluation"] if evaluation not in kept]
    files = [results.file(table, evaluation) for evaluation in old for table in PER_OBJECT]
    files += map(results.report, old)
    return [path for path in files if path.exists()] + _leftovers(results)


def _leftovers(results: Store) -> list[Location]:
    """Work in progress and cached labels that nothing has written to for a week. A later run redoes them."""
    horizon = time.time() - datetime.timedelta(days=ABANDONED_DAYS).total_seconds()
    parents = [folder for folder in (results.root / "_work", results.cache / "labels") if folder.is_dir()]
    folders = [folder for parent in parents for folder in parent.iterdir()]
    return [f for f in folders if all(path.stat().st_mtime < horizon for path in files_under(f) or [f])]


def remove(paths: list[Location]) -> None:
    for path in paths:
        remove_tree(path) if path.is_dir() else path.unlink(missing_ok=True)


def files_under(path: Location) -> list[Location]:
    return [inner for inner in path.rglob("*") if inner.is_file()] if path.is_dir() else [path]
