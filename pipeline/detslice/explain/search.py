"""Search the slices for those whose items fail beyond chance, and list each cause once.

1. `_screen` tests every slice as if items were independent. That is quick, and can only overstate the evidence.
2. `_significant` tests the most promising ones by unit, and holds false discoveries to 5% of all that were screened.
3. `_listed` goes down those, and keeps one only if it still stands out among items that agree in the ones above it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from detslice.explain.contrast import Codes, Contrast, Mask, Numbers, contrast, independent, joint, z_of
from detslice.explain.factors import DIMENSIONS, Factor, Items, Key, Value, whole_key

FALSE_DISCOVERIES = 0.05
MOST_EXAMINED, MOST_LISTED = 500, 50
VALUES_AT_ONCE = 32  # so that arrays of [strata, values] stay small


@dataclass(frozen=True, eq=False)
class _Candidate:
    factor: Factor
    value: Value
    within: dict[int, int]  # its code in each of DIMENSIONS that it is crossed with
    screened_z: float
    weight: float  # its share of the false discoveries, up to a factor that all have in common

    @property
    def promise(self) -> float:
        """Lower is better: the logarithm of its p-value over its weight."""
        return float(log_ndtr(-self.screened_z)) - math.log(self.weight)


class Finding(NamedTuple):
    key: Key
    contrast: Contrast  # whose z is no higher than the findings before it leave it
    q_value: float


class _Tested(NamedTuple):
    candidate: _Candidate
    contrast: Contrast
    q_value: float
    z: float


def search(items: Items) -> list[Finding]:
    """By falling evidence."""
    candidates: list[_Candidate] = []
    total_weight = 0.0
    for factor in items.factors():
        for crossing_weight, promising in _screen(items, factor):
            total_weight += crossing_weight
            candidates += promising
    candidates.sort(key=lambda candidate: candidate.promise)
    significant = _significant(items, candidates[:MOST_EXAMINED], total_weight)
    listed = _listed(items, significant, total_weight)
    findings = [Finding(_key(items, each.candidate), each.contrast._replace(z=each.z), each.q_value) for each in listed]
    return sorted(findings, key=lambda finding: -finding.contrast.z)


class _Groups:
    """The strata, in groups that agree in some of DIMENSIONS."""

    def __init__(self, items: Items, example: Codes, dimensions: tuple[int, ...]) -> None:
        """`example` is one item of each stratum."""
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


def _screen(items: Items, factor: Factor) -> Iterator[tuple[float, list[_Candidate]]]:
    """For each *crossing* of the factor with some dimensions: its weight, and its slices that may be findings.

    A crossing's weight halves with each dimension, and its slices share it equally. So a thousand classes do not drown
    out a broad cause, and of two names for nearly the same items the plainer one wins.
    """
    if not factor.values:
        return
    stratum = items.strata[factor.depth]
    example = np.zeros(int(stratum.max()) + 1, dtype=np.int64)
    example[stratum] = np.arange(len(stratum))
    varied = [each for each in range(factor.depth) if np.ptp(items.dimensions[each][example])]
    crossings = [chosen for size in range(len(varied) + 1) for chosen in combinations(varied, size)]
    groupings = [_Groups(items, example, dimensions) for dimensions in crossings]
    z_parts: list[list[Numbers]] = [[] for _ in crossings]
    for per_stratum in _per_stratum(items.failed, stratum, factor):
        for parts, groups in zip(z_parts, groupings, strict=True):
            size, excess, variance = groups.total(per_stratum)
            parts.append(np.where(size >= items.slicer.settings.min_targets, z_of(excess, variance), -np.inf))

    for dimensions, groups, parts in zip(crossings, groupings, z_parts, strict=True):
        z = np.concatenate(parts, axis=1)  # [groups, values]
        if not (tested := int(np.isfinite(z).sum())):
            continue
        crossing_weight = 0.5 ** len(dimensions)
        is_promising = z > ndtri(1 - FALSE_DISCOVERIES)
        if factor.is_nested:
            is_promising &= np.arange(z.shape[1]) == z.argmax(1, keepdims=True)
        best_first = sorted(np.argwhere(is_promising).tolist(), key=lambda cell: -z[*cell])[:MOST_EXAMINED]
        weight = crossing_weight / tested
        yield (
            crossing_weight,
            [_Candidate(factor, factor.values[v], groups.codes(g), z[g, v], weight) for g, v in best_first],
        )


def _per_stratum(failed: Mask, stratum: Codes, factor: Factor) -> Iterator[Numbers]:
    """For a few of the factor's values at a time, the items, the excess and its variance: [3, strata, values]."""
    strata, codes = int(stratum.max()) + 1, max(int(factor.codes.max()) + 1, factor.values[-1].stop)
    key = stratum * (codes + 1) + factor.codes + 1
    # [strata, 1 + codes]: how many have a code below each
    items_below, failures_below = (
        np.bincount(chosen, minlength=strata * (codes + 1)).reshape(strata, -1).cumsum(1)
        for chosen in (key, key[failed])
    )
    for start in range(0, len(factor.values), VALUES_AT_ONCE):
        first, stop = np.array([value[:2] for value in factor.values[start : start + VALUES_AT_ONCE]]).T
        inside, failures = (below[:, stop] - below[:, first] for below in (items_below, failures_below))
        yield np.stack([inside, *independent(items_below[:, -1:], failures_below[:, -1:], inside, failures)])


def _significant(items: Items, candidates: list[_Candidate], total_weight: float) -> list[_Tested]:
    """Those that pass Benjamini and Hochberg's procedure with weights, in the order given.

    With w a slice's share of the total weight, and the ratios p / w in rising order, the i-th has q = the least
    (p / w)_j / j for j >= i. A slice that was not examined counts as having p = 1.
    """
    # No slice can pass that would not pass by its screened p-value, at the highest rank.
    hopeful = math.log(FALSE_DISCOVERIES * max(len(candidates), 1) / (total_weight or 1))
    candidates = [candidate for candidate in candidates if candidate.promise <= hopeful]
    contrasts = [_contrast(items, candidate, items.strata[candidate.factor.depth]) for candidate in candidates]
    shares = np.array([candidate.weight / total_weight for candidate in candidates])
    ratios = ndtr([-each.z for each in contrasts]) / shares
    order = ratios.argsort(kind="stable")
    q_values = np.empty_like(ratios)
    q_values[order] = np.minimum.accumulate((ratios[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    tested = map(_Tested, candidates, contrasts, q_values.tolist(), (each.z for each in contrasts))
    return [each for each in tested if each.q_value <= FALSE_DISCOVERIES and each.contrast.cost > 0]


def _listed(items: Items, significant: list[_Tested], total_weight: float) -> list[_Tested]:
    """A slice that only accompanies those above it has no excess once they, too, are part of its strata."""
    listed: list[_Tested] = []
    strata = items.strata
    for tested in significant:
        if len(listed) == MOST_LISTED:
            break
        candidate = tested.candidate
        news = _contrast(items, candidate, strata[candidate.factor.depth]).z
        # Echoes of the first finding make the false discovery rate lax, so each later one must pass on its own.
        if listed and ndtr(-min(tested.z, news)) > FALSE_DISCOVERIES * candidate.weight / total_weight:
            continue
        levels = _levels(items, candidate)
        staying = [earlier for earlier in listed if not _gives_way(items, earlier, tested, levels)]
        if len(staying) < len(listed):
            strata = _refined(items.strata, *(_levels(items, earlier.candidate) for earlier in staying))
            news = _contrast(items, candidate, strata[candidate.factor.depth]).z
        listed = [*staying, tested._replace(z=min(tested.z, news))]
        strata = _refined(strata, levels)
    return listed


def _refined(strata: list[Codes], *levels: Codes) -> list[Codes]:
    return [reduce(joint, levels, stratum) for stratum in strata]


def _gives_way(items: Items, earlier: _Tested, later: _Tested, later_levels: Codes) -> bool:
    """Whether a listed slice is only a part of a clearer one, or stood out only through what it shares with that."""
    own, other = earlier.candidate, later.candidate
    is_same_cause = own.factor is other.factor and (own.factor.is_nested or own.value == other.value)
    if is_same_cause and other.within.items() <= own.within.items():
        return earlier.contrast.z < later.contrast.z
    rows, inside = _rows(items, own)
    shared_failures = inside & (later_levels[rows] > 0) & items.failed[rows]
    if shared_failures.sum() < earlier.contrast.cost / 2:  # too few to explain it
        return False
    rest = _contrast(items, own, joint(items.strata[own.factor.depth], later_levels))
    return math.isfinite(rest.z) and rest.z < ndtri(1 - FALSE_DISCOVERIES)


def _contrast(items: Items, candidate: _Candidate, stratum: Codes) -> Contrast:
    rows, inside = _rows(items, candidate)
    own = stratum[rows]
    return contrast(items.failed[rows], inside, own - own.min(), items.unit[rows])


def _rows(items: Items, candidate: _Candidate) -> tuple[slice | Codes, Mask]:
    """The items that it is compared within, and which of those it holds."""
    others = dict(candidate.within)
    span = slice(0, len(items.failed))
    if (label := others.pop(0, None)) is not None:  # a class's items lie together
        span = slice(*np.searchsorted(items.dimensions[0], [label, label + 1]))
    rows: slice | Codes = span
    if others:
        agrees = np.logical_and.reduce([items.dimensions[each][span] == code for each, code in others.items()])
        rows = span.start + np.flatnonzero(agrees)
    codes = candidate.factor.codes[rows]
    return rows, (codes >= candidate.value.first) & (codes < candidate.value.stop)


def _levels(items: Items, candidate: _Candidate) -> Codes:
    """What the items must agree in for it to be allowed for: being inside it, or for a reason how far out they lie.

    Where recall falls steadily with darkness, one cut would leave enough for every companion of darkness to be listed.
    """
    levels = np.zeros(len(items.failed), dtype=np.int64)
    rows, inside = _rows(items, candidate)
    levels[rows] = candidate.factor.codes[rows] if candidate.factor.is_nested else inside
    return levels


def _key(items: Items, candidate: _Candidate) -> Key:
    within = {DIMENSIONS[each]: items.names[each][code] for each, code in candidate.within.items()}
    return whole_key(within | candidate.value.key)
