"""The one test behind every finding: do the items of a slice fail more often than items like them elsewhere?

Items are alike if they share a *stratum*. For a stratum with n items of which m fail, let k be those inside the slice,
of which f fail, and let c = m / n and p = k / n. With sums over the strata:

    excess = sum(f - k c)
    variance = sum(k (1 - p) c (1 - c) n / (n - 1))

That is Mantel and Haenszel's test, which takes items to be independent. They are not, so the excess is also split by
unit. A unit's part is the sum of (inside - p) (failed - c) over its items, and

    z = excess / sqrt(max(variance, sum over units of part²))

What the slice costs is told against the items outside it. That takes the strata that have any, and then holds for all
the slice's items:

    gap = sum(f - k (m - f) / (n - k)) / sum(k)
    cost = gap * the slice's items, and no more than its failures
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int64]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
MUCH_WIDER = 2  # times
_NO_VARIANCE = 1e-9


class Contrast(NamedTuple):
    items: int  # inside the slice
    failures: int  # of those
    cost: float
    z: float


def contrast(failed: Mask, inside: Mask, stratum: Codes, unit: Codes) -> Contrast:
    """All four have one entry for each item."""
    # [strata, outside or inside, sound or failed]
    counts = np.bincount(4 * stratum + 2 * inside + failed, minlength=4 * (int(stratum.max()) + 1)).reshape(-1, 2, 2)
    n, m = counts.sum((1, 2)), counts[:, :, 1].sum(1)
    k, f = counts[:, 1].sum(1), counts[:, 1, 1]
    excess, variance = (float(per_stratum.sum()) for per_stratum in independent(n, m, k, f))

    p, c = k / np.maximum(n, 1), m / np.maximum(n, 1)
    parts = np.bincount(unit, (inside - p[stratum]) * (failed - c[stratum]))
    z = z_of(np.array(excess), np.array(max(variance, float(np.square(parts).sum()))))
    items, failures, has_outside = int(k.sum()), int(f.sum()), k < n
    gap = (f - k * (m - f) / np.maximum(n - k, 1))[has_outside].sum() / max(k[has_outside].sum(), 1)
    return Contrast(items, failures, min(float(gap) * items, failures), float(z))


def z_of_a_wider_gap(part: Contrast, whole: Contrast) -> float:
    """The part's gap less that of the rest of the whole, in standard errors. It is -inf unless the gap is much wider.

    A gap is the difference of two shares of failures, each with the variance share (1 - share) / items.
    """
    rest = Contrast(whole.items - part.items, whole.failures - part.failures, whole.cost - part.cost, math.nan)
    if not rest.items or part.cost / part.items < MUCH_WIDER * rest.cost / rest.items:
        return -math.inf
    variance = 0.0
    for side in (part, rest):
        for failures in (side.failures, side.failures - side.cost):
            share = (min(max(failures, 0), side.items) + 1) / (side.items + 2)  # never quite 0 or 1
            variance += share * (1 - share) / side.items
    return (part.cost / part.items - rest.cost / rest.items) / math.sqrt(variance)


def comparable_share(inside: Mask, stratum: Codes) -> float:
    """Of the items inside, those whose stratum also has some outside."""
    has_outside = np.bincount(stratum[~inside], minlength=int(stratum.max()) + 1) > 0
    return float(has_outside[stratum[inside]].mean())


def independent(n: Codes, m: Codes, k: Codes, f: Codes) -> tuple[Numbers, Numbers]:
    """Each stratum's excess and variance."""
    c = m / np.maximum(n, 1)
    return f - k * c, k * (n - k) * (c * (1 - c) / np.maximum(n - 1, 1))


def z_of(excess: Numbers, variance: Numbers) -> Numbers:
    """A slice that fills its strata cannot differ from them, and has z = -inf."""
    return np.where(variance > _NO_VARIANCE, excess / np.sqrt(np.maximum(variance, _NO_VARIANCE)), -np.inf)


def joint(first: Codes, second: Codes | Mask) -> Codes:
    """Codes from 0, which two items share if they agree in both. `second` has few values."""
    key = first * (int(second.max()) + 1) + second
    numbers: Codes = np.cumsum(np.bincount(key) > 0) - 1
    return numbers[key]
