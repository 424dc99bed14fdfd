"""The pairs of a prediction and a row of the labels that could match."""

from collections.abc import Iterator

from torch import Tensor

from detslice.geometry import Shapes
from detslice.match.scene import Scene
from detslice.model.codes import EVERY_CLASS
from detslice.ops.pairs import Pairs, joined
from detslice.ops.segments import where


def similar(
    a: Shapes, b: Shapes, least: float, *, classes: int | None = None, region: Tensor | None = None
) -> Iterator[Pairs]:
    """Pairs of one image (and one class, if `classes` counts them) whose similarity is at least `least`.

    The pairs' `overlap` is that similarity. All pairs of one shape of `a` come in the same chunk.
    """
    for candidates in a.candidates(b, least, classes, region):
        pairs = candidates._replace(overlap=a.similarity(b, candidates, region))
        reached = pairs.overlap >= least
        yield pairs if bool(reached.all()) else pairs.take(where(reached))


def same_class_pairs(scene: Scene, region: Tensor, least: float) -> Pairs:
    """Pairs of one image and class, and pairs with the image's regions for every class."""
    predictions, targets = scene.predictions, scene.targets
    general = targets.label == EVERY_CLASS
    if not bool(general.any()):
        return joined(similar(predictions, targets, least, classes=scene.classes, region=region), targets.bounds)
    chunks = []
    for rows, classes in ((where(~general), scene.classes), (where(general), None)):
        found = similar(predictions, targets.take(rows), least, classes=classes, region=region[rows])
        chunks += [chunk._replace(b=rows[chunk.b]) for chunk in found]
    pairs = joined(chunks, targets.bounds)
    return pairs.take(pairs.a.argsort(stable=True))
