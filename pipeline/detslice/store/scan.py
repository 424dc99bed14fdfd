"""Query the stored tables of complete evaluations."""

import datetime
import os

import polars as pl

from detslice.model.errors import InputError
from detslice.model.tables import FORMAT_VERSION, TABLES
from detslice.model.wording import some
from detslice.store.folder import Store, scan_files

HISTORY_NIGHTS = 60  # in charts


def evaluations(results: Store) -> pl.DataFrame:
    """Every complete evaluation, oldest first."""
    files = results.files("evaluations")
    if not files:
        return TABLES["evaluations"].stored_schema.to_frame()
    rows = scan_files(files).collect()
    if (rows["format_version"] > FORMAT_VERSION).any():
        raise InputError(f"{results.root} holds results of a newer release. Upgrade detslice.")
    again = {path.name: datetime.datetime.fromisoformat(path.read_text()) for path in results.revivals()}
    revived = pl.col("evaluation").replace_strict(again, default=None, return_dtype=rows.schema["requested_at"])
    return rows.sort("date", pl.coalesce(revived, "requested_at"), "evaluation")


def revive(results: Store, evaluation: str) -> None:
    """Inputs or settings went back to what they were, so their evaluation is the newest again."""
    results.write_text(results.revival(evaluation), datetime.datetime.now(datetime.UTC).isoformat())


def current(results: Store) -> pl.DataFrame:
    """The newest complete evaluation for each dataset, model and date, oldest date first."""
    return evaluations(results).unique(["dataset", "model", "date"], keep="last", maintain_order=True)


def scan(results: str | os.PathLike[str], table: str) -> pl.LazyFrame:
    """One table's rows for the complete evaluations, the newest for each dataset, model and date."""
    if table not in TABLES:
        raise InputError(f"There is no table '{table}'. The tables are {', '.join(TABLES)}.")
    store = Store(results)
    if not store.root.is_dir():
        raise InputError(f"{store.root} does not exist.")
    wanted = set(current(store)["evaluation"])
    # A comparison's file is named after its candidate, then its baseline.
    files = [path for path in store.files(table) if path.stem.partition("+")[0] in wanted]
    return scan_files(files) if files else TABLES[table].stored_schema.to_frame().lazy()


def find(results: Store, name: str | None, dataset: str | None = None) -> str:
    """The id for an evaluation id, a model's name (its latest), MODEL@DATE, or nothing (the latest of all)."""
    every = evaluations(results)
    if name in every["evaluation"]:
        return str(name)
    if every.is_empty():
        raise InputError(f"{results.root} holds no complete evaluation. Name the folder with --results.")
    rows = every if dataset is None else every.filter(dataset=dataset)
    if name is not None:
        dated = pl.format("{}@{}", "model", "date") == name
        rows = rows.filter((pl.col("model") == name) | dated)
        if rows["dataset"].n_unique() > 1:
            raise InputError(f"'{name}' was evaluated on {some(rows['dataset'].unique().sort())}. Pass --dataset.")
    if rows.is_empty():
        raise InputError(
            f"{results.root} has no evaluation of {some(filter(None, [name, dataset]))}. Give a model's name "
            f"({some(every['model'].unique().sort(), 10)}), MODEL@DATE or an evaluation id."
        )
    return str(rows["evaluation"][-1])


def history(
    results: Store, table: str, dataset: str, model: str, until: datetime.date, evaluation: str
) -> pl.LazyFrame:
    """A model's rows for the nights before `until`, and those of `evaluation`, which may not be complete yet."""
    earlier = current(results).filter(pl.col("date") < until, dataset=dataset, model=model)["evaluation"]
    files = (results.file(table, name) for name in (*earlier.tail(HISTORY_NIGHTS), evaluation))
    return scan_files([path for path in files if path.exists()])
