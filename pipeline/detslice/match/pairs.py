"""The pairs of a prediction and a row of the labels that could match."""

from torch import Tensor

from detslice.model.codes import EVERY_CLASS
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import Pairs, joined, overlapping
from detslice.ops.segments import where


def same_class_pairs(predictions: Boxes, targets: Boxes, region: Tensor, classes: int, least: float) -> Pairs:
    """Pairs of one image and class, and pairs with the image's regions for every class."""
    general = targets.label == EVERY_CLASS
    if not bool(general.any()):
        return joined(overlapping(predictions, targets, least, classes=classes, region=region), targets)
    parts = []
    for rows, grouping in ((where(~general), classes), (where(general), None)):
        found = overlapping(predictions, targets.take(rows), least, classes=grouping, region=region[rows])
        parts += [part._replace(b=rows[part.b]) for part in found]
    pairs = joined(parts, targets)
    return pairs.take(pairs.a.argsort(stable=True))
