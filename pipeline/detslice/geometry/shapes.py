"""What matching asks of a geometry."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import polars as pl
import torch
from torch import Tensor

from detslice.model.catalog import Facts
from detslice.ops import tensors
from detslice.ops.boxes import Boxes, shared_area
from detslice.ops.pairs import Pairs, overlapping
from detslice.ops.segments import where

ROUNDING = 1e-9  # so that rounding in an upper limit never hides a pair that is exactly on the threshold


@dataclass(frozen=True)
class Shapes(ABC):
    """N objects of one geometry. Their upright `bounds` find the candidate pairs, and `similarity` judges those."""

    COLUMNS: ClassVar[tuple[str, ...]]  # of the coded rows, that `from_rows` needs

    bounds: Boxes

    @classmethod
    @abstractmethod
    def from_rows(cls, rows: pl.DataFrame, facts: Facts, device: torch.device) -> Self: ...

    @abstractmethod
    def take(self, rows: Tensor) -> Self: ...

    @abstractmethod
    def area(self) -> Tensor:
        """[N], in square pixels. It decides their size."""

    @abstractmethod
    def candidates(self, other: Self, least: float, classes: int | None, region: Tensor | None) -> Iterator[Pairs]:
        """Pairs as `overlapping` gives them, among which are all whose similarity reaches `least`."""

    @abstractmethod
    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        """[P], from 0 to 1, for each candidate pair of one of these shapes (`a`) and one of `other` (`b`).

        Where `region` [len(other)] is true, it is the share of `a` that lies on `b`.
        """

    @property
    def image(self) -> Tensor:
        return self.bounds.image

    @property
    def label(self) -> Tensor:
        return self.bounds.label

    def __len__(self) -> int:
        return self.bounds.size


@dataclass(frozen=True)
class Detailed(Shapes):
    """Shapes that are more than their bounds. Their details are large, so `take` only notes where each one's are."""

    rows: Tensor  # [N], positions among the details
    areas: Tensor  # for each of the details

    @staticmethod
    def common(rows: pl.DataFrame, device: torch.device) -> tuple[Boxes, Tensor, Tensor]:
        """The fields above."""
        return (
            tensors.boxes(rows, device),
            torch.arange(len(rows), device=device),
            tensors.tensor(rows["area"]).to(device),
        )

    def take(self, rows: Tensor) -> Self:
        return replace(self, bounds=self.bounds.take(rows), rows=self.rows.gather(0, rows))

    def area(self) -> Tensor:
        return self.areas.gather(0, self.rows)


@dataclass(frozen=True)
class Filled(Detailed):
    """Shapes that cover a part of their bounds, and whose similarity is the IoU of those parts."""

    covered: Tensor  # for each of the details, the exact area of that part

    @abstractmethod
    def shared_area(self, other: Self, ours: Tensor, theirs: Tensor) -> Tensor:
        """[P], for those positions among the details of each."""

    def candidates(self, other: Self, least: float, classes: int | None, region: Tensor | None) -> Iterator[Pairs]:
        """Two shapes share no more than their bounds do, and no more than the smaller of them covers."""
        for pairs in overlapping(self.bounds, other.bounds, 0.0, classes=classes):
            ours, theirs = self._covered(pairs.a), other._covered(pairs.b)
            of_bounds = shared_area(self.bounds.take(pairs.a), other.bounds.take(pairs.b))
            most = torch.minimum(of_bounds, torch.minimum(ours, theirs))
            yield pairs.take(where(_iou(most, ours, theirs, pairs, region) >= least - ROUNDING))

    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        ours, theirs = self._covered(candidates.a), other._covered(candidates.b)
        shared = self.shared_area(other, self.rows.gather(0, candidates.a), other.rows.gather(0, candidates.b))
        return _iou(torch.minimum(shared, torch.minimum(ours, theirs)), ours, theirs, candidates, region)

    def _covered(self, positions: Tensor) -> Tensor:
        return self.covered.gather(0, self.rows.gather(0, positions))


def _iou(shared: Tensor, ours: Tensor, theirs: Tensor, pairs: Pairs, region: Tensor | None) -> Tensor:
    """0 where either covers nothing."""
    union = ours + theirs - shared
    whole = union if region is None else torch.where(region.gather(0, pairs.b), ours, union)
    return (shared / whole).nan_to_num_(0)
