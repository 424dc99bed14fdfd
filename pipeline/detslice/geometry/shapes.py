"""What matching asks of a geometry."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import polars as pl
import torch
from torch import Tensor

from detslice.ops.boxes import Boxes
from detslice.ops.pairs import Pairs


@dataclass(frozen=True)
class Shapes(ABC):
    """N objects of one geometry. Their upright `bounds` find the candidate pairs, and `similarity` judges those."""

    COLUMNS: ClassVar[tuple[str, ...]]  # of the coded rows, that `from_rows` needs

    bounds: Boxes

    @classmethod
    @abstractmethod
    def from_rows(cls, rows: pl.DataFrame, device: torch.device) -> Self: ...

    @abstractmethod
    def take(self, rows: Tensor) -> Self: ...

    @abstractmethod
    def area(self) -> Tensor:
        """[N], in square pixels."""

    @abstractmethod
    def least_overlap(self, similarity: float) -> float:
        """The IoU that two bounds must have for their shapes to reach `similarity`. 0 is always safe."""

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
