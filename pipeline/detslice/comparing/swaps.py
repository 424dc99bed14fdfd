"""One paired test for all slices and metrics: swap the two models unit by unit, and keep the largest statistic."""

import math

import torch
from torch import Tensor

from detslice.comparing.pooled import SEED
from detslice.slices.intervals import normal_quantile

# With more units than this, several are swapped together. The test stays exact, and its cost bounded.
MAX_UNITS = 8192
DRAWS_PER_ALARM = 100  # 2,000 draws for a budget of 5%


class SwapTest:
    """If the models are equally good, each unit's difference is as likely to have the other sign.

    A test's statistic is sum(d) / sqrt(sum(d²)), over its units' differences d. A draw gives each unit a random
    sign, the same in every test, and keeps the largest |statistic| of them all.
    """

    def __init__(self, units: int, false_alarms: float) -> None:
        self.units = min(units, MAX_UNITS)
        self.false_alarms = false_alarms
        draws = min(round(DRAWS_PER_ALARM / false_alarms), 20_000)
        generator = torch.Generator().manual_seed(SEED)
        self._signs = torch.randint(2, (self.units, draws), generator=generator, dtype=torch.float32).mul_(2).sub_(1)
        self._largest = torch.zeros(draws)
        self._waiting: list[Tensor] = []

    def add(self, differences: Tensor, *, budgeted: bool = True) -> tuple[Tensor, Tensor]:
        """The sum of each test [N, units], and its standard error under swaps. `budgeted` tests share the budget."""
        error = torch.linalg.vector_norm(differences, dim=1)
        moving = error > 1e-12
        if budgeted:
            self._waiting.append((differences[moving] / error[moving, None]).float())
        if sum(map(len, self._waiting)) > 512:  # a matrix product is only fast on many rows at once
            self._draw()
        return differences.sum(1), error * moving

    def _draw(self) -> None:
        tests = torch.cat([torch.zeros(1, self.units), *self._waiting])
        self._largest = torch.maximum(self._largest, (tests @ self._signs).abs_().amax(0))
        self._waiting.clear()

    def critical_value(self) -> float:
        """What the largest |statistic| of all the tests exceeds on no more than the budgeted share of swaps."""
        self._draw()
        expected = self.false_alarms * len(self._largest)
        # The draws are the same every night, so their own luck would not average out. Keep a standard error in hand.
        allowed = math.floor(expected - math.sqrt(expected))
        drawn = float(self._largest.sort(descending=True).values[allowed - 1])
        # Counts tie exactly with some swaps, and a tie is no alarm; the margin covers float32's rounding.
        return max(drawn * (1 + 1e-5), normal_quantile(1 - self.false_alarms / 2))
