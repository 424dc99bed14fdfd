"""Where a sure prediction contradicts the labels, and how strongly.

A prediction's *sureness* s is its score as a share of the highest. The *fit* f of an IoU runs from 0 at LOOSE to 1 at
the class's median IoU of true positives, so each class is held to the model's own standard. A target's *support* is
the highest s f³ among the sure predictions of its class. With lifted(v) = 1 - (1 - v)³, the suspicion is:

    wrong class    lifted(s) lifted(f) (1 - support)   a prediction on a target of another class
    bad box        lifted(s) (1 - f³) (1 - support)    a prediction on a target of its own class
    not labelled   s (1 - covered)                     any other false positive

The first two take only predictions that have found no other target. They are lifted because they have two signs: a
prediction without a label, and in the same place a label without a prediction. The third could be the model's error.

`covered` is the prediction's highest IoU with a target, or the largest share of it that lies in a target of its class.
It keeps out second boxes on a labelled object, and boxes on a part of one.
"""

from collections.abc import Iterator

import polars as pl

from detslice.model.codes import CORRECT, IGNORED, TARGET
from detslice.model.rows import is_confident
from detslice.model.shapes import BOX
from detslice.ops import tensors
from detslice.ops.boxes import shared_area
from detslice.ops.pairs import joined, overlapping
from detslice.ops.segments import places, totals
from detslice.slices.rows import Rows

NOT_LABELLED, WRONG_CLASS, BAD_BOX = "not_labelled", "wrong_class", "bad_box"
LEAST_SUSPICION = 0.5
TOUCHING, LOOSE = 0.05, 0.25  # IoU
POWER = 3  # this and LOOSE were chosen with benchmarks/mistakes.py
# Of each class, only the top of the ranking is looked at: so many for each target, and so many more.
PREDICTIONS_PER_TARGET, MORE_PREDICTIONS = 2, 20
MORE_CONFIDENT = 5000  # and so many more that reach the operating score, for a class that is mostly unlabelled
PREDICTIONS_AT_ONCE = 200_000  # about. Their pairs with targets take far more room than they do.


def suspects(rows: Rows) -> pl.DataFrame:
    """One row for each suspected place: `mistake`, `suspicion`, the prediction's columns, and `target` or null."""
    targets = rows.targets("target", "image", "label", "kind", *"xywh").filter(kind=TARGET)
    predictions = _plausible(rows, targets)
    images_at_once = max(1, len(rows.catalog.images) * PREDICTIONS_AT_ONCE // max(len(predictions), 1))
    parts = []
    for first in range(0, len(rows.catalog.images), images_at_once):
        is_among_them = pl.col("image").is_between(first, first + images_at_once, closed="left")
        parts.append(_suspects_among(predictions.filter(is_among_them), targets.filter(is_among_them)))
    return pl.concat(parts)


def _suspects_among(predictions: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    pairs = _pairs(predictions, targets)
    sureness, fit, is_same_class = pl.col("sureness"), pl.col("fit"), pl.col("is_same_class")
    support = (sureness * fit**POWER * is_same_class).max().over("target")
    contradiction = pl.when(is_same_class).then(1 - fit**POWER).otherwise(_lifted(fit))
    is_free = pl.col("found").is_null() | (pl.col("found") == pl.col("target"))  # it has found no other target
    of_targets = (
        pairs.with_columns(
            mistake=pl.when(is_same_class).then(pl.lit(BAD_BOX)).otherwise(pl.lit(WRONG_CLASS)),
            suspicion=_lifted(sureness) * contradiction * (1 - support),
        )
        .filter(is_free, pl.col("suspicion") >= LEAST_SUSPICION)
        .sort("suspicion", "iou", "prediction", "target", descending=True)
        .unique("prediction", keep="first", maintain_order=True)
        .unique("target", keep="first", maintain_order=True)
    )
    covered = pairs.group_by("prediction").agg(covered=pl.max_horizontal("iou", pl.col("inside") * is_same_class).max())
    unlabelled = (
        predictions.filter(pl.col("found").is_null())
        .join(of_targets, on="prediction", how="anti", maintain_order="left")
        .join(covered, on="prediction", how="left", maintain_order="left")
        .with_columns(mistake=pl.lit(NOT_LABELLED), suspicion=sureness * (1 - pl.col("covered").fill_null(0)))
        .filter(pl.col("suspicion") >= LEAST_SUSPICION)
    )
    columns = ["mistake", "suspicion", "prediction", "image", "label", "score", *"xywh"]
    return pl.concat([of_targets.select(*columns, "target"), unlabelled.select(columns)], how="diagonal")


def _plausible(rows: Rows, targets: pl.DataFrame) -> pl.DataFrame:
    """Those that are sure enough to count, with `sureness`, `usual_iou`, and the target that each has `found`."""
    kept = pl.concat(_top_of_the_ranking(rows, targets)).rechunk()
    is_hit = pl.col("outcome") == CORRECT
    ious = kept.select("label", pl.when(is_hit).then("iou")).drop_nulls()
    medians = ious.group_by("label").agg(pl.median("iou"))
    usual_iou = pl.col("label").replace_strict(medians["label"], medians["iou"], default=ious["iou"].median() or 1.0)
    kept = kept.with_columns(sureness=_sureness(unit_scores=rows.catalog.facts.unit_scores))
    kept = kept.filter(_lifted(pl.col("sureness")) >= LEAST_SUSPICION)
    described = kept.with_columns(found=pl.when(is_hit).then("target"), usual_iou=usual_iou.clip(LOOSE + 0.1))
    if rows.catalog.facts.shape == BOX:
        return described.drop("target", "iou")
    return described.rename({"target": "nearest", "iou": "nearest_iou"})


def _top_of_the_ranking(rows: Rows, targets: pl.DataFrame) -> Iterator[pl.DataFrame]:
    room = PREDICTIONS_PER_TARGET * totals(tensors.tensor(targets["label"]), rows.classes) + MORE_PREDICTIONS
    for piece in rows.prediction_pieces("prediction", "image", "label", *"xywh", "score", "outcome", "target", "iou"):
        piece = piece.filter(pl.col("outcome") != IGNORED, pl.col("w") > 0, pl.col("h") > 0)
        label = tensors.tensor(piece["label"])
        beyond = pl.lit(tensors.frame(beyond=places(label) - room[label]).to_series())
        room -= totals(label, rows.classes)
        yield piece.filter((beyond < 0) | (is_confident(rows.catalog) & (beyond < MORE_CONFIDENT)))


def _lifted(share: pl.Expr) -> pl.Expr:
    return 1 - (1 - share) ** POWER


def _sureness(*, unit_scores: bool) -> pl.Expr:
    """Scores on another scale than 0 to 1 go by their rank."""
    score = pl.col("score").clip(0, 1) if unit_scores else pl.col("score").rank("max")
    return (score / score.max()).fill_nan(0)


def _pairs(predictions: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Each prediction with each target that it touches. `inside` is the share of the prediction that lies in that."""
    guesses, truths = tensors.boxes(predictions), tensors.boxes(targets)
    pairs = joined(overlapping(guesses, truths, TOUCHING), guesses)
    guess, truth = guesses.take(pairs.a), truths.take(pairs.b)
    about = tensors.frame(
        target=tensors.tensor(targets["target"])[pairs.b],
        iou=pairs.overlap,
        inside=shared_area(guess, truth) / (guess.w * guess.h),
        is_same_class=guess.label == truth.label,
    )
    fit = ((pl.col("iou") - LOOSE) / (pl.col("usual_iou") - LOOSE)).clip(0, 1)
    both = predictions[pairs.a.numpy()].hstack(about)
    return (_by_their_shapes(both) if "nearest" in both else both).with_columns(fit=fit)


def _by_their_shapes(pairs: pl.DataFrame) -> pl.DataFrame:
    """Matching has measured the shapes of each prediction and its `nearest` target. No other target fits it better."""
    is_nearest, at_most = pl.col("target") == pl.col("nearest"), pl.min_horizontal("iou", "nearest_iou")
    return pairs.with_columns(iou=pl.when(is_nearest).then("nearest_iou").otherwise(at_most))
