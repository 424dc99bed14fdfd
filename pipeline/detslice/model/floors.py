"""How a floor is written: `[SLICE:] METRIC >= NUMBER [at score S] [at iou T]`."""

import re
from typing import NamedTuple

from detslice.model.errors import InputError
from detslice.model.wording import count

_NUMBER = r"-?(?:\d+(?:\.\d*)?|\.\d+)"
_FLOOR = re.compile(
    rf"(?P<metric>(?:recall|ap|ap50|ap75)(?:_low)?|precision|f1) ?>= ?(?P<least>{_NUMBER})"
    rf"(?:,? (?:at |and )?(?:score (?P<score>{_NUMBER})|iou (?P<iou>{_NUMBER}))){{0,2}}"
)
_EVERY_CLASS = re.compile(r"(?:^|,)\s*(?:every|each) class\s*(?=,|$)", re.IGNORECASE)


class Floor(NamedTuple):
    slice: str
    metric: str
    least: float
    score: float | None
    iou: float | None
    every_class: bool  # it must hold in each class that has targets in the slice


class FloorResult(NamedTuple):
    floor: str  # as it was written
    value: float | None  # None, and so not passed, if the figure is undefined
    targets: int
    passed: bool
    problem: str | None = None  # why the floor could not be checked
    lowest_class: str | None = None  # for a floor on every class: the one that `value` and `targets` are of
    failing_classes: int = 0

    def __str__(self) -> str:
        if self.problem:
            return f"'{self.floor}' cannot be checked: {self.problem}"
        seen = "undefined" if self.value is None else f"{self.value:.3f}"
        outcome = "holds" if self.passed else "fails"
        if self.failing_classes:
            outcome += f" in {count(self.failing_classes, 'class')}"
        subject = "it" if self.lowest_class is None else f"the lowest, {self.lowest_class},"
        return f"'{self.floor}' {outcome}: {subject} is {seen}, on {self.targets:,} targets"


def require_checkable(floors: list[FloorResult]) -> None:
    for result in floors:
        if result.problem:
            raise InputError(result.problem)


def parse_floor(text: str) -> Floor:
    where, _, condition = text.rpartition(":")
    found = _FLOOR.fullmatch(" ".join(condition.lower().split()))
    if not found:
        raise InputError(
            f"Cannot read the floor '{text}'. Write it like 'pedestrian, heavy occlusion: recall >= 0.4 at score 0.5'. "
            "The metrics are recall, precision, f1, ap, ap50 and ap75, and the bounds recall_low, ap_low, ap50_low and "
            "ap75_low."
        )
    score, iou = (None if found[name] is None else float(found[name]) for name in ("score", "iou"))
    if not 0 <= float(found["least"]) <= 1:
        raise InputError(f"The floor in '{text}' must be from 0 to 1.")
    if found["metric"].startswith("ap") and (score is not None or iou is not None):
        raise InputError(f"In '{text}', AP takes no score or IoU. Use ap50 or ap75.")
    where, every_class = _EVERY_CLASS.subn("", where)
    return Floor(where, found["metric"], float(found["least"]), score, iou, bool(every_class))
