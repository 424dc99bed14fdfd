"""Oriented boxes: quadrilaterals as they were written, with the exact IoU of their areas."""

from dataclasses import dataclass
from typing import Self

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.shapes import Filled
from detslice.model.catalog import Facts
from detslice.ops import quadrilaterals, tensors
from detslice.ops.pairs import Pairs


@dataclass(frozen=True)
class OrientedBoxes(Filled):
    COLUMNS = (*tensors.BOX_COLUMNS, "area", "points")

    corners: Tensor  # [details, 4, 2]

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, facts: Facts, device: torch.device) -> Self:
        corners = tensors.tensor(rows["points"]).to(device).view(-1, 4, 2)
        return cls(*cls.common(rows, device), quadrilaterals.signed_area(corners).abs(), corners)

    def shared_area(self, other: Self, ours: Tensor, theirs: Tensor) -> Tensor:
        return quadrilaterals.shared_area(self.corners[ours], other.corners[theirs])

    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        """Rounded, so that an IoU of exactly a half is not a hair to either side of it."""
        return super().similarity(other, candidates, region).round_(decimals=12)
