"""A request's input files: their fingerprints, and whether they are still what was asked for."""

from pathlib import Path

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_under, locate, stamps
from detslice.model.reading import Options
from detslice.model.request import Input, Request
from detslice.model.settings import Settings
from detslice.read import input_files
from detslice.read.image_list import image_list_files
from detslice.store.fingerprint import Stamped, fingerprint, naming_unreadable
from detslice.store.folder import Store

CHECKPOINT = "checkpoint"  # a role beside those of `model.request.INPUTS`


def input_at(path: str | Location, role: str, settings: Settings, store: Store) -> Input:
    return as_input(stamped(path, role, settings), store)


def stamped(path: str | Location, role: str, settings: Settings) -> Stamped:
    """Every file that is read for that path in that role."""
    place = locate(path)
    place = place.absolute() if isinstance(place, Path) else place
    if not place.exists():
        raise InputError(f"{path} does not exist.")
    if role == "targets":
        files = input_files(place, Options.of_targets(settings))
    elif role == "predictions":
        files = input_files(place, Options.of_predictions(settings))
    elif role == CHECKPOINT:
        files = files_under(place, "") if place.is_dir() else [place]
    else:
        files = image_list_files(place)
    with naming_unreadable(place):
        return Stamped(place, files, stamps(files))


def as_input(found: Stamped, store: Store) -> Input:
    return Input(path=str(found.root), fingerprint=fingerprint(found, store), modified=found.modified)


def require_unchanged(request: Request, role: str, store: Store) -> None:
    given: Input | None = getattr(request, role)
    if given and input_at(given.path, role, request.settings, store).fingerprint != given.fingerprint:
        raise InputError(
            f"{given.path} has changed since this evaluation was requested. Evaluate it again: "
            "changed inputs make a new evaluation."
        )
