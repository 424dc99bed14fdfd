"""Which selection someone means by a few words, and which one shows a finding best."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from detslice.model.errors import InputError
from detslice.model.floors import FloorResult, parse_floor
from detslice.model.selection import ANY, Error, Outcome, Selection, of_slice
from detslice.model.slice_keys import ALL, enclosure
from detslice.query import objects
from detslice.query.evaluation import Evaluation
from detslice.query.slicing import select
from detslice.query.subject import Subject

# For each metric of a comparison and each way in which it can move, the outcomes that may show why.
TELLING: dict[str, dict[str, list[Outcome]]] = {
    "ap": {"fell": ["lost", "new_false", "looser", "missed"], "rose": ["gained", "found"]},
    "recall": {"fell": ["lost", "missed"], "rose": ["gained", "found"]},
    "recall_at_score": {"fell": ["lost", "missed"], "rose": ["gained", "found"]},
    "false_positives": {"fell": ["false"], "rose": ["new_false", "false"]},
    "iou": {"fell": ["looser", "found"], "rose": ["found"]},
    "score": {"fell": ["less_sure", "found"], "rose": ["found"]},
}
FALSE_TYPES = [error for error in get_args(Error) if error != "missed"]
_MISTAKES = re.compile(r"\s*(label[ _-])?mistakes\s*", re.IGNORECASE)
_AS = re.compile(r"\s+as\s+|\s*->\s*", re.IGNORECASE)


def from_words(evaluation: Evaluation, what: str, outcome: str | None = None, **conditions: Any) -> Selection:
    """`what` is a slice, a finding's name, a confusion such as "cat as dog", or "mistakes".

    A type of error as the `outcome` means those false positives at any score, as the table `errors` counts them.
    """
    fields = _named(evaluation, what)
    outcome = outcome.strip().lower().replace("-", "_") if outcome else None
    if outcome in FALSE_TYPES:
        fields |= {"outcome": "false", "error": outcome, "score": ANY}
    elif outcome in get_args(Outcome):
        fields["outcome"] = outcome
    elif outcome is not None:
        known = ", ".join([*get_args(Outcome), *FALSE_TYPES])
        raise InputError(f"Unknown outcome '{outcome}'. The outcomes are {known}.")
    return Selection.parse(fields | {name: value for name, value in conditions.items() if value is not None}, "")


def _named(evaluation: Evaluation, what: str) -> dict[str, Any]:
    """A slice comes first, since a class may have any name."""
    try:
        key = select(what, evaluation)
    except InputError:
        if _MISTAKES.fullmatch(what):
            return {"outcome": "mistakes"}
        if confusion := _confusion(evaluation, what):
            return confusion
        raise
    is_a_pocket = len(evaluation.false_pockets.filter(**key)) > 0
    is_only_a_pocket = is_a_pocket and evaluation.weak_slices.filter(**key).is_empty()
    return key | {"outcome": "false" if is_only_a_pocket else "missed"}


def _confusion(evaluation: Evaluation, what: str) -> dict[str, Any] | None:
    """The labelled class, then the slice of the predictions. The error is that of the last way to split the text."""
    refusal = None
    for joint in _AS.finditer(what):
        try:
            labelled, predicted = select(what[: joint.start()], evaluation), select(what[joint.end() :], evaluation)
        except InputError as error:
            refusal = error
            continue
        named = [name for name, value in labelled.items() if value != ALL]
        if named != ["class_name"]:
            raise InputError(f"A confusion starts with one class alone, as in 'cat as dog', but '{what}' does not.")
        return predicted | {"outcome": "false", "labelled": labelled["class_name"]}
    if refusal:
        raise refusal
    return None


def of_change(lead: Mapping[str, Any]) -> list[Selection]:
    """For a row of `comparisons`: what may show its change, the most telling first."""
    way = "rose" if (lead["delta"] or 0) > 0 else "fell"
    return [of_slice(lead, outcome) for outcome in TELLING[lead["metric"]][way]]


def first_with_objects(subject: Subject, selections: Sequence[Selection]) -> Selection:
    """Or else the last."""
    for selection in selections[:-1]:
        with suppress(InputError):  # the baseline was pruned, or the slice has no false positives
            if objects.has_any(subject, selection):
                return selection
    return selections[-1]


def of_floor(evaluation: Evaluation, result: FloorResult) -> Selection | None:
    """None for a floor that could not be checked."""
    if result.problem:
        return None
    floor = parse_floor(result.floor)
    key = select(floor.slice, evaluation)
    if result.lowest_class is not None:
        key["class_name"] = result.lowest_class
    if floor.metric == "precision":
        return of_slice(enclosure(key, evaluation.catalog), "false", iou=floor.iou, score=floor.score)
    return of_slice(key, "missed", iou=floor.iou, score=floor.score)
