"""Which predictions have no complete evaluation yet."""

import datetime
import glob
import re
import time
import zoneinfo
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from detslice.model.errors import InputError
from detslice.model.paths import Location, locate, suffix
from detslice.model.reading import Options
from detslice.project.config import ModelEntry, Project
from detslice.read.files import read_json
from detslice.store.folder import Store
from detslice.store.request import Input, Request
from detslice.store.scan import current, revive

DATE = "{date}"
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-_.](\d\d?)[-_.](\d\d?)|(\d\d)(\d\d))")
_YEAR_LAST = re.compile(r"\d\d?[-_.]\d\d?[-_.]\d{4}")
_PARSE_UP_TO = 200 << 20  # bytes of JSON that a sensor can parse within its tick


@dataclass
class Survey:
    pending: list[Request] = field(default_factory=list)  # oldest first, and baselines before their candidates
    idle: list[ModelEntry] = field(default_factory=list)  # with nothing pending
    problems: list[str] = field(default_factory=list)


def survey(project: Project, results: Store) -> Survey:
    """One model's trouble is noted, and does not stop the others."""
    found, done, nights = Survey(), results.done(), current(results)
    for model in project.config.models:
        before = len(found.pending), len(found.problems)
        try:
            requests = _requests(project, model, results, found.problems)
            standing = nights.filter(dataset=model.dataset, model=model.name)["evaluation"].to_list()
            found.pending += _pending(requests, DATE in model.predictions, done, standing, results)
        except (InputError, OSError) as error:
            found.problems.append(f"{model.name}: {error}")
        if before == (len(found.pending), len(found.problems)):
            found.idle.append(model)
    baselines = {(model.dataset, model.name): model.baseline for model in project.config.models}

    def turn(request: Request) -> tuple[str, int, datetime.date]:
        chain, day = [request.model], str(request.date)
        while (baseline := baselines.get((request.dataset, chain[-1]))) and baseline not in chain:
            chain.append(baseline)
        name, pinned, its_day = chain[-1].rpartition("@")
        if pinned and (name, its_day) != (request.model, day):  # after the night that it is pinned to
            return max(day, its_day), len(chain) + len(baselines), request.date
        return day, len(chain), request.date

    found.pending.sort(key=turn)
    return found


def _pending(
    requests: list[Request], dated: bool, done: set[str], standing: list[str], results: Store
) -> list[Request]:
    """`standing` holds the model's current evaluation of each night, oldest first."""
    pending = []
    for request in {request.date: request for request in requests}.values():
        # At a fixed path, the same content is the same night, however often the file is touched.
        if not dated and standing and standing[-1] in done and standing[-1][-12:] == request.id[-12:]:
            continue
        if request.id not in done:
            pending.append(request)
        elif request.id not in standing:
            revive(results, request.id)
    return pending


def idle_lines(found: Survey, results: Store) -> list[str]:
    last = {
        (dataset, model): date for dataset, model, date in current(results).select("dataset", "model", "date").rows()
    }
    return [
        f"No new predictions from {model.name} on {model.dataset} "
        f"(last night evaluated: {last.get((model.dataset, model.name), 'none')})."
        for model in found.idle
    ]


def _requests(project: Project, model: ModelEntry, results: Store, problems: list[str]) -> list[Request]:
    config, dataset, settings = project.config, project.config.datasets[model.dataset], project.settings(model)
    targets = Input.at(project.path(dataset.targets), Options.of(settings, "targets"), results)
    images, attributes = (
        Input.at(project.path(path), None, results) if path else None
        for path in (dataset.images, dataset.image_attributes)
    )
    requests = []
    for path, date in _nights(project.path(model.predictions), problems):
        try:
            predictions = Input.at(path, Options.of(settings, "predictions"), results)
        except (InputError, OSError) as error:
            problems.append(f"{model.name}: {error}")
            continue
        written = datetime.datetime.fromtimestamp(predictions.modified, zoneinfo.ZoneInfo(config.nightly.timezone))
        request = Request(
            dataset=model.dataset,
            model=model.name,
            date=date or written.date(),
            targets=targets,
            predictions=predictions,
            images=images,
            image_attributes=attributes,
            settings=settings,
            shards=config.execution.shards,
            device=config.execution.device,
            image_folder=dataset.image_folder and str(project.path(dataset.image_folder)),
            checks=model.checks,
            webhook_variable=config.nightly.webhook_variable,
        )
        requests.append(request)
    return requests


def _nights(pattern: Location, problems: list[str]) -> Iterator[tuple[Location, datetime.date | None]]:
    if DATE not in str(pattern):
        yield from [(pattern, None)] if pattern.exists() else []
        return
    folder = pattern
    while DATE in str(folder):
        folder = folder.parent
    first, *rest = str(pattern).removeprefix(str(folder)).lstrip("/\\").split(DATE)
    shape = re.compile(re.escape(first) + "(.+?)" + r"(?:\1)".join(map(re.escape, rest)))
    matching: list[Location] = [*folder.glob("*".join(map(glob.escape, (first, *rest))))]
    for path in sorted(matching, key=str):
        named = shape.fullmatch(str(path).removeprefix(str(folder)).lstrip("/\\"))
        if named and (parts := _YEAR_FIRST.fullmatch(named[1])):
            with suppress(ValueError):
                yield path, datetime.date(*map(int, filter(None, parts.groups())))
                continue
        if named and (_YEAR_FIRST.fullmatch(named[1]) or _YEAR_LAST.fullmatch(named[1])):
            problems.append(f"{path}: cannot tell which day '{named[1]}' is. Write dates as YYYY-MM-DD.")


def is_ready(request: Request, quiet_seconds: float, *, broken_too: bool) -> bool:
    """Whether every input is written to the end. With `broken_too`, predictions need only have fallen quiet."""
    others = filter(None, (request.targets, request.images, request.image_attributes))
    if not all(_is_quiet(given, quiet_seconds) or _is_finished(given, quiet_seconds) for given in others):
        return False
    own = request.predictions
    return (broken_too and _is_quiet(own, quiet_seconds)) or _is_finished(own, quiet_seconds)


def _is_quiet(given: Input, seconds: float) -> bool:
    path, touched = locate(given.path), given.modified
    with suppress(OSError):  # copying with rsync leaves old times on the files, but not on their folder
        touched = max(touched, path.stat().st_mtime if path.is_dir() else 0)
    return time.time() - touched >= seconds


def _is_finished(given: Input, quiet_seconds: float) -> bool:
    """JSON and Parquet show where they end. Other formats only fall quiet."""
    path = locate(given.path)
    try:
        if suffix(path) == ".json" and path.stat().st_size <= _PARSE_UP_TO:
            read_json(path)
        elif suffix(path) == ".parquet" and path.is_file():
            with path.open("rb") as file:
                pq.read_metadata(file)
        else:
            return _is_quiet(given, quiet_seconds)
    except (InputError, OSError, pa.ArrowException):
        return False
    return True
