"""The `slices` table: counts and ratios per slice, IoU threshold and score threshold."""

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
        self.marks = 2 * (len(self.grid) + 1)

    def mark(self, block: Block) -> Tensor:
        return 2 * torch.bucketize(block.score, self.grid, right=True) + (block.score >= self.own[block.label])

    def sums(self, key: Tensor, size: int, mark: Tensor, values: Tensor | None = None) -> Tensor:
        """Rows, or the sum of `values`, per key and column: [size, thresholds + 1]."""
        counts = totals(key * self.marks + mark, size * self.marks, values).view(size, self.marks // 2, 2)
        return torch.cat([counts.sum(2)[:, 1:].flip(1).cumsum(1).flip(1), counts[:, :, 1:].sum(1)], 1)


def slices_table(slicer: Slicer, grid: list[float] | None = None) -> pl.DataFrame:
    columns, levels = _Columns(slicer, grid or slicer.catalog.score_thresholds), len(slicer.settings.ious)
    false, present, marks = _false_positives(slicer, columns)
    found = [_Found(slicer, columns, marks, group) for group in (torch.zeros_like(slicer.label), slicer.label)]
    parts = []
    for enclosing, patterns in slicer.families.items():
        around = with_total(totals(slicer.label[slicer.targets(enclosing)], slicer.classes))
        for pattern in patterns:
            inside = slicer.targets(pattern)
            targets = with_total(totals(slicer.label[inside], slicer.classes))
            pooled, per_class = found[0].count(inside, 1), found[1].count(inside, slicer.classes)
            tp, low, high = (torch.cat(pair) for pair in zip(pooled, per_class, strict=True))
            own = pattern == enclosing
            fp = false[enclosing] * (1.0 if own else (targets.double() / around)[:, None, None])
            rows = where((targets > 0) | (present[enclosing] & own))
            parts.append(_rows(slicer, columns, pattern, rows, targets, levels, tp=tp, fp=fp, low=low, high=high))
            parts[-1] = parts[-1].with_columns(own=own)
    return _with_ratios(pl.concat(parts), slicer.settings.min_targets)


def _with_ratios(counts: pl.DataFrame, min_targets: int) -> pl.DataFrame:
    tp, targets = pl.col("tp"), pl.col("targets")
    precision, recall = (tp / (tp + pl.col("fp"))).fill_nan(None), (tp / targets).fill_nan(None)
    return counts.with_columns(
        fp=pl.when("own").then("fp"),
        fn=targets - tp,
        precision=precision,
        recall=recall,
        f1=pl.when(targets > 0).then(pl.when(tp > 0).then(2 * precision * recall / (precision + recall)).otherwise(0)),
        recall_low=pl.col("low").fill_nan(None),
        recall_high=pl.col("high").fill_nan(None),
        low_support=targets < min_targets,
    )


def _false_positives(slicer: Slicer, columns: _Columns) -> tuple[dict[Pattern, Tensor], dict[Pattern, Tensor], Tensor]:
    """Per enclosing pattern the counts [1 + classes, levels, columns], and the classes that have any.

    Also the mark of the prediction that found each target at each level: [levels, targets].
    """
    classes, levels = slicer.classes, len(slicer.settings.ious)
    shape = (classes, levels, len(columns.grid) + 1)
    false = {pattern: torch.zeros(shape, dtype=torch.float64) for pattern in slicer.families}
    present = {pattern: torch.zeros(classes, dtype=torch.bool) for pattern in slicer.families}
    marks = torch.full((levels, len(slicer.label)), NOT_FOUND, dtype=torch.int16)

    def add(block: Block) -> None:
        mark = columns.mark(block)
        marks[block.hits.level, block.slicer.ids[block.hit_target]] = mark[block.hits.prediction].to(torch.int16)
        for pattern in slicer.families:
            enclosure = Enclosure(block, pattern)
            rows, spared = enclosure.rows, where(enclosure.spared_inside)
            level, prediction, label = (column.gather(0, spared) for column in block.spared)
            false[pattern] += columns.sums(block.label.gather(0, rows), classes, mark.gather(0, rows))[:, None]
            false[pattern] -= columns.sums(label * levels + level, classes * levels, mark[prediction]).view(shape)
            present[pattern] |= enclosure.has_false_positive()

    for block_classes in slicer.rows.blocks:
        add(load_block(slicer, block_classes))
    return (
        {p: with_total(v) for p, v in false.items()},
        {p: with_total(v) > 0 for p, v in present.items()},
        marks,
    )


class _Found:
    """True positives per group (a class, or all together), with an interval for recall."""

    def __init__(self, slicer: Slicer, columns: _Columns, marks: Tensor, group: Tensor) -> None:
        self.columns, self.marks, self.group = columns, marks, group
        self.confidence = slicer.settings.confidence
        # A cell is one group's targets in one image or video.
        cells, self.cell = (group * slicer.units + slicer.unit_of_image[slicer.image]).unique(return_inverse=True)
        self.cell_group = cells // slicer.units
        self.orders = []
        for mark in marks:
            rows = where(mark != NOT_FOUND)
            self.orders.append(rows[(self.cell[rows] * columns.marks - mark[rows]).argsort(stable=True)].int())

    def count(self, inside: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
        """True positives and the interval's ends, each [groups, levels, columns]."""
        in_cell = totals(self.cell[inside], len(self.cell_group))
        sums = []
        for mark, order in zip(self.marks, self.orders, strict=True):
            rows = order[inside.index_select(0, order)].long()
            cell, group, marks = self.cell.gather(0, rows), self.group.gather(0, rows), mark.gather(0, rows)
            # A cell's k-th best find raises the square of its count by 2k - 1.
            terms = (None, 2 * places(cell) + 1, in_cell.gather(0, cell))
            sums.append(torch.stack([self.columns.sums(group, groups, marks, values) for values in terms]))
        tp, squares, products = torch.stack(sums, 2).double()
        targets, target_squares, units = (
            totals(self.cell_group, groups, values)[:, None, None].double()
            for values in (in_cell, in_cell**2, (in_cell > 0).long())
        )
        # What resampling the units would give as the variance of recall, as a number of independent trials.
        recall = tp / targets
        variance = (squares - 2 * recall * products + recall**2 * target_squares).clamp(min=0) / targets**2
        trials = torch.minimum(targets, recall * (1 - recall) / variance * (units - 1) / units)
        trials = torch.where((tp == 0) | (tp == targets), targets**2 / target_squares, trials)
        return tp, *wilson(recall, trials, student_quantile((1 + self.confidence) / 2, units))


def _rows(
    slicer: Slicer,
    columns: _Columns,
    pattern: Pattern,
    rows: Tensor,
    targets: Tensor,
    levels: int,
    **values: Tensor,
) -> pl.DataFrame:
    """One pattern's arrays [1 + classes, levels, columns] as rows."""
    own = columns.own
    shared = own[:1] if len(own.unique()) == 1 else own.new_tensor([torch.nan])
    own = torch.cat([shared, own])[:, None, None]
    score = torch.cat([columns.grid.expand(len(own), 1, -1), own], 2)
    # The last column repeats another, unless the operating score is off the grid.
    wanted = torch.ones_like(score, dtype=torch.bool)
    wanted[:, :, -1] = ~(columns.grid == own).any(2)
    values |= {
        "slice": torch.arange(len(own))[:, None, None],
        "iou_threshold": torch.tensor(slicer.settings.ious, dtype=torch.float64)[None, :, None],
        "score_threshold": score,
        "deployed": (score == own) | score.isnan(),
        "targets": targets[:, None, None],
        "classes": with_total((targets[1:] > 0).long())[:, None, None],
        "wanted": wanted,
    }
    shape = (len(own), levels, score.shape[2])
    table = tensors.frame(**{name: part.expand(shape)[rows].flatten() for name, part in values.items()})
    table = table.filter("wanted").with_columns(pl.col("score_threshold").fill_nan(None))
    return slicer.keys([pattern])[table["slice"]].hstack(table)
