"""Predictions that a project's paths fail to pick up. A gate must not pass on an older night in their place."""

import datetime
import difflib
import re
from collections.abc import Iterable
from typing import NamedTuple

from detslice.model.dates import YEAR_FIRST, dates_in
from detslice.model.paths import Location, listed, parts_below
from detslice.model.wording import some
from detslice.project.arrivals import DATE, Arrivals, base_folder, date_as_written
from detslice.project.config import ModelEntry, Project
from detslice.store.history import History

# How a second file of one day is usually named. Other endings, such as `_metrics`, are files that go with the first.
_ANOTHER_VERSION = re.compile(r"[-_. ](v?\d+|\(\d+\)|new|final|fix|fixed|rerun|retry)$", re.IGNORECASE)


class NearMiss(NamedTuple):
    sentence: str
    stops_the_gate: bool  # the model's newest predictions may be among them


def near_miss(project: Project, model: ModelEntry, arrived: dict[str, Arrivals], history: History) -> NearMiss | None:
    """`arrived` has what lies at each model's `watched` path."""
    pattern, nights = project.path(model.watched), history.nights(model.dataset, model.name)
    dates = {arrival.date for arrival in arrived[model.watched].found}
    # Files may be cleared away once they are evaluated.
    last_path = history.runs.entries[nights[-1][1]].predictions_path if nights else None
    last_night_fits = last_path and (model.checkpoint or date_as_written(pattern, last_path) is not None)
    if DATE not in model.watched and (dates or last_night_fits):
        return None
    unmatched = _unmatched(pattern, arrived[model.watched], arrived.values())
    if not dates and not last_night_fits:
        nearly = list(unmatched) or _similar(pattern)
        hint = f" These nearly do: {some(nearly, width=300)}." if nearly else ""
        return NearMiss(f"{model.name}: no file matches {pattern}.{hint}", stops_the_gate=True)

    known = {date for date in dates if date} | {date for date, _ in nights}
    last = max(known, default=datetime.date.min)
    of_last_day = [name for name, date in unmatched.items() if date == last and name.endswith(pattern.suffix)]
    newer = [name for name, date in unmatched.items() if date > last]
    newer += [
        name for name in of_last_day if _ANOTHER_VERSION.search(YEAR_FIRST.split(name.removesuffix(pattern.suffix))[-1])
    ]
    named = newer or of_last_day
    if not named:
        return None
    sentence = f"{model.name}: these do not match {pattern}, and were not evaluated: {some(named, width=300)}."
    return NearMiss(sentence, stops_the_gate=bool(newer))


def _unmatched(pattern: Location, own: Arrivals, everyones: Iterable[Arrivals]) -> dict[str, datetime.date]:
    """The names with a date in the pattern's folder that lead to no model's files, the newest first."""
    folder = base_folder(pattern)
    names = [name for name in (own.beside if DATE in str(pattern) else listed(folder)) if not name.startswith(".")]
    dates = {name: dates_in(name)[0] for name in names if dates_in(name)}
    if not dates:
        return {}
    paths = (arrival.path for arrivals in everyones for arrival in arrivals.found)
    matched = {parts_below(folder, path)[0] for path in paths if path.parts[:-1][: len(folder.parts)] == folder.parts}
    newest_first = sorted(dates.keys() - matched, key=lambda name: (dates[name], name), reverse=True)
    return {name: dates[name] for name in newest_first}


def _similar(pattern: Location) -> list[str]:
    """What resembles the first part of the path that does not exist."""
    missing = pattern
    while not missing.parent.exists() and missing.parent != missing:
        missing = missing.parent
    close = difflib.get_close_matches(missing.name, listed(missing.parent), cutoff=0.5)
    return [str(missing.parent / name) for name in close]
