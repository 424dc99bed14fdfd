"""Query one table over the nights."""

import os

import polars as pl

from detslice.model.errors import InputError
from detslice.model.tables import PRUNED_TABLES, TABLES
from detslice.model.wording import some
from detslice.store.folder import Store
from detslice.store.history import History
from detslice.store.snapshot import Snapshot


def scan(results: str | os.PathLike[str], table: str) -> pl.LazyFrame:
    """One table's rows for the complete evaluations, the newest for each dataset, model and date.

    Raises `InputError` if one of those nights has lost its file, since a trend would hide the gap.
    """
    if table not in TABLES:
        raise InputError(f"There is no table '{table}'. The tables are {', '.join(TABLES)}.")
    store = Snapshot(Store(results))
    if not store.root.is_dir():
        raise InputError(f"{store.root} does not exist.")
    nights = History(store).current
    wanted = set(nights["evaluation"])
    rules = nights.select("evaluation", "rules_version").rows()
    owing = (evaluation for evaluation, version in rules if TABLES[table].is_stored_under(version))
    absent = sorted(evaluation for evaluation in owing if not store.has(table, evaluation))
    if lost := [night for night in absent if table not in PRUNED_TABLES or not store.is_pruned(night)]:
        raise InputError(
            f"{store.root / table} has lost the file of {some(lost, 3, width=300)}. "
            "`detslice run`, or the same `detslice evaluate` again, rebuilds it."
        )
    stems = [stem for stem in store.stems(table) if stem.partition("+")[0] in wanted]
    return store.scan(table, *stems) if stems else TABLES[table].stored_schema.to_frame().lazy()
