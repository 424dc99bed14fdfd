"""Which prediction files are there, and whether they are written to the end."""

import datetime
import glob
import re
import time
import zoneinfo
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from detslice.model.dates import YEAR_FIRST, dates_in
from detslice.model.errors import InputError
from detslice.model.paths import Location, locate, suffix
from detslice.model.request import Input, Request
from detslice.project.config import ModelEntry, Project
from detslice.project.inputs import input_at
from detslice.read.files import read_json
from detslice.stages import RULES_VERSION
from detslice.store.folder import Store

DATE = "{date}"
_YEAR_LAST = re.compile(r"\d\d?[-_.]\d\d?[-_.]\d{4}")
_PARSE_UP_TO = 200 << 20  # bytes of JSON that a sensor can parse within its tick


def requests_from_files(project: Project, model: ModelEntry, store: Store, problems: list[str]) -> list[Request]:
    """One request per file of the model's predictions. A file that cannot be used is added to `problems`."""
    dataset, settings = project.config.datasets[model.dataset], project.settings(model)
    paths = {"targets": dataset.targets, "images": dataset.images, "image_attributes": dataset.image_attributes}
    common = {role: input_at(project.path(path), role, settings, store) for role, path in paths.items() if path}
    fields = {"dataset": model.dataset, "model": model.name, "settings": settings, "rules_version": RULES_VERSION}
    fields |= common | project.beyond_the_id(model)
    zone, requests = zoneinfo.ZoneInfo(project.config.nightly.timezone), []
    for path, date in matching_files(project.path(model.predictions), problems):
        try:
            predictions = input_at(path, "predictions", settings, store)
        except (InputError, OSError) as error:
            problems.append(f"{model.name}: {error}")
            continue
        written = datetime.datetime.fromtimestamp(predictions.modified, zone).date()
        requests.append(Request.model_validate(fields | {"date": date or written, "predictions": predictions}))
    return requests


def base_folder(pattern: Location) -> Location:
    """The part of the path before anything that varies."""
    folder = pattern.parent
    while DATE in str(folder):
        folder = folder.parent
    return folder


def date_as_written(pattern: Location, path: Location | str) -> str | None:
    """What stands for `{date}` in the path; empty for a fixed path; None if the path does not fit the pattern."""
    first, *rest = map(re.escape, str(pattern).split(DATE))
    shape = first + "(.+?)" + r"(?:\1)".join(rest) if rest else first + "()"
    found = re.fullmatch(shape, str(path))
    return found[1] if found else None


def matching_files(pattern: Location, problems: list[str]) -> Iterator[tuple[Location, datetime.date | None]]:
    if DATE not in str(pattern):
        if pattern.exists():
            yield pattern, None
        return
    folder = base_folder(pattern)
    parts = str(pattern).removeprefix(str(folder)).lstrip("/\\").split(DATE)
    matching: list[Location] = [*folder.glob("*".join(map(glob.escape, parts)))]
    for path in sorted(matching, key=str):
        written = date_as_written(pattern, path) or ""
        if YEAR_FIRST.fullmatch(written) and dates_in(written):
            yield path, dates_in(written)[0]
        elif YEAR_FIRST.fullmatch(written) or _YEAR_LAST.fullmatch(written):
            problems.append(f"{path}: cannot tell which day '{written}' is. Write dates as YYYY-MM-DD.")


def is_ready(request: Request, quiet_seconds: float) -> bool:
    """Whether every input is written to the end, or has fallen quiet. A broken one must fail where people look."""
    inputs = filter(None, (request.targets, request.predictions, request.images, request.image_attributes))
    return all(_is_quiet(given, quiet_seconds) or _is_finished(given) for given in inputs)


def _is_quiet(given: Input, seconds: float) -> bool:
    path, touched = locate(given.path), given.modified
    with suppress(OSError):  # copying with rsync leaves old times on the files, but not on their folder
        touched = max(touched, path.stat().st_mtime if path.is_dir() else 0)
    return time.time() - touched >= seconds


def _is_finished(given: Input) -> bool:
    """JSON and Parquet show where they end. Other formats only fall quiet."""
    path = locate(given.path)
    try:
        if suffix(path) == ".json" and path.stat().st_size <= _PARSE_UP_TO:
            read_json(path)
        elif suffix(path) == ".parquet" and path.is_file():
            with path.open("rb") as file:
                pq.read_metadata(file)
        else:
            return False
    except (InputError, OSError, pa.ArrowException):
        return False
    return True
