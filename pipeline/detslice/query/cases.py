"""A case: one selected object, with the words for what happened to it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from detslice.explain.suspects import NOT_LABELLED, WRONG_CLASS
from detslice.model.selection import ANY, Selection
from detslice.model.shapes import Words
from detslice.model.wording import count
from detslice.query.evaluation import Evaluation
from detslice.query.levels import FALSE, known_iou
from detslice.query.misses import CAUSES, with_causes

Row = Mapping[str, Any]
Box = tuple[float, float, float, float]  # x, y, w, h

PREDICTION_WORDS = {
    "correct": "correct",
    "ignored": "ignored",
    "classification": "wrong class",
    "localization": "box is off",
    "both": "wrong class, box is off",
    "duplicate": "duplicate",
    "background": "background",
    FALSE: "false",
}


class Case(NamedTuple):
    image_id: str
    box: Box
    caption: str
    # Its numbers in the tables. A prediction has the target that it took, or that it was meant for.
    target: int | None = None
    prediction: int | None = None
    doubts_the_labels: bool = False  # so its boxes are not named as the model's errors


def box_of(row: Row) -> Box:
    return row["x"], row["y"], row["w"], row["h"]


def cases(evaluation: Evaluation, selection: Selection, rows: pl.DataFrame) -> list[Case]:
    """For rows that the selection holds. `evaluation` needs no more than the predictions on their images."""
    words = evaluation.catalog.words
    if selection.outcome == "mistakes":
        return [_of_mistake(row) for row in rows.iter_rows(named=True)]
    if selection.table == "predictions":
        return [_of_prediction(row, words) for row in rows.iter_rows(named=True)]
    if selection.outcome in ("missed", "lost"):
        rows = with_causes(evaluation, rows.lazy(), selection.score).collect()
    iou = known_iou(evaluation.catalog, selection.iou)
    other_iou = None if iou == evaluation.catalog.settings.primary_iou else iou
    return [
        Case(
            row["image_id"],
            box_of(row),
            f"{row['class_name']}: {_what_happened(row, selection, other_iou, words)}",
            row["target"],
            row["prediction"] if selection.score == ANY else None,  # then even a faint near miss is its cause
        )
        for row in rows.iter_rows(named=True)
    ]


def _what_happened(target: Row, selection: Selection, other_iou: float | None, words: Words) -> str:
    match selection.outcome:
        case "looser":
            return f"{words.similarity} {target['before']:.2f}, now {target['iou']:.2f}"
        case "less_sure":
            return f"score {target['before']:.2f}, now {target['score']:.2f}"
        case "found" | "gained":
            overlap = "" if target["iou"] is None else f", {words.similarity} {target['iou']:.2f}"
            return f"found at {target['score']:.2f}{overlap}"
        case "lost" if not target["is_pictured"]:
            return f"{_why_missed(target, words)}; the baseline found it only at a low score, or in other runs"
    if other_iou is not None and target["outcome"] == "missed":
        return f"not found at {words.similarity} {other_iou:g}"
    return _why_missed(target, words)


def _why_missed(target: Row, words: Words) -> str:
    if target["cause"] == "classification":
        return f"taken for {target['mistaken_for']}"
    if target["cause"] == "low_score":
        return f"{CAUSES['low_score']} ({target['score']:.2f})"
    return words.fitted(CAUSES[target["cause"]]) + (", under a found neighbour" if target["under_neighbour"] else "")


def _of_prediction(row: Row, words: Words) -> Case:
    caption = f"{row['class_name']} at {row['score']:.2f}: {words.fitted(PREDICTION_WORDS[row['outcome']])}"
    target = None if row["outcome"] in ("background", "both") else row["target"]
    return Case(row["image_id"], box_of(row), caption, target, row["prediction"])


def _of_mistake(row: Row) -> Case:
    caption = mistake_caption(row)
    return Case(row["image_id"], box_of(row), caption, row["target"], row["prediction"], doubts_the_labels=True)


def mistake_caption(row: Row) -> str:
    """For a row of `label_mistakes` that `agreement.agreed` has ranked."""
    what = {NOT_LABELLED: "not labelled", WRONG_CLASS: f"looks like {row['predicted_as']}"}
    remarks = []
    if row["runs"] > 1:
        remarks.append(f"{row['runs']} runs agree")
    if row["also_in"]:
        remarks.append(f"also in {count(len(row['also_in']), 'like frame')}")
    caption = f"{row['class_name']}: {what.get(row['mistake'], 'badly boxed')}"
    return f"{caption} ({', '.join(remarks)})" if remarks else caption
