"""The `calibration` table: how often predictions of a given score are right."""

import polars as pl
import torch
from torch import Tensor

from detslice.model.codes import CORRECT, IGNORED
from detslice.ops import tensors
from detslice.ops.segments import totals, where
from detslice.slices.patterns import Pattern, Slicer, with_total

BINS = 10


def calibration_table(slicer: Slicer) -> pl.DataFrame:
    """Bins are [low, high), as a threshold at `low` would keep them; the last also holds 1.
    A stray score outside 0..1 counts as the nearer end.

    `calibration_error` is the mean of |precision - mean_score| over a slice's bins, weighted by their predictions.
    """
    sizes = len(slicer.catalog.sizes)
    edges = torch.arange(BINS + 1, dtype=torch.float64) / BINS
    by_size = with_total(_bin_sums(slicer, edges)).transpose(0, 1)  # [sizes, 1 + classes, BINS, 3]
    predictions, correct, score = with_total(by_size).flatten(0, 2).unbind(1)
    figures = tensors.frame(predictions=predictions, mean_score=score / predictions, precision=correct / predictions)

    group = ("class_name", "size")
    keys = slicer.keys([Pattern(), *map(Pattern, range(sizes))]).select(group)
    bins = tensors.frame(score_low=edges[:-1], score_high=edges[1:])
    table = keys.join(bins, how="cross", maintain_order="left_right").hstack(figures).filter(pl.col("predictions") > 0)
    if not slicer.catalog.facts.unit_scores:
        undefined = ("score_low", "score_high", "mean_score", "precision", "calibration_error")
        whole = table.group_by(group, maintain_order=True).agg(pl.sum("predictions"))
        return whole.with_columns(**dict.fromkeys(undefined), reason=pl.lit("scores lie outside 0..1"))
    gap = (pl.col("precision") - pl.col("mean_score")).abs() * pl.col("predictions")
    return table.with_columns(calibration_error=(gap.sum() / pl.sum("predictions")).over(group), reason=None)


def _bin_sums(slicer: Slicer, edges: Tensor) -> Tensor:
    """The predictions, the correct ones, and the sum of the scores: [classes, sizes, BINS, 3]."""
    sizes = len(slicer.catalog.sizes)
    keys = slicer.classes * sizes * BINS
    sums = torch.zeros(keys, 3, dtype=torch.float64)
    not_ignored = pl.col("outcome") != IGNORED
    for classes in slicer.rows.blocks:
        rows = slicer.rows.predictions(classes, "label", "size", "score", "outcome").filter(not_ignored)
        # By the prediction's own size: in use, that is the only one known.
        label, size, score = (tensors.tensor(rows[name]) for name in ("label", "size", "score"))
        key = (label * sizes + size) * BINS + torch.bucketize(score, edges[1:-1], right=True)
        correct = where(tensors.tensor(rows["outcome"] == CORRECT))
        sums += torch.stack([totals(key, keys), totals(key[correct], keys), totals(key, keys, score.clamp(0, 1))], 1)
    return sums.view(slicer.classes, sizes, BINS, 3)
