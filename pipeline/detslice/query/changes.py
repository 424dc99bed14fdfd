"""Which of the candidate's objects have changed since the baseline.

`lost` is the verdict's own table, and so is about all runs of the baseline. All else is about its latest run, which
is the one that pictures show.
"""

import polars as pl

from detslice.explain.agreement import SAME_OBJECT, iou_with
from detslice.model.errors import InputError
from detslice.query.evaluation import Evaluation
from detslice.query.misses import is_a_miss, is_kept
from detslice.query.subject import Subject

SAME_TARGET = ["image_id", "class_name", *"xywh"]  # two sets of labels may number their targets differently
IS_FALSE = ~pl.col("outcome").is_in(["correct", "ignored"])  # for rows of `predictions`


def lost(subject: Subject, targets: pl.LazyFrame) -> pl.LazyFrame:
    """Adds `baseline_score`, and `is_pictured`: whether the baseline's latest run keeps the target too."""
    if subject.baseline is None:
        raise _without_a_baseline(subject)
    gone = targets.join(subject.gate.verdict.lost.lazy().select("target", "baseline_score"), on="target")
    baseline = subject.baseline_objects
    if baseline is None or len(subject.gate.verdict.bar) == 1:
        return gone.with_columns(is_pictured=True)
    kept = baseline.scan("targets").filter(is_kept(baseline)).select(*SAME_TARGET, is_pictured=True).unique()
    return gone.join(kept, on=SAME_TARGET, how="left").with_columns(pl.col("is_pictured").fill_null(False))


def gained(subject: Subject, targets: pl.LazyFrame) -> pl.LazyFrame:
    """Found at the operating score, which the baseline missed at its own."""
    baseline = _baseline(subject)
    missed = baseline.scan("targets").filter(is_a_miss(baseline))
    return targets.filter(is_kept(subject.evaluation)).join(missed, on=SAME_TARGET, how="semi")


def fallen(subject: Subject, targets: pl.LazyFrame, column: str) -> pl.LazyFrame:
    """Found by both, with a lower `iou` or `score` now. Adds that of the baseline as `before`."""
    found_before = _baseline(subject).scan("targets").filter(outcome="found")
    before = found_before.group_by(SAME_TARGET).agg(before=pl.max(column))
    return targets.filter(outcome="found").join(before, on=SAME_TARGET).filter(pl.col(column) < pl.col("before"))


def new_false(subject: Subject, predictions: pl.LazyFrame) -> pl.LazyFrame:
    """False at the operating score, where the baseline has no false positive of that class at its own."""
    baseline = _baseline(subject)
    is_shared = pl.col("image_id").is_in(subject.shared_images["id"].implode())
    ours = predictions.filter(IS_FALSE, is_kept(subject.evaluation)).filter(is_shared)
    theirs = baseline.scan("predictions").filter(IS_FALSE, is_kept(baseline)).select(SAME_TARGET)
    pairs = ours.select("prediction", *SAME_TARGET).join(theirs, on=["image_id", "class_name"], suffix="_before")
    return ours.join(pairs.filter(iou_with("_before") >= SAME_OBJECT), on="prediction", how="anti")


def _baseline(subject: Subject) -> Evaluation:
    if subject.baseline_objects is None:
        raise _without_a_baseline(subject)
    return subject.baseline_objects


def _without_a_baseline(subject: Subject) -> InputError:
    if subject.baseline is None:
        return InputError("That outcome needs a baseline, and this evaluation was not compared with one.")
    return InputError(f"That outcome needs the objects of the baseline, {subject.baseline.title}, which was pruned.")
