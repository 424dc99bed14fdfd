"""Matches and attributes side by side: what all counting works from, whether it is in memory or on disk."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.rows import (
    OUTLINE,
    PREDICTION_ATTRIBUTES,
    TARGET_ATTRIBUTES,
    Attributes,
    Matches,
    pieces,
    properties,
)
from detslice.ops import memory
from detslice.ops.blocks import class_blocks


class Rows(ABC):
    """The columns are those of `model.rows`."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.settings = catalog.settings
        self.classes = len(catalog.classes)

    @abstractmethod
    def targets(self, *columns: str) -> pl.DataFrame:
        """Every row of the labels, at the position that its `target` gives."""

    @abstractmethod
    def target_attributes(self) -> pl.DataFrame:
        """One text column per sliced property of the targets."""

    @abstractmethod
    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        """The predictions of those classes, in rank order."""

    def prediction_pieces(self, *columns: str) -> Iterator[pl.DataFrame]:
        """All predictions in rank order, for work that needs no class whole. There is always at least one piece."""
        return (self.predictions(classes, *columns) for classes in self.blocks)

    @cached_property
    def blocks(self) -> list[range]:
        """Runs of classes whose predictions fit in memory together. There is always at least one."""
        return class_blocks(self.catalog.facts.predictions)


class EvaluationRows(Rows):
    """The rows of one evaluation."""

    def __init__(self, catalog: Catalog, matches: Matches, attributes: Attributes) -> None:
        super().__init__(catalog)
        self.matches, self._attributes = matches, attributes

    def targets(self, *columns: str) -> pl.DataFrame:
        matched = self.matches.targets(*(name for name in columns if name not in (*TARGET_ATTRIBUTES, OUTLINE)))
        return _beside(matched, self._attributes.targets, columns)

    def target_attributes(self) -> pl.DataFrame:
        targets = self._attributes.targets
        names = properties(targets.collect_schema().names())
        return targets.select(pl.col(PROPERTY + name).alias(name) for name in names).collect().rechunk()

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        per_class = self.catalog.facts.predictions
        return self.predictions_at(range(sum(per_class[: classes.start]), sum(per_class[: classes.stop])), *columns)

    def prediction_pieces(self, *columns: str) -> Iterator[pl.DataFrame]:
        return (self.predictions_at(positions, *columns) for positions in pieces(self.matches.size))

    def predictions_at(self, positions: range, *columns: str) -> pl.DataFrame:
        """By their positions in rank order."""
        memory.release(len(positions))
        matched = self.matches.predictions(positions, *(name for name in columns if name not in PREDICTION_ATTRIBUTES))
        return _beside(matched, self._attributes.predictions.slice(positions.start, len(positions)), columns)


class PrunedRows(Rows):
    """For work that mostly needs only the catalog. Asking for any row raises `InputError`, with that message."""

    def __init__(self, catalog: Catalog, message: str) -> None:
        super().__init__(catalog)
        self._message = message

    def targets(self, *columns: str) -> pl.DataFrame:
        raise InputError(self._message)

    def target_attributes(self) -> pl.DataFrame:
        raise InputError(self._message)

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        raise InputError(self._message)


def _beside(matched: pl.DataFrame, attributes: pl.LazyFrame, columns: tuple[str, ...]) -> pl.DataFrame:
    """The named columns, taking from `attributes` those that `matched` lacks."""
    lacking = [name for name in columns if name not in matched]
    if not lacking:
        return matched
    both = matched.to_dict() | attributes.select(lacking).collect().rechunk().to_dict()
    return pl.DataFrame([both[name] for name in columns])
