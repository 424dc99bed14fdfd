"""An evaluation's tables as attributes."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.shapes import BOX
from detslice.model.tables import OBJECT_TABLES, PRUNED_TABLES, TABLES, VERDICT_TABLES

OWN_TABLES = [name for name in TABLES if name not in ("evaluations", *VERDICT_TABLES)]


class _Table:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.__doc__ = TABLES[name].row

    def __get__(self, evaluation: "Evaluation", owner: type) -> pl.DataFrame:
        return self if evaluation is None else evaluation.table(self.name)


class Evaluation:
    """Every attribute below is a polars DataFrame, as docs/tables.md describes it."""

    summary, slices, slice_ap = _Table(), _Table(), _Table()
    by_class, by_size, by_occlusion, by_threshold = _Table(), _Table(), _Table(), _Table()
    errors, confusions, thresholds, calibration = _Table(), _Table(), _Table(), _Table()
    weak_slices, false_pockets, label_mistakes = _Table(), _Table(), _Table()
    targets, predictions, images, pixels, rejected = _Table(), _Table(), _Table(), _Table(), _Table()
    shapes, joint_errors = _Table(), _Table()

    def __init__(self, catalog: Catalog, scan: Callable[[str], pl.LazyFrame], id: str | None = None) -> None:
        self.catalog, self.id = catalog, id
        self._scan = scan
        self._collected: dict[str, pl.DataFrame] = {}

    def scan(self, name: str) -> pl.LazyFrame:
        """That table, for a query that needs only a part of it."""
        if name not in OWN_TABLES:
            raise InputError(f"An evaluation has no table '{name}'. Its tables are {', '.join(OWN_TABLES)}.")
        return self._scan(name)

    @property
    def object_tables(self) -> tuple[str, ...]:
        """Those that have rows for its objects."""
        return OBJECT_TABLES if self.catalog.facts.shape == BOX else PRUNED_TABLES

    def with_tables(self, tables: Mapping[str, pl.LazyFrame]) -> "Evaluation":
        """The same evaluation, with those in place of its own."""
        return Evaluation(self.catalog, lambda name: tables[name] if name in tables else self.scan(name), self.id)

    def at_score(self, score: float) -> "Evaluation":
        """For its per-object tables: the same evaluation, with that as the operating score of every class."""
        settings = self.catalog.settings.model_copy(update={"score": score, "deployed": {}})
        return Evaluation(replace(self.catalog, settings=settings), self.scan, self.id)

    def table(self, name: str) -> pl.DataFrame:
        if name not in self._collected:
            self._collected[name] = self.scan(name).collect()
        return self._collected[name]
