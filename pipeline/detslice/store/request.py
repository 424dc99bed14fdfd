"""A request: all that is needed to compute an evaluation, or to rebuild it."""

import datetime
import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from detslice.model.errors import InputError
from detslice.model.paths import Location, locate
from detslice.model.reading import Options
from detslice.model.settings import Checks, Name, Settings, Strict
from detslice.read import input_files
from detslice.read.image_list import image_list_files
from detslice.store.fingerprint import fingerprint
from detslice.store.folder import Store

# Raise this when the same inputs would give other figures, so that they make new evaluations.
RULES_VERSION = 1


class Input(Strict):
    path: str
    fingerprint: str
    modified: float

    @classmethod
    def at(cls, path: str | Location, options: Options | None, results: Store) -> Self:
        """`options` is None for an image list."""
        place = locate(path)
        place = place.absolute() if isinstance(place, Path) else place
        if not place.exists():
            raise InputError(f"{path} does not exist.")
        files = image_list_files(place) if options is None else input_files(place, options)
        digest, modified = fingerprint(files, results)
        return cls(path=str(place), fingerprint=digest, modified=modified)

    def require_unchanged(self, options: Options | None, results: Store) -> None:
        if self.at(self.path, options, results).fingerprint != self.fingerprint:
            raise InputError(
                f"{self.path} has changed since this evaluation was requested. Evaluate it again: "
                "changed inputs make a new evaluation."
            )


class Request(Strict):
    # These decide the id.
    dataset: Name
    model: Name
    date: datetime.date
    targets: Input
    predictions: Input
    images: Input | None = None
    image_attributes: Input | None = None
    settings: Settings = Settings()
    # These do not.
    shards: Annotated[int, Field(ge=1)] | None = None
    device: str = "auto"
    image_folder: str | None = None
    checks: Checks = Checks()
    webhook_variable: str | None = None  # the name of an environment variable, never the address
    requested_at: datetime.datetime = Field(default_factory=lambda: datetime.datetime.now(datetime.UTC))

    @property
    def id(self) -> str:
        inputs = [
            given and given.fingerprint
            for given in (self.targets, self.predictions, self.images, self.image_attributes)
        ]
        # Without defaults, so that a setting added in a later release leaves old ids as they are.
        settings = self.settings.model_dump(mode="json", exclude_defaults=True)
        identity = json.dumps([self.dataset, self.model, inputs, settings, RULES_VERSION], sort_keys=True)
        names = (
            re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._-")[:40] for name in (self.dataset, self.model)
        )
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        return "-".join([*filter(None, names), self.date.isoformat(), digest])

    @property
    def title(self) -> str:
        return f"{self.model} on {self.dataset}, {self.date}"

    def save(self, results: Store) -> None:
        results.write_text(results.request(self.id), self.model_dump_json(indent=2, exclude_defaults=True))

    @classmethod
    def load(cls, results: Store, evaluation: str) -> Self:
        path = results.request(evaluation)
        if not path.exists():
            raise InputError(f"{results.root} holds no request for the evaluation '{evaluation}'.")
        return cls.parse(json.loads(path.read_text(encoding="utf-8")), str(path))
