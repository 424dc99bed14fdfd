"""Which nights a results folder holds, and which of them a name means."""

import datetime
import json
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property, lru_cache
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self

import polars as pl

from detslice.model.dates import dates_in
from detslice.model.errors import InputError
from detslice.model.request import Request
from detslice.model.tables import TABLES
from detslice.model.verdict import Standing
from detslice.model.wording import some
from detslice.store.folder import ACCEPTED_NIGHTS, REVIVED, Store, checked_id
from detslice.store.format1 import any_verdict_receipt
from detslice.store.receipts import Receipt

TREND_NIGHTS = 60  # in charts
_DATE = itemgetter(0)


class Entry(NamedTuple):
    """An evaluation, as far as choosing a baseline needs it."""

    id: str
    dataset: str
    model: str
    date: datetime.date
    predictions: str  # their fingerprint
    predictions_path: str
    labels: str  # their fingerprint
    settings: str  # as JSON

    @classmethod
    def of(cls, request: Request) -> Self:
        own, settings = request.predictions, request.settings.model_dump_json()
        names = (request.id, request.dataset, request.model, request.date)
        return cls(*names, own.fingerprint, own.path, request.targets.fingerprint, settings)

    @property
    def run(self) -> tuple[str, str, datetime.date, str]:
        """What it has in common with its *twins*: the same predictions under other labels, settings or rules."""
        return self.dataset, self.model, self.date, self.predictions

    @property
    def counting(self) -> str:
        """The settings that two evaluations must share to be compared."""
        return _counting(self.settings)

    def replaces(self, earlier: "Entry") -> bool:
        """A file that is named for its night was put right. Any other new file is one more run on that day."""
        same_file = (earlier.date, earlier.predictions_path) == (self.date, self.predictions_path)
        return earlier.run == self.run or (same_file and self.date in dates_in(self.predictions_path))


@lru_cache(maxsize=64)
def _counting(settings: str) -> str:
    return repr(itemgetter("iou", "sizes")(json.loads(settings)))


class History:
    """The complete evaluations, as they were when this was first asked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._receipts: dict[str, Receipt | None] = {}

    @cached_property
    def every(self) -> pl.DataFrame:
        """The table `evaluations`, by date and then by when each was last asked for."""
        store, stems = self._store, self._store.stems("evaluations")
        if not stems:
            return TABLES["evaluations"].stored_schema.to_frame()
        try:
            rows = store.scan("evaluations", *stems).collect()
        except pl.exceptions.PolarsError:
            for stem in stems:  # a newer release's other columns would be the cause
                store.footer(store.file("evaluations", stem))
            raise
        store.require_readable(max(rows["format_version"], default=1))
        revived = {
            name: datetime.datetime.fromisoformat((store.root / REVIVED / name).read_text())
            for name in store.names(REVIVED)
        }
        revived_at = pl.col("evaluation").replace_strict(
            revived, default=None, return_dtype=rows.schema["requested_at"]
        )
        return rows.sort("date", pl.coalesce(revived_at, "requested_at"), "evaluation")

    @cached_property
    def current(self) -> pl.DataFrame:
        """The newest evaluation for each dataset, model and date, oldest date first."""
        return self.every.unique(["dataset", "model", "date"], keep="last", maintain_order=True)

    @cached_property
    def complete(self) -> set[str]:
        return set(self.every["evaluation"])

    @cached_property
    def _nights(self) -> dict[tuple[str, str], list[tuple[datetime.date, str]]]:
        nights = defaultdict(list)
        for dataset, model, date, evaluation in self.current.select("dataset", "model", "date", "evaluation").rows():
            nights[dataset, model].append((date, evaluation))
        return dict(nights)

    def nights(self, dataset: str, model: str) -> list[tuple[datetime.date, str]]:
        """A model's current evaluations with their dates, oldest first."""
        return self._nights.get((dataset, model), [])

    def before(self, request: Request) -> list[str]:
        """The model's earlier nights that a chart shows beside this one, oldest first."""
        nights = self.nights(request.dataset, request.model)
        end = bisect_left(nights, request.date, key=_DATE)
        return [evaluation for _, evaluation in nights[max(end - TREND_NIGHTS, 0) : end]]

    def find(self, name: str | None, dataset: str | None = None) -> str:
        """The id for an evaluation id, a model's name (its latest), MODEL@DATE, or nothing (the latest of all)."""
        every, root = self.every, self._store.root
        if name in self.complete:
            return name
        if every.is_empty():
            raise InputError(f"{root} holds no complete evaluation. Name the folder with --results.")
        rows = every if dataset is None else every.filter(dataset=dataset)
        if name is not None:
            rows = rows.filter((pl.col("model") == name) | (pl.format("{}@{}", "model", "date") == name))
            if rows["dataset"].n_unique() > 1:
                raise InputError(f"'{name}' was evaluated on {some(rows['dataset'].unique().sort())}. Pass --dataset.")
        if rows.is_empty():
            raise InputError(
                f"{root} has no evaluation of {some(filter(None, [name, dataset]))}. Give a model's name "
                f"({some(every['model'].unique().sort(), 10)}), MODEL@DATE or an evaluation id."
            )
        return str(rows["evaluation"][-1])

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        inputs = ("predictions_fingerprint", "predictions_path", "targets_fingerprint")
        rows = self.every.select("evaluation", "dataset", "model", "date", *inputs, "settings").rows()
        return {row[0]: Entry(*row) for row in rows}

    def entry(self, evaluation: str) -> Entry:
        return self._entries[evaluation]

    @cached_property
    def _twins(self) -> dict[tuple[str, str, datetime.date, str], list[str]]:
        twins = defaultdict(list)
        for entry in self._entries.values():
            twins[entry.run].append(entry.id)
        return dict(twins)

    def twins(self, entry: Entry) -> list[str]:
        """The complete evaluations of that run, oldest first."""
        return self._twins.get(entry.run, [])

    @cached_property
    def _runs(self) -> dict[tuple[str, str], list[Entry]]:
        """Each model's runs in their order. Unlike `nights`, it has every run of a day."""
        runs: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in self._entries.values():
            own = runs[entry.dataset, entry.model]
            same_day = bisect_left(own, entry.date, key=attrgetter("date"))
            own[same_day:] = [*(earlier for earlier in own[same_day:] if not entry.replaces(earlier)), entry]
        return dict(runs)

    @cached_property
    def runs(self) -> set[str]:
        """The evaluations that no other has replaced."""
        return {entry.id for runs in self._runs.values() for entry in runs}

    def earlier(self, request: Request) -> list[Entry]:
        """The model's runs before this one, oldest first. One that is not complete yet is the last of its day."""
        own, runs = Entry.of(request), self._runs.get((request.dataset, request.model), [])
        same_day = bisect_left(runs, own.date, key=attrgetter("date"))
        before = runs[:same_day]
        for entry in runs[same_day:]:
            if entry.date > own.date or (entry.run == own.run and own.id in self.complete):
                break
            if not own.replaces(entry):
                before.append(entry)
        return before

    @cached_property
    def _accepted(self) -> set[str]:
        return self._store.names(ACCEPTED_NIGHTS)

    def is_accepted(self, entry: Entry) -> bool:
        """Whether someone has accepted that run by hand."""
        return not self._accepted.isdisjoint(self.twins(entry))

    def verdict_receipt(self, evaluation: str) -> Receipt | None:
        if evaluation not in self._receipts:
            self._receipts[evaluation] = any_verdict_receipt(self._store, evaluation)
        return self._receipts[evaluation]

    @cached_property
    def targets(self) -> dict[str, int]:
        """How many each evaluation has."""
        return dict(self.every.select("evaluation", "targets").rows())

    def standing(self, entry: Entry) -> Standing:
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
        for runs in self._runs.values():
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


def revive(store: Store, evaluation: str) -> None:
    """Inputs or settings went back to what they were, so their evaluation is the newest again."""
    now = datetime.datetime.now(datetime.UTC).isoformat()
    store.write_text(store.root / REVIVED / checked_id(evaluation), now)
