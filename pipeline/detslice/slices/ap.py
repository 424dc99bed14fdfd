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
    weights = []
    for ious in METRICS.values():
        rounded = [round(iou, 6) for iou in ious]
        weights.append([1 / len(ious) if iou in rounded else 0.0 for iou in settings.ious])
    return torch.tensor(weights, dtype=torch.float64)


def ap_per_class(curves: Curves, weights: Tensor) -> Tensor:
    """[metrics, classes], 0 for classes without targets."""
    levels = curves.block.levels
    ap = average_precision(curves.starts.diff(), curves.false_ahead, curves.targets.repeat(levels)).nan_to_num()
    return (weights[:, :, None] * ap.view(levels, -1)).sum(1).clamp(max=1)


class _Sums:
    """One pattern's figures, added up over the blocks."""

    def __init__(self, slicer: Slicer) -> None:
        self.slicer = slicer
        self.ap = torch.zeros(len(METRICS), slicer.classes, dtype=torch.float64)
        self.unbiased = torch.zeros_like(self.ap)
        self.variance = torch.zeros_like(self.ap)
        self.has_false_positive = torch.zeros(slicer.classes, dtype=torch.bool)
        self.units = torch.zeros(slicer.classes, dtype=torch.int64)  # those that hold a target of the slice
        # [metrics, units]: influence on the sum of the classes' APs. It stays empty without intervals.
        self.per_unit = torch.zeros(0)

    def add_spread(self, curves: Curves, cells: Cells, weights: Tensor) -> None:
        """Add what the interval needs. A class in U units has the variance U / (U - 1) sum(influence²), over cells."""
        slicer = self.slicer
        if not len(self.per_unit):
            self.per_unit = torch.zeros(len(METRICS), slicer.units, dtype=torch.float32)
        has_target = torch.zeros(cells.size, dtype=torch.bool).index_fill_(0, cells.of_target[curves.inside], True)
        units = totals(cells.label[has_target], slicer.classes)
        self.units += units
        self.unbiased += curves.unbiased_ap(weights)
        # Deviations from a class's own mean understate its spread, as in any sample variance.
        bessel = (units / (units - 1).clamp(min=1)).sqrt().gather(0, cells.label)
        for metric, weight in enumerate(weights):
            influence = curves.influence(cells, weight) * bessel
            self.variance[metric] += totals(cells.label, slicer.classes, influence**2)
            self.per_unit[metric] += totals(cells.unit, slicer.units, influence)


def slice_ap_table(slicer: Slicer, *, intervals: bool = True) -> pl.DataFrame:
    weights = level_weights(slicer.settings)
    intervals = intervals and slicer.settings.intervals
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
    """One row per class, after one for class `all`, whose AP is the mean over the classes that have targets."""
    inside = slicer.targets(pattern)
    targets = with_total(totals(slicer.label[inside], slicer.classes))  # [1 + classes]
    classes = with_total((targets[1:] > 0).long())
    ap = with_total(sums.ap.T).T / classes  # [metrics, 1 + classes]
    low = high = torch.full_like(ap, torch.nan)
    if intervals:
        overall_units = len(slicer.unit_of_image[slicer.image[inside]].unique())
        units = torch.cat([torch.tensor([overall_units]), sums.units])
        centre = with_total(sums.unbiased.T).T / classes
        variance = torch.cat([_variance_of_mean(sums, centre[:, :1], classes[0]), sums.variance], 1)
        low, high = _interval(ap, centre, variance, units, slicer.settings)

    columns = {"targets": targets, "classes": classes}
    for metric, name in enumerate(METRICS):
        columns |= {name: ap[metric], f"{name}_low": low[metric], f"{name}_high": high[metric]}
    return tensors.frame(present=(targets > 0) | (with_total(sums.has_false_positive) > 0), **columns)


def _variance_of_mean(sums: _Sums, mean: Tensor, classes: Tensor) -> Tensor:
    """[metrics, 1]: the variance of the mean AP over `classes` classes, whose estimate `mean` has that shape too.

    A unit's influences on all classes are added before they are squared, since they are resampled together.
    A class in a single unit shows no spread at all, so it is given the largest that the mean allows:

        (sum(per_unit²) + single-unit classes * mean (1 - mean)) / classes²
    """
    seen = (sums.per_unit.double() ** 2).sum(1, keepdim=True)
    unseen = (sums.units == 1).sum() * mean * (1 - mean)
    variance: Tensor = (seen + unseen) / classes**2
    return variance


def _interval(ap: Tensor, centre: Tensor, variance: Tensor, units: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Wilson's interval around the unbiased estimate `centre`, stretched where needed to hold `ap` itself.

    AP is treated as a share of as many independent trials as would give it its variance:

        trials = centre (1 - centre) / variance

    Where that says nothing, with no variance or a centre of 0 or 1, each unit is one trial. The quantile is
    Student's, for `units` - 1 degrees of freedom. `units` is [1 + classes], and all else [metrics, 1 + classes].
    """
    centre = centre.clamp(0, 1)
    has_spread = (variance > 1e-18) & (centre > 0) & (centre < 1)
    trials = torch.where(has_spread, centre * (1 - centre) / variance, units)
    low, high = wilson(centre, trials, student_quantile((1 + settings.confidence) / 2, units))
    return torch.minimum(low, ap), torch.maximum(high, ap)
