"""A selection in words."""

import hashlib
import re

from detslice.model.catalog import Catalog
from detslice.model.selection import ANY, Selection
from detslice.model.slice_keys import slice_name
from detslice.query.cases import PREDICTION_WORDS
from detslice.query.levels import known_iou
from detslice.query.misses import CAUSES
from detslice.query.subject import Subject

ID_DIGITS = 12  # the digest at the end of an evaluation's id
MOST_BYTES = 32  # in one part of a file's name
# Each outcome's name, what it holds, and which of its objects come first.
OUTCOMES = {
    "missed": ("Missed targets", "Targets that no prediction finds", "outright misses first, and the largest of them"),
    "found": ("Found targets", "Targets that a prediction finds", "the lowest IoU first"),
    "false": ("False positives", "Predictions that find no target", "the surest first"),
    "predicted": ("Predictions", "Predictions, without ignored ones", "the surest false ones first"),
    "lost": (
        "Lost targets",
        "Targets that the baseline found and this model does not, outright or at the operating score",
        "first those that the baseline found at its operating score, and was surest of",
    ),
    "gained": (
        "Gained targets",
        "Targets that this model finds at the operating score, and the baseline's latest run does not",
        "the surest first",
    ),
    "new_false": (
        "New false positives",
        "False positives at the operating score, where the baseline's latest run has none of that class",
        "the surest first",
    ),
    "looser": (
        "Lower IoU",
        "Targets that this model finds with a lower IoU than the baseline's latest run",
        "the largest fall first",
    ),
    "less_sure": (
        "Lower scores",
        "Targets that this model finds with a lower score than the baseline's latest run",
        "the largest fall first",
    ),
    "mistakes": (
        "Likely label mistakes",
        "Places where sure predictions contradict the labels",
        "those on which several runs agree first",
    ),
}


def operating_words(catalog: Catalog) -> str:
    return "the deployed scores" if catalog.settings.deployed else f"score {catalog.usual_score:g}"


def title(selection: Selection) -> str:
    """'Missed targets: car, small'"""
    name = slice_name(selection.key)
    if selection.labelled is not None:
        return f"Labelled {selection.labelled}, predicted as {name}"
    heading = OUTCOMES[selection.outcome][0]
    return heading if name == "all objects" else f"{heading}: {name}"


def file_stem(subject: Subject, selection: Selection, *more: str) -> str:
    """It differs for any two evaluations and any two selections, so that their files can lie in one folder."""
    given = selection.parameters()
    conditions = [f"{name}={given[name]}" for name in (*selection.conditions, "file", "sort") if name in given]
    if selection.needs_baseline:
        conditions += [f"against={run[-ID_DIGITS:]}" for run in subject.gate.verdict.bar if run]
    parts = (slice_name(selection.key), selection.outcome, " ".join(conditions), *more)
    return "-".join(filter(None, [subject.evaluation.id, *map(_in_a_file_name, parts)]))


def _in_a_file_name(text: str) -> str:
    """Text that loses more than its spaces and commas ends in a digest of the whole."""
    plain = re.sub(r"[ ,]+", "_", text)
    safe = re.sub(r"[^\w=.-]+", "_", plain).encode()
    if safe == plain.encode(errors="replace") and len(safe) <= MOST_BYTES:
        return plain
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return f"{safe[: MOST_BYTES - 7].decode(errors='ignore')}_{digest}"


def about(selection: Selection, catalog: Catalog) -> str:
    """A sentence or two that say exactly what is counted."""
    _, holds, order = OUTCOMES[selection.outcome]
    if "iou" in selection.conditions:
        holds += f", at IoU {known_iou(catalog, selection.iou):g} and {_scores(selection, catalog)}"
    sentences = [holds if selection.sort else f"{holds}; {order}"]
    if selection.error:
        sentences.append(f"Only of the type {' or '.join(selection.error)}")
    if selection.labelled is not None:
        sentences.append(f"Only those whose error is the {PREDICTION_WORDS['classification']}")
    if selection.cause:
        sentences.append(f"Only those with the cause '{CAUSES[selection.cause]}'")
    return catalog.words.fitted(". ".join(sentences) + ".")


def _scores(selection: Selection, catalog: Catalog) -> str:
    if selection.score == ANY:
        return "any score" if selection.below is None else f"scores below {selection.below:g}"
    least = operating_words(catalog) if selection.score is None else f"score {selection.score:g}"
    return least if selection.below is None else f"from {least} to below {selection.below:g}"
