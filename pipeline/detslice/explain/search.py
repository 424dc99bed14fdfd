"""Search the slices for those whose items fail beyond chance, and list each cause once.

1. `screen` finds the promising slices.
2. `_significant` tests those by unit, and controls the false discoveries among all that were screened.
3. `_listed` goes down the rest, and keeps one only if it still stands out among items that agree in the ones above it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from detslice.explain.candidates import Candidate
from detslice.explain.contrast import Codes, Contrast, joint, z_of_a_wider_gap
from detslice.explain.factors import Items
from detslice.explain.screen import screen

# Half of the 5% that is promised. So far out in its tail the normal approximation is rough, and with the whole of it
# benchmarks/findings.py shows large datasets right at that limit.
FALSE_DISCOVERIES = 0.025
LEAST_Z = ndtri(0.95)  # that even a single test would need
MOST_EXAMINED, MOST_LISTED = 500, 50
LEAST_COMPARABLE = 0.5  # of a slice's items. With fewer, a narrower slice has to speak for them.


class Finding(NamedTuple):
    candidate: Candidate
    contrast: Contrast
    q_value: float
    evidence: float  # its z, or what the findings before it leave of that


def search(items: Items) -> list[Finding]:
    """By falling evidence."""
    crossings = [each for factor in items.factors() for each in screen(items, factor, LEAST_Z, MOST_EXAMINED)]
    if not crossings:
        return []
    total_weight = sum(crossing.weight for crossing in crossings)
    candidates = sorted((each for crossing in crossings for each in crossing.candidates), key=lambda each: each.promise)
    significant = _significant(items, candidates[:MOST_EXAMINED], total_weight)
    return sorted(_listed(items, significant, total_weight), key=lambda finding: -finding.evidence)


def _significant(items: Items, candidates: list[Candidate], total_weight: float) -> list[Finding]:
    """Those that pass Benjamini and Hochberg's procedure with weights, in the order given.

    With w a slice's share of the total weight, and the ratios p / w in rising order, the i-th has q = the least
    (p / w)_j / j for j >= i. A slice that was not examined counts as having p = 1.
    """
    # No slice can pass that would not pass by its screened p-value, at the highest rank.
    hopeful = math.log(FALSE_DISCOVERIES * max(len(candidates), 1) / total_weight)
    candidates = [
        each for each in candidates if each.promise <= hopeful and each.comparable_share() >= LEAST_COMPARABLE
    ]
    contrasts = [candidate.contrast(items.strata) for candidate in candidates]
    shares = np.array([candidate.weight / total_weight for candidate in candidates])
    ratios = ndtr([-each.z for each in contrasts]) / shares
    order = ratios.argsort(kind="stable")
    q_values = np.empty_like(ratios)
    q_values[order] = np.minimum.accumulate((ratios[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    tested = map(Finding, candidates, contrasts, q_values.tolist(), (each.z for each in contrasts))
    return [each for each in tested if each.q_value <= FALSE_DISCOVERIES and each.contrast.cost > 0]


def _listed(items: Items, significant: list[Finding], total_weight: float) -> list[Finding]:
    """A slice that only accompanies those above it has no excess once they, too, are part of its strata."""
    listed: list[Finding] = []
    strata = items.strata  # split further by each finding that is listed
    for finding in significant:
        candidate = finding.candidate
        # Echoes of the first finding make the false discovery rate lax, so each later one must pass on its own.
        needed = -ndtri(FALSE_DISCOVERIES * candidate.weight / total_weight) if listed else -math.inf
        if finding.evidence < needed or _evidence_beyond(items, finding, listed, strata) < needed:
            continue
        levels = candidate.levels()
        staying = [earlier for earlier in listed if not _gives_way(items, earlier, finding, levels)]
        if len(staying) < len(listed):
            strata = items.strata
            for earlier in staying:
                strata = _split(strata, earlier.candidate.levels())
        evidence = min(finding.evidence, _evidence_beyond(items, finding, staying, strata))
        listed = [*staying, finding._replace(evidence=evidence)]
        if len(listed) == MOST_LISTED:
            break
        strata = _split(strata, levels)
    return listed


def _evidence_beyond(items: Items, finding: Finding, listed: list[Finding], strata: list[Codes]) -> float:
    """Its z once the listed findings are allowed for. A part of one must be much worse than the rest of that."""
    candidate = finding.candidate
    wholes = [earlier.candidate for earlier in listed if candidate.is_part_of(earlier.candidate)]
    if not wholes:
        return candidate.contrast(strata).z
    at_its_cut = (replace(candidate, within=whole.within) for whole in wholes)
    return min(z_of_a_wider_gap(finding.contrast, whole.contrast(items.strata)) for whole in at_its_cut)


def _split(strata: list[Codes], levels: Codes) -> list[Codes]:
    return [joint(stratum, levels) for stratum in strata]


def _gives_way(items: Items, earlier: Finding, later: Finding, later_levels: Codes) -> bool:
    """Whether a listed slice is only a part of a clearer one, or stood out only through what it shares with that."""
    if earlier.candidate.is_part_of(later.candidate):
        return earlier.contrast.z < later.contrast.z
    rows, inside = earlier.candidate.rows()
    shared_failures = inside & (later_levels[rows] > 0) & items.failed[rows]
    if shared_failures.sum() < earlier.contrast.cost / 2:  # too few to explain it
        return False
    remaining_z = earlier.candidate.contrast(_split(items.strata, later_levels)).z
    return math.isfinite(remaining_z) and remaining_z < LEAST_Z
