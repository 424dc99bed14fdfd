"""The `slices` table: counts and ratios per slice, IoU threshold and score threshold."""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.ops import tensors
from detslice.ops.segments import places, totals, where
from detslice.slices.block import Block, Enclosure, load_block
from detslice.slices.intervals import student_quantile, wilson
from detslice.slices.patterns import Pattern, Slicer, with_total

NOT_FOUND = -1


class _Columns:
    """The score thresholds, and after them one more column: each class's own operating score.

    A score's *mark* is twice the number of thresholds that it reaches, plus 1 if it reaches its class's own.
    """

    def __init__(self, slicer: Slicer, grid: list[float]) -> None:
        self.grid = torch.tensor(grid, dtype=torch.float64)
        self.own = slicer.operating_score
        self.marks = 2 * (len(self.grid) + 1)  # how many there can be

    def mark(self, block: Block) -> Tensor:
        return 2 * torch.bucketize(block.score, self.grid, right=True) + (block.score >= self.own[block.label])

    def sums(self, key: Tensor, size: int, mark: Tensor, values: Tensor | None = None) -> Tensor:
        """Rows, or the sum of `values`, per key and column: [size, thresholds + 1]."""
        # [size, thresholds reached, whether the class's own is reached]
        counts = totals(key * self.marks + mark, size * self.marks, values).view(size, self.marks // 2, 2)
        # The n-th threshold keeps the rows that reach n thresholds or more.
        on_grid = counts.sum(2)[:, 1:].flip(1).cumsum(1).flip(1)
        at_own = counts[:, :, 1:].sum(1)
        return torch.cat([on_grid, at_own], 1)


class _Predictions(NamedTuple):
    """All that the table needs of the predictions. The keys are the enclosing patterns."""

    false_positives: dict[Pattern, Tensor]  # [1 + classes, levels, columns]
    has_false_positive: dict[Pattern, Tensor]  # [1 + classes]
    marks: Tensor  # [levels, targets]: the mark of the prediction that found the target, or NOT_FOUND


class _Recall(NamedTuple):
    """True positives, and the ends of recall's interval. Each is [groups, levels, columns]."""

    tp: Tensor
    low: Tensor
    high: Tensor


def slices_table(slicer: Slicer, grid: list[float] | None = None) -> pl.DataFrame:
    columns = _Columns(slicer, grid or slicer.catalog.score_thresholds)
    predictions = _count_predictions(slicer, columns)
    overall = _Found(slicer, columns, predictions.marks, group=torch.zeros_like(slicer.label), groups=1)
    per_class = _Found(slicer, columns, predictions.marks, group=slicer.label, groups=slicer.classes)
    parts = []
    for enclosing, patterns in slicer.families.items():
        enclosing_targets = with_total(totals(slicer.label[slicer.targets(enclosing)], slicer.classes))
        for pattern in patterns:
            inside = slicer.targets(pattern)
            targets = with_total(totals(slicer.label[inside], slicer.classes))
            tp, low, high = map(torch.cat, zip(overall.count(inside), per_class.count(inside), strict=True))
            fp = predictions.false_positives[enclosing]
            present = targets > 0
            if pattern == enclosing:
                present |= predictions.has_false_positive[enclosing]
            else:  # it has no false positives of its own, and bears its targets' share of the enclosure's
                fp = fp * (targets.double() / enclosing_targets)[:, None, None]
            rows = _rows(slicer, columns, pattern, where(present), targets, tp=tp, fp=fp, low=low, high=high)
            parts.append(rows.with_columns(own=pattern == enclosing))
    return _with_ratios(pl.concat(parts), slicer.settings.min_targets)


def _with_ratios(counts: pl.DataFrame, min_targets: int) -> pl.DataFrame:
    tp, targets = pl.col("tp"), pl.col("targets")
    precision = (tp / (tp + pl.col("fp"))).fill_nan(None)
    recall = (tp / targets).fill_nan(None)
    f1 = pl.when(tp > 0).then(2 * precision * recall / (precision + recall)).otherwise(0)
    return counts.with_columns(
        fp=pl.when("own").then("fp"),
        fn=targets - tp,
        precision=precision,
        recall=recall,
        f1=pl.when(targets > 0).then(f1),
        recall_low=pl.col("low").fill_nan(None),
        recall_high=pl.col("high").fill_nan(None),
        low_support=targets < min_targets,
    )


def _count_predictions(slicer: Slicer, columns: _Columns) -> _Predictions:
    classes, levels = slicer.classes, len(slicer.settings.ious)
    shape = (classes, levels, len(columns.grid) + 1)
    false = {pattern: torch.zeros(shape, dtype=torch.float64) for pattern in slicer.families}
    has_false = {pattern: torch.zeros(classes, dtype=torch.bool) for pattern in slicer.families}
    marks = torch.full((levels, len(slicer.label)), NOT_FOUND, dtype=torch.int16)

    def add(block: Block) -> None:  # a function, so that one block is freed before the next is loaded
        mark = columns.mark(block)
        marks[block.hits.level, block.slicer.ids[block.hit_target]] = mark[block.hits.prediction].to(torch.int16)
        for pattern in slicer.families:
            enclosure = Enclosure(block, pattern)
            # Count every prediction as false at all levels, then take off those that are spared at each.
            rows = enclosure.rows
            false[pattern] += columns.sums(block.label.gather(0, rows), classes, mark.gather(0, rows))[:, None]
            spared = where(enclosure.spared_inside)
            level, prediction, label = (column.gather(0, spared) for column in block.spared)
            false[pattern] -= columns.sums(label * levels + level, classes * levels, mark[prediction]).view(shape)
            has_false[pattern] |= enclosure.has_false_positive()

    for block_classes in slicer.rows.blocks:
        add(load_block(slicer, block_classes))
    return _Predictions(
        false_positives={pattern: with_total(counts) for pattern, counts in false.items()},
        has_false_positive={pattern: with_total(flags) > 0 for pattern, flags in has_false.items()},
        marks=marks,
    )


class _Found:
    """True positives per group (a class, or all together), with an interval for recall.

    A cell here is one group's targets in one unit. With x targets found of a cell's t, and sums over the U
    cells that hold a target of the slice:

        T = sum(t)
        recall = sum(x) / T
        variance = sum((x - recall t)²) / T²
        trials = min(T, recall (1 - recall) / variance * (U - 1) / U)

    That variance is what resampling the units would give, and `trials` is how many independent targets would
    vary as much. If none or all are found there is no variance to go by. Each cell is then taken to be found or
    missed as a whole, which gives trials = T² / sum(t²). The interval is Wilson's for that many trials, with
    Student's quantile for U - 1 degrees of freedom.
    """

    def __init__(self, slicer: Slicer, columns: _Columns, marks: Tensor, group: Tensor, groups: int) -> None:
        """`marks` is [levels, targets], and `group` is [targets]."""
        self.columns = columns
        self.marks = marks
        self.group, self.groups = group, groups
        self.confidence = slicer.settings.confidence
        cells, self.cell = (group * slicer.units + slicer.unit_of_image[slicer.image]).unique(return_inverse=True)
        self.cell_group = cells // slicer.units
        self.orders = []  # per level, the found targets by cell and then by falling mark
        for mark in marks:
            rows = where(mark != NOT_FOUND)
            order = (self.cell[rows] * columns.marks - mark[rows]).argsort(stable=True)
            self.orders.append(rows[order].int())

    def count(self, inside: Tensor) -> _Recall:
        """For the slice whose targets are `inside` [targets]."""
        cell_targets = totals(self.cell[inside], len(self.cell_group))
        per_level = [self._level_sums(level, inside, cell_targets) for level in range(len(self.marks))]
        tp, tp_squares, products = torch.stack(per_level, 2).double()
        targets = self._per_group(cell_targets)
        target_squares = self._per_group(cell_targets**2)
        units = self._per_group((cell_targets > 0).long())

        recall = tp / targets
        variance = (tp_squares - 2 * recall * products + recall**2 * target_squares).clamp(min=0) / targets**2
        trials = torch.minimum(targets, recall * (1 - recall) / variance * (units - 1) / units)
        trials = torch.where((tp == 0) | (tp == targets), targets**2 / target_squares, trials)
        low, high = wilson(recall, trials, student_quantile((1 + self.confidence) / 2, units))
        return _Recall(tp, low, high)

    def _level_sums(self, level: int, inside: Tensor, cell_targets: Tensor) -> Tensor:
        """sum(x), sum(x²) and sum(x t) at one level: [3, groups, columns]."""
        order = self.orders[level]
        rows = order[inside.index_select(0, order)].long()
        cell, group, mark = (column.gather(0, rows) for column in (self.cell, self.group, self.marks[level]))
        tp = self.columns.sums(group, self.groups, mark)
        # A cell's k-th best find raises the square of its count by 2k - 1.
        tp_squares = self.columns.sums(group, self.groups, mark, 2 * places(cell) + 1)
        products = self.columns.sums(group, self.groups, mark, cell_targets.gather(0, cell))
        return torch.stack([tp, tp_squares, products])

    def _per_group(self, per_cell: Tensor) -> Tensor:
        """[cells], summed to [groups, 1, 1]."""
        return totals(self.cell_group, self.groups, per_cell)[:, None, None].double()


def _rows(
    slicer: Slicer, columns: _Columns, pattern: Pattern, present: Tensor, targets: Tensor, **values: Tensor
) -> pl.DataFrame:
    """One pattern's `values` [1 + classes, levels, columns] as rows, for the positions `present` on the first axis."""
    slices = 1 + slicer.classes
    operating = _with_shared_score(columns.own)[:, None, None]
    score = torch.cat([columns.grid.expand(slices, 1, -1), operating], 2)  # [1 + classes, 1, columns]
    # The last column repeats another, unless the operating score is off the grid.
    wanted = torch.ones_like(score, dtype=torch.bool)
    wanted[:, :, -1] = ~(columns.grid == operating).any(2)
    values |= {
        "slice": torch.arange(slices)[:, None, None],
        "iou_threshold": torch.tensor(slicer.settings.ious, dtype=torch.float64)[None, :, None],
        "score_threshold": score,
        "deployed": (score == operating) | score.isnan(),
        "targets": targets[:, None, None],
        "classes": with_total((targets[1:] > 0).long())[:, None, None],
        "wanted": wanted,
    }
    shape = (slices, len(slicer.settings.ious), score.shape[2])
    table = tensors.frame(**{name: part.expand(shape)[present].flatten() for name, part in values.items()})
    table = table.filter("wanted").with_columns(pl.col("score_threshold").fill_nan(None))
    return slicer.keys([pattern])[table["slice"]].hstack(table)


def _with_shared_score(operating: Tensor) -> Tensor:
    """[classes] as [1 + classes]. Class `all` has the operating score that all classes share, or else NaN."""
    shared = operating[:1] if len(operating.unique()) == 1 else operating.new_tensor([torch.nan])
    return torch.cat([shared, operating])
