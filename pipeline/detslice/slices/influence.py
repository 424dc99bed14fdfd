"""How much each image or video moves a slice's AP.

Resampling units is a reweighting of rows, and to first order AP changes by the sum of the units'
influences times their change in weight. So the sum of squared influences is the variance that
resampling would find, with no draws to wait for.

Influences are those of AP without its envelope, which is smooth in the weights. On one curve, with the
slice's hits i = 1, 2, ... in rank order:

    T, E                 the class's targets in the slice, and in its enclosure
    s   = T / E          the slice's share of the enclosure's false positives
    k_i                  the hits up to and including hit i
    F_i                  the enclosure's false positives that rank ahead of hit i
    n_i = k_i + s F_i    the predictions that count against the slice, down to hit i
    p_i = k_i / n_i      precision at hit i
    AP  = sum(p_i) / T

Give every row a weight w, so that T, E, k and F are sums of weights and AP = sum(w_i p_i) / T. A row's
influence is dAP/dw where all weights are 1:

    A hit i              p_i / T + lift_i, with lift_i = sum over j >= i of (1 - p_j) / (n_j T).
                         It gains its own term, and raises k_j from itself on: dp/dk = (1 - p) / n.
    A false positive     -sum of cost_j over the hits j behind it, with cost_j = s p_j / (n_j T).
                         It raises F_j for each of them: dp/dF = -s p / n.
    A target             -(AP + shift) / T if it is in the slice, plus shift / E if it is in the enclosure,
                         with shift = sum(p_i (1 - p_i)) / T. It raises the divisor T, and it moves the
                         share: dAP/ds = -shift / s, while ds/dT = s / T and ds/dE = -s / E.

A hit and the target that it found are two rows, and both count.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from detslice.ops.segments import offsets, totals, where
from detslice.slices.block import Block, Enclosure, Spans
from detslice.slices.patterns import Pattern


class Cells:
    """A cell is one class in one unit. Influences are summed per cell."""

    def __init__(self, block: Block, unit: Tensor, target_unit: Tensor, units: int) -> None:
        """`unit` is [predictions] and `target_unit` is [targets]. Only cells that hold a row are numbered."""
        keys = torch.cat([block.label * units + unit, block.slicer.label * units + target_unit])
        keys, cell = keys.unique(return_inverse=True)
        self.size = len(keys)
        self.label = keys // units  # [cells]
        self.unit = keys % units  # [cells]
        self.of_prediction = cell[: len(unit)]
        self.of_target = cell[len(unit) :]


class _Terms(NamedTuple):
    """p, lift and cost in the formulas above, each [hits]."""

    precision: Tensor
    lift: Tensor
    cost: Tensor


class Curves:
    """One slice's true positives, for every class and IoU level of a block. They are ordered by curve, then rank."""

    def __init__(self, enclosure: Enclosure, pattern: Pattern) -> None:
        block = enclosure.block
        self.enclosure, self.block = enclosure, block
        in_slice = block.slicer.targets(pattern)
        # Positions among the block's targets: the slice's, and the enclosure's.
        self.inside = where(in_slice)
        self.around = where(enclosure.targets)
        # [classes]
        self.targets = totals(block.slicer.label[self.inside], block.classes)  # T
        self.enclosing = totals(block.slicer.label[self.around], block.classes)  # E
        # [hits]
        self.hits = where(in_slice.gather(0, block.hit_target))  # positions in `block.hits`
        self.curve = block.hit_curve.gather(0, self.hits)
        self.label = block.hits.label.gather(0, self.hits)
        self.share = (self.targets.double() / self.enclosing).gather(0, self.label)  # s
        self.false_ahead = enclosure.false_ahead.gather(0, self.hits) * self.share  # s F

    @cached_property
    def starts(self) -> Tensor:
        """Where each curve begins among the hits: [levels * classes + 1]."""
        return torch.searchsorted(self.curve, torch.arange(self.block.levels * self.block.classes + 1))

    @cached_property
    def _found(self) -> Tensor:
        """k: each hit's place on its curve, from 1."""
        return torch.arange(1, len(self.curve) + 1) - self.starts.gather(0, self.curve)

    @cached_property
    def _terms(self) -> _Terms:
        ranked = self._found + self.false_ahead  # n
        precision = self._found / ranked
        per_target = 1 / self.targets.double().gather(0, self.label)
        running = offsets((1 - precision) / ranked)
        to_curve_end = running.gather(0, self.starts.gather(0, self.curve + 1)) - running[:-1]
        return _Terms(precision, lift=to_curve_end * per_target, cost=self.share * precision / ranked * per_target)

    def unbiased_ap(self, weights: Tensor) -> Tensor:
        """[metrics, classes]: an estimate of AP on an endless test set. `weights` is [metrics, levels].

        On few targets AP runs high, through its envelope and because precision at a hit counts that hit.
        Here it is left out: all of it where s = 1, and down to half of it where the false positives are a
        small share of a larger slice's.

            o_i = k_i - (1 + s) / 2
            q_i = o_i / (o_i + s F_i), or 1 where F_i = 0
            estimate = (100 sum(q_i) / T + 1/2) / 101, or 0 where sum(q_i) = 0

        sum(q_i) / T is the area under the curve. COCO's 101 points sum to about 100 times that area, plus half
        of the precision at recall 0, which is taken to be 1.
        """
        levels, classes = self.block.levels, self.block.classes
        others = self._found - (1 + self.share) / 2
        precision = torch.where(self.false_ahead > 0, others / (others + self.false_ahead), 1)
        summed = totals(self.curve, levels * classes, precision).view(levels, classes)
        half_step = torch.where(summed > 0, 0.5, 0.0)
        estimate = (100 * summed / self.targets + half_step) / 101
        return (weights[:, :, None] * estimate).sum(1).nan_to_num()

    def influence(self, cells: Cells, weight: Tensor) -> Tensor:
        """[cells]: the change in a class's AP per unit of change in the weight of all of a cell's rows.

        AP here is the sum over levels of `weight` [levels] times the level's AP.
        """
        block = self.block
        level_weight = weight.gather(0, self.curve // block.classes)
        used = where(level_weight > 0)
        hits, label, level_weight = (column.gather(0, used) for column in (self.hits, self.label, level_weight))
        precision, lift, cost = (term.gather(0, used) for term in self._terms)
        per_target = (1 / self.targets.double()).nan_to_num(posinf=0)  # [classes]

        gain = (precision * per_target.gather(0, label) + lift) * level_weight
        influence = totals(cells.of_prediction.gather(0, block.hits.prediction.gather(0, hits)), cells.size, gain)

        # False positives are not listed per level. So charge every prediction ahead of a hit, and refund the spared.
        enclosure = self.enclosure
        cost *= level_weight
        _add_to_spans(influence, cells, enclosure.rows, enclosure.ahead, hits, -cost)
        _add_to_spans(influence, cells, enclosure.spared_rows, enclosure.spared_ahead, hits, cost)

        ap = totals(label, block.classes, precision * level_weight) * per_target
        shift = totals(label, block.classes, precision * (1 - precision) * level_weight) * per_target
        _add_to_targets(influence, cells, self.inside, -(ap + shift) * per_target)
        _add_to_targets(influence, cells, self.around, shift / self.enclosing)
        return influence


def _add_to_spans(
    influence: Tensor, cells: Cells, predictions: Tensor, spans: Spans, hits: Tensor, amount: Tensor
) -> None:
    """Add each hit's `amount` to the cell of every one of `predictions` in that hit's span.

    The amount steps up where the span starts and down where it stops, so one running sum serves all spans.
    """
    steps = totals(spans.start.gather(0, hits), len(predictions) + 1, amount)
    steps.scatter_add_(0, spans.stop.gather(0, hits), -amount)
    influence.scatter_add_(0, cells.of_prediction.gather(0, predictions), steps[:-1].cumsum(0))


def _add_to_targets(influence: Tensor, cells: Cells, targets: Tensor, per_class: Tensor) -> None:
    """Add its class's amount to the cell of each of `targets`."""
    cell = cells.of_target.gather(0, targets)
    influence.scatter_add_(0, cell, per_class.gather(0, cells.label.gather(0, cell)))
