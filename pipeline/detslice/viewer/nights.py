"""The nights that the viewer has open. A page asks many questions of one, and comparing two can take a while."""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache

from detslice.model.errors import InputError
from detslice.model.wording import some
from detslice.project import pairs
from detslice.project.night import Night
from detslice.project.state import NightState
from detslice.query.subject import Subject
from detslice.report.page.night import Choice, Live
from detslice.store.folder import Store
from detslice.store.history import History
from detslice.store.runs import Entry
from detslice.store.snapshot import CopyingSnapshot, Snapshot

MOST_OPEN = 4


class NoSuchNightError(InputError):
    pass


class _Opening:
    """Only the first to ask opens the night, and any others wait for that."""

    def __init__(self, open_night: Callable[[], Subject]) -> None:
        self._open_night, self._lock = open_night, threading.Lock()

    @cached_property
    def _subject(self) -> Subject:
        return self._open_night()

    def subject(self) -> Subject:
        with self._lock:
            return self._subject


class Nights:
    """A results folder as it was when a page was last loaded."""

    def __init__(self, store: Store, image_folder: str | None = None) -> None:
        self.store, self._image_folder = store, image_folder
        self._opening = lru_cache(MOST_OPEN)(self._new_opening)
        self._outline = ""
        self.history = History(Snapshot(store))

    def refresh(self) -> None:
        """Start afresh if any night has come, gone, or been judged again."""
        outline = CopyingSnapshot(self.store).outline()
        if outline != self._outline:
            self._outline, self.history = outline, History(Snapshot(self.store))
            self._opening.cache_clear()

    def entry(self, evaluation: str) -> Entry:
        entry = self.history.runs.entries.get(evaluation)
        if entry is None:
            raise NoSuchNightError(
                f"{self.store.root} has no complete evaluation {some([evaluation])}. Its run may still be under way, "
                "or the link may be for another results folder."
            )
        return entry

    def subject(self, evaluation: str, baseline: str | None) -> Subject:
        """`baseline` is named as on the command line. None is the night's own."""
        return self._opening(self.entry(evaluation).id, baseline or None).subject()

    def _new_opening(self, evaluation: str, baseline: str | None) -> _Opening:
        history = self.history

        def open_night() -> Subject:
            night = Night(NightState.open(history.store, evaluation, history), writable=False)
            return night.subject(pairs.chosen_verdict(night, baseline), self._image_folder)

        return _Opening(open_night)

    def around(self, evaluation: str, baseline: str | None) -> Live:
        """The model's neighbouring nights, and the dataset's others, the latest first."""
        entry, runs = self.entry(evaluation), self.history.runs
        own = runs.of_model[entry.dataset, entry.model]
        position = next((n for n, run in enumerate(own) if run.id == evaluation), None)
        if position is None:  # it was superseded
            earlier, later = (
                [run for run in own if run.date < entry.date],
                [run for run in own if run.date >= entry.date],
            )
        else:
            earlier, later = own[:position], own[position + 1 :]
        listed = (runs.unreplaced | {baseline}) - {evaluation}
        others = [run for run in runs.entries.values() if run.dataset == entry.dataset and run.id in listed]
        return Live(
            baseline or None,
            [_choice(run) for run in reversed(others)],
            _choice(earlier[-1]) if earlier else None,
            _choice(later[0]) if later else None,
        )


def _choice(run: Entry) -> Choice:
    return Choice(run.id, f"{run.model}, {run.date}")
