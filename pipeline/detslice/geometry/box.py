"""Upright boxes. A box is its own bounds, so the search for candidates has already measured its IoU."""

from collections.abc import Iterator
from typing import Self

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.shapes import Shapes
from detslice.model.catalog import Facts
from detslice.ops import tensors
from detslice.ops.pairs import Pairs, overlapping


class UprightBoxes(Shapes):
    COLUMNS = tensors.BOX_COLUMNS

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, facts: Facts, device: torch.device) -> Self:
        return cls(tensors.boxes(rows, device))

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.bounds.take(rows))

    def area(self) -> Tensor:
        return self.bounds.w * self.bounds.h

    def candidates(self, other: Self, least: float, classes: int | None, region: Tensor | None) -> Iterator[Pairs]:
        return overlapping(self.bounds, other.bounds, least, classes=classes, region=region)

    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        return candidates.overlap
