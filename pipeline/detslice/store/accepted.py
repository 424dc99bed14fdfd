"""A model's accepted nights, and which of them a new night is held against.

A night is accepted unless its verdict keeps it out. An improvement, or `detslice accept`, begins a new *era*. The
*bar* is the oldest nights of the present era, so that it cannot drift down with the model. The newest other accepted
nights only show the noise of retraining, each era by itself, so that a step between eras is not taken for noise.
"""

import datetime
from collections.abc import Callable

from detslice.model.request import Request
from detslice.model.verdict import Baseline, NoBaseline
from detslice.store.folder import ACCEPTED_NIGHTS, Store, checked_id
from detslice.store.history import Entry, History

WINDOW = 30  # accepted nights. An older one is never used, so the bar follows the labels in the end.
BAR_RUNS, MOST_RUNS = 5, 10


def accept(store: Store, evaluation: str) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    store.write_text(store.root / ACCEPTED_NIGHTS / checked_id(evaluation), now)


def withdraw(store: Store, history: History, evaluation: str) -> None:
    for twin in history.twins(history.entry(evaluation)):
        (store.root / ACCEPTED_NIGHTS / twin).unlink(missing_ok=True)


def accepted_baseline(
    history: History, request: Request, can_be_read: Callable[[str], bool]
) -> Baseline[str] | NoBaseline:
    eras = _eras(history, request)
    if not eras:
        return NoBaseline(f"'{request.model}' has no earlier accepted night to compare with.")
    present, *earlier = ([entry for entry in era if can_be_read(entry.id)] for era in eras)
    if not present:
        return NoBaseline(
            f"The matches of the accepted nights of '{request.model}' were pruned or deleted. Evaluate one of them "
            "again, or make this night the baseline with `detslice accept`.",
            failed=True,
            is_gone=True,
        )
    # Once there are enough nights on tonight's labels, older ones would only leave the new images untested.
    on_these_labels = [entry for entry in present if entry.labels == request.targets.fingerprint]
    if len(present) > len(on_these_labels) >= BAR_RUNS:
        present, earlier = on_these_labels, []

    bar, others, room = present[:BAR_RUNS], [], MOST_RUNS - len(present[:BAR_RUNS])
    for era in (present[BAR_RUNS:], *earlier):
        group = era[max(len(era) - room, 0) :]
        if len(group) > 1:  # one night alone shows no spread
            others.append(group)
            room -= len(group)
    return Baseline(bar, others).map(lambda entry: entry.id)


def _eras(history: History, request: Request) -> list[list[Entry]]:
    """The accepted nights in the window. The present era comes first, and each has its oldest night first."""
    eras: list[list[Entry]] = [[]]
    counting, seen = Entry.of(request).counting, 0
    for entry in reversed(history.earlier(request)):
        standing = history.standing(entry)
        if standing == "stays_out" or entry.counting != counting:
            continue
        eras[-1].insert(0, entry)
        seen += 1
        if standing == "starts_over" or seen == WINDOW:
            break
        if standing == "raises":
            eras.append([])
    return [era for era in eras if era]
