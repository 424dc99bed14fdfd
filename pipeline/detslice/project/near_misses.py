"""Predictions that a project's paths fail to pick up. A gate must not pass on an older night in their place."""

import datetime
import difflib
import re
from typing import NamedTuple

from detslice.model.dates import YEAR_FIRST, dates_in
from detslice.model.paths import Location
from detslice.model.wording import some
from detslice.project.arrivals import DATE, base_folder, date_as_written, matching_files
from detslice.project.config import ModelEntry, Project
from detslice.store.folder import listed
from detslice.store.history import History

# How a second file of one day is usually named. Other endings, such as `_metrics`, are files that go with the first.
_ANOTHER_VERSION = re.compile(r"[-_. ](v?\d+|\(\d+\)|new|final|fix|fixed|rerun|retry)$", re.IGNORECASE)


class NearMiss(NamedTuple):
    sentence: str
    stops_the_gate: bool  # the model's newest predictions may be among them


def near_miss(project: Project, model: ModelEntry, history: History) -> NearMiss | None:
    pattern, nights = project.path(model.predictions), history.nights(model.dataset, model.name)
    dates = {date for _, date in matching_files(pattern, [])}
    # Files may be cleared away once they are evaluated.
    last_night_fits = (
        bool(nights) and date_as_written(pattern, history.runs.entries[nights[-1][1]].predictions_path) is not None
    )
    unmatched = _unmatched(project, pattern)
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
    if not named or DATE not in str(pattern):
        return None
    sentence = f"{model.name}: these do not match {pattern}, and were not evaluated: {some(named, width=300)}."
    return NearMiss(sentence, stops_the_gate=bool(newer))


def _unmatched(project: Project, pattern: Location) -> dict[str, datetime.date]:
    """The names with a date in the pattern's folder that lead to no model's predictions, the newest first."""
    folder = base_folder(pattern)
    matched = {
        str(place)
        for model in project.config.models
        for path, _ in matching_files(project.path(model.predictions), [])
        for place in (path, *path.parents)
    }
    names = [name for name in listed(folder) if not name.startswith(".") and str(folder / name) not in matched]
    dated = sorted(((dates_in(name)[0], name) for name in names if dates_in(name)), reverse=True)
    return {name: date for date, name in dated}


def _similar(pattern: Location) -> list[str]:
    """What resembles the first part of the path that does not exist."""
    missing = pattern
    while not missing.parent.exists() and missing.parent != missing:
        missing = missing.parent
    close = difflib.get_close_matches(missing.name, listed(missing.parent), cutoff=0.5)
    return [str(missing.parent / name) for name in close]
