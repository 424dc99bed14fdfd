"""COCO's twelve figures, as pycocotools computes them: capped, and matched again for each size range."""

import torch
from torch import Tensor

from detslice.match.greedy import Claims, claim
from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.model.codes import IGNORE_REGION, TARGET
from detslice.model.settings import COCO_IOUS
from detslice.model.wording import count
from detslice.ops import tensors
from detslice.ops.ranking import place_in_image
from detslice.ops.segments import offsets, totals, unpack, where
from detslice.outcomes.rows import Rows
from detslice.protocols.figures import Figures
from detslice.slices.curves import average_precision

# Both ends count, so a 32 x 32 box is small and medium.
RANGES = {"": (0.0, 1e10), "s": (0.0, 32.0**2), "m": (32.0**2, 96.0**2), "l": (96.0**2, 1e10)}
LEVELS = len(COCO_IOUS)


def figures(rows: Rows) -> Figures:
    result, cap, cut = Figures(), rows.settings.max_detections, 0
    for scene, targets in rows.scenes("area"):
        place = place_in_image(scene.predictions.bounds, scene.classes)
        if len(place) and int(place.max()) >= cap:
            kept = where(place < cap)
            scene, place, cut = scene.with_predictions(kept), place[kept], cut + len(place) - len(kept)
        ranges = BySize(scene, tensors.tensor(targets["area"]), pixels=rows.catalog.facts.pixels)
        for metric, values in ranges.average_precisions().items():
            result.add(metric, values)
        for most in (1, 10, cap):
            result.add(f"AR{most}", ranges.recall(0, place < most))
        for index, name in list(enumerate(RANGES))[1:]:
            result.add(f"AR{name}", ranges.recall(index))
    if cut:
        result.notes.append(
            f"COCO's cap of {cap} per image and class cut {count(cut, 'prediction')} from the summary; "
            "slices use them all. --max-detections raises it."
        )
    return result


class BySize:
    """COCO's matching in every size range at once. LVIS shares it."""

    def __init__(self, scene: Scene, area: Tensor, *, pixels: bool, excused: Tensor | None = None) -> None:
        """An `excused` prediction that finds nothing is ignored, not a false positive."""
        self.predictions, self.classes, self.excused = scene.predictions, scene.classes, excused
        area = area.to(scene.score.device)
        counted = torch.stack(
            [(scene.kind == TARGET) & (area >= low) & (area <= high) for low, high in RANGES.values()]
        )
        counted[1:] &= pixels
        self.targets = [totals(scene.targets.label[rows], self.classes) for rows in counted]
        region = scene.kind == IGNORE_REGION
        pairs = same_class_pairs(scene, region, COCO_IOUS[0])
        claims = claim(pairs, COCO_IOUS, ~counted, region)
        self.claims = [_in_range(claims, index) for index in range(len(RANGES))]

    def average_precisions(self) -> dict[str, Tensor]:
        label, area = self.predictions.label, self.predictions.area()
        class_starts = torch.searchsorted(label, torch.arange(self.classes, device=label.device))
        result = {}
        for (name, (low, high)), claims, targets in zip(RANGES.items(), self.claims, self.targets, strict=True):
            liable = (
                (area >= low) & (area <= high) if low else area <= high
            )  # a false positive, unless it claims something
            if self.excused is not None:
                liable &= ~self.excused
            ap = self._ap(claims, liable, class_starts, targets)
            result[f"AP{name}"] = ap.mean(0)
            if not name:
                result |= {"AP50": ap[0], "AP75": ap[5]}
        return result

    def _ap(self, claims: Claims, liable: Tensor, class_starts: Tensor, targets: Tensor) -> Tensor:
        """[levels, classes]"""
        before = offsets(liable, torch.int32)
        won = unpack(claims.lanes, LEVELS)  # [levels, claims]
        spared = offsets((won & liable.gather(0, claims.prediction)).flatten(), torch.int32)
        hits = where((won & ~claims.ignored).flatten())
        # False positives so far, counted through all classes and levels; then less those before the hit's own curve.
        false = (before.gather(0, claims.prediction) - spared[:-1].view(won.shape)).flatten().gather(0, hits)
        first = (
            torch.searchsorted(claims.prediction, class_starts)
            + won.shape[1] * torch.arange(LEVELS, device=won.device)[:, None]
        )
        found = torch.searchsorted(hits, first.flatten()).diff(append=hits.new_tensor([len(hits)]))
        false -= (before[class_starts] - spared[first]).flatten().repeat_interleave(found, output_size=len(hits))
        return average_precision(found, false, targets.repeat(LEVELS)).view(LEVELS, self.classes)

    def recall(self, index: int, allowed: Tensor | None = None) -> Tensor:
        """Per class, averaged over the IoU levels."""
        claims = self.claims[index]
        counted = ~claims.ignored if allowed is None else ~claims.ignored & allowed.gather(0, claims.prediction)
        bits_set = unpack(torch.arange(1 << LEVELS, device=counted.device), LEVELS).sum(0)
        label = self.predictions.label.gather(0, claims.prediction)
        found = totals(label, self.classes, bits_set.gather(0, claims.lanes) * counted)
        return found.double() / (LEVELS * self.targets[index])


def _in_range(claims: Claims, index: int) -> Claims:
    lanes = (claims.lanes >> (index * LEVELS)) & ((1 << LEVELS) - 1)
    return claims._replace(lanes=lanes).take(where(lanes != 0))
