"""The view of an evaluation that all later stages work from, whether it is in memory or on disk."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import polars as pl
import torch

from detslice.geometry import GEOMETRIES
from detslice.match.scene import Scene
from detslice.model.catalog import Catalog
from detslice.model.codes import EVERY_CLASS
from detslice.ops import tensors

BLOCK_ROWS = 4_000_000  # predictions in memory at a time, unless one class alone has more


class Rows(ABC):
    """Coded rows: see `outcomes.public` for the columns."""

    def __init__(self, catalog: Catalog, device: torch.device) -> None:
        self.catalog = catalog
        self.settings = catalog.settings
        self.classes = len(catalog.classes)
        self.device = device

    @abstractmethod
    def targets(self, *columns: str) -> pl.DataFrame:
        """Every row of the labels, at the position that its `target` gives."""

    @abstractmethod
    def target_attributes(self) -> pl.DataFrame:
        """One text column per sliced property of the targets."""

    @abstractmethod
    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        """The predictions of those classes, in rank order."""

    def _span(self, classes: range) -> tuple[int, int]:
        """Where those classes' predictions start in rank order, and how many they are."""
        counts = self.catalog.facts.predictions
        return sum(counts[: classes.start]), sum(counts[classes.start : classes.stop])

    @cached_property
    def blocks(self) -> list[range]:
        """Runs of classes whose predictions fit in memory together. There is always at least one."""
        return class_blocks(self.catalog.facts.predictions, BLOCK_ROWS)

    def scenes(self, *columns: str, whole: bool = False) -> Iterator[tuple[Scene, pl.DataFrame]]:
        """Each block on the device, with the named further columns of its targets."""
        every = self.targets(*tensors.BOX_COLUMNS, "kind", *columns)
        for classes in [range(self.classes)] if whole else self.blocks:
            label = pl.col("label")
            own = label.is_between(classes.start, classes.stop - 1) | (label == EVERY_CLASS)
            targets = every if len(classes) == self.classes else every.filter(own)
            predictions = self.predictions(classes, *tensors.BOX_COLUMNS, "score")
            yield scene_of(targets, predictions, self.classes, self.device), targets


def class_blocks(counts: list[int], most: int) -> list[range]:
    blocks, start, size = [], 0, 0
    for label, rows in enumerate(counts):
        if size and size + rows > most:
            blocks.append(range(start, label))
            start, size = label, 0
        size += rows
    return [*blocks, range(start, len(counts))]


def scene_of(targets: pl.DataFrame, ranked: pl.DataFrame, classes: int, device: torch.device) -> Scene:
    geometry = GEOMETRIES["box"]
    return Scene(
        geometry.from_rows(ranked, device),
        tensors.tensor(ranked["score"]).to(device),
        geometry.from_rows(targets, device),
        tensors.tensor(targets["kind"]).to(device),
        classes,
    )
