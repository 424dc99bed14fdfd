"""The rows that a selection holds. Their number equals the count in the tables that it stands for."""

import polars as pl

from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.model.slice_keys import ALL
from detslice.query import changes
from detslice.query.changes import IS_FALSE
from detslice.query.evaluation import Evaluation
from detslice.query.levels import at_iou, known_iou
from detslice.query.misses import is_a_miss, is_kept, with_causes
from detslice.query.slicing import in_slice
from detslice.query.subject import Subject

_SCORE, _AREA, _IOU = pl.col("score"), pl.col("w") * pl.col("h"), pl.col("iou")
_IS_FOUND = pl.col("outcome") == "found"
# What puts the worst first, for each outcome. Rows are sorted by these in turn, the lowest first.
_WORST_FIRST = {
    "missed": [_IS_FOUND, -pl.col("area")],
    "found": [_IOU],
    "lost": [~pl.col("is_pictured"), _IS_FOUND, -pl.col("baseline_score")],
    "gained": [-_SCORE],
    "looser": [_IOU - pl.col("before")],
    "less_sure": [_SCORE - pl.col("before")],
    "false": [-_SCORE],
    "new_false": [-_SCORE],
    "predicted": [~IS_FALSE, -_SCORE],
    "mistakes": [pl.col("rank")],
}
_SORTS = {
    "score": [_SCORE],
    "-score": [-_SCORE],
    "area": [_AREA],
    "-area": [-_AREA],
    "iou": [_IOU],
    "-iou": [-_IOU],
    "image": [pl.col("image_id").cast(pl.Int64, strict=False), pl.col("image_id")],
}
_NUMBERS = {"targets": "target", "predictions": "prediction", "label_mistakes": "rank"}  # which break ties
_LISTS = ("found_at", "attributes", "correct_at", "correct_for", "ignored_at")  # slow to read, and not shown
_LOOKED_THROUGH = 20  # rows for each that `few` is asked for


def selected(subject: Subject, selection: Selection) -> pl.LazyFrame:
    """Rows of the selection's table, in its order."""
    order = _SORTS[selection.sort] if selection.sort else _WORST_FIRST[selection.outcome]
    return _rows(subject, selection).sort(*order, _NUMBERS[selection.table], nulls_last=True)


def page(subject: Subject, selection: Selection, start: int, size: int) -> tuple[pl.DataFrame, int]:
    """Those rows of the selection, and how many it has in all."""
    part = selected(subject, selection).head(start + size).slice(start)
    rows, total = pl.collect_all([part, _rows(subject, selection).select(pl.len())])
    return rows, total.item()


def few(subject: Subject, selection: Selection, most: int) -> tuple[pl.DataFrame, int]:
    """The same for its first rows, one per image, so that one crowded image does not fill a gallery."""
    rows, total = page(subject, selection, 0, _LOOKED_THROUGH * most)
    if selection.outcome != "mistakes":  # which are ranked, and already folded by their frames
        rows = rows.unique("image_id", keep="first", maintain_order=True)
    return rows.head(most), total


def has_any(subject: Subject, selection: Selection) -> bool:
    return not _rows(subject, selection).head(1).collect().is_empty()


def without_lists(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.drop(_LISTS, strict=False)


def _rows(subject: Subject, selection: Selection) -> pl.LazyFrame:
    rows = _mistakes(subject, selection) if selection.outcome == "mistakes" else _objects(subject, selection)
    if selection.file:
        part = selection.file.lower()
        names = pl.col("id", "file_name").str.to_lowercase().str.contains(part, literal=True)
        images = subject.catalog.images.filter(pl.any_horizontal(names))
        rows = rows.filter(pl.col("image_id").is_in(images["id"].implode()))
    return without_lists(rows)


def _objects(subject: Subject, selection: Selection) -> pl.LazyFrame:
    subject = subject.for_selection(selection)
    catalog = subject.catalog
    if not subject.candidate.has_objects:
        raise InputError("This night was pruned, so it has its figures but not its objects. Evaluate it again.")
    if selection.error or selection.cause or selection.labelled:
        primary = catalog.settings.primary_iou
        if known_iou(catalog, selection.iou) != primary:
            raise InputError(f"Types of error and causes of misses exist only at the primary IoU, {primary:g}.")
    evaluation = at_iou(subject.evaluation, selection.iou)
    rows = in_slice(evaluation, selection.table, selection.key)
    match selection.outcome:
        case "missed":
            return _missed(evaluation, rows, selection)
        case "found":
            return rows.filter(is_kept(evaluation, selection.score))
        case "lost":
            return changes.lost(subject, rows)
        case "gained":
            return changes.gained(subject, rows)
        case "looser":
            return changes.fallen(subject, rows, "iou")
        case "less_sure":
            return changes.fallen(subject, rows, "score")
        case "new_false":
            return changes.new_false(subject, rows)
        case _:
            return _predictions(evaluation, rows, selection)


def _missed(evaluation: Evaluation, targets: pl.LazyFrame, selection: Selection) -> pl.LazyFrame:
    rows = targets.filter(is_a_miss(evaluation, selection.score))
    if selection.error:
        rows = rows.filter(pl.col("error").is_in(selection.error))
    if selection.cause:
        rows = with_causes(evaluation, rows, selection.score).filter(cause=selection.cause)
    return rows.drop("cause", "mistaken_for", strict=False)


def _predictions(evaluation: Evaluation, predictions: pl.LazyFrame, selection: Selection) -> pl.LazyFrame:
    has_outcome = IS_FALSE if selection.outcome == "false" else pl.col("outcome") != "ignored"
    rows = predictions.filter(has_outcome, is_kept(evaluation, selection.score))
    if selection.below is not None:
        rows = rows.filter(selection.below > _SCORE)
    if selection.error:
        rows = rows.filter(pl.col("outcome").is_in(selection.error))
    if selection.labelled is not None:
        of_that_class = evaluation.scan("targets").filter(class_name=selection.labelled).select("target")
        rows = rows.filter(outcome="classification").join(of_that_class, on="target", how="semi")
    return rows


def _mistakes(subject: Subject, selection: Selection) -> pl.LazyFrame:
    if any(value != ALL for name, value in selection.key.items() if name != "class_name"):
        raise InputError("Label mistakes can be narrowed by class, and by nothing else of a slice.")
    rows = subject.mistakes.lazy().with_columns(iou=pl.lit(None, pl.Float64))
    return rows if selection.class_name == ALL else rows.filter(class_name=selection.class_name)
