"""The `thresholds` table: per class, the best F1, and the lowest scores that keep a promise on fresh images.

A threshold keeps the first n predictions of a class's ranking, of which tp are hits and fp are false. In each unit
it keeps k, of which x are hits. With sums over the units, T the class's targets, and t Student's quantile:

    best_f1          The highest threshold with the largest 2 tp / (n + T).
    precision        The lowest threshold whose bound reaches the wanted precision. The bound is the low end of
                     Wilson's interval for p = tp / n, on n / (FRESH * clustering) trials, with
                     clustering = max(1, sum((x - p k)²) / (n p (1 - p))), or sum(k²) / n where p is 0 or 1.
    false_positives  The lowest threshold whose bound stays within the budget. The bound is
                     (fp + t sqrt(FRESH * sum((k - x)²)) + t²) / images.
"""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.model.codes import CORRECT, IGNORED
from detslice.ops import tensors
from detslice.ops.segments import extreme, offsets, totals, where
from detslice.slices.intervals import student_quantile, wilson
from detslice.slices.patterns import Slicer

# A fresh set of this size varies as much as this one does, so the variances add.
FRESH = 2
_REASONS = {
    "best_f1": "no target was found",
    "precision": "no threshold holds this precision with confidence",
    "false_positives": "no threshold stays within this budget with confidence",
}


class _Ranking:
    """One block's predictions that are not ignored, in rank order. Each tensor is [predictions]."""

    def __init__(self, slicer: Slicer, classes: range) -> None:
        not_ignored = pl.col("outcome") != IGNORED
        rows = slicer.rows.predictions(classes, "image", "label", "score", "outcome").filter(not_ignored)
        self.classes = slicer.classes
        self.image = rows["image"]  # not a tensor yet: widening it takes memory, and few of its rows are needed
        self.label = tensors.tensor(rows["label"])
        self.score = tensors.tensor(rows["score"])
        self.hit = tensors.tensor(rows["outcome"] == CORRECT)
        # n and tp, for a threshold just behind each prediction.
        class_starts = offsets(totals(self.label, self.classes))
        hits_before = offsets(self.hit)
        self.kept = torch.arange(1, len(rows) + 1) - class_starts[self.label]
        self.tp = hits_before[1:] - hits_before[class_starts][self.label]
        # A threshold keeps all predictions of a score or none, so it can only cut behind the last of them.
        self.can_cut = torch.ones_like(self.hit)
        self.can_cut[:-1] = (self.score[1:] != self.score[:-1]) | (self.label[1:] != self.label[:-1])

    def choose(self, goal: str, among: Tensor, bound: Tensor, *, lowest: bool) -> pl.DataFrame:
        """Per class, the lowest or else the highest threshold of the positions `among`, each of which has a `bound`."""
        kind, none = ("amax", -1) if lowest else ("amin", len(among))
        pick = extreme(self.label[among], self.classes, torch.arange(len(among)), kind, none)
        pick = pick[pick != none]
        row = among[pick]
        return tensors.frame(
            label=self.label[row],
            score_threshold=self.score[row],
            tp=self.tp[row],
            fp=self.kept[row] - self.tp[row],
            bound=bound[pick],
        ).with_columns(goal=pl.lit(goal))


class _Squares(NamedTuple):
    """Sums over the units, for a threshold just behind each prediction."""

    tp: Tensor  # sum(x²)
    products: Tensor  # sum(x k)
    kept: Tensor  # sum(k²)


def thresholds_table(slicer: Slicer) -> pl.DataFrame:
    targets = totals(slicer.label[slicer.counted], slicer.classes)
    chosen = pl.concat(_choices(slicer, classes, targets) for classes in slicer.rows.blocks)
    tp, fp = pl.col("tp"), pl.col("fp")
    table = _goals(slicer, targets).join(chosen, on=["label", "goal"], how="left", maintain_order="left")
    return table.with_columns(
        pl.col("bound").fill_nan(None),
        precision=tp / (tp + fp),
        recall=tp / pl.col("targets"),
        f1=2 * tp / (tp + fp + pl.col("targets")),
        false_positives_per_image=fp / len(slicer.catalog.images),
        reason=pl.when(tp.is_null()).then("why_not"),
    )


def _goals(slicer: Slicer, targets: Tensor) -> pl.DataFrame:
    """One row per goal, for each class that has targets."""
    goals = {
        "goal": list(_REASONS),
        "wanted": [None, slicer.settings.wanted_precision, slicer.settings.false_positives_per_image],
        "why_not": list(_REASONS.values()),
    }
    classes = tensors.frame(label=torch.arange(slicer.classes), targets=targets)
    classes = classes.with_columns(class_name=pl.Series(slicer.catalog.classes, dtype=pl.String))
    return classes.filter(pl.col("targets") > 0).join(pl.DataFrame(goals), how="cross", maintain_order="left_right")


def _choices(slicer: Slicer, classes: range, targets: Tensor) -> pl.DataFrame:
    """One row per class of the block and goal that some threshold meets. `targets` is [classes]."""
    ranking = _Ranking(slicer, classes)
    return pl.concat([_best_f1(ranking, targets), *_promises(slicer, ranking, targets)])


def _best_f1(ranking: _Ranking, targets: Tensor) -> pl.DataFrame:
    label = ranking.label
    f1 = (2 * ranking.tp).double().div_(ranking.kept + targets[label]).mul_(ranking.can_cut)
    best = where((f1 > 0) & (f1 == extreme(label, ranking.classes, f1, "amax", 0)[label]))
    no_bound = torch.full(best.shape, torch.nan, dtype=torch.float64)
    return ranking.choose("best_f1", best, no_bound, lowest=False)


def _promises(slicer: Slicer, ranking: _Ranking, targets: Tensor) -> list[pl.DataFrame]:
    settings, images = slicer.settings, len(slicer.catalog.images)
    # Further down a class's ranking, neither promise could hold even if every target were found.
    most_kept = targets / settings.wanted_precision + settings.false_positives_per_image * images + 1
    head = where(ranking.kept <= most_kept[ranking.label])
    unit = slicer.unit_of_image[tensors.tensor(ranking.image)[head]]
    squares = _running_squares(ranking.label[head], unit, ranking.hit[head], slicer)
    kept, tp = ranking.kept[head].double(), ranking.tp[head].double()
    # Half the risk is kept back for having picked the lowest of many thresholds.
    quantile = student_quantile((1 + settings.confidence) / 2, torch.tensor(slicer.units))

    least_precision = _least_precision(kept, tp, squares, quantile)
    most_per_image = _most_false_positives(kept, tp, squares, quantile) / images
    precise = ranking.can_cut[head] & (least_precision >= settings.wanted_precision)
    frugal = ranking.can_cut[head] & (most_per_image <= settings.false_positives_per_image)
    return [
        ranking.choose("precision", head[precise], least_precision[precise], lowest=True),
        ranking.choose("false_positives", head[frugal], most_per_image[frugal], lowest=True),
    ]


def _least_precision(kept: Tensor, tp: Tensor, squares: _Squares, quantile: Tensor) -> Tensor:
    """`clustering` is how many times more precision varies between units than if predictions were independent."""
    precision = tp / kept
    clustering = squares.tp - 2 * precision * squares.products + precision**2 * squares.kept
    clustering /= kept * precision * (1 - precision)
    # With no variance to go by, each unit is taken to be right or wrong as a whole.
    clustering = torch.where((tp == kept) | (tp == 0), squares.kept / kept, clustering).clamp(min=1)
    low, _ = wilson(precision, kept / (FRESH * clustering), quantile)
    return low


def _most_false_positives(kept: Tensor, tp: Tensor, squares: _Squares, quantile: Tensor) -> Tensor:
    """In all images together. The last term keeps the bound above 0 where no false positive was seen."""
    false_squares = squares.kept - 2 * squares.products + squares.tp
    most: Tensor = kept - tp + quantile * (FRESH * false_squares).sqrt() + quantile**2
    return most


def _running_squares(label: Tensor, unit: Tensor, hit: Tensor, slicer: Slicer) -> _Squares:
    """The arguments are [predictions], in rank order.

    A prediction changes only its own cell, from k to k + 1 and from x to x + hit. So each sum is a running total,
    down the class's ranking, of what that adds to the cell's term.
    """
    cell, order = (label * slicer.units + unit).sort(stable=True)
    cell_start = torch.searchsorted(cell, cell)
    hit = hit[order].long()
    hits_before = offsets(hit)
    kept_before = torch.arange(len(cell)) - cell_start  # k
    tp_before = hits_before[:-1] - hits_before[cell_start]  # x
    class_start = offsets(totals(label, slicer.classes))[label]

    def down_the_ranking(step_by_cell: Tensor) -> Tensor:
        total = offsets(torch.empty_like(step_by_cell).scatter_(0, order, step_by_cell))
        return (total[1:] - total[class_start]).double()

    return _Squares(
        tp=down_the_ranking(hit * (2 * tp_before + 1)),
        products=down_the_ranking(tp_before + hit * (kept_before + 1)),
        kept=down_the_ranking(2 * kept_before + 1),
    )
