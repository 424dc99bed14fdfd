"""Open a stored evaluation as a `Result`."""

import json
import os

import polars as pl

from detslice.model.catalog import Catalog, Facts
from detslice.model.errors import InputError
from detslice.model.tables import KEYS
from detslice.ops.tensors import pick_device
from detslice.outcomes import public
from detslice.result import Result
from detslice.store.folder import Store, metadata
from detslice.store.scan import find


def describe_catalog(catalog: Catalog) -> str:
    """What the `images` table carries in its metadata, so that the tables alone restore the catalog."""
    return json.dumps(
        {"classes": catalog.classes, "facts": catalog.facts.model_dump(mode="json", exclude_defaults=True)}
    )


def load_facts(described: str) -> tuple[list[str], Facts]:
    saved = json.loads(described)
    return saved["classes"], Facts.model_validate(saved["facts"])


def load_catalog(results: Store, evaluation: str) -> Catalog:
    classes, facts = load_facts(metadata(results.file("images", evaluation))[1])
    images = results.scan("images", evaluation).drop(*KEYS).collect()
    return public.catalog_from(images, classes, facts)


def open_result(results: Store, evaluation: str, device: str = "cpu") -> Result:
    def objects(table: str) -> pl.LazyFrame:
        if not results.file(table, evaluation).exists():
            raise InputError(
                f"The table `{table}` of {evaluation} was pruned. Evaluate its inputs again, or materialize it "
                "in the UI, to rebuild it."
            )
        return results.scan(table, evaluation)

    def ready(table: str) -> pl.LazyFrame | None:
        if table in ("targets", "predictions"):  # all other tables can be computed from these
            return objects(table)
        return results.scan(table, evaluation) if results.file(table, evaluation).exists() else None

    rows = public.Published(load_catalog(results, evaluation), objects, pick_device(device))
    return Result(rows, ready, evaluation)


def load(results: str | os.PathLike[str], name: str | None = None, *, dataset: str | None = None) -> Result:
    """A stored evaluation, by its id, by a model's name (its latest), or as MODEL@DATE. Default: the latest."""
    store = Store(results)
    return open_result(store, find(store, name, dataset))
