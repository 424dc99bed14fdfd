"""Whole precision-recall curves of slices. No table holds them, and their mean height is the slice's AP."""

from collections.abc import Collection

import torch
from torch import Tensor

from detslice.ops.segments import where
from detslice.slices.block import Enclosure, load_block
from detslice.slices.curves import RECALL_LEVELS, envelope
from detslice.slices.influence import Curves
from detslice.slices.patterns import Pattern, Slicer


def precision_curves(
    slicer: Slicer, patterns: Collection[Pattern], level: int, blocks: list[range]
) -> dict[Pattern, Tensor]:
    """Per pattern, the best precision at or beyond each recall level: [1 + classes, 101].

    The first row is the mean over the classes that have targets. The others are NaN for a class that has none, or
    that is not in `blocks`.
    """
    shape = (slicer.classes, len(RECALL_LEVELS))
    per_class = {pattern: torch.full(shape, torch.nan, dtype=torch.float64) for pattern in patterns}

    def add(classes: range) -> None:  # a function, so that one block is freed before the next is loaded
        block = load_block(slicer, classes)
        for enclosing, family in slicer.families.items():
            wanted = [pattern for pattern in family if pattern in per_class]
            if wanted:
                enclosure = Enclosure(block, enclosing)
                for pattern in wanted:
                    _fill(per_class[pattern], Curves(enclosure, pattern), level)

    for classes in blocks:
        add(classes)
    return {pattern: torch.cat([own.nanmean(0, keepdim=True), own]) for pattern, own in per_class.items()}


def _fill(precision: Tensor, curves: Curves, level: int) -> None:
    """Write the rows of those classes of the block that have targets."""
    classes = curves.block.classes
    starts = curves.starts[level * classes : (level + 1) * classes + 1]
    found = starts.diff()
    precision[curves.targets > 0] = 0
    with_hits = where(found > 0)
    if len(with_hits):
        false_ahead = curves.false_ahead[int(starts[0]) : int(starts[-1])]
        precision[with_hits] = envelope(found[with_hits], false_ahead, curves.targets[with_hits])
