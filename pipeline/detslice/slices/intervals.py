"""Confidence intervals for shares whose trials come in clusters: the targets of an image, or of a video."""

from statistics import NormalDist

import torch
from torch import Tensor

MIN_UNITS = 3


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)


def student_quantile(share: float, units: Tensor) -> Tensor:
    """For `units` - 1 degrees of freedom, by Fisher's expansion (within 1% from 3 units). NaN for fewer."""
    z = normal_quantile(share)
    freedom = (units - 1).double()
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    quantile = z + torch.stack([term / freedom ** (power + 1) for power, term in enumerate(terms)]).sum(0)
    return quantile.masked_fill(units < MIN_UNITS, torch.nan)


def wilson(share: Tensor, trials: Tensor, z: Tensor | float) -> tuple[Tensor, Tensor]:
    """Wilson's interval: the ends are the two p for which (share - p)² = z² p (1 - p) / trials.

    `trials` need not be whole. The arguments broadcast, and rounding never leaves `share` outside the ends.
    """
    spread = z**2 / trials
    centre = share + spread / 2
    half_width = (spread * share * (1 - share) + spread**2 / 4).sqrt()
    low = (centre - half_width) / (1 + spread)
    high = (centre + half_width) / (1 + spread)
    return torch.minimum(low.clamp(min=0), share), torch.maximum(high.clamp(max=1), share)
