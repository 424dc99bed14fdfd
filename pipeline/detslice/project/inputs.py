"""A request's input files: their fingerprints, and whether they are still what was asked for."""

from pathlib import Path

from detslice.model.errors import InputError
from detslice.model.paths import Location, locate
from detslice.model.reading import Options
from detslice.model.request import Input, Request
from detslice.model.settings import Settings
from detslice.read import input_files
from detslice.read.image_list import image_list_files
from detslice.store.fingerprint import fingerprint
from detslice.store.folder import Store


def input_at(path: str | Location, role: str, settings: Settings, store: Store) -> Input:
    """`role` is one of `model.request.INPUTS`."""
    place = locate(path)
    place = place.absolute() if isinstance(place, Path) else place
    if not place.exists():
        raise InputError(f"{path} does not exist.")
    if role == "targets":
        files = input_files(place, Options.of_targets(settings))
    elif role == "predictions":
        files = input_files(place, Options.of_predictions(settings))
    else:
        files = image_list_files(place)
    digest, modified = fingerprint(files, place, store)
    return Input(path=str(place), fingerprint=digest, modified=modified)


def require_unchanged(request: Request, role: str, store: Store) -> None:
    given: Input | None = getattr(request, role)
    if given and input_at(given.path, role, request.settings, store).fingerprint != given.fingerprint:
        raise InputError(
            f"{given.path} has changed since this evaluation was requested. Evaluate it again: "
            "changed inputs make a new evaluation."
        )
