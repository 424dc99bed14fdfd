"""How a project's input files are looked at: all of them by `detslice run`, and only what is new by a tick.

There are three ways to look at an input, each far cheaper than the next:

* Its *sign* comes with the listing that finds it. It shows any change to one file, but not every change in a folder.
* A *glance* lists the folders that its files were found in, and shows any change to those.
* A *close look* recognises its format, finds its files, and takes their fingerprint.
"""

import hashlib
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property

from pydantic import BaseModel

from detslice.model.errors import InputError
from detslice.model.paths import Location, listing, locate, stamp_if_any
from detslice.model.request import INPUTS, Input, Request
from detslice.model.settings import Settings
from detslice.project.inputs import as_input, input_at, stamped
from detslice.project.readiness import is_ready
from detslice.store import predicted
from detslice.store.folder import CACHE, Store

TICK_SECONDS = 25  # after which a tick takes on nothing more, since Dagster cuts it off at 60
MANY_FILES, FILES_PER_SECOND = 1000, 100  # glances at an input with that many are spaced out to that rate
CLOSE_LOOK_SECONDS = 3600  # only a close look finds a file that has appeared elsewhere, such as the classes' names
LASTING_SECONDS = 300
FORGET_SECONDS = 7 * 24 * 3600  # after which an input that no tick asks for is forgotten


class NotYet(Exception):
    """An input is still being written, or this tick has no time left for it."""


class Lookout:
    """It looks closely at every input, and waits for none."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.known_paths: Container[str] = ()

    def input_at(
        self, path: Location, role: str, settings: Settings, sign: str | None = None, *, is_old: bool = False
    ) -> Input:
        """`sign` saves asking for it. An input `is_old` if its model has a later one."""
        return input_at(path, role, settings, self.store)

    def remembered(self, decided_by: str, pending: Callable[[], list[str]]) -> list[str]:
        """What `pending` gives, or gave when it was last decided by the same."""
        return pending()

    def confirms(self, request: Request) -> bool:
        """Whether a close look finds its inputs as it has them. Nothing may be done on what is only remembered."""
        return True


class _Seen(BaseModel):
    input: Input
    sign: str
    files: int
    folders: list[str]
    glance: str  # a digest of their listings
    glanced_at: float
    looked_closely_at: float
    is_settled: bool  # or else it could change again without a trace, and is not remembered
    is_old: bool = False


class _Memory(BaseModel):
    inputs: dict[str, _Seen] = {}
    pending: list[str] = []
    decided_by: str = ""
    problems: dict[str, float] = {}  # when each was first seen


class Watch(Lookout):
    """It remembers the inputs from tick to tick, and raises `NotYet` for one that is not ready.

    It glances at the labels, at each model's latest night, and at one older night in turn. It looks closely at what is
    new or has changed.
    """

    def __init__(self, store: Store, quiet_seconds: float) -> None:
        super().__init__(store)
        self._quiet_seconds = quiet_seconds
        self._file = store.local_folder / CACHE / "seen.json"
        self._memory = _Memory()
        with suppress(FileNotFoundError, ValueError):  # without it, every input is new
            self._memory = _Memory.model_validate_json(self._file.read_bytes())
        self._before = self._memory.inputs
        self._now: dict[str, _Seen] = {}
        self._unconfirmed: set[str] = set()
        old = [key for key, seen in self._before.items() if seen.is_old]
        self._in_turn = min(old, key=lambda key: self._before[key].glanced_at, default=None)
        self.known_paths = {seen.input.path for seen in self._before.values()}
        self.has_left_some = False  # for want of time

    @cached_property
    def _started(self) -> float:
        """With the first input, so that a search for damage before it does not count."""
        return time.time()

    @property
    def has_time(self) -> bool:
        return self._started + TICK_SECONDS > time.time()

    def input_at(
        self, path: Location, role: str, settings: Settings, sign: str | None = None, *, is_old: bool = False
    ) -> Input:
        key = _key(path, role, settings)
        if key not in self._now:
            sign, seen = _sign_of(path) if sign is None else sign, self._before.get(key)
            if seen and seen.sign == sign and self._is_due(key, seen):
                seen = _after_a_glance(seen)
            if seen is None or seen.sign != sign:
                self._require_time()
                seen = self._look_closely(path, role, settings, sign)
            self._now[key] = seen.model_copy(update={"is_old": is_old})
        return self._now[key].input

    def remembered(self, decided_by: str, pending: Callable[[], list[str]]) -> list[str]:
        if decided_by != self._memory.decided_by:
            self._memory.pending, self._memory.decided_by = pending(), decided_by
        return self._memory.pending

    def confirms(self, request: Request) -> bool:
        """Once begun, this goes on past the tick's time, or slow labels would keep every night from running."""
        for role in INPUTS:
            given: Input | None = getattr(request, role)
            key = _key(given.path, role, request.settings) if given else ""
            if key in self._unconfirmed:
                return False
            if given is None or key not in self._now:  # then its file is gone, and it needs only what is stored
                continue
            if self._now[key].looked_closely_at < self._started:
                sign = self._now.pop(key).sign
                try:
                    self._now[key] = self._look_closely(locate(given.path), role, request.settings, sign)
                except (NotYet, InputError, OSError):
                    self._unconfirmed.add(key)
                    return False
            if self._now[key].input.fingerprint != given.fingerprint:
                return False
        return True

    def lasting(self, problems: list[str]) -> list[str]:
        """Those of this tick's problems that are more than a file that is missing for a moment."""
        now = time.time()
        self._memory.problems = {problem: self._memory.problems.get(problem, now) for problem in problems}
        return [problem for problem, since in self._memory.problems.items() if now - since >= LASTING_SECONDS]

    def remember(self) -> None:
        """For the next tick, which does without it if the disk is full."""
        kept = {key: seen for key, seen in self._now.items() if seen.is_settled}
        for key in self._before.keys() - self._now.keys():
            if self._started - self._before[key].glanced_at < FORGET_SECONDS:
                kept[key] = self._before[key].model_copy(update={"is_old": False})  # it must not hold up the turns
        memory = self._memory.model_copy(update={"inputs": kept})
        with suppress(OSError):
            Store(self.store.local_folder).write_text(self._file, memory.model_dump_json())

    def _is_due(self, key: str, seen: _Seen) -> bool:
        pause = seen.files / FILES_PER_SECOND if seen.files >= MANY_FILES else 0
        return self.has_time and (not seen.is_old or key == self._in_turn) and self._started - seen.glanced_at >= pause

    def _require_time(self) -> None:
        if not self.has_time:
            self.has_left_some = True
            raise NotYet

    def _look_closely(self, path: Location, role: str, settings: Settings, sign: str) -> _Seen:
        self._before.pop(_key(path, role, settings), None)
        if str(path) in self.known_paths and not path.exists():  # the next tick will not take it to be there
            raise NotYet
        found, now = stamped(path, role, settings), time.time()
        is_ours = predicted.is_predicted(self.store, path)  # and so is listed only once it is whole
        if not is_ours and not is_ready(found, self._quiet_seconds):
            raise NotYet
        is_lone_file = found.files == [found.root] and bool(sign)
        folders = [] if is_lone_file else sorted({str(each.parent) for each in found.files} | {str(found.root)})
        return _Seen(
            is_settled=found.is_settled,  # this and the glance come before the reading, so that no change is missed
            glance=_glance(folders),
            input=as_input(found, self.store),
            sign=sign,
            files=len(found.files),
            folders=folders,
            glanced_at=now,
            looked_closely_at=now,
        )


def _after_a_glance(seen: _Seen) -> _Seen | None:
    """None if it needs a close look."""
    now = time.time()
    is_unchanged = now - seen.looked_closely_at < CLOSE_LOOK_SECONDS and _glance(seen.folders) == seen.glance
    return seen.model_copy(update={"glanced_at": now}) if is_unchanged else None


def _glance(folders: list[str]) -> str:
    listings = [sorted(listing(locate(folder)).items()) for folder in folders]
    return hashlib.sha256(repr(listings).encode()).hexdigest()[:16]


def _key(path: Location | str, role: str, settings: Settings) -> str:
    """With the settings, because they decide which files are read."""
    return f"{role} {hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16]} {path}"


def _sign_of(path: Location) -> str:
    found = stamp_if_any(path)
    if found is None:
        raise InputError(f"{path} does not exist.")
    return found.version
