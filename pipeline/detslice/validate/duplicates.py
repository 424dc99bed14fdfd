"""Rows that repeat an earlier row exactly, found while the rows stream by."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_COLUMNS = ("image", "label", "x", "y", "w", "h", "score", "mask", "points")


class Duplicates:
    """Keeps a 64-bit hash of each row. Among 50 million rows, two share one by chance once in 15,000 files."""

    def __init__(self) -> None:
        self._hashes: list[NDArray[np.uint64]] = []

    def add(self, rows: pl.DataFrame) -> None:
        self._hashes.append(_hashes(rows).to_numpy())

    def count(self) -> int:
        hashes = np.concatenate([np.empty(0, np.uint64), *self._hashes])
        hashes.sort()
        return int(np.count_nonzero(hashes[1:] == hashes[:-1]))

    def add_new(self, rows: pl.DataFrame) -> pl.Series:
        """Which rows are the first of their kind. Only those are added, so this cannot be mixed with `add`."""
        hashes = _hashes(rows)
        is_new = hashes.is_first_distinct().to_numpy(writable=True)
        own = hashes.to_numpy()
        order = own.argsort()
        for earlier in filter(len, self._hashes):
            is_new[order] &= earlier.take(earlier.searchsorted(own[order]), mode="clip") != own[order]
        self._hashes.append(np.sort(own[is_new]))
        return pl.Series(is_new)


def _hashes(rows: pl.DataFrame) -> pl.Series:
    return pl.DataFrame([rows[name] for name in _COLUMNS if name in rows]).hash_rows()
