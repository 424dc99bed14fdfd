"""The per-object tables at another IoU threshold than the primary one, from the thresholds that each row lists."""

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.wording import some
from detslice.query.evaluation import Evaluation

FALSE = "false"  # the outcome of any false positive there. Types of error exist only at the primary threshold.


def known_iou(catalog: Catalog, iou: float | None) -> float:
    """As tables store it. None is the primary threshold."""
    settings = catalog.settings
    if iou is not None and round(iou, 6) not in settings.ious:
        raise InputError(f"There is no IoU threshold {iou:g}. The evaluation has {some(settings.ious, 11)}.")
    return settings.primary_iou if iou is None else round(iou, 6)


def at_iou(evaluation: Evaluation, iou: float | None) -> Evaluation:
    """With the columns `outcome`, `score`, `prediction` and `target` of those tables as they are at that threshold."""
    iou = known_iou(evaluation.catalog, iou)
    if iou == evaluation.catalog.settings.primary_iou:
        return evaluation
    predictions = _predictions(evaluation.scan("predictions"), iou)
    targets = _targets(evaluation.scan("targets"), predictions)
    return evaluation.with_tables({"targets": targets, "predictions": predictions})


def _predictions(rows: pl.LazyFrame, iou: float) -> pl.LazyFrame:
    is_correct = pl.col("correct_at").list.contains(iou)
    place = pl.col("correct_at").list.eval(pl.element() < iou).list.sum()  # the thresholds rise
    target = pl.when(is_correct).then(pl.col("correct_for").list.get(place, null_on_oob=True)).otherwise("target")
    outcome = (
        pl.when(is_correct)
        .then(pl.lit("correct"))
        .when(pl.col("ignored_at").list.contains(iou))
        .then(pl.lit("ignored"))
        .otherwise(pl.lit(FALSE))
    )
    return rows.with_columns(outcome=outcome, target=target, iou=pl.when(target == pl.col("target")).then("iou"))


def _targets(rows: pl.LazyFrame, predictions: pl.LazyFrame) -> pl.LazyFrame:
    # The image and class are in the join only so that a filter on them reaches the predictions.
    same = ["image_id", "class_name", "target"]
    finds = predictions.filter(outcome="correct").select(*same, finder="prediction", finder_score="score")
    is_found = pl.col("finder").is_not_null()
    outcome = (
        pl.when(pl.col("outcome") == "ignored")
        .then("outcome")
        .when(is_found)
        .then(pl.lit("found"))
        .otherwise(pl.lit("missed"))
    )
    return rows.join(finds, on=same, how="left", maintain_order="left").with_columns(
        outcome=outcome,
        score="finder_score",
        prediction=pl.coalesce("finder", "prediction"),
        iou=pl.when(~is_found | (pl.col("finder") == pl.col("prediction"))).then("iou"),
    )
