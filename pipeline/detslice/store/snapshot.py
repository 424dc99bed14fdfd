"""Snapshots, in which each folder of the results is listed only once. They look over many nights, and make none."""

import hashlib
from functools import partial
from pathlib import Path

import polars as pl

from detslice.model.paths import Stamp, listing
from detslice.model.tables import FORMAT_VERSION, TABLES
from detslice.store import copies
from detslice.store.folder import ACCEPTED_NIGHTS, CACHE, CATALOGS, RECEIPTS, REPORTS, REQUESTS, REVIVED, Store

_WRITTEN_AGAIN = ("evaluations", REQUESTS, RECEIPTS, REVIVED)  # under the same name, with other content


class Snapshot(Store):
    is_snapshot = True

    def __init__(self, store: Store) -> None:
        self.root = store.root
        self._names: dict[str, set[str]] = {}

    def names(self, folder: str) -> set[str]:
        if folder not in self._names:
            self._names[folder] = super().names(folder)
        return self._names[folder]

    def holds(self, folder: str, name: str) -> bool:
        return name in self.names(folder)


class CopyingSnapshot(Snapshot):
    """For ticks. It reads the table `evaluations`, and an object store's other small files, from `copies`."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._listings: dict[str, dict[str, Stamp]] = {}
        self._contents: dict[str, dict[str, bytes]] = {}

    def names(self, folder: str) -> set[str]:
        if folder in _WRITTEN_AGAIN and folder not in self._names:
            self._names[folder] = set(self._listing(folder))
        return super().names(folder)

    def read_small(self, folder: str, name: str) -> bytes:
        place = self.root / folder
        if isinstance(place, Path):
            return super().read_small(folder, name)
        if folder not in self._contents and self.holds(folder, name):
            files = copies.rows(self._listing(folder), partial(copies.fetched, place), self._copies_of(folder))
            self._contents[folder] = dict(files.select("name", "content").rows())
        if name not in self._contents.get(folder, ()):
            raise FileNotFoundError(place / name)
        return self._contents[folder][name]

    def evaluations(self) -> pl.DataFrame:
        def read(names: list[str]) -> pl.DataFrame:
            rows = self.scan("evaluations", *(name.removesuffix(".parquet") for name in names))
            return rows.with_columns(name=pl.col("evaluation") + ".parquet").collect()

        files = {name: stamp for name, stamp in self._listing("evaluations").items() if name.endswith(".parquet")}
        return copies.rows(files, read, self._copies_of("evaluations")).drop("name", "version")

    def outline(self, *more_folders: str) -> str:
        """A digest that changes when a file of any night comes or goes, or one of the small ones is written again."""
        names = [sorted(self.names(folder)) for folder in (*TABLES, CATALOGS, REPORTS, ACCEPTED_NIGHTS, *more_folders)]
        versions = [sorted(stamp.version for stamp in self._listing(folder).values()) for folder in _WRITTEN_AGAIN]
        return hashlib.sha256(repr([names, versions]).encode()).hexdigest()

    def _listing(self, folder: str) -> dict[str, Stamp]:
        if folder not in self._listings:
            entries = listing(self.root / folder).items()
            self._listings[folder] = {name: each for name, each in entries if name[0] != "." and not each.is_folder}
        return self._listings[folder]

    def _copies_of(self, folder: str) -> Path:
        return self.local_folder / CACHE / "copies" / f"{folder}.{FORMAT_VERSION}"
