"""A slice that the search looks at, and its items."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from detslice.explain.contrast import Codes, Contrast, Mask, comparable_share, contrast
from detslice.explain.factors import CLASS, DIMENSIONS, Factor, Items, Key, Value
from detslice.model.slice_keys import ALL, SLICE_KEY


@dataclass(frozen=True, eq=False)
class Candidate:
    items: Items
    factor: Factor
    value: Value
    within: dict[int, int]  # its code in each of DIMENSIONS that it is crossed with
    screened_z: float  # as if items were independent
    weight: float  # its share of the false discoveries, up to a factor that all have in common

    @property
    def promise(self) -> float:
        """Lower is better: the logarithm of its screened p-value over its weight."""
        return float(log_ndtr(-self.screened_z)) - math.log(self.weight)

    @property
    def key(self) -> Key:
        within = {DIMENSIONS[each]: self.items.names[each][code] for each, code in self.within.items()}
        return dict.fromkeys(SLICE_KEY, ALL) | within | self.value.key

    def contrast(self, strata: list[Codes]) -> Contrast:
        """`strata` has those for each depth of a factor."""
        rows, inside = self.rows()
        stratum = strata[self.factor.depth][rows]
        return contrast(self.items.failed[rows], inside, stratum - stratum.min(), self.items.unit[rows])

    def comparable_share(self) -> float:
        """Of its items, those whose class and size also occur outside it."""
        rows, inside = self.rows()
        return comparable_share(inside, self.items.coarse_strata[self.factor.depth][rows])

    def rows(self) -> tuple[slice | Codes, Mask]:
        """The items that it is compared within, and which of those it holds."""
        dimensions, factor = self.items.dimensions, self.factor
        span = slice(0, len(self.items.failed))
        if CLASS in self.within:  # a class's items lie together
            span = slice(*np.searchsorted(dimensions[CLASS], [self.within[CLASS], self.within[CLASS] + 1]))
        conditions = [dimensions[each][span] == code for each, code in self.within.items() if each != CLASS]
        if factor.has_unmeasured:
            conditions.append(factor.codes[span] >= factor.first_measured)
        rows = span.start + np.flatnonzero(np.logical_and.reduce(conditions)) if conditions else span
        codes = factor.codes[rows]
        return rows, (codes >= self.value.first) & (codes < self.value.stop)

    def levels(self) -> Codes:
        """What items must agree in for it to be allowed for: being inside it, or for a reason how far out they lie.

        Where recall falls steadily with darkness, one cut would leave enough for each companion of darkness to show.
        """
        levels = np.zeros(len(self.items.failed), dtype=np.int64)
        rows, inside = self.rows()
        levels[rows] = self.factor.codes[rows] - self.factor.first_measured if self.factor.is_reason else inside
        return levels

    def is_part_of(self, other: "Candidate") -> bool:
        """Whether it is the same cause, in fewer classes, sizes or levels of occlusion."""
        is_same_cause = self.factor is other.factor and (self.factor.is_reason or self.value == other.value)
        return is_same_cause and other.within.items() <= self.within.items()
