"""Whether a model's next predictions should have come by now."""

import datetime
import time
from itertools import pairwise
from typing import NamedTuple

from detslice.model.request import PredictRequest, Request
from detslice.project.arrivals import DATE
from detslice.project.config import ModelEntry

RECENT_NIGHTS = 8  # from which a model's rhythm is learned
LONGEST_GAP_DAYS, GRACE_HOURS = 31, 12


class Overdue(NamedTuple):
    since: str  # the last night that came, which names this wait
    sentence: str


def overdue(model: ModelEntry, requests: list[Request | PredictRequest]) -> Overdue | None:
    """`requests` are all of the model's nights, evaluated or not."""
    latest = datetime.date.today() + datetime.timedelta(days=1)  # in any time zone. A later date is a slip of the pen.
    dates = sorted({request.date for request in requests if request.date <= latest})[-RECENT_NIGHTS:]
    # One file at a fixed path is a model that stays as it is, such as the one in production.
    has_a_rhythm = len(dates) > 1 or DATE in model.watched
    if not dates or model.overdue_hours == 0 or (model.overdue_hours is None and not has_a_rhythm):
        return None
    longest_gap = max(((later - earlier).days for earlier, later in pairwise(dates)), default=1)
    allowed_hours = model.overdue_hours or 24 * min(longest_gap, LONGEST_GAP_DAYS) + GRACE_HOURS
    arrived = (each.predictions if isinstance(each, Request) else each.checkpoint for each in requests)
    waited_hours = (time.time() - max(given.modified for given in arrived)) / 3600
    if waited_hours <= allowed_hours:
        return None
    return Overdue(
        f"{model.dataset} {model.name} {dates[-1]}",
        f"The predictions of {model.name} on {model.dataset} are overdue: none have come for {waited_hours:,.0f} "
        f"hours, and the last were for {dates[-1]}.",
    )
