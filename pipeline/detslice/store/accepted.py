"""A model's accepted nights, and which of them a new night is held against.

A night is accepted unless its verdict keeps it out. An improvement, or `detslice accept`, begins a new *era*. The
*bar* is the oldest nights of the present era, so that it cannot drift down with the model. The newest other accepted
nights only show the noise of retraining, each era by itself, so that a step between eras is not taken for noise.
"""

from collections.abc import Callable

from detslice.model.request import Request
from detslice.model.verdict import ENOUGH_RUNS, MOST_OF_THE_LABELS, Baseline, NoBaseline
from detslice.store.history import History
from detslice.store.runs import Entry

WINDOW = 30  # different accepted runs. An older one is never used.
BAR_RUNS, ALL_RUNS = 5, 10


def accepted_baseline(
    history: History, request: Request, can_be_read: Callable[[str], bool]
) -> Baseline[str] | NoBaseline:
    earlier = history.runs.earlier(request)
    eras = _eras(history, earlier)
    if not eras:
        return NoBaseline(f"'{request.model}' has no earlier accepted night to compare with.")
    counting, shape = Entry.of(request).counting, eras[0][-1].shape

    def usable(nights: list[Entry]) -> list[Entry]:
        alike = (night for night in nights if (night.counting, night.shape) == (counting, shape))
        return [night for night in alike if can_be_read(night.id)]

    present, *former = map(usable, eras)
    if not present:
        is_gone = any(night.counting == counting for night in eras[0])
        why = "were pruned or deleted" if is_gone else "have other settings `iou` or `sizes`, or another similarity"
        return NoBaseline(
            f"The accepted nights of '{request.model}' {why}. Evaluate one of them again, or make this night the "
            "baseline with `detslice accept`.",
            failed=True,
            is_gone=is_gone,
        )
    present = _on_recent_labels(history, present, request.targets.fingerprint)
    baseline = Baseline(present[:BAR_RUNS]).with_others([present[BAR_RUNS:], *former], ALL_RUNS)
    if baseline.freedom < ENOUGH_RUNS - 1:
        # Or a lucky first night would keep all later ones out, and the noise would never be learned.
        perhaps_unlucky = [night for night in earlier[-WINDOW:] if history.standings.may_have_been_unlucky(night)]
        baseline = baseline.with_others([usable(_distinct(perhaps_unlucky))], ALL_RUNS)
    return baseline.map(lambda night: night.id)


def _eras(history: History, earlier: list[Entry]) -> list[list[Entry]]:
    """The accepted nights in the window. The present era comes first, and each has its oldest night first."""
    eras: list[list[Entry]] = [[]]
    runs: set[str] = set()
    for night in reversed(earlier):
        standing = history.standings.of(night)
        if standing == "stays_out":
            continue
        eras[-1].insert(0, night)
        runs.add(night.predictions)
        if standing == "starts_over" or len(runs) == WINDOW:
            break
        if standing == "raises":
            eras.append([])
    return [_distinct(era) for era in eras if era]


def _distinct(nights: list[Entry]) -> list[Entry]:
    """A model that is evaluated more often than it is trained is one run. Its latest night takes its first's place."""
    return list({night.predictions: night for night in nights}.values())


def _on_recent_labels(history: History, nights: list[Entry], labels: str) -> list[Entry]:
    """Only what all runs share is compared, so nights on older labels go once there are enough on newer ones."""
    on_these_labels = [night for night in nights if night.labels == labels]
    if len(on_these_labels) >= BAR_RUNS:
        nights = on_these_labels
    least = MOST_OF_THE_LABELS * history.runs.targets[nights[-1].id]
    on_most_of_them = [night for night in nights if history.runs.targets[night.id] >= least]
    return on_most_of_them if len(on_most_of_them) >= ENOUGH_RUNS else nights
