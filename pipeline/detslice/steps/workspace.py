"""One evaluation's place in a results folder."""

from collections.abc import Iterable
from functools import cached_property

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.paths import Location
from detslice.model.tables import TABLES
from detslice.result import Result
from detslice.store.folder import Store
from detslice.store.request import Request
from detslice.store.stored import load_catalog, open_result


class Workspace:
    def __init__(self, results: Store, evaluation: str) -> None:
        self.results, self.id = results, evaluation
        self.request = Request.load(results, evaluation)
        self.work = results.work(evaluation)

    @cached_property
    def catalog(self) -> Catalog:
        """Once `images` is published."""
        return load_catalog(self.results, self.id)

    @cached_property
    def result(self) -> Result:
        """Once `targets` and `predictions` are published, too."""
        return open_result(self.results, self.id, self.request.device)

    def has(self, *tables: str) -> bool:
        return all(self.results.file(table, self.id).exists() for table in tables)

    def keyed(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        keys = {name: pl.lit(getattr(self.request, name)) for name in ("dataset", "model", "date")}
        rows = TABLES[table].conform(rows).with_columns(**keys, evaluation=pl.lit(self.id))
        return rows.select(TABLES[table].stored_schema.names())

    def publish(self, table: str, parts: Iterable[pl.DataFrame], extra: str = "") -> None:
        """A table that exists is never written again."""
        if not self.has(table):
            keyed = (self.keyed(table, rows) for rows in parts)
            self.results.write_table(self.results.file(table, self.id), keyed, self.id, extra)

    def write_work(self, path: Location, rows: pl.DataFrame) -> None:
        with self.results.writing(path, self.id) as partial:
            # Small row groups let a later step skip straight to its images or classes.
            rows.write_parquet(partial, compression="lz4", row_group_size=1 << 15)
