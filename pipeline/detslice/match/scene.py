"""The objects of some images, as matching takes them."""

from dataclasses import dataclass, replace

from torch import Tensor

from detslice.geometry import Shapes


@dataclass(frozen=True)
class Scene:
    """Any number of images. Predictions are in rank order (see `ops.ranking`); targets are in file order."""

    predictions: Shapes
    score: Tensor
    targets: Shapes
    kind: Tensor
    classes: int

    def with_predictions(self, rows: Tensor) -> "Scene":
        return replace(self, predictions=self.predictions.take(rows), score=self.score.gather(0, rows))

    def with_targets(self, rows: Tensor) -> "Scene":
        return replace(self, targets=self.targets.take(rows), kind=self.kind.gather(0, rows))
