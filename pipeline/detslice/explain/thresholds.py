"""The `thresholds` table: per class, the best F1, and the lowest scores that keep a promise on fresh images."""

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


def thresholds_table(slicer: Slicer) -> pl.DataFrame:
    settings, targets = slicer.settings, totals(slicer.label[slicer.counted], slicer.classes)
    chosen = pl.concat(_choices(slicer, classes, targets) for classes in slicer.rows.blocks)
    goals = {
        "goal": list(_REASONS),
        "wanted": [None, settings.wanted_precision, settings.false_positives_per_image],
        "why_not": list(_REASONS.values()),
    }
    every = tensors.frame(label=torch.arange(slicer.classes), targets=targets)
    every = every.with_columns(class_name=pl.Series(slicer.catalog.classes, dtype=pl.String))
    every = every.filter(pl.col("targets") > 0).join(pl.DataFrame(goals), how="cross", maintain_order="left_right")
    tp, fp = pl.col("tp"), pl.col("fp")
    return every.join(chosen, on=["label", "goal"], how="left", maintain_order="left").with_columns(
        pl.col("bound").fill_nan(None),
        precision=tp / (tp + fp),
        recall=tp / pl.col("targets"),
        f1=2 * tp / (tp + fp + pl.col("targets")),
        false_positives_per_image=fp / len(slicer.catalog.images),
        reason=pl.when(tp.is_null()).then("why_not"),
    )


def _choices(slicer: Slicer, classes: range, targets: Tensor) -> pl.DataFrame:
    settings, images = slicer.settings, len(slicer.catalog.images)
    rows = slicer.rows.predictions(classes, "image", "label", "score", "outcome").filter(pl.col("outcome") != IGNORED)
    label, score, true = map(tensors.tensor, (rows["label"], rows["score"], rows["outcome"] == CORRECT))
    starts, running = offsets(totals(label, slicer.classes)), offsets(true)
    kept, tp = torch.arange(1, len(label) + 1) - starts[label], running[1:] - running[starts][label]
    # A threshold keeps all predictions of a score or none.
    cut = torch.ones_like(true)
    cut[:-1] = (score[1:] != score[:-1]) | (label[1:] != label[:-1])

    def choose(goal: str, among: Tensor, bound: Tensor, kind: str) -> pl.DataFrame:
        none = len(among) if kind == "amin" else -1
        pick = extreme(label[among], slicer.classes, torch.arange(len(among)), kind, none)
        pick = pick[pick != none]
        row = among[pick]
        columns = {"label": label[row], "score_threshold": score[row], "tp": tp[row], "fp": kept[row] - tp[row]}
        return tensors.frame(**columns, bound=bound[pick]).with_columns(goal=pl.lit(goal))

    f1 = (2 * tp).double().div_(kept + targets[label]).mul_(cut)
    best = where((f1 > 0) & (f1 == extreme(label, slicer.classes, f1, "amax", 0)[label]))
    del f1

    # Further down a class's ranking, neither promise could hold.
    head = where(kept <= (targets / settings.wanted_precision + settings.false_positives_per_image * images + 1)[label])
    unit = slicer.unit_of_image[tensors.tensor(rows["image"])[head]]
    true_squares, products, squares = _running_squares(label[head], unit, true[head], slicer)
    n, found = kept[head].double(), tp[head].double()
    # Half the risk is kept back for having picked the lowest of many thresholds.
    quantile = student_quantile((1 + settings.confidence) / 2, torch.tensor(slicer.units))
    precision = found / n
    scatter = (true_squares - 2 * precision * products + precision**2 * squares) / (n * precision * (1 - precision))
    scatter = torch.where((found == n) | (found == 0), squares / n, scatter).clamp(min=1)
    least = wilson(precision, n / (FRESH * scatter), quantile)[0]
    false_squares = squares - 2 * products + true_squares
    most = (n - found + quantile * (FRESH * false_squares).sqrt() + quantile**2) / images
    precise = cut[head] & (least >= settings.wanted_precision)
    frugal = cut[head] & (most <= settings.false_positives_per_image)
    return pl.concat(
        [
            choose("best_f1", best, torch.full(best.shape, torch.nan, dtype=torch.float64), "amin"),
            choose("precision", head[precise], least[precise], "amax"),
            choose("false_positives", head[frugal], most[frugal], "amax"),
        ]
    )


def _running_squares(label: Tensor, unit: Tensor, true: Tensor, slicer: Slicer) -> list[Tensor]:
    """Down each class's ranking, the sums over units of tp², tp x kept and kept²."""
    cell, order = (label * slicer.units + unit).sort(stable=True)
    first = torch.searchsorted(cell, cell)
    running, true = offsets(true[order]), true[order].long()
    kept_before, tp_before = torch.arange(len(cell)) - first, running[:-1] - running[first]
    steps = (true * (2 * tp_before + 1), tp_before + true * (kept_before + 1), 2 * kept_before + 1)
    starts = offsets(totals(label, slicer.classes))[label]
    sums = (offsets(torch.empty_like(step).scatter_(0, order, step)) for step in steps)
    return [(total[1:] - total[starts]).double() for total in sums]
