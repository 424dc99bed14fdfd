"""detslice.toml: a team's datasets and models."""

import datetime
import os
import tomllib
import zoneinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from detslice.model.errors import InputError
from detslice.model.links import VIEWER_URL
from detslice.model.night_key import NightKey
from detslice.model.paths import Location, locate
from detslice.model.request import Request
from detslice.model.settings import SETTINGS_OF_ONE_SHAPE, Name, Settings, Strict
from detslice.model.verdict import ACCEPTED, CompareOptions, Criteria, Floors, Judging
from detslice.model.wording import some
from detslice.project.command import DATASET_PLACEHOLDERS, Command, placeholders
from detslice.project.shape_series import with_an_entry_per_shape
from detslice.read.files import read_text

CONFIG_VARIABLE = "DETSLICE_CONFIG"
# By these, `detslice ui` tells its runs where Dagster and the viewer listen.
UI_URL_VARIABLE, VIEWER_URL_VARIABLE = "DETSLICE_UI_URL", "DETSLICE_VIEWER_URL"
Url = Annotated[str, Field(pattern=r"^(https?://[^\s@<>|*]+)?$")]  # an empty one gives no links
FileName = Annotated[str, Field(pattern=r"^\w[\w. -]*$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError):
        raise ValueError(f"unknown time zone '{name}'; use a name like 'Europe/Berlin'") from None
    return name


class Nightly(Strict):
    cron: str = "0 2 * * *"
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    quiet_seconds: Annotated[float, Field(ge=0)] = 60
    poll_seconds: Annotated[int, Field(ge=1)] = 15
    webhook_variable: VariableName = "DETSLICE_WEBHOOK_URL"
    ui_url: Url = "http://127.0.0.1:3000"
    viewer_url: Url = VIEWER_URL


class Execution(Strict):
    executor: Literal["in_process", "multiprocess", "celery"] = "in_process"
    workers: Annotated[int, Field(ge=1)] | None = None
    shards: Annotated[int, Field(ge=1)] | None = None
    device: str = "auto"
    redelivery_seconds: Annotated[int, Field(ge=1)] = 600
    key_prefix: Annotated[str, Field(pattern=r"^([A-Za-z0-9_]+(/[A-Za-z0-9_]+)*)?$")] = ""


class DatasetEntry(Settings):
    targets: str
    images: str | None = None
    image_attributes: str | None = None
    image_folder: str | None = None


class ModelEntry(Settings, Judging):
    """Its settings override its dataset's."""

    name: Name
    dataset: str
    predictions: str | None = None
    checkpoint: str | None = None
    predict: Command | None = None
    predict_output: FileName = "predictions.json"
    predict_minutes: Annotated[float, Field(gt=0)] = 120
    baseline: str = ACCEPTED
    gates: Floors = []
    overdue_hours: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.predictions is None) == (self.checkpoint is None):
            raise ValueError("give either `predictions`, or `checkpoint` with `predict`")
        if self.checkpoint is not None and self.predict is None:
            raise ValueError("a `checkpoint` needs the command `predict`")
        unused = sorted(self.model_fields_set & {"predict", "predict_output", "predict_minutes"})
        if self.checkpoint is None and unused:
            raise ValueError(f"`{unused[0]}` needs a `checkpoint` in place of `predictions`")
        return self

    @property
    def watched(self) -> str:
        """The path at which its nights arrive."""
        return self.checkpoint or self.predictions or ""

    @property
    def criteria(self) -> Criteria:
        return Criteria(
            baseline=None if self.baseline == "none" else self.baseline,
            options=CompareOptions(**self.model_dump(include=set(Judging.model_fields))),
            floors=self.gates,
        )


class Config(Strict):
    results: str = "results"
    nightly: Nightly = Nightly()
    execution: Execution = Execution()
    datasets: dict[Name, DatasetEntry] = {}
    models: list[ModelEntry] = []

    @model_validator(mode="before")
    @classmethod
    def _one_shape_each(cls, given: Any) -> Any:
        return with_an_entry_per_shape(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _references(self) -> Self:
        known = [(model.dataset, model.name) for model in self.models]
        for model in self.models:
            if model.dataset not in self.datasets:
                raise ValueError(
                    f"model '{model.name}' names the dataset '{model.dataset}'; there are {some(self.datasets)}"
                )
            if known.count((model.dataset, model.name)) > 1:
                raise ValueError(f"model '{model.name}' stands twice for the dataset '{model.dataset}'")
            is_handed_out_twice = 60 * model.predict_minutes >= self.execution.redelivery_seconds
            if model.checkpoint and self.execution.executor == "celery" and is_handed_out_twice:
                raise ValueError(
                    f"Celery would give `predict` of '{model.name}' to a second worker while it still runs. Raise "
                    f"`redelivery_seconds` above {60 * model.predict_minutes:g}, or lower `predict_minutes`"
                )
            for key in placeholders(model.predict or []).intersection(DATASET_PLACEHOLDERS):
                if getattr(self.datasets[model.dataset], key) is None:
                    raise ValueError(f"`predict` of '{model.name}' has {{{key}}}, but its dataset sets no `{key}`")
        return self


class Project:
    def __init__(self, config: Config, file: Path) -> None:
        self.config, self.file = config, file

    @staticmethod
    def default_file() -> Path:
        return Path(os.environ.get(CONFIG_VARIABLE) or "detslice.toml")

    @classmethod
    def load(cls, file: str | os.PathLike[str] | None = None) -> Self:
        path = Path(file or cls.default_file()).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"{path} does not exist. `detslice init` writes one; ${CONFIG_VARIABLE} names another.")
        try:
            return cls(Config.parse(tomllib.loads(read_text(path)), str(path)), path)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None

    @classmethod
    def load_if_any(cls, file: str | os.PathLike[str] | None = None) -> Self:
        """With no file named or present, a project of defaults in the working folder."""
        if file or os.environ.get(CONFIG_VARIABLE) or cls.default_file().exists():
            return cls.load(file)
        return cls(Config(), cls.default_file().absolute())

    def path(self, given: str) -> Location:
        place = locate(given)
        return self.file.parent / place if isinstance(place, Path) else place

    @property
    def results(self) -> Location:
        return self.path(self.config.results)

    def settings(self, model: ModelEntry) -> Settings:
        dataset, own = (
            entry.model_dump(mode="json", exclude_unset=True, include=set(Settings.model_fields))
            for entry in (self.config.datasets[model.dataset], model)
        )
        both = dataset | own
        for_others = [name for name, shape in SETTINGS_OF_ONE_SHAPE.items() if both.get("shape") not in (None, shape)]
        return Settings.parse({name: value for name, value in both.items() if name not in for_others})

    def beyond_the_id(self, model: ModelEntry) -> dict[str, Any]:
        """The fields of a model's requests that can change without making new evaluations."""
        folder = self.config.datasets[model.dataset].image_folder
        return {
            "criteria": model.criteria,
            "image_folder": str(self.path(folder)) if folder else None,
            "shards": self.config.execution.shards,
            "device": self.config.execution.device,
            **self.for_alerts,
        }

    @property
    def for_alerts(self) -> dict[str, Any]:
        """The fields of any request that say where to tell of it."""
        ui, viewer = self._url("ui_url", UI_URL_VARIABLE), self._url("viewer_url", VIEWER_URL_VARIABLE)
        return {
            "webhook_variable": self.config.nightly.webhook_variable,
            "assets_url": f"{ui}/assets/{self.config.execution.key_prefix}".rstrip("/") if ui else None,
            "viewer_url": viewer or None,
        }

    def _url(self, key: str, variable: str) -> str:
        """The file's, or else the running service's, or else the usual one."""
        nightly = self.config.nightly
        url: str = getattr(nightly, key)
        return (url if key in nightly.model_fields_set else os.environ.get(variable, url)).rstrip("/")

    @property
    def has_checkpoints(self) -> bool:
        return any(model.checkpoint for model in self.config.models)

    def model_of(self, night: NightKey) -> ModelEntry | None:
        own = (model for model in self.config.models if (model.dataset, model.name) == (night.dataset, night.model))
        return next(own, None)

    def day_of(self, seconds: float) -> datetime.date:
        """For a time in seconds since 1970."""
        return datetime.datetime.fromtimestamp(seconds, zoneinfo.ZoneInfo(self.config.nightly.timezone)).date()

    def up_to_date(self, request: Request) -> Request:
        """A saved request with those fields as the file has them now. One of another model stays as it is."""
        model = self.model_of(request.night)
        return request.model_copy(update=self.beyond_the_id(model)) if model else request
