"""The answers that go by class: the confusion matrix, and the reliability of the scores."""

from typing import Any

import polars as pl

from detslice.model.selection import ANY
from detslice.model.slice_keys import ALL
from detslice.query.subject import Subject
from detslice.slices.views import along

MOST_FAINT_PAIRS = 2000  # that are confused only under the operating score
OTHER_ERRORS = ("localization", "both", "duplicate", "background")  # of false positives, besides a wrong class


def confusions(subject: Subject) -> dict[str, Any]:
    """Each class's column of the matrix adds up to its predictions from the operating score on."""
    evaluation = subject.evaluation
    errors = evaluation.scan("errors").filter(along("class_name"), pl.col("error").is_in(OTHER_ERRORS))
    other_false = errors.group_by("class_name").agg(other_false=pl.sum("confident")).collect()
    classes = evaluation.by_class.join(other_false, on="class_name", how="left", maintain_order="left")

    pairs, in_use = evaluation.confusions, pl.col("confident")
    if subject.baseline and not subject.baseline.lacks("confusions"):
        theirs = subject.baseline.evaluation.confusions.filter(in_use > 0)
        before = theirs.select("class_name", "predicted_as", before="confident")
        both = pairs.join(
            before, on=["class_name", "predicted_as"], how="full", coalesce=True, maintain_order="left_right"
        )
        in_use = pl.max_horizontal("confident", "before")
        pairs = both.fill_null(0).sort(in_use, descending=True, maintain_order=True)
    listed = pairs.head(len(pairs.filter(in_use > 0)) + MOST_FAINT_PAIRS)
    return {
        "classes": classes.select("class_name", "targets", "tp", "fn", pl.col("other_false").fill_null(0)).to_dicts(),
        "other_errors": ",".join(OTHER_ERRORS),
        "pairs": listed.to_dicts(),
        "all_pairs": len(pairs),
    }


def calibration(subject: Subject) -> dict[str, Any]:
    """By class, its bins. `score` and `below` select a bin's predictions: the outer bins also hold stray scores."""
    low, high = pl.col("score_low"), pl.col("score_high")
    bins = subject.evaluation.calibration.drop_nulls("mean_score").select(
        "class_name",
        "size",
        "predictions",
        pl.col("mean_score", "precision", "calibration_error").round(3),
        name=pl.format("{} to {}", low, high),
        score=pl.when(low > 0).then(low.cast(pl.String)).otherwise(pl.lit(ANY)),
        below=pl.when(high < 1).then(high.cast(pl.String)),
    )
    by_class = bins.rows_by_key("class_name", named=True)
    return {"classes": [(name, by_class[name]) for name in (ALL, *subject.catalog.classes) if name in by_class]}
