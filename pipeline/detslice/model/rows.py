"""Coded rows: one per target or prediction, with numbers in place of words (see `codes`).

These are what validation, matching and counting pass on. Only the `targets` and `predictions` tables spell them out.
A change to a schema here needs a new version of the stage that makes it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from detslice.model.catalog import Catalog, Inventory
from detslice.model.reading import PROPERTY
from detslice.model.shapes import KEYPOINTS, MASK, Shape

PIECE_ROWS = 1_000_000  # at a time, where rows only pass through
OVERLAP = "overlap"  # the one attribute that every dataset has
OUTLINE = "outline"  # a target's shape as text, by which two versions of the labels are compared. Boxes have none.

_INT, _CODE, _FLOAT, _TEXT = pl.Int64(), pl.Int8(), pl.Float64(), pl.String()
_LEVELS = pl.List(_CODE)  # positions in `Settings.ious`
_BOX: dict[str, pl.DataType] = {"image": _INT, "label": _INT, "x": _FLOAT, "y": _FLOAT, "w": _FLOAT, "h": _FLOAT}

IMAGES = pl.Schema(
    {
        "id": _TEXT,
        "file_name": _TEXT,
        "width": _FLOAT,
        "height": _FLOAT,
        "group": _TEXT,
        "absent_classes": pl.List(_TEXT),
        "incomplete_classes": pl.List(_TEXT),
    }
)
VALID_TARGETS = pl.Schema(
    {
        "target": _INT,  # its position among these rows, which are in the file's order
        "row": _INT,  # where in the file
        **_BOX,
        "area": _FLOAT,
        "kind": _CODE,
        "labelled_as": _TEXT,  # its class in the file, where it stands here as ignored for another
        "occlusion": _CODE,
        "visibility": _FLOAT,
        "truncation": _FLOAT,
    }
)
VALID_PREDICTIONS = pl.Schema({"prediction": _INT, **_BOX, "score": _FLOAT})
# Valid rows of any other shape have more columns, which matching leaves behind. Both sides have the `area` that
# decides their size. Masks have their run lengths as `mask`, with `mask_height`, `mask_width` and their count of
# `pixels`; targets also have as `rings` any polygons that they were made of. Oriented boxes and keypoints have
# `points`, an array of 8 or 3K numbers.

# What matching adds. All but the lists are at the primary IoU threshold.
TARGET_OUTCOMES = pl.Schema(
    {
        "found": pl.Boolean(),
        "found_at": _LEVELS,
        "under_neighbour": pl.Boolean(),
        "prediction": _INT,  # the one that found it, or else its best near miss, or null
        "prediction_outcome": _CODE,
        "prediction_score": _FLOAT,
        "iou": _FLOAT,
    }
)
PREDICTION_CLAIMS = pl.Schema({"correct_at": _LEVELS, "correct_for": pl.List(_INT), "ignored_at": _LEVELS})
PREDICTION_OUTCOMES = pl.Schema({"outcome": _CODE, "target": _INT, "iou": _FLOAT})  # `target` may be NOTHING
MATCHED_TARGETS = pl.Schema({**VALID_TARGETS, **TARGET_OUTCOMES})
MATCHED_PREDICTIONS = pl.Schema({**VALID_PREDICTIONS, **PREDICTION_CLAIMS, **PREDICTION_OUTCOMES})

# `size` is a position in `Catalog.sizes`.
TARGET_ATTRIBUTES = pl.Schema({"size": _CODE, OVERLAP: _FLOAT})
PREDICTION_ATTRIBUTES = pl.Schema({"size": _CODE})


def properties(columns: Sequence[str]) -> list[str]:
    """The names of the properties among a frame's columns."""
    return [name.removeprefix(PROPERTY) for name in columns if name.startswith(PROPERTY)]


def name_of(column: str, names: Sequence[str | None] | pl.Series) -> pl.Expr:
    """The names that a column of codes stands for. Null where the code is negative."""
    position = pl.col(column)
    return pl.lit(pl.Series(names, dtype=pl.String)).gather(pl.when(position >= 0).then(position))


def is_confident(catalog: Catalog, score: str = "score") -> pl.Expr:
    """For coded rows: whether that column reaches the operating score of their class."""
    return pl.col(score) >= pl.lit(pl.Series(catalog.operating_scores, dtype=pl.Float64)).gather(pl.col("label"))


def outline_text(targets: pl.DataFrame, shape: Shape) -> pl.Series:
    """The column OUTLINE, for rows with `mask` or `points`. Saving labels in another format does not change it."""
    if shape == MASK:
        return targets["mask"].alias(OUTLINE)
    points = targets["points"].cast(pl.List(_FLOAT))
    text = points.list.eval((pl.element().round(2) + 0.0).cast(pl.String)).list.join(" ").alias(OUTLINE)
    return text + targets["area"].round_sig_figs(4).cast(pl.String) if shape == KEYPOINTS else text  # it is part of OKS


def pieces(size: int) -> Iterator[range]:
    """Runs of positions that cover that many rows. There is always at least one."""
    for start in range(0, size or 1, PIECE_ROWS):
        yield range(start, min(start + PIECE_ROWS, size))


class Spool(Protocol):
    """Where validation puts the predictions, batch by batch, so that they need never be in memory together."""

    def add(self, batch: pl.DataFrame) -> None: ...

    def rows(self) -> pl.LazyFrame: ...


class MemorySpool:
    def __init__(self) -> None:
        self._batches: list[pl.DataFrame] = []

    def add(self, batch: pl.DataFrame) -> None:
        self._batches.append(batch)

    def rows(self) -> pl.LazyFrame:
        return pl.concat(self._batches, rechunk=True).lazy()


@dataclass(frozen=True)
class ValidRows:
    """Both sides, joined and in pixels, without the rows that failed a rule."""

    inventory: Inventory
    targets: pl.LazyFrame  # VALID_TARGETS, then the targets' properties as the file has them
    predictions: pl.LazyFrame  # VALID_PREDICTIONS; those of one image are in the file's order
    rejected: pl.DataFrame  # the table of that name
    boxes_per_image: pl.Series


class Matches(ABC):
    """Every target and prediction with its outcome. Large, so it is read a few columns and rows at a time."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of predictions."""

    @abstractmethod
    def targets(self, *columns: str) -> pl.DataFrame:
        """Columns of MATCHED_TARGETS, ordered by `target`."""

    @abstractmethod
    def predictions(self, positions: range, *columns: str) -> pl.DataFrame:
        """Columns of MATCHED_PREDICTIONS, at those positions in rank order."""

    def prediction_pieces(self) -> Iterator[pl.DataFrame]:
        """All of them, in rank order."""
        for positions in pieces(self.size):
            yield self.predictions(positions, *MATCHED_PREDICTIONS)

    def scan_predictions(self) -> pl.LazyFrame:
        return pl.concat(self.prediction_pieces()).lazy()


class ScannedMatches(Matches):
    """Matches that lie in files."""

    def __init__(self, targets: pl.LazyFrame, predictions: pl.LazyFrame, size: int) -> None:
        self._targets, self._predictions, self._size = targets, predictions, size

    @property
    def size(self) -> int:
        return self._size

    def targets(self, *columns: str) -> pl.DataFrame:
        return self._targets.select(columns).collect(engine="streaming").rechunk()

    def predictions(self, positions: range, *columns: str) -> pl.DataFrame:
        wanted = self._predictions.slice(positions.start, len(positions)).select(columns)
        return wanted.collect(engine="streaming").rechunk()

    def scan_predictions(self) -> pl.LazyFrame:
        return self._predictions


@dataclass(frozen=True)
class Attributes:
    """What objects are sliced by, beyond their class and occlusion. Rows line up with those of the `Matches`."""

    targets: pl.LazyFrame  # TARGET_ATTRIBUTES, then each sliced property as text, and perhaps OUTLINE
    predictions: pl.LazyFrame  # PREDICTION_ATTRIBUTES
