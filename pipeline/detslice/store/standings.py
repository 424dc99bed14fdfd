"""What each run means for later baselines. That follows from its verdicts' receipts, and from `detslice accept`."""

import datetime
from collections import defaultdict
from functools import cached_property
from typing import Any

from detslice.model.verdict import Standing
from detslice.store.folder import ACCEPTED_NIGHTS, Store, checked_id
from detslice.store.format1 import any_verdict_receipt
from detslice.store.receipts import Receipt
from detslice.store.runs import Entry, Runs


def accept(store: Store, evaluation: str) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    store.write_text(store.root / ACCEPTED_NIGHTS / checked_id(evaluation), now)


def withdraw(store: Store, twins: list[str]) -> None:
    for twin in twins:
        (store.root / ACCEPTED_NIGHTS / checked_id(twin)).unlink(missing_ok=True)


class Standings:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store, self._runs = store, runs
        self._receipts: dict[str, Receipt | None] = {}

    @cached_property
    def _accepted(self) -> set[str]:
        return self._store.names(ACCEPTED_NIGHTS)

    def is_accepted(self, entry: Entry) -> bool:
        """Whether someone has accepted that run by hand."""
        return not self._accepted.isdisjoint(self._runs.twins(entry))

    def verdict_receipt(self, evaluation: str) -> Receipt | None:
        if evaluation not in self._receipts:
            self._receipts[evaluation] = any_verdict_receipt(self._store, evaluation)
        return self._receipts[evaluation]

    def of(self, entry: Entry) -> Standing:
        about = self._about(entry.id)
        if self.is_accepted(entry):
            if about.get("failed") or (about.get("undecided") and not about["margin"]):
                return "starts_over"
            return "joins" if about.get("may_be_luck") else "raises"
        standing: Standing = about.get("standing", "stays_out")
        return "stays_out" if entry.id in self._known_to_be_worse else standing

    def may_have_been_unlucky(self, entry: Entry) -> bool:
        """It stays out for a regression that the noise of retraining could explain."""
        return bool(self._about(entry.id).get("may_be_luck")) and not self.is_accepted(entry)

    def _about(self, stem: str) -> dict[str, Any]:
        receipt = self.verdict_receipt(stem)
        return receipt.about if receipt else {}

    @cached_property
    def _known_to_be_worse(self) -> set[str]:
        """The nights that plainly regressed against an earlier one of their model, or were no better than such a night.

        A night's own standing misses this if it had the baseline `previous`, or none and was compared afterwards.
        """
        pairs = defaultdict(list)
        for stem in self._store.stems("comparisons"):
            pairs[stem.partition("+")[0]].append(stem)
        worse: set[str] = set()
        for runs in self._runs.of_model.values():
            earlier: set[str] = set()
            for night in runs:
                stems = [night.id] if self._about(night.id).get("bar") else pairs[night.id]
                verdicts = [
                    about for about in map(self._about, stems) if earlier.intersection(about.get("bar", [])[-1:])
                ]
                if not self.is_accepted(night) and any(_is_worse(about, worse) for about in verdicts):
                    worse.add(night.id)
                earlier.add(night.id)
        return worse


def _is_worse(verdict: dict[str, Any], worse: set[str]) -> bool:
    """`verdict` is from a receipt, and `worse` has the earlier nights that are."""
    if verdict["standing"] == "stays_out":
        return not verdict.get("may_be_luck") and not verdict.get("undecided")
    return verdict["standing"] == "joins" and verdict["bar"][-1] in worse
