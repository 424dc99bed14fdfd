"""The one layout in which boxes are held as tensors."""

from typing import NamedTuple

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
