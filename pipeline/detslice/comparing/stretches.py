"""The error of a change, where the units are stretches of a few videos.

Neighbouring stretches show the same objects, so a model that is unlucky in one is often unlucky in the next, and
the swap test alone would take that for evidence. With d a stretch's difference and n its number of items, over
the N stretches that have any:

    r = d - n sum(d) / sum(n)        what is left once the change is spread evenly
    rho = the correlation of r between neighbours in one video, pooled over all rows of the metric
    error² = sum(r²) N / (N - 1) * (1 + rho) / (1 - rho)

The last factor is that of a first-order autoregression. For such a series, sum(r²) has
(N - 1) (1 - rho²) / (1 + rho²) degrees of freedom.

A model that goes blind for half of a video has a large r, and would so widen its own allowance. But luck goes both
ways, and a fault does not. With o the differences that go against the row's change, and 0 elsewhere:

    mirrored² = MIRROR_SAFETY² * 2 sum(o²) * (1 + rho) / (1 - rho), with the rho of o

That limits the error of rows that span all videos. A smaller slice has too few such stretches to go by.
"""

from collections import defaultdict

import torch
from torch import Tensor

MOST_CORRELATION = 0.9
FEWEST_FREEDOM = 3
MIRROR_SAFETY = 2  # a row with a large change by luck has less than its share of stretches that go against it


class Stretches:
    def __init__(self, video: Tensor) -> None:
        """`video` is each unit's. The stretches of a video are numbered in a row."""
        self._has_next = video[:-1] == video[1:]
        self._pooled: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, dtype=torch.float64))

    def add(self, metric: str, differences: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Both are [rows, units]. Returns each row's error as it would be without correlation, and `mirrored`."""
        units = (items > 0).sum(1).double()
        squares, correlation = self._spread(differences, items)
        weight = torch.where(squares > 1e-18, units - 1, 0).clamp(min=0)
        self._pooled[metric] += torch.stack([(correlation * weight).nansum(), weight.sum()])

        against = differences * (differences * differences.sum(1, keepdim=True) < 0)
        rho = self._spread(against, items)[1].nan_to_num().clamp(0, MOST_CORRELATION)
        mirrored = MIRROR_SAFETY * (2 * (against**2).sum(1) * (1 + rho) / (1 - rho)).sqrt()
        return (squares * units / (units - 1).clamp(min=1)).sqrt(), mirrored

    def _spread(self, differences: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """sum(r²) and the correlation of r, each [rows]."""
        left = differences - items * (differences.sum(1) / items.sum(1).clamp(min=1))[:, None]
        squares = (left**2).sum(1)
        correlation = (left[:, :-1] * left[:, 1:] * self._has_next).sum(1) / squares
        # Taking off the mean of a short series lowers its correlation by about this much.
        return squares, correlation + (1 + 3 * correlation) / (items > 0).sum(1)

    def correlation(self, metric: str) -> float:
        """rho, once all rows are added."""
        summed, weight = self._pooled[metric].tolist()
        return float(min(max(summed / weight, 0), MOST_CORRELATION)) if weight else 0.0
