"""Each model's runs in their order. A run is one set of predictions, so a day may have several."""

import datetime
import json
from bisect import bisect_left
from collections import defaultdict
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple, Self

import polars as pl

from detslice.model.dates import dates_in
from detslice.model.request import Request
from detslice.model.shapes import BOX, Shape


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

    @property
    def shape(self) -> Shape:
        """Of a complete evaluation. A request may leave it to the files."""
        return _shape(self.settings)

    def replaces(self, earlier: "Entry") -> bool:
        """A file that is named for its night was put right. Any other new file is one more run on that day."""
        same_file = (earlier.date, earlier.predictions_path) == (self.date, self.predictions_path)
        return earlier.run == self.run or (same_file and self.date in dates_in(self.predictions_path))


@lru_cache(maxsize=64)
def _counting(settings: str) -> str:
    given = json.loads(settings)
    return repr([given["iou"], given["sizes"], given.get("sigmas"), given.get("boundary_iou", False)])


@lru_cache(maxsize=64)
def _shape(settings: str) -> Shape:
    shape: Shape = json.loads(settings).get("shape") or BOX
    return shape


class Runs:
    def __init__(self, evaluations: pl.DataFrame) -> None:
        """`evaluations` has the complete ones, by date and then by when each was last asked for."""
        inputs = ("predictions_fingerprint", "predictions_path", "targets_fingerprint")
        rows = evaluations.select("evaluation", "dataset", "model", "date", *inputs, "settings").rows()
        self.entries = {row[0]: Entry(*row) for row in rows}
        self.targets: dict[str, int] = dict(evaluations.select("evaluation", "targets").rows())  # how many each has
        self.of_model: dict[tuple[str, str], list[Entry]] = {}  # without those that another has replaced
        self._twins = defaultdict(list)
        for entry in self.entries.values():
            self._twins[entry.run].append(entry.id)
            own = self.of_model.setdefault((entry.dataset, entry.model), [])
            same_day = bisect_left(own, entry.date, key=attrgetter("date"))
            own[same_day:] = [*(earlier for earlier in own[same_day:] if not entry.replaces(earlier)), entry]
        self.unreplaced = {entry.id for own in self.of_model.values() for entry in own}

    def twins(self, entry: Entry) -> list[str]:
        """The complete evaluations of that run, oldest first."""
        return self._twins.get(entry.run, [])

    def earlier(self, request: Request) -> list[Entry]:
        """The model's runs before this one, oldest first. One that is not complete yet is the last of its day."""
        own, runs = Entry.of(request), self.of_model.get((request.dataset, request.model), [])
        same_day = bisect_left(runs, own.date, key=attrgetter("date"))
        before = runs[:same_day]
        for entry in runs[same_day:]:
            if entry.date > own.date or (entry.run == own.run and own.id in self.entries):
                break
            if not own.replaces(entry):
                before.append(entry)
        return before
