"""The boxes of some images, as matching takes them."""

from dataclasses import dataclass

from torch import Tensor

from detslice.ops.boxes import Boxes


@dataclass(frozen=True)
class Scene:
    """Any number of images. Predictions are in rank order (see `ranking`); targets are in file order."""

    predictions: Boxes
    score: Tensor
    targets: Boxes
    kind: Tensor
    classes: int
