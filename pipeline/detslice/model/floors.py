"""How a floor is written: `[SLICE:] METRIC >= NUMBER [at score S] [at iou T]`."""

import re
from typing import NamedTuple

from detslice.model.errors import InputError

_NUMBER = r"-?(?:\d+(?:\.\d*)?|\.\d+)"
_FLOOR = re.compile(
    rf"(?P<metric>recall|precision|f1|ap|ap50|ap75) ?>= ?(?P<least>{_NUMBER})"
    rf"(?:,? (?:at |and )?(?:score (?P<score>{_NUMBER})|iou (?P<iou>{_NUMBER}))){{0,2}}"
)


class Floor(NamedTuple):
    slice: str
    metric: str
    least: float
    score: float | None
    iou: float | None


class FloorResult(NamedTuple):
    floor: str  # as it was written
    value: float | None  # None, and so not passed, if the figure is undefined
    targets: int
    passed: bool
    problem: str | None = None  # why the floor could not be checked

    def __str__(self) -> str:
        if self.problem:
            return f"'{self.floor}' cannot be checked: {self.problem}"
        seen = "undefined" if self.value is None else f"{self.value:.3f}"
        return f"'{self.floor}' {'holds' if self.passed else 'fails'}: it is {seen}, on {self.targets:,} targets"


def parse_floor(text: str) -> Floor:
    where, _, condition = text.rpartition(":")
    found = _FLOOR.fullmatch(" ".join(condition.lower().split()))
    if not found:
        raise InputError(
            f"Cannot read the floor '{text}'. Write it like 'pedestrian, heavy occlusion: recall >= 0.4 at score 0.5'. "
            "The metrics are recall, precision, f1, ap, ap50 and ap75."
        )
    score, iou = (None if found[name] is None else float(found[name]) for name in ("score", "iou"))
    if not 0 <= float(found["least"]) <= 1:
        raise InputError(f"The floor in '{text}' must be from 0 to 1.")
    if found["metric"].startswith("ap") and (score is not None or iou is not None):
        raise InputError(f"In '{text}', AP takes no score or IoU. Use ap50 or ap75.")
    return Floor(where, found["metric"], float(found["least"]), score, iou)
