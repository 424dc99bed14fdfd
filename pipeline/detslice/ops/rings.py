"""Columns of polygons, in which each row has rings and each ring is x, y, x, y, ..., as flat arrays."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from detslice.ops.runs import Ints

Floats = NDArray[np.float64]
FEWEST_NUMBERS = 6  # of a ring that encloses anything


def _entries(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _lengths(lists: pl.Series) -> Ints:
    return lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()


class Lists(NamedTuple):
    """A column of lists of numbers. A null list is empty, and a null number is NaN."""

    numbers: Floats
    lengths: Ints

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        return cls(_entries(column).to_numpy(), _lengths(column))

    def in_points(self, width: int) -> Self:
        """Without any numbers that are left over, when so many make a point."""
        whole = self.lengths // width * width
        if np.array_equal(whole, self.lengths):
            return self
        ends = (self.lengths.cumsum() - self.lengths + whole).repeat(self.lengths)
        return self._replace(numbers=self.numbers[np.arange(len(ends)) < ends], lengths=whole)

    def column(self) -> pl.Series:
        return nested(pl.Series(self.numbers), self.lengths)

    def per_list(self, reduce: np.ufunc, values: NDArray[np.generic], width: int = 1) -> Floats:
        """NaN for an empty list. `values` has one entry for every `width` numbers."""
        reduced, is_filled = np.full(len(self.lengths), np.nan), self.lengths > 0
        reduced[is_filled] = reduce.reduceat(values, (self.lengths.cumsum() - self.lengths)[is_filled] // width)
        return reduced


def nested(values: pl.Series, lengths: Ints) -> pl.Series:
    """Lists of those lengths, from their values in a row."""
    starts = np.concatenate([[0], lengths.cumsum()])
    return pl.Series(pa.LargeListArray.from_arrays(starts, values.rechunk().to_arrow()))


def each_ring(polygons: pl.Series) -> tuple[Lists, Ints]:
    """All rings in a row, and how many each row has."""
    return Lists.of(_entries(polygons)), _lengths(polygons)


def enclosing(polygons: pl.Series) -> pl.Series:
    """Without the rings of fewer than three points. Tools leave such slivers beside an object's real parts."""
    if (_lengths(_entries(polygons)) >= FEWEST_NUMBERS).all():
        return polygons
    return polygons.list.filter(pl.element().list.len() >= FEWEST_NUMBERS)


def all_points(polygons: pl.Series) -> Lists:
    """Each row's rings as one list, without any x that has no y."""
    rings, counts = each_ring(polygons)
    rings = rings.in_points(2)
    numbers_before = np.concatenate([[0], rings.lengths.cumsum()])
    return Lists(rings.numbers, np.diff(numbers_before[counts.cumsum()], prepend=0))


def scaled(polygons: pl.Series, across: Floats, down: Floats) -> pl.Series:
    """By each row's two factors. Every ring has an even length."""
    rings, counts = each_ring(polygons)
    factors = np.stack([across, down], 1).repeat(counts, 0).repeat(rings.lengths // 2, 0)
    return nested(rings._replace(numbers=rings.numbers * factors.ravel()).column(), counts)


def has_odd_ring(polygons: pl.Series) -> NDArray[np.bool_]:
    """For each row."""
    rings, counts = each_ring(polygons)
    return np.bincount(np.arange(len(counts)).repeat(counts)[rings.lengths % 2 == 1], minlength=len(counts)) > 0


def is_placed(places: Floats) -> NDArray[np.bool_]:
    """For keypoints [N, 2]. Models put one that they have not found at 0, 0."""
    placed: NDArray[np.bool_] = (places[:, 0] != 0) | (places[:, 1] != 0)
    return placed
