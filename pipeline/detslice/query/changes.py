"""Which of the candidate's objects have changed since the baseline, on the labels that the two share.

`lost` is the verdict's own table, and so is about all runs of the baseline. All else is about its latest run, which
is the one that pictures show.
"""

import polars as pl

from detslice.explain.agreement import SAME_OBJECT, iou_with
from detslice.model.errors import InputError
from detslice.query.evaluation import Evaluation
from detslice.query.misses import is_kept
from detslice.query.subject import Subject

IS_FALSE = ~pl.col("outcome").is_in(["correct", "ignored"])  # for rows of `predictions`


def lost(subject: Subject, targets: pl.LazyFrame) -> pl.LazyFrame:
    """Adds `baseline_score`, and `is_pictured`: whether the baseline's latest run finds it at its operating score."""
    if subject.baseline is None:
        raise _without_a_baseline(subject)
    gone = targets.join(subject.gate.verdict.lost.lazy().select("target", "baseline_score"), on="target")
    if subject.baseline_objects is None:
        return gone.with_columns(is_pictured=True)
    return _beside_the_baseline(subject, gone, is_pictured=is_kept(subject.baseline_objects).fill_null(False))


def gained(subject: Subject, targets: pl.LazyFrame) -> pl.LazyFrame:
    """Found at the operating score, which the baseline missed at its own."""
    was_kept = is_kept(_baseline(subject)).fill_null(False)
    both = _beside_the_baseline(subject, targets.filter(is_kept(subject.evaluation)), was_kept=was_kept)
    return both.filter(~pl.col("was_kept")).drop("was_kept")


def fallen(subject: Subject, targets: pl.LazyFrame, column: str) -> pl.LazyFrame:
    """Found by both, with a lower `iou` or `score` now. Adds that of the baseline as `before`."""
    before = pl.when(pl.col("outcome") == "found").then(column)
    both = _beside_the_baseline(subject, targets.filter(outcome="found"), before=before)
    return both.filter(pl.col(column) < pl.col("before"))


def new_false(subject: Subject, predictions: pl.LazyFrame) -> pl.LazyFrame:
    """False at the operating score, where the baseline has no false positive of that class at its own."""
    baseline, place = _baseline(subject), ["image_id", "class_name"]
    ours = subject.pairing.compared(predictions.filter(IS_FALSE, is_kept(subject.evaluation)))
    theirs = baseline.scan("predictions").filter(IS_FALSE, is_kept(baseline)).select(*place, *"xywh")
    pairs = ours.select("prediction", *place, *"xywh").join(theirs, on=place, suffix="_before")
    return ours.join(pairs.filter(iou_with("_before") >= SAME_OBJECT), on="prediction", how="anti")


def _beside_the_baseline(subject: Subject, targets: pl.LazyFrame, **columns: pl.Expr) -> pl.LazyFrame:
    """With these columns of the baseline's rows. They are null for a target that it lacks."""
    theirs = _baseline(subject).scan("targets").select(their_target="target", **columns)
    numbered = targets.with_columns(their_target=subject.pairing.baseline_target)
    return numbered.join(theirs, on="their_target", how="left").drop("their_target")


def _baseline(subject: Subject) -> Evaluation:
    if subject.baseline_objects is None:
        raise _without_a_baseline(subject)
    return subject.baseline_objects


def _without_a_baseline(subject: Subject) -> InputError:
    if subject.baseline is None:
        return InputError("That outcome needs a baseline, and this evaluation was not compared with one.")
    return InputError(f"That outcome needs the objects of the baseline, {subject.baseline.title}, which was pruned.")
