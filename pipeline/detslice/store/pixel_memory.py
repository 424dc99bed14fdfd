"""A results folder's memory of measured pixels: one file for each image folder, which all nights share."""

import hashlib
from contextlib import suppress

import polars as pl

from detslice.model.paths import Location
from detslice.model.pixels import MEASURED_REGIONS
from detslice.store import damage
from detslice.store.folder import Store, scan_files


class StoredMemory:
    def __init__(self, store: Store, version: int, *, writable: bool) -> None:
        """`version` is that of the measures' formulas."""
        self._store, self._version, self._writable = store, version, writable

    def recall(self, folder: str) -> pl.DataFrame:
        with suppress(*damage.SIGNS):  # there is none yet, or the next `keep` will replace it
            return scan_files([self._file(folder)]).select(MEASURED_REGIONS.names()).collect()
        return MEASURED_REGIONS.to_frame()

    def keep(self, folder: str, regions: pl.DataFrame) -> None:
        if self._writable:
            with self._store.writing(self._file(folder)) as partial:
                regions.write_parquet(partial)

    def _file(self, folder: str) -> Location:
        digest = hashlib.sha256(ascii([folder, self._version]).encode()).hexdigest()[:32]
        return self._store.cache / "pixels" / f"{digest}.parquet"
