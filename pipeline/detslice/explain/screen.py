"""Test all of a factor's slices at once, as if items were independent. That can only overstate the evidence."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from detslice.explain.candidates import Candidate
from detslice.explain.contrast import Codes, Mask, Numbers, independent, joint, z_of
from detslice.explain.factors import Factor, Items

VALUES_AT_ONCE = 16  # so that arrays of [strata, values] stay small


class Crossing(NamedTuple):
    """A factor, crossed with some of the dimensions before it.

    Its weight halves with each dimension, and its slices share that equally. So a thousand classes do not drown out a
    broad cause, and of two names for nearly the same items the plainer one wins.
    """

    weight: float
    candidates: list[Candidate]


def screen(items: Items, factor: Factor, least_z: float, most: int) -> Iterator[Crossing]:
    """Each crossing in which anything can be tested, with the best of its slices that reach `least_z`."""
    if not factor.values:
        return
    stratum = items.strata[factor.depth]
    groupings = _groupings(items, stratum, factor.depth)
    z_parts: list[list[Numbers]] = [[] for _ in groupings]
    for per_stratum in _per_stratum(items.failed, stratum, factor):
        for parts, groups in zip(z_parts, groupings, strict=True):
            size, excess, variance = groups.total(per_stratum)
            parts.append(np.where(size >= items.slicer.settings.min_targets, z_of(excess, variance), -np.inf))

    for groups, parts in zip(groupings, z_parts, strict=True):
        z = np.concatenate(parts, axis=1)  # [groups, values]
        weight, tested = 0.5 ** len(groups.dimensions), int(np.isfinite(z).sum())
        is_promising = z > least_z
        if factor.is_reason:  # its cuts hold each other, so only the best can be a finding
            is_promising &= np.arange(z.shape[1]) == z.argmax(1, keepdims=True)
        best_first = sorted(np.argwhere(is_promising).tolist(), key=lambda cell: -z[*cell])[:most]
        candidates = [
            Candidate(items, factor, factor.values[value], groups.codes(group), z[group, value], weight / tested)
            for group, value in best_first
        ]
        if tested:
            yield Crossing(weight, candidates)


class _Groups:
    """The strata, in groups that agree in some dimensions."""

    def __init__(self, items: Items, example: Codes, dimensions: tuple[int, ...]) -> None:
        """`example` is one item of each stratum."""
        self.dimensions = dimensions
        group = np.zeros_like(example)
        for dimension in dimensions:
            group = joint(group, items.dimensions[dimension][example])
        self._order = group.argsort(kind="stable")
        self._starts = np.searchsorted(group[self._order], np.arange(group.max() + 1))
        self._codes = {each: items.dimensions[each][example[self._order[self._starts]]] for each in dimensions}

    def total(self, per_stratum: Numbers) -> Numbers:
        """[..., strata, values], summed to [..., groups, values]."""
        return np.add.reduceat(per_stratum[..., self._order, :], self._starts, axis=-2)

    def codes(self, group: int) -> dict[int, int]:
        return {dimension: int(codes[group]) for dimension, codes in self._codes.items()}


def _groupings(items: Items, stratum: Codes, depth: int) -> list[_Groups]:
    """One for each set of the dimensions before that depth, without those in which all items agree."""
    example = np.zeros(int(stratum.max()) + 1, dtype=np.int64)
    example[stratum] = np.arange(len(stratum))
    varied = [each for each in range(depth) if np.ptp(items.dimensions[each][example])]
    return [_Groups(items, example, chosen) for size in range(len(varied) + 1) for chosen in combinations(varied, size)]


def _per_stratum(failed: Mask, stratum: Codes, factor: Factor) -> Iterator[Numbers]:
    """For a few of the factor's values at a time, the items, the excess and its variance: [3, strata, values]."""
    strata, codes = int(stratum.max()) + 1, factor.codes.astype(np.int64)
    if factor.has_unmeasured:
        is_measured = codes >= factor.first_measured
        failed, stratum, codes = failed[is_measured], stratum[is_measured], codes[is_measured]
    for start in range(0, len(factor.values), VALUES_AT_ONCE):
        first, stop = np.array([value[:2] for value in factor.values[start : start + VALUES_AT_ONCE]]).T
        # One column for each code from the lowest to the highest of these values, and one for all on either side.
        lowest, width = first.min(), stop.max() - first.min() + 2
        key = stratum * width + (codes - lowest + 1).clip(0, width - 1)
        items_below, failures_below = (
            np.bincount(chosen, minlength=strata * width).reshape(strata, width).cumsum(1)
            for chosen in (key, key[failed])
        )
        inside, failures = (
            below[:, stop - lowest] - below[:, first - lowest] for below in (items_below, failures_below)
        )
        yield np.stack([inside, *independent(items_below[:, -1:], failures_below[:, -1:], inside, failures)])
