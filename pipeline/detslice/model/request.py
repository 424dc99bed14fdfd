"""A request: all that is needed to compute an evaluation, or to rebuild it."""

import datetime
import hashlib
import json
from typing import Annotated

from pydantic import Field

from detslice.model import advice, links
from detslice.model.night_key import NightKey, as_file_names
from detslice.model.settings import Name, Settings, Strict
from detslice.model.verdict import Criteria

INPUTS = ("targets", "predictions", "images", "image_attributes")


class Input(Strict):
    path: str
    fingerprint: str  # of the content
    modified: float  # in seconds since 1970


class NightRequest(Strict):
    """What is asked for a night, and where to tell of it."""

    dataset: Name
    model: Name
    date: datetime.date
    webhook_variable: str | None = None  # the name of an environment variable, never the address
    assets_url: str | None = None  # where the UI has our assets, for an alert's link
    viewer_url: str | None = links.VIEWER_URL  # for the links in alerts, checks and assets

    @property
    def night(self) -> NightKey:
        return NightKey(self.date, self.dataset, self.model)

    @property
    def title(self) -> str:
        return self.night.title


class PredictRequest(NightRequest):
    """A checkpoint to be run. The command is never stored, so that writing to the results cannot run one."""

    checkpoint: Input


class Request(NightRequest):
    # These decide the id, with the dataset, the model and the date.
    targets: Input
    predictions: Input
    images: Input | None = None
    image_attributes: Input | None = None
    settings: Settings = Settings()
    rules_version: int = 1
    images_seen: str | None = None  # a digest of the pixels, if they have changed since the first such evaluation
    # These decide the verdict, the report and the tables from pixels.
    criteria: Criteria = Criteria()
    image_folder: str | None = None
    # These decide nothing that is stored.
    shards: Annotated[int, Field(ge=1)] | None = None
    device: str = "auto"
    requested_at: datetime.datetime = Field(default_factory=lambda: datetime.datetime.now(datetime.UTC))

    @property
    def id(self) -> str:
        """DATASET-MODEL-DATE-DIGEST."""
        return "-".join([*as_file_names(self.dataset, self.model), self.date.isoformat(), self.digest])

    @property
    def digest(self) -> str:
        """Of all that decides the id but the date."""
        inputs = [getattr(self, name) for name in INPUTS]
        fingerprints = [given.fingerprint if given else None for given in inputs]
        # Without defaults, so that a setting added in a later release leaves old ids as they are.
        settings = self.settings.model_dump(mode="json", exclude_defaults=True)
        parts = [self.dataset, self.model, fingerprints, settings, self.rules_version]
        identity = json.dumps([*parts, self.images_seen] if self.images_seen else parts, sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    def link(self, view: str = "") -> str | None:
        """To that view of this evaluation, as `links` writes one. None if there is no viewer."""
        return f"{self.viewer_url}{links.night(self.id)}{view}" if self.viewer_url else None

    @property
    def spelling(self) -> advice.Spelling:
        """Of advice for whoever asked. Only detslice.toml's nights name a webhook's variable."""
        return advice.as_keys if self.webhook_variable else advice.as_flags
