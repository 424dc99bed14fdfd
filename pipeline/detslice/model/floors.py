"""How a gate is written: `[SLICE:] METRIC >= FLOOR [at score S] [at iou T]`."""

import re
from typing import NamedTuple

from detslice.model.errors import InputError

_NUMBER = r"-?(?:\d+(?:\.\d*)?|\.\d+)"
_FLOOR = re.compile(
    rf"(?P<metric>recall|precision|f1|ap|ap50|ap75) ?>= ?(?P<floor>{_NUMBER})"
    rf"(?:,? (?:at |and )?(?:score (?P<score>{_NUMBER})|iou (?P<iou>{_NUMBER}))){{0,2}}"
)


class Floor(NamedTuple):
    slice: str
    metric: str
    floor: float
    score: float | None
    iou: float | None


def parse_floor(text: str) -> Floor:
    where, _, condition = text.rpartition(":")
    found = _FLOOR.fullmatch(" ".join(condition.lower().split()))
    if not found:
        raise InputError(
            f"Cannot read the gate '{text}'. Write it like 'pedestrian, heavy occlusion: recall >= 0.4 at score 0.5'. "
            "The metrics are recall, precision, f1, ap, ap50 and ap75."
        )
    score, iou = (None if found[name] is None else float(found[name]) for name in ("score", "iou"))
    if not 0 <= float(found["floor"]) <= 1:
        raise InputError(f"The floor in '{text}' must be from 0 to 1.")
    if found["metric"].startswith("ap") and (score is not None or iou is not None):
        raise InputError(f"In '{text}', AP takes no score or IoU. Use ap50 or ap75.")
    return Floor(where, found["metric"], float(found["floor"]), score, iou)
