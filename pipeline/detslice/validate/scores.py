"""The scale of a model's scores. A few stray scores have no say in it, since it sets the operating score."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from detslice.model.wording import count

UNIT_GRID = [step / 20 for step in range(20)]
ROUNDING = 1e-3  # by this share, a score may overshoot the end of its scale
# At most one score in so many is a stray, or a single one of at least FEWEST_WITH_A_STRAY.
ONE_IN, FEWEST_WITH_A_STRAY, MOST_STRAYS = 100, 20, 1000
FAR_OUT = 10  # on another scale than 0..1, a stray is this many times as large as every other score


class Scale(NamedTuple):
    grid: list[float]
    is_unit: bool
    notes: list[str]


class ScoreCensus:
    """What is kept of the scores while they stream by."""

    def __init__(self) -> None:
        self._total = self._outside_unit = 0
        self._ends: list[Tensor] = []  # of each batch, its lowest and its highest scores

    def add(self, scores: Tensor) -> None:
        self._total += len(scores)
        ends = torch.stack(scores.aminmax())
        if ends[0] < 0 or ends[1] > 1:
            self._outside_unit += int(((scores < -ROUNDING) | (scores > 1 + ROUNDING)).sum())
            ranked = scores.sort().values
            kept = MOST_STRAYS + 1
            ends = torch.cat([ranked[:kept], ranked[kept:][-kept:]])
        self._ends.append(ends)

    def scale(self) -> Scale:
        allowed = min(max(self._total // ONE_IN, int(self._total >= FEWEST_WITH_A_STRAY)), MOST_STRAYS)
        if self._outside_unit <= allowed:
            return Scale(UNIT_GRID, True, _notes(self._outside_unit, "outside 0..1"))
        ends = torch.cat(self._ends)
        largest_of_the_rest = ends.abs().topk(allowed + 1).values[-1]
        usual = ends[ends.abs() <= FAR_OUT * largest_of_the_rest]
        grid = _grid(float(usual.min()), float(usual.max()))
        return Scale(grid, False, _notes(len(ends) - len(usual), "far beyond the others"))


def _notes(strays: int, where: str) -> list[str]:
    return [f"Scores {where}, which count but do not set the scale: {count(strays, 'prediction')}."] if strays else []


def _grid(lowest: float, highest: float) -> list[float]:
    """20 round steps up to the next 1, 2 or 5 times a power of ten."""
    reach = min(max(-lowest, highest), 1e300) / (1 + ROUNDING)
    power = 10.0 ** max(math.floor(math.log10(reach)), -300)
    top = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= reach)
    start, span = (0 if lowest >= 0 else -top), (2 * top if lowest < 0 < highest else top)
    return [float(f"{start + span * step / 20:.6g}") for step in range(20)]
