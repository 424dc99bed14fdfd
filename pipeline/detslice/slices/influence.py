"""How much each image or video moves a slice's AP.

Resampling units is a reweighting of rows, and to first order AP changes by the sum of the units'
influences times their change in weight. So the sum of squared influences is the variance that
resampling would find, with no draws to wait for. Influences are those of AP without its envelope.
"""

from functools import cached_property

import torch
from torch import Tensor

from detslice.ops.segments import offsets, totals, where
from detslice.slices.block import Block, Enclosure
from detslice.slices.patterns import Pattern


class Cells:
    """A cell is one class in one unit. Influences are summed per cell."""

    def __init__(self, block: Block, unit: Tensor, target_unit: Tensor, units: int) -> None:
        keys = torch.cat([block.label * units + unit, block.slicer.label * units + target_unit])
        keys, cell = keys.unique(return_inverse=True)
        self.label, self.unit = keys // units, keys % units
        self.of_prediction, self.of_target = cell[: len(unit)], cell[len(unit) :]
        self.size = len(keys)


class Curves:
    """One slice's true positives, for every class and IoU level of a block."""

    def __init__(self, enclosure: Enclosure, pattern: Pattern) -> None:
        self.enclosure, self.block = enclosure, enclosure.block
        label, inside, around = self.block.slicer.label, self.block.slicer.targets(pattern), enclosure.targets
        self.inside, self.around = where(inside), where(around)
        self.targets, self.enclosing = (totals(label[r], self.block.classes) for r in (self.inside, self.around))
        self.hits = where(inside.gather(0, self.block.hit_target))
        self.curve, self.label = (
            self.block.hit_curve.gather(0, self.hits),
            self.block.hits.label.gather(0, self.hits),
        )
        self.share = (self.targets.double() / self.enclosing).gather(0, self.label)
        self.false_ahead = enclosure.false_ahead.gather(0, self.hits) * self.share

    @cached_property
    def starts(self) -> Tensor:
        """Where each curve begins among the hits."""
        return torch.searchsorted(self.curve, torch.arange(self.block.levels * self.block.classes + 1))

    @cached_property
    def _found(self) -> Tensor:
        return torch.arange(1, len(self.curve) + 1) - self.starts.gather(0, self.curve)

    @cached_property
    def _terms(self) -> tuple[Tensor, Tensor, Tensor]:
        """Per hit, over its class's targets: its precision, its lift to later hits, and a false positive's cost."""
        starts, found = self.starts, self._found
        ranked = found + self.false_ahead
        precision = found / ranked
        per_target = 1 / self.targets.double().gather(0, self.label)
        running = offsets((1 - precision) / ranked)
        lift = running.gather(0, starts.gather(0, self.curve + 1)) - running[:-1]
        return precision, lift * per_target, self.share * precision / ranked * per_target

    def unbiased_ap(self, weights: Tensor) -> Tensor:
        """[metrics, classes]: an estimate of AP on an endless test set. `weights` is [metrics, levels].

        On few targets AP runs high, through its envelope and because precision at a hit counts that hit.
        Here it is left out; half of it where the false positives are a share of a larger slice's.
        """
        others = self._found - (1 + self.share) / 2
        precision = torch.where(self.false_ahead > 0, others / (others + self.false_ahead), 1)
        per_curve = totals(self.curve, self.block.levels * self.block.classes, precision).view(self.block.levels, -1)
        # Of 101 points, the one at recall 0 adds half a step of precision 1.
        per_curve = (100 * per_curve / self.targets + 0.5 * (per_curve > 0)) / 101
        return (weights[:, :, None] * per_curve).sum(1).nan_to_num()

    def influence(self, cells: Cells, weight: Tensor) -> Tensor:
        """Per cell, the change in its class's AP per unit of change in the cell's weight."""
        block, enclosure = self.block, self.enclosure
        level_weight = weight.gather(0, self.curve // block.classes)
        used = where(level_weight > 0)
        hits, label, level_weight = (column.gather(0, used) for column in (self.hits, self.label, level_weight))
        precision, lift, cost = (term.gather(0, used) for term in self._terms)
        per_target = (1 / self.targets.double()).nan_to_num(posinf=0)
        gain = (precision * per_target.gather(0, label) + lift) * level_weight
        influence = totals(cells.of_prediction.gather(0, block.hits.prediction.gather(0, hits)), cells.size, gain)

        # Charge every prediction ahead of a hit as a false positive, then refund the spared ones.
        for rows, (first, last), sign in (
            (enclosure.rows, enclosure.ahead, -1),
            (enclosure.spared_rows, enclosure.spared_ahead, 1),
        ):
            amount = sign * cost * level_weight
            steps = totals(first.gather(0, hits), len(rows) + 1, amount).scatter_add_(0, last.gather(0, hits), -amount)
            influence.scatter_add_(0, cells.of_prediction.gather(0, rows), steps[:-1].cumsum(0))

        # One more target lowers recall, and shifts the slice's share of the false positives.
        ap = totals(label, block.classes, precision * level_weight) * per_target
        shift = totals(label, block.classes, precision * (1 - precision) * level_weight) * per_target
        for rows, amount in (
            (self.inside, -(ap + shift) * per_target),
            (self.around, shift / self.enclosing),
        ):
            cell = cells.of_target.gather(0, rows)
            influence.scatter_add_(0, cell, amount.gather(0, cells.label.gather(0, cell)))
        return influence
