"""Which nights a results folder holds, and which of them a name means."""

import datetime
from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from operator import itemgetter

import polars as pl

from detslice.model.errors import InputError
from detslice.model.night_key import NightKey
from detslice.model.request import Request
from detslice.model.tables import TABLES
from detslice.model.wording import some
from detslice.store.folder import REQUESTS, REVIVED, Store, checked_id
from detslice.store.requests import load_request
from detslice.store.runs import Runs
from detslice.store.standings import Standings

TREND_NIGHTS = 60  # in charts
_DATE = itemgetter(0)


class History:
    """The complete evaluations, as they were when this was first asked."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @cached_property
    def every(self) -> pl.DataFrame:
        """The table `evaluations`, by date and then by when each was last asked for."""
        store, stems = self.store, self.store.stems("evaluations")
        if not stems:
            return TABLES["evaluations"].stored_schema.to_frame()
        try:
            rows = store.evaluations()
        except pl.exceptions.PolarsError:
            for stem in stems:  # a newer release's other columns would be the cause
                store.footer(store.file("evaluations", stem))
            raise
        store.require_readable(max(rows["format_version"], default=1))
        return rows.sort("date", self._last_asked_for, "evaluation")

    @cached_property
    def revived(self) -> dict[str, datetime.datetime]:
        """When each evaluation that had been superseded was asked for again."""
        times = {name: self.store.read_small(REVIVED, name).decode() for name in self.store.names(REVIVED)}
        return {name: datetime.datetime.fromisoformat(time) for name, time in times.items()}

    @property
    def _last_asked_for(self) -> pl.Expr:
        dtype = TABLES["evaluations"].schema["requested_at"]
        revived_at = pl.col("evaluation").replace_strict(self.revived, default=None, return_dtype=dtype)
        return pl.coalesce(revived_at, "requested_at").alias("asked_at")

    @cached_property
    def newest(self) -> dict[NightKey, str]:
        """The evaluation that stands for each night: the one that was last asked for, be it complete or not."""
        rows = self.current.select(self._last_asked_for, "date", "dataset", "model", "evaluation").rows()
        asked = [(time, NightKey(*night), evaluation) for time, *night, evaluation in rows]
        for evaluation in {name.removesuffix(".json") for name in self.store.names(REQUESTS)} - self.complete:
            with suppress(InputError):  # not a request that this release can read
                request = load_request(self.store, evaluation)
                asked.append((request.requested_at, request.night, evaluation))
        return {night: evaluation for _, night, evaluation in sorted(asked)}

    def is_superseded(self, evaluation: str, night: NightKey) -> bool:
        """It is complete, but another evaluation of its night has been asked for since."""
        return evaluation in self.complete and self.newest[night] != evaluation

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
        every, root = self.every, self.store.root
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
            wanted = " on ".join(some([each]) for each in (name, dataset) if each)
            raise InputError(
                f"{root} has no evaluation of {wanted}. Give a model's name "
                f"({some(every['model'].unique().sort(), 10)}), MODEL@DATE or an evaluation id."
            )
        return str(rows["evaluation"][-1])

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.every)

    @cached_property
    def standings(self) -> Standings:
        return Standings(self.store, self.runs)


def revive(store: Store, evaluation: str) -> None:
    """Inputs or settings went back to what they were, so their evaluation is the newest again."""
    now = datetime.datetime.now(datetime.UTC).isoformat()
    store.write_text(store.root / REVIVED / checked_id(evaluation), now)
