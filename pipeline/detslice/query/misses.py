"""What happened, at the operating score, to each target that is not found there.

The table `errors` follows TIDE, which blames a miss on its best near miss however low that scores. A model in use
never shows such a prediction, so here only those from the operating score on can be a loose box or a wrong class.
Each function takes another `score` in its place too.
"""

import polars as pl

from detslice.model.selection import ANY, Score
from detslice.query.evaluation import Evaluation

# The first that applies is a miss's cause.
CAUSES = {
    "classification": "wrong class",
    "localization": "box is off",
    "low_score": "score too low",
    "no_prediction": "not detected",
}


def operating_score(evaluation: Evaluation) -> pl.Expr:
    """Of each row's class."""
    catalog = evaluation.catalog
    if not catalog.settings.deployed:
        return pl.lit(catalog.usual_score, pl.Float64)  # with which a scan can skip most of a file
    scores = dict(zip(catalog.classes, catalog.operating_scores, strict=True))
    return pl.col("class_name").replace_strict(scores, default=catalog.usual_score, return_dtype=pl.Float64)


def is_kept(evaluation: Evaluation, score: Score = None) -> pl.Expr:
    """Whether a prediction reaches the score, or a target is found by one that does. Null for other targets."""
    if score == ANY:
        return pl.col("score").is_not_null()
    return pl.col("score") >= (operating_score(evaluation) if score is None else score)


def is_a_miss(evaluation: Evaluation, score: Score = None) -> pl.Expr:
    """For rows of `targets`."""
    return (pl.col("outcome") != "ignored") & ~is_kept(evaluation, score).fill_null(False)


def with_causes(evaluation: Evaluation, misses: pl.LazyFrame, score: Score = None) -> pl.LazyFrame:
    """Add `cause` to those rows of `targets`, and `mistaken_for`, the class of the prediction that is to blame."""
    is_near_miss = pl.col("outcome").is_in(["classification", "localization"])
    confident = evaluation.scan("predictions").filter(is_near_miss, is_kept(evaluation, score))
    surest_first = confident.sort(pl.col("outcome") != "classification", -pl.col("score"), "prediction")
    to_blame = surest_first.unique("target", keep="first").select("target", cause="outcome", mistaken_for="class_name")
    otherwise = pl.when(pl.col("outcome") == "found").then(pl.lit("low_score")).otherwise(pl.lit("no_prediction"))
    blamed = misses.join(to_blame, on="target", how="left", maintain_order="left")
    return blamed.with_columns(pl.col("cause").fill_null(otherwise))


def counts(evaluation: Evaluation) -> dict[str, int]:
    """How many misses each cause has."""
    misses = with_causes(evaluation, evaluation.scan("targets").filter(is_a_miss(evaluation)))
    found = dict(misses.group_by("cause").len().collect().rows())
    return {cause: found.get(cause, 0) for cause in CAUSES}
