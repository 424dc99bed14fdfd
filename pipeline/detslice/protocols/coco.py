"""COCO's twelve figures, as pycocotools computes them: capped, and matched again for each size range.

Each size range is a setup. Range r at the t-th IoU threshold is lane r * LEVELS + t.
"""

import torch
from torch import Tensor

from detslice.match.greedy import claim
from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.match.shard import Shard
from detslice.model.codes import IGNORE_REGION, TARGET
from detslice.model.settings import COCO_IOUS, Settings
from detslice.model.wording import count
from detslice.ops.ranking import place_in_image
from detslice.ops.segments import offsets, totals, unpack, where
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies, bit
from detslice.slices.curves import average_precision

# Both ends count, so a 32 x 32 box is small and medium.
RANGES = {"": (0.0, 1e10), "s": (0.0, 32.0**2), "m": (32.0**2, 96.0**2), "l": (96.0**2, 1e10)}
LEVELS = len(COCO_IOUS)


def match(shard: Shard, settings: Settings) -> Matched:
    scene, cap = shard.scene, settings.max_detections
    place = place_in_image(scene.predictions.bounds, scene.classes)
    if len(place) and int(place.max()) >= cap:
        kept = where(place < cap)
        scene, place = scene.with_predictions(kept), place[kept]
    by_size = BySize(scene, shard.on_device(shard.targets["area"]), pixels=shard.inventory.facts.pixels)
    counts = by_size.counts() | {"cut": place.new_tensor(shard.size - len(place))}
    for most in (1, 10):
        counts[f"found in {most}"] = by_size.found(0, place < most)
    return Matched(by_size.ranked(), counts, cap)


def figures(tallies: Tallies) -> Figures:
    result = average_precisions(tallies)
    for most in (1, 10):
        result.add(f"AR{most}", _recall(tallies, f"found in {most}", ""))
    add_recalls(result, tallies)
    if cut := int(tallies.counts["cut"]):
        result.notes.append(
            f"COCO's cap of {tallies.cap} per image and class cut {count(cut, 'prediction')} from the summary; "
            "slices use them all. --max-detections raises it."
        )
    return result


class BySize:
    """COCO's matching of one scene in every size range at once. LVIS shares it."""

    def __init__(self, scene: Scene, area: Tensor, *, pixels: bool) -> None:
        """`area` is the targets'. Without `pixels`, only the range of all sizes has targets."""
        self._scene = scene
        self._counted = torch.stack([(scene.kind == TARGET) & inside for inside in _in_ranges(area)])  # [ranges, rows]
        self._counted[1:] &= pixels
        region = scene.kind == IGNORE_REGION
        self._claims = claim(same_class_pairs(scene, region, COCO_IOUS[0]), COCO_IOUS, ~self._counted, region)
        self._hits = self._claims.take(where(~self._claims.ignored))
        self._hit_label = scene.predictions.label.gather(0, self._hits.prediction)
        self._bits_set = unpack(torch.arange(1 << LEVELS, device=area.device), LEVELS).sum(0)

    def ranked(self, excused: Tensor | None = None) -> Ranked:
        """An `excused` prediction that finds nothing is ignored, not a false positive."""
        liable = _in_ranges(self._scene.predictions.area())
        if excused is not None:
            liable = [inside & ~excused for inside in liable]
        return Ranked.of(self._scene, liable, self._claims)

    def counts(self) -> dict[str, Tensor]:
        """Per size range and class, the targets and the true positives."""
        counts = {}
        for setup, name in enumerate(RANGES):
            counts[f"targets{name}"] = totals(self._scene.targets.label[self._counted[setup]], self._scene.classes)
            counts[f"found{name}"] = self.found(setup)
        return counts

    def found(self, setup: int, allowed: Tensor | None = None) -> Tensor:
        """True positives per class among the `allowed` predictions, summed over the IoU thresholds."""
        thresholds = self._bits_set.gather(0, _in_setup(self._hits.lanes, setup))
        if allowed is not None:
            thresholds *= allowed.gather(0, self._hits.prediction)
        return totals(self._hit_label, self._scene.classes, thresholds)


def _in_ranges(area: Tensor) -> list[Tensor]:
    return [(area >= low) & (area <= high) if low else area <= high for low, high in RANGES.values()]


def _in_setup(lanes: Tensor, setup: int) -> Tensor:
    return (lanes >> (setup * LEVELS)) & ((1 << LEVELS) - 1)


def add_recalls(result: Figures, tallies: Tallies) -> None:
    for name in RANGES:
        result.add(f"AR{name or tallies.cap}", _recall(tallies, f"found{name}", name))


def _recall(tallies: Tallies, found: str, size_range: str) -> Tensor:
    """Per class, averaged over the IoU thresholds."""
    return tallies.counts[found].double() / (LEVELS * tallies.counts[f"targets{size_range}"])


def average_precisions(tallies: Tallies) -> Figures:
    result = Figures()
    for block, in_block in tallies.blocks():
        class_starts = torch.searchsorted(block.label, torch.arange(tallies.classes))
        claimants = where(block.spared.bool())
        for setup, name in enumerate(RANGES):
            ap = _ap(block, claimants, class_starts, setup, tallies.counts[f"targets{name}"] * in_block)
            result.add(f"AP{name}", ap.mean(0))
            if not name:
                result.add("AP50", ap[0])
                result.add("AP75", ap[5])
    return result


def _ap(block: Ranked, claimants: Tensor, class_starts: Tensor, setup: int, targets: Tensor) -> Tensor:
    """One size range's AP: [levels, classes].

    Few predictions claim anything, so only those `claimants` are unpacked per level. For a true positive,

        false positives ahead = liable predictions ahead - those of them that are spared at this level

    Both terms are running sums through all classes and levels, less their value where the hit's own curve starts.
    """
    claimants = claimants.gather(0, where(_in_setup(block.spared.gather(0, claimants), setup).bool()))
    spared = unpack(_in_setup(block.spared.gather(0, claimants), setup), LEVELS)  # [levels, claimants]
    hits = where(unpack(_in_setup(block.hit.gather(0, claimants), setup), LEVELS).flatten())
    liable = bit(block.liable, setup)
    liable_before = offsets(liable, torch.int32)
    spared_before = offsets((spared & liable.gather(0, claimants)).flatten(), torch.int32)
    false = (liable_before.gather(0, claimants) - spared_before[:-1].view(spared.shape)).flatten().gather(0, hits)

    curve_starts = torch.searchsorted(claimants, class_starts) + len(claimants) * torch.arange(LEVELS)[:, None]
    found = torch.searchsorted(hits, curve_starts.flatten()).diff(append=hits.new_tensor([len(hits)]))
    false_at_start = liable_before[class_starts] - spared_before[curve_starts]  # [levels, classes]
    false -= false_at_start.flatten().repeat_interleave(found, output_size=len(hits))
    return average_precision(found, false, targets.repeat(LEVELS)).view(LEVELS, len(targets))
