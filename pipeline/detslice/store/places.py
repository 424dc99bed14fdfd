"""A place: where one stage's value is kept for one night."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.paths import Location
from detslice.model.report import Report
from detslice.model.tables import TABLES, VERDICT_TABLES
from detslice.model.verdict import Verdict
from detslice.store import format1
from detslice.store.bundles import Bundle
from detslice.store.codecs import CODECS
from detslice.store.folder import CATALOGS, REPORTS, Store
from detslice.store.receipts import DecidedBy, Receipt, read_receipt, remove_receipt, write_receipt


class Keys(NamedTuple):
    """The columns that say which night a stored row belongs to."""

    dataset: str
    model: str
    date: datetime.date
    evaluation: str


class Place(ABC):
    @property
    @abstractmethod
    def path(self) -> Location: ...

    @abstractmethod
    def exists(self) -> bool:
        """Whether its files are there."""

    def is_current(self) -> bool:
        """Whether they hold what would be computed now. For most places, their name already says so."""
        return self.exists()

    @abstractmethod
    def load(self) -> Any: ...

    @abstractmethod
    def save(self, value: Any) -> None: ...


class BundlePlace(Place):
    def __init__(self, bundle: Bundle, makes: type, before_commit: Callable[[], None] | None = None) -> None:
        """`before_commit` may raise, and the value is then not kept."""
        self.bundle, self._codec, self._before_commit = bundle, CODECS[makes], before_commit

    @property
    def path(self) -> Location:
        return self.bundle.folder

    def exists(self) -> bool:
        return self.bundle.exists()

    def load(self) -> Any:
        return self._codec.read(self.bundle, self.bundle.open())

    def save(self, value: Any) -> None:
        about = self._codec.write(self.bundle, value)
        if self._before_commit:
            self._before_commit()
        self.bundle.commit(about)


class CatalogPlace(BundlePlace):
    """A night of format 1 has its catalog elsewhere until the folder is migrated."""

    def __init__(self, store: Store, evaluation: str) -> None:
        super().__init__(Bundle(store, CATALOGS, evaluation), Catalog)
        self._store, self._evaluation = store, evaluation

    def exists(self) -> bool:
        return self.bundle.exists() or format1.wrote(self._store, "images", self._evaluation)

    def load(self) -> Any:
        return super().load() if self.bundle.exists() else format1.catalog(self._store, self._evaluation)


class TablePlace(Place):
    def __init__(self, store: Store, table: str, keys: Keys, stem: str | None = None) -> None:
        self._store, self._table, self._keys, self._stem = store, table, keys, stem or keys.evaluation

    @property
    def path(self) -> Location:
        return self._store.file(self._table, self._stem)

    def exists(self) -> bool:
        return self._store.has(self._table, self._stem)

    def load(self) -> pl.LazyFrame:
        self._store.footer(self.path)  # refuses a file from a newer release
        return self._store.scan(self._table, self._stem).select(TABLES[self._table].schema.names())

    def save(self, value: pl.DataFrame | Iterable[pl.DataFrame]) -> None:
        table = TABLES[self._table]
        keys = {name: pl.lit(key) for name, key in self._keys._asdict().items()}
        pieces = (rows.with_columns(**keys).select(table.stored_schema.names()) for rows in table.pieces(value))
        # Another pair's comparison is written outside any run, and so has no work in progress to lie in.
        self._store.write_table(self.path, pieces, self._stem if self._stem == self._keys.evaluation else None)


class ReceiptedTablePlace(TablePlace):
    """A table that also depends on something that the evaluation id leaves out."""

    def __init__(self, store: Store, table: str, keys: Keys, decided_by: DecidedBy) -> None:
        super().__init__(store, table, keys)
        self._decided_by = decided_by

    def is_current(self) -> bool:
        receipt = read_receipt(self._store, self._stem, self._table) if self.exists() else None
        return receipt is not None and receipt.decided_by == self._decided_by

    def save(self, value: pl.DataFrame | Iterable[pl.DataFrame]) -> None:
        remove_receipt(self._store, self._stem, self._table)
        super().save(value)
        write_receipt(self._store, self._stem, self._table, Receipt(decided_by=self._decided_by))


class VerdictPlace(Place):
    """The tables `comparisons` and `lost` of one pair, and their receipt. The receipt goes first and comes last."""

    def __init__(self, store: Store, keys: Keys, decided_by: Callable[[], DecidedBy], stem: str | None = None) -> None:
        self._store, self._decided_by, self.stem = store, decided_by, stem or keys.evaluation
        self.tables = {table: TablePlace(store, table, keys, stem) for table in VERDICT_TABLES}

    @property
    def path(self) -> Location:
        return self.tables["comparisons"].path

    def receipt(self) -> Receipt | None:
        return format1.any_verdict_receipt(self._store, self.stem)

    def exists(self) -> bool:
        return all(table.exists() for table in self.tables.values())

    def is_current(self) -> bool:
        receipt = self.receipt() if self.exists() else None
        return receipt is not None and receipt.decided_by == self._decided_by()

    def load(self) -> Verdict:
        receipt = self.receipt()
        assert receipt is not None
        fields: dict[str, Any] = {name: table.load().collect() for name, table in self.tables.items()}
        return Verdict(**fields, **receipt.about)

    def save(self, value: Verdict) -> None:
        receipt = Receipt(decided_by=self._decided_by(), about=value.about())
        remove_receipt(self._store, self.stem, "verdict")
        for name, table in self.tables.items():
            table.save(getattr(value, name))
        write_receipt(self._store, self.stem, "verdict", receipt)

    def remove(self) -> None:
        remove_receipt(self._store, self.stem, "verdict")
        for table in self.tables.values():
            table.path.unlink(missing_ok=True)


class ReportPlace(Place):
    def __init__(self, store: Store, evaluation: str, decided_by: Callable[[], DecidedBy]) -> None:
        self._store, self._evaluation, self._decided_by = store, evaluation, decided_by

    @property
    def path(self) -> Location:
        return self._store.report(self._evaluation)

    def exists(self) -> bool:
        return self._store.holds(REPORTS, f"{self._evaluation}.html")

    def is_current(self) -> bool:
        receipt = read_receipt(self._store, self._evaluation, "report") if self.exists() else None
        return receipt is not None and receipt.decided_by == self._decided_by()

    def load(self) -> Report:
        return Report(self.path.read_text(encoding="utf-8"))

    def save(self, value: Report) -> None:
        remove_receipt(self._store, self._evaluation, "report")
        self._store.write_text(self.path, value.html, self._evaluation)
        write_receipt(
            self._store,
            self._evaluation,
            "report",
            Receipt(decided_by=self._decided_by(), about={"failed_floors": value.failed_floors}),
        )
