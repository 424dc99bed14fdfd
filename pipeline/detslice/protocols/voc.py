"""Pascal VOC and Open Images: a prediction goes to its best target even if that is taken, and is then false."""

import torch
from torch import Tensor

from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.model.codes import IGNORE_REGION, TARGET
from detslice.ops.segments import extreme, offsets, totals, where
from detslice.outcomes.rows import Rows
from detslice.protocols.figures import Figures
from detslice.slices.curves import envelope, false_ahead

IOU = 0.5
ELEVEN = torch.arange(11, dtype=torch.float64) / 10


def eleven_points(rows: Rows) -> Figures:
    result = Figures()
    for scene, _ in rows.scenes():
        label, ahead, targets = _curves(scene)
        result.add(
            "AP",
            envelope(totals(label, scene.classes), ahead, targets, ELEVEN).mean(1).masked_fill(targets == 0, torch.nan),
        )
    return result


def exact_area(rows: Rows) -> Figures:
    result = Figures()
    for scene, _ in rows.scenes():
        label, ahead, targets = _curves(scene)
        found = (
            torch.arange(1, len(label) + 1, device=label.device) - offsets(totals(label, scene.classes))[label]
        ).double()
        # With each class set 2 below the one before it, one running maximum from the end serves them all.
        best = (found / (found + ahead) - 2 * label).flip(0).cummax(0).values.flip(0) + 2 * label
        result.add("AP", totals(label, scene.classes, best) / targets)
    return result


def _curves(scene: Scene) -> tuple[Tensor, Tensor, Tensor]:
    """Each true positive's class and the false positives ahead of it, and the targets per class."""
    region, size, none = scene.kind == IGNORE_REGION, len(scene.predictions), len(scene.targets)
    pairs = same_class_pairs(scene, region, IOU)
    boxes = pairs.take(where(~region[pairs.b]))
    top = boxes.take(where(boxes.overlap == extreme(boxes.a, size, boxes.overlap, "amax", 0)[boxes.a]))
    best = extreme(top.a, size, top.b, "amin", none)  # the first wins ties
    aiming = where(best < none)
    counted = scene.kind[best[aiming]] == TARGET
    first = extreme(best[aiming], none, aiming, "amin", size)[best[aiming]] == aiming
    hits = aiming[counted & first]
    false = torch.ones(size, dtype=torch.bool, device=hits.device)
    for spared in (hits, aiming[~counted], pairs.a[region[pairs.b]]):
        false[spared] = False
    label = scene.predictions.label
    return (
        label[hits],
        false_ahead(label, false, hits),
        totals(scene.targets.label[scene.kind == TARGET], scene.classes),
    )
