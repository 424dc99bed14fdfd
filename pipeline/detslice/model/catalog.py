"""What coded rows refer to: the images and classes, and the facts that validation settled."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import polars as pl
from pydantic import BaseModel

from detslice.model import advice
from detslice.model.account import Account
from detslice.model.settings import Settings
from detslice.model.shapes import BOX, WORDS, Shape, Words
from detslice.model.skeleton import Skeleton
from detslice.model.wording import count

USUAL_SCORE = 0.5  # the operating score, unless one is stated or the scores go outside 0..1
FEW_VIDEOS = 20  # with fewer, whole videos are too few units to show anything, and are cut into stretches of time
FEWEST_STRETCHES = 30  # over all videos
STRETCH = "stretch"
KEPT = "$"  # before the name of a column of the images that a box attribute needs


class Scope(IntEnum):
    """What has a column or an attribute. Whatever is made of several has the highest of their scopes."""

    IMAGE = 0  # and so every box in it
    BOX = 1  # of a target or a prediction
    TARGET = 2  # and so no false positive


class BoxAttribute(BaseModel):
    """What the labels settled of an expression that predictions have all the columns for."""

    columns: dict[str, str]  # from the expression's spelling of each to its name
    bins: list[float] | None
    values: list[str]


class Facts(BaseModel):
    """What validation learned of the inputs. No setting of slices, scores or protocols has a say in it."""

    shape: Shape = BOX  # the one that is scored
    other_shapes: list[Shape] = []  # that both sides have too
    skeleton: Skeleton | None = None  # of keypoints
    boundary_iou: bool = False
    protocol: str  # the one that goes with the labels' format
    target_format: str
    prediction_format: str
    pixels: bool  # false if the boxes are normalized and the images' sizes are unknown
    closed_image_set: bool  # false if the predictions could add images to it
    targets: int
    predictions: list[int]  # per class
    rejected: int
    score_grid: list[float]  # the thresholds that suit these scores
    unit_scores: bool  # the scores lie within 0..1, but for strays
    frequencies: dict[str, str] = {}  # LVIS's r, c or f, by class
    given_attributes: list[str] = []  # the properties of images that come from the user's own table
    account: Account | None = None  # nights of format version 1 have none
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
    def headline(self) -> str:
        return f"{self.counts}, scored as {self.scored}"

    @property
    def words(self) -> Words:
        words = WORDS[self.facts.shape]
        return words._replace(similarity="boundary IoU") if self.facts.boundary_iou else words

    @property
    def scored(self) -> str:
        """'masks', or 'masks by boundary IoU'."""
        return self.words.many + (f" by {self.words.similarity}" if self.facts.boundary_iou else "")

    @property
    def unscored(self) -> str:
        """A sentence on what else the files have, if they do."""
        others = self.facts.other_shapes
        names = " and ".join(WORDS[shape].many for shape in others)
        ways = " or ".join(advice.setting("shape", shape) for shape in others)
        return f"The files also have {names}. To score those, use {ways}." if others else ""

    @property
    def suspicions(self) -> list[str]:
        return self.facts.account.suspicions if self.facts.account else []

    @property
    def unit(self) -> str:
        """What is taken to be independent, and so is resampled."""
        groups = group_count(self.images)
        return "image" if not groups else STRETCH if groups < FEW_VIDEOS else "group"

    def videos(self) -> pl.Series:
        """Each image's group, numbered from 0. An image outside any group is one of its own."""
        position = pl.int_range(pl.len())
        first = pl.when(pl.col("group").is_null()).then(position).otherwise(pl.col("first").min().over("group"))
        return self.images.with_columns(first=position).select(first.rank("dense") - 1).to_series()

    def units(self, least_per_video: int = 1) -> pl.Series:
        """Each image's unit, numbered from 0. A video's stretches are equal runs of its frames, numbered in a row."""
        videos = self.videos()
        if self.unit != STRETCH:
            return videos
        per_video = max(least_per_video, math.ceil(FEWEST_STRETCHES / group_count(self.images)))
        stretch = (pl.int_range(pl.len()) * per_video // pl.len()).over("video")
        number = pl.col("video").cast(pl.Int64) * per_video + stretch
        return videos.to_frame("video").select(number.rank("dense") - 1).to_series()


@dataclass(frozen=True)
class Catalog(Inventory):
    """An inventory under one evaluation's settings.

    Of the images' properties it keeps those that are sliced, as text, and those that box attributes need.
    """

    settings: Settings
    box_attributes: dict[str, BoxAttribute] = field(default_factory=dict)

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
    def score_scale(self) -> tuple[float, float]:
        """The ends of the range that the scores fill."""
        grid = self.facts.score_grid
        return (0, 1) if self.facts.unit_scores else (grid[0], float(f"{2 * grid[-1] - grid[-2]:.6g}"))

    @property
    def usual_score(self) -> float:
        """The operating score of classes that have no deployed threshold of their own."""
        if self.settings.score is not None:
            return self.settings.score
        grid = self.score_thresholds
        return USUAL_SCORE if self.facts.unit_scores else grid[len(grid) // 2]

    @property
    def assumed_score(self) -> str:
        """A sentence, if that score is only the middle of an unusual scale."""
        if self.facts.unit_scores or self.settings.score is not None:
            return ""
        return (
            f"The scores go outside 0..1, so the operating score is taken to be {self.usual_score:g}. `score` sets it."
        )

    @property
    def operating_scores(self) -> list[float]:
        """Per class, the score threshold at which the model is taken to run."""
        return [self.settings.deployed.get(name, self.usual_score) for name in self.classes]


def group_count(images: pl.DataFrame) -> int:
    return images["group"].drop_nulls().n_unique()
