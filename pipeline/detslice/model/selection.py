"""A selection: the objects behind one number. The viewer's addresses, `show` and `export` all name them this way."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, model_validator

from detslice.model.settings import Strict
from detslice.model.slice_keys import ALL, SLICE_KEY

OfTargets = Literal["missed", "found", "lost", "gained", "looser", "less_sure"]
OfPredictions = Literal["false", "new_false", "predicted"]
Outcome = Literal[OfTargets, OfPredictions, "mistakes"]
Error = Literal["classification", "localization", "both", "duplicate", "background", "missed"]
Cause = Literal["classification", "localization", "low_score", "no_prediction"]
Sort = Literal["score", "-score", "area", "-area", "iou", "-iou", "image"]  # a minus puts the highest first

ANY: Literal["any"] = "any"
Score = float | Literal["any"] | None  # the least that counts. None is each class's operating score.

AGAINST_THE_BASELINE = ("lost", "gained", "looser", "less_sure", "new_false")
# The further conditions that each outcome takes. Any other outcome takes none.
_CONDITIONS = {
    "missed": ("iou", "score", "error", "cause"),
    "found": ("iou", "score"),
    "false": ("iou", "score", "below", "error", "labelled"),
    "predicted": ("iou", "score", "below"),
}


def _split(given: Any) -> Any:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


class Selection(Strict):
    outcome: Outcome = "missed"
    # The slice. A prediction is in it by its own class and size.
    class_name: str = ALL
    size: str = ALL
    occlusion: str = ALL
    attribute: str = ALL
    value: str = ALL
    # Further conditions
    iou: float | None = None  # None is the primary threshold
    score: Score = None
    below: float | None = None  # only predictions that score less
    error: Annotated[tuple[Error, ...], BeforeValidator(_split)] = ()  # as the table `errors` has them
    cause: Cause | None = None  # of a miss, as `query.misses` has them
    labelled: str | None = None  # only predictions on a target of this class, which they take for their own
    file: str | None = None  # a part of the image's file name or id, in any letter case
    sort: Sort | None = None  # None is the worst first

    @model_validator(mode="after")
    def _conditions_fit(self) -> Self:
        for name in ("iou", "score", "below", "error", "cause", "labelled"):
            if getattr(self, name) not in (None, ()) and name not in self.conditions:
                raise ValueError(f"the outcome '{self.outcome}' cannot be narrowed by {name}")
        return self

    @property
    def conditions(self) -> tuple[str, ...]:
        """The further conditions that its outcome takes."""
        return _CONDITIONS.get(self.outcome, ())

    @property
    def needs_baseline(self) -> bool:
        return self.outcome in AGAINST_THE_BASELINE

    @property
    def key(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in SLICE_KEY}

    @property
    def table(self) -> str:
        """The one whose rows it selects."""
        if self.outcome == "mistakes":
            return "label_mistakes"
        return "predictions" if self.outcome in get_args(OfPredictions) else "targets"

    @property
    def drawn_from(self) -> float | None:
        """The least score of the other predictions in its pictures. A range of low scores would bury each in boxes."""
        return None if self.score == ANY or self.outcome == "predicted" else self.score

    def parameters(self) -> dict[str, str]:
        """As an address has it: the outcome, and all else that is not the default."""
        given = {"outcome": self.outcome} | self.model_dump(exclude_defaults=True)
        return {name: ",".join(value) if name == "error" else str(value) for name, value in given.items()}


def of_slice(row: Any, outcome: Outcome, **conditions: Any) -> Selection:
    """`row` is any that has the columns of a slice's key."""
    return Selection(outcome=outcome, **{name: row[name] for name in SLICE_KEY}, **conditions)
