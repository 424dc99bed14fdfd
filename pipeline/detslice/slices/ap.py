"""The `slice_ap` table."""

from collections import defaultdict

import polars as pl
import torch
from torch import Tensor

from detslice.model.settings import COCO_IOUS, Settings
from detslice.ops import tensors
from detslice.ops.segments import totals
from detslice.slices.block import Block, Enclosure, load_block
from detslice.slices.curves import average_precision
from detslice.slices.influence import Cells, Curves
from detslice.slices.intervals import student_quantile, wilson
from detslice.slices.patterns import Pattern, Slicer, with_total

METRICS = {"ap": COCO_IOUS, "ap50": (0.5,), "ap75": (0.75,)}


def level_weights(settings: Settings) -> Tensor:
    """How much each IoU level counts in each of METRICS: [metrics, levels]."""
    rounded = [[round(iou, 6) for iou in ious] for ious in METRICS.values()]
    return torch.tensor([[(iou in ious) / len(ious) for iou in settings.ious] for ious in rounded], dtype=torch.float64)


def ap_per_class(curves: Curves, weights: Tensor) -> Tensor:
    """[metrics, classes], 0 for classes without targets."""
    levels = curves.block.levels
    ap = average_precision(curves.starts.diff(), curves.false_ahead, curves.targets.repeat(levels)).nan_to_num()
    return (weights[:, :, None] * ap.view(levels, -1)).sum(1).clamp(max=1)


class _Sums:
    """One pattern's figures, added up over the blocks."""

    def __init__(self, slicer: Slicer) -> None:
        self.slicer = slicer
        self.ap, self.unbiased, self.variance = torch.zeros(3, len(METRICS), slicer.classes, dtype=torch.float64)
        self.has_false_positive = torch.zeros(slicer.classes, dtype=torch.bool)
        self.units = torch.zeros(slicer.classes, dtype=torch.int64)
        self.per_unit = torch.zeros(0)  # influence on the sum of the classes' APs

    def add_spread(self, curves: Curves, cells: Cells, weights: Tensor) -> None:
        slicer = self.slicer
        if not len(self.per_unit):
            self.per_unit = torch.zeros(len(METRICS), slicer.units, dtype=torch.float32)
        held = torch.zeros(cells.size, dtype=torch.bool).index_fill_(0, cells.of_target[curves.inside], True)
        units = totals(cells.label[held], slicer.classes)
        self.units += units
        self.unbiased += curves.unbiased_ap(weights)
        # Deviations from a class's own mean understate its spread, as in any sample variance.
        bessel = (units / (units - 1).clamp(min=1)).sqrt().gather(0, cells.label)
        for metric, weight in enumerate(weights):
            influence = curves.influence(cells, weight) * bessel
            self.variance[metric] += totals(cells.label, slicer.classes, influence**2)
            self.per_unit[metric] += totals(cells.unit, slicer.units, influence)


def slice_ap_table(slicer: Slicer) -> pl.DataFrame:
    weights, intervals = level_weights(slicer.settings), slicer.settings.intervals
    sums: dict[Pattern, _Sums] = defaultdict(lambda: _Sums(slicer))

    def add(block: Block) -> None:  # a function, so that one block is freed before the next is loaded
        unit = slicer.unit_of_image
        cells = Cells(block, unit[block.image], unit[block.slicer.image], slicer.units) if intervals else None
        for enclosing, patterns in slicer.families.items():
            enclosure = Enclosure(block, enclosing)
            sums[enclosing].has_false_positive |= enclosure.has_false_positive()
            for pattern in patterns:
                curves = Curves(enclosure, pattern)
                sums[pattern].ap += ap_per_class(curves, weights)
                if cells is not None:
                    sums[pattern].add_spread(curves, cells, weights)

    for classes in slicer.rows.blocks:
        add(load_block(slicer, classes))
    figures = pl.concat(_figures(slicer, p, sums[p], intervals=intervals) for p in slicer.patterns)
    table = slicer.keys(slicer.patterns).hstack(figures).filter("present").fill_nan(None)
    return table.with_columns(low_support=pl.col("targets") < slicer.settings.min_targets)


def _figures(slicer: Slicer, pattern: Pattern, sums: _Sums, *, intervals: bool) -> pl.DataFrame:
    inside = slicer.targets(pattern)
    targets = with_total(totals(slicer.label[inside], slicer.classes))
    classes = with_total((targets[1:] > 0).long())
    ap = with_total(sums.ap.T).T / classes
    low = high = torch.full_like(ap, torch.nan)
    if intervals:
        units = torch.cat([torch.tensor([len(slicer.unit_of_image[slicer.image[inside]].unique())]), sums.units])
        centre = with_total(sums.unbiased.T).T / classes
        # A class in a single unit shows no spread at all, so it is given the largest that its mean allows.
        unseen = (sums.units == 1).sum() * centre[:, :1] * (1 - centre[:, :1])
        pooled = ((sums.per_unit.double() ** 2).sum(1, keepdim=True) + unseen) / classes[0] ** 2
        low, high = _interval(ap, centre, torch.cat([pooled, sums.variance], 1), units, slicer.settings)
    return tensors.frame(
        present=(targets > 0) | (with_total(sums.has_false_positive) > 0),
        targets=targets,
        classes=classes,
        **{
            name + end: values[metric]
            for metric, name in enumerate(METRICS)
            for end, values in (("", ap), ("_low", low), ("_high", high))
        },
    )


def _interval(ap: Tensor, centre: Tensor, variance: Tensor, units: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Around the unbiased estimate, and stretched where needed to hold `ap` itself."""
    centre = centre.clamp(0, 1)
    trials = torch.where((variance > 1e-18) & (centre > 0) & (centre < 1), centre * (1 - centre) / variance, units)
    low, high = wilson(centre, trials, student_quantile((1 + settings.confidence) / 2, units))
    return torch.minimum(low, ap), torch.maximum(high, ap)
