"""What coded rows refer to: the images and classes, and the facts that validation settled."""

import math
from dataclasses import dataclass

import polars as pl
from pydantic import BaseModel

from detslice.model.settings import Settings
from detslice.model.wording import count

UNIT_GRID = [step / 20 for step in range(20)]


class Facts(BaseModel):
    """What validation learned of the inputs. No setting of slices, scores or protocols has a say in it."""

    shape: str = "box"  # a key of GEOMETRIES
    protocol: str  # the one that goes with the labels' format
    target_format: str
    prediction_format: str
    pixels: bool  # false if the boxes are normalized and the images' sizes are unknown
    closed_image_set: bool  # false if the predictions could add images to it
    targets: int
    predictions: list[int]  # per class
    rejected: int
    score_grid: list[float]  # the thresholds that suit these scores
    unit_scores: bool  # all scores lie within 0..1
    frequencies: dict[str, str] = {}  # LVIS's r, c or f, by class
    notes: list[str]


@dataclass(frozen=True)
class Inventory:
    """What the inputs hold. Coded rows have positions in `images` and `classes`, not names."""

    images: pl.DataFrame  # the columns of `rows.IMAGES`, then the images' properties
    classes: list[str]
    facts: Facts

    @property
    def counts(self) -> str:
        sizes = {"image": len(self.images), "target": self.facts.targets, "prediction": sum(self.facts.predictions)}
        return ", ".join(count(number, noun) for noun, number in sizes.items())

    @property
    def unit(self) -> str:
        """What is taken to be independent, and so is resampled."""
        return "group" if self.images["group"].count() else "image"

    def units(self) -> pl.Series:
        """Each image's unit, numbered from 0. An image outside any group is a unit of its own."""
        position = pl.int_range(pl.len())
        first = pl.when(pl.col("group").is_null()).then(position).otherwise(pl.col("first").min().over("group"))
        return self.images.with_columns(first=position).select(first.rank("dense") - 1).to_series()


@dataclass(frozen=True)
class Catalog(Inventory):
    """An inventory under one evaluation's settings. Its images keep only the properties that are sliced, as text."""

    settings: Settings

    @property
    def protocol(self) -> str:
        return self.settings.protocol or self.facts.protocol

    @property
    def sizes(self) -> list[str]:
        return [*self.settings.sizes.names, "unknown"]

    @property
    def score_thresholds(self) -> list[float]:
        return self.settings.score_thresholds or self.facts.score_grid

    @property
    def usual_score(self) -> float:
        """The operating score of classes that have no deployed threshold of their own."""
        if self.settings.score is not None:
            return self.settings.score
        grid = self.score_thresholds
        return 0.5 if self.facts.unit_scores else grid[len(grid) // 2]

    @property
    def operating_scores(self) -> list[float]:
        """Per class, the score threshold at which the model is taken to run."""
        return [self.settings.deployed.get(name, self.usual_score) for name in self.classes]


def score_grid(lowest: float, highest: float) -> list[float]:
    """0, 0.05 ... 0.95; for other scores, 20 round steps up to the next 1, 2 or 5 times a power of ten."""
    if lowest >= 0 and highest <= 1:
        return UNIT_GRID
    reach = min(max(-lowest, highest), 1e300)
    power = 10.0 ** max(math.floor(math.log10(reach)), -300)
    top = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= reach)
    start, span = (0 if lowest >= 0 else -top), (2 * top if lowest < 0 < highest else top)
    return [float(f"{start + span * step / 20:.6g}") for step in range(20)]
