"""Choose the objects worth looking at. Each choice is a sort with a tie-break on ids, and a limit."""

from typing import Any, NamedTuple

import polars as pl

from detslice.explain.suspects import NOT_LABELLED, WRONG_CLASS
from detslice.model.codes import CLASSIFICATION, OUTCOMES
from detslice.model.errors import InputError
from detslice.model.wording import count
from detslice.query.evaluation import Evaluation
from detslice.query.misses import CAUSES, is_a_miss, operating_score, with_causes
from detslice.query.selection import Key, in_slice

FALSE = OUTCOMES[CLASSIFICATION:]
CHOICES = ("missed", "found", "false", *FALSE)
_SAME_TARGET = ["image_id", "class_name", *"xywh"]  # two sets of labels may number their targets differently


class Case(NamedTuple):
    image_id: str
    box: tuple[float, float, float, float]
    caption: str
    target: int | None = None
    prediction: int | None = None
    doubts_the_labels: bool = False  # so its boxes are not named as the model's errors


def _best(rows: pl.LazyFrame, by: list[pl.Expr], tie: str, most: int) -> list[dict[str, Any]]:
    """The highest by `by`, one per image, so that one crowded image does not fill a gallery."""
    ranked = rows.sort([*by, -pl.col(tie)], descending=True, nulls_last=True).head(20 * most).collect()
    return ranked.unique("image_id", keep="first", maintain_order=True).head(most).to_dicts()


def _box(row: Key) -> tuple[float, float, float, float]:
    return row["x"], row["y"], row["w"], row["h"]


def _target_case(row: Key, remark: str) -> Case:
    return Case(row["image_id"], _box(row), f"{row['class_name']}: {remark}", target=row["target"])


def _prediction_case(row: Key) -> Case:
    error = "wrong class and loose" if row["outcome"] == "both" else row["outcome"]
    caption = f"{row['class_name']} at {row['score']:.2f}: {error}"
    return Case(row["image_id"], _box(row), caption, prediction=row["prediction"])


def _miss_cases(evaluation: Evaluation, targets: list[int]) -> list[Case]:
    """In the order given."""
    chosen = evaluation.scan("targets").filter(pl.col("target").is_in(targets))
    rows = {row["target"]: row for row in with_causes(evaluation, chosen).collect().to_dicts()}
    return [_target_case(rows[target], _what_happened(rows[target])) for target in targets]


def _what_happened(miss: Key) -> str:
    if miss["cause"] == "classification":
        return f"taken for {miss['mistaken_for']}"
    if miss["cause"] == "low_score":
        return f"{CAUSES['low_score']} ({miss['score']:.2f})"
    return CAUSES[miss["cause"]] + (", under a found neighbour" if miss["under_neighbour"] else "")


def missed(evaluation: Evaluation, key: Key, most: int) -> list[Case]:
    """Not found at the operating score: outright misses first, the largest first."""
    rows = in_slice(evaluation, "targets", key).filter(is_a_miss(evaluation))
    worst = _best(rows, [pl.col("outcome") == "missed", pl.col("area")], "target", most)
    return _miss_cases(evaluation, [row["target"] for row in worst])


def found(evaluation: Evaluation, key: Key, most: int) -> list[Case]:
    """The loosest first."""
    rows = in_slice(evaluation, "targets", key).filter(pl.col("score") >= operating_score(evaluation))
    loosest = _best(rows, [-pl.col("iou")], "target", most)
    return [_target_case(row, f"found at IoU {row['iou']:.2f}") for row in loosest]


def false_positives(
    evaluation: Evaluation, key: Key, most: int, kinds: tuple[str, ...] = FALSE, *where: pl.Expr
) -> list[Case]:
    """The most confident first."""
    rows = in_slice(evaluation, "predictions", key).filter(pl.col("outcome").is_in(kinds), *where)
    return [_prediction_case(row) for row in _best(rows, [pl.col("score")], "prediction", most)]


def confident_false_positives(evaluation: Evaluation, key: Key, most: int) -> list[Case]:
    return false_positives(evaluation, key, most, FALSE, pl.col("score") >= operating_score(evaluation))


def of_mistakes(mistakes: pl.DataFrame) -> list[Case]:
    """For rows of `label_mistakes` that `agreement.agreed` has ranked."""
    return [
        Case(row["image_id"], _box(row), mistake_caption(row), row["target"], row["prediction"], doubts_the_labels=True)
        for row in mistakes.iter_rows(named=True)
    ]


def mistake_caption(row: Key) -> str:
    what = {NOT_LABELLED: "not labelled", WRONG_CLASS: f"looks like {row['predicted_as']}"}
    remarks = []
    if row["runs"] > 1:
        remarks.append(f"{row['runs']} runs agree")
    if row["also_in"]:
        remarks.append(f"also in {count(len(row['also_in']), 'like frame')}")
    caption = f"{row['class_name']}: {what.get(row['mistake'], 'badly boxed')}"
    return f"{caption} ({', '.join(remarks)})" if remarks else caption


def by_outcome(evaluation: Evaluation, key: Key, outcome: str, most: int) -> list[Case]:
    if outcome not in CHOICES:
        raise InputError(f"Unknown outcome '{outcome}'. The outcomes are {', '.join(CHOICES)}.")
    if outcome == "missed":
        return missed(evaluation, key, most)
    if outcome == "found":
        return found(evaluation, key, most)
    return false_positives(evaluation, key, most, FALSE if outcome == "false" else (outcome,))


def of_regression(
    evaluation: Evaluation, baseline: Evaluation | None, lead: Key, lost: pl.DataFrame, most: int
) -> list[Case]:
    """What shows this kind of regression best. `baseline` is None if its per-object tables were pruned."""
    if lead["metric"] == "false_positives":
        return false_positives(evaluation, lead, most)
    rows = in_slice(evaluation, "targets", lead)
    if lead["metric"] in ("iou", "score") and baseline is not None:
        return _largest_falls(rows, baseline, lead["metric"], most)
    gone = lost.lazy().join(rows, on="target", how="semi")
    if baseline is not None:  # of several runs, the one in the pictures must have found it too
        kept = baseline.scan("targets").filter(pl.col("score") >= operating_score(baseline))
        also_kept = gone.join(kept, on=_SAME_TARGET, how="semi")
        gone = gone if also_kept.head(1).collect().is_empty() else also_kept
    worst = _best(gone, [pl.col("error") != "low_score", pl.col("baseline_score")], "target", most)
    if not worst:
        return missed(evaluation, lead, most)
    return _miss_cases(evaluation, [row["target"] for row in worst])


def _largest_falls(targets: pl.LazyFrame, baseline: Evaluation, column: str, most: int) -> list[Case]:
    """Of the targets that both models found, those whose `iou` or `score` fell most."""
    before = baseline.scan("targets").filter(outcome="found").select(*_SAME_TARGET, before=column)
    both = targets.filter(outcome="found").join(before, on=_SAME_TARGET)
    what = "IoU" if column == "iou" else "score"
    return [
        _target_case(row, f"{what} {row['before']:.2f}, now {row[column]:.2f}")
        for row in _best(both, [pl.col("before") - pl.col(column)], "target", most)
    ]
