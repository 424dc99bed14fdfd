"""What lies at the path that a model's nights arrive at: its prediction files, or its checkpoints."""

import datetime
import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from detslice.model.dates import YEAR_FIRST, dates_in
from detslice.model.paths import Location, listing, parts_below, stamp_if_any

DATE = "{date}"
_YEAR_LAST = re.compile(r"\d\d?[-_.]\d\d?[-_.]\d{4}")


class Arrival(NamedTuple):
    path: Location
    date: datetime.date | None  # None for a fixed path
    sign: str  # what was cheap to learn of its version. A change need not show in it.


class Arrivals(NamedTuple):
    found: list[Arrival]  # oldest first
    problems: list[str]
    beside: list[str]  # the other names in the pattern's folder


def arrivals_at(pattern: Location, known: Container[str] = ()) -> Arrivals:
    """It lists one folder. On S3, the `known` paths further down are taken to be there, to save a request each."""
    if DATE not in str(pattern):
        whole = stamp_if_any(pattern)
        return Arrivals([Arrival(pattern, None, whole.version)] if whole else [], [], [])
    folder, arrivals = base_folder(pattern), Arrivals([], [], [])
    first, *below = parts_below(folder, pattern)
    for name, entry in sorted(listing(folder).items()):
        written = date_as_written(first, name) or ""
        path = folder.joinpath(name, *(part.replace(DATE, written) for part in below))
        is_dated = YEAR_FIRST.fullmatch(written) or _YEAR_LAST.fullmatch(written)
        sign = _sign_below(path, known) if is_dated and below else entry.version
        if not is_dated or sign is None:
            arrivals.beside.append(name)
        elif YEAR_FIRST.fullmatch(written) and (dates := dates_in(written)):
            arrivals.found.append(Arrival(path, dates[0], sign))
        else:
            arrivals.problems.append(f"{path}: cannot tell which day '{written}' is. Write dates as YYYY-MM-DD.")
    arrivals.found.sort(key=lambda arrival: str(arrival.date))
    return arrivals


def _sign_below(path: Location, known: Container[str]) -> str | None:
    """None if nothing is there."""
    if not isinstance(path, Path):
        return "" if str(path) in known or path.exists() else None
    found = stamp_if_any(path)
    return found.version if found else None


def base_folder(pattern: Location) -> Location:
    """The part of the path before anything that varies."""
    folder = pattern.parent
    while DATE in str(folder):
        folder = folder.parent
    return folder


def date_as_written(pattern: Location | str, path: Location | str) -> str | None:
    """What stands for `{date}` in the path; empty for a fixed path; None if the path does not fit the pattern."""
    first, *rest = map(re.escape, str(pattern).split(DATE))
    shape = first + "(.+?)" + r"(?:\1)".join(rest) if rest else first + "()"
    found = re.fullmatch(shape, str(path))
    return found[1] if found else None
