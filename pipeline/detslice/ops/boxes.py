"""The one layout in which boxes are held as tensors."""

from typing import NamedTuple

import torch
from torch import Tensor


class Boxes(NamedTuple):
    """N boxes as columns of shape [N]: int64 codes, and float64 left, top, width and height."""

    image: Tensor
    label: Tensor
    x: Tensor
    y: Tensor
    w: Tensor
    h: Tensor

    @property
    def size(self) -> int:
        return len(self.x)

    def take(self, rows: Tensor) -> "Boxes":
        return Boxes(*(column.gather(0, rows) for column in self))

    def transposed(self) -> "Boxes":
        return Boxes(self.image, self.label, self.y, self.x, self.h, self.w)


def shared_area(a: Boxes, b: Boxes) -> Tensor:
    """[N]: of the two boxes at each position."""
    width = torch.minimum(a.x + a.w, b.x + b.w) - torch.maximum(a.x, b.x)
    height = torch.minimum(a.y + a.h, b.y + b.h) - torch.maximum(a.y, b.y)
    return width.clamp(min=0) * height.clamp(min=0)
