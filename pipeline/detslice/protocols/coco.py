"""COCO's twelve figures, or ten for keypoints, as pycocotools has them: capped, and matched again for each size range.

Each size range is a setup. Range r at the t-th IoU threshold is lane r * LEVELS + t.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from detslice.match.greedy import claim
from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.match.shard import Shard
from detslice.model.codes import IGNORE_REGION, TARGET
from detslice.model.settings import COCO_IOUS, Settings
from detslice.model.shapes import KEYPOINTS
from detslice.model.wording import count
from detslice.ops.ranking import place_in_image
from detslice.ops.segments import offsets, totals, unpack, where
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies, bit
from detslice.slices.curves import average_precision

# Both ends count, so a 32 x 32 box is small and medium.
RANGES = {"": (0.0, 1e10), "s": (0.0, 32.0**2), "m": (32.0**2, 96.0**2), "l": (96.0**2, 1e10)}
LEVELS = len(COCO_IOUS)
SINGLE_LEVELS = {"50": 0, "75": 5}
USUAL_CAP = 100  # predictions per image and class
POSE_CAP = 20


def match(shard: Shard, settings: Settings) -> Matched:
    scene = shard.scene
    cap = settings.max_detections or (POSE_CAP if shard.inventory.facts.shape == KEYPOINTS else USUAL_CAP)
    place = place_in_image(scene.predictions.bounds, scene.classes)
    if len(place) and int(place.max()) >= cap:
        kept = where(place < cap)
        scene, place = scene.with_predictions(kept), place[kept]
    by_size = BySize(scene, shard.on_device(shard.targets["area"]), pixels=shard.inventory.facts.pixels)
    counts = by_size.targets() | by_size.found_within(place, (1, 10))
    return Matched(by_size.ranked(), counts | {"cut": place.new_tensor(shard.size - len(place))}, cap)


def figures(tallies: Tallies) -> Figures:
    result = _ten(tallies) if tallies.inventory.facts.shape == KEYPOINTS else _twelve(tallies)
    if cut := int(tallies.counts["cut"]):
        result.notes.append(
            f"COCO's cap of {tallies.cap} per image and class cut {count(cut, 'prediction')} from the summary; "
            "slices use them all. `max_detections` raises it."
        )
    return result


def _twelve(tallies: Tallies) -> Figures:
    result, recalls = by_size_figures(tallies)
    for most in (1, 10):
        result.add(f"AR{most}", tallies.counts[f"found within {most}"].double() / (LEVELS * tallies.counts["targets"]))
    result.per_class |= recalls.per_class
    return result


def _ten(tallies: Tallies) -> Figures:
    """Small people have no keypoints in COCO, so there are no figures for them."""
    precisions, recalls = by_size_figures(tallies, single_recalls=True)
    renamed = {"AR": f"AR{tallies.cap}", "AR50": "AR at 50", "AR75": "AR at 75"}  # a cap of 50 would be AR50 too
    every = precisions.per_class | recalls.per_class | {new: recalls.per_class[old] for new, old in renamed.items()}
    return Figures(
        {kind + part: every[kind + part] for kind in ("AP", "AR") for part in ("", *SINGLE_LEVELS, "m", "l")}
    )


class BySize:
    """COCO's matching of one scene in every size range at once. LVIS shares it."""

    def __init__(self, scene: Scene, area: Tensor, *, pixels: bool) -> None:
        """`area` is the targets'. Without `pixels`, only the range of all sizes has targets."""
        self._scene = scene
        self._counted = torch.stack([(scene.kind == TARGET) & inside for inside in _in_ranges(area)])  # [ranges, rows]
        self._counted[1:] &= pixels
        region = scene.kind == IGNORE_REGION
        self._claims = claim(same_class_pairs(scene, region, COCO_IOUS[0]), COCO_IOUS, ~self._counted, region)

    def ranked(self, excused: Tensor | None = None) -> Ranked:
        """An `excused` prediction that finds nothing is ignored, not a false positive."""
        liable = _in_ranges(self._scene.predictions.area())
        if excused is not None:
            liable = [inside & ~excused for inside in liable]
        return Ranked.of(self._scene, liable, self._claims)

    def targets(self) -> dict[str, Tensor]:
        """Per size range, the targets of each class."""
        label, classes = self._scene.targets.label, self._scene.classes
        return {
            f"targets{name}": totals(label[rows], classes) for name, rows in zip(RANGES, self._counted, strict=True)
        }

    def found_within(self, place: Tensor, limits: tuple[int, ...]) -> dict[str, Tensor]:
        """Per class, the true positives among each image's first few predictions, summed over the IoU thresholds."""
        claims = self._claims
        early = claims.take(where(~claims.ignored & (place.gather(0, claims.prediction) < max(limits))))
        label, place = self._scene.predictions.label.gather(0, early.prediction), place.gather(0, early.prediction)
        thresholds = unpack(_in_setup(early.lanes, 0), LEVELS).sum(0)
        return {
            f"found within {most}": totals(label, self._scene.classes, thresholds * (place < most)) for most in limits
        }


def _in_ranges(area: Tensor) -> list[Tensor]:
    return [(area >= low) & (area <= high) if low else area <= high for low, high in RANGES.values()]


def _in_setup(lanes: Tensor, setup: int) -> Tensor:
    return (lanes >> (setup * LEVELS)) & ((1 << LEVELS) - 1)


def by_size_figures(tallies: Tallies, *, single_recalls: bool = False) -> tuple[Figures, Figures]:
    """The APs, and the recalls, of every size range. `single_recalls` adds those at an IoU of 0.5 and of 0.75."""
    precisions, recalls = Figures(), Figures()
    for block, in_block in tallies.blocks():
        class_starts = torch.searchsorted(block.label, torch.arange(tallies.classes))
        rows = where(block.spared.bool())
        claimants = _Claimants(rows, block.spared.gather(0, rows), block.hit.gather(0, rows))
        for setup, name in enumerate(RANGES):
            targets = tallies.counts[f"targets{name}"] * in_block
            found, false_ahead = _curves(claimants.in_setup(setup), bit(block.liable, setup), class_starts)
            ap = average_precision(found, false_ahead, targets.repeat(LEVELS)).view(LEVELS, len(targets))
            precisions.add(f"AP{name}", ap.mean(0))
            hits = found.view(ap.shape).double()
            recalls.add(f"AR{name or tallies.cap}", hits.sum(0) / (LEVELS * targets))
            for suffix, level in {} if name else SINGLE_LEVELS.items():
                precisions.add(f"AP{suffix}", ap[level])
                if single_recalls:
                    recalls.add(f"AR at {suffix}", hits[level] / targets)
    return precisions, recalls


class _Claimants(NamedTuple):
    """The predictions that claim anything. They are few, so only they are unpacked per IoU threshold."""

    rows: Tensor
    spared: Tensor
    hit: Tensor

    def in_setup(self, setup: int) -> "_Claimants":
        spared = _in_setup(self.spared, setup)
        own = where(spared.bool())
        return _Claimants(self.rows.gather(0, own), spared.gather(0, own), _in_setup(self.hit.gather(0, own), setup))


def _curves(claimants: _Claimants, liable: Tensor, class_starts: Tensor) -> tuple[Tensor, Tensor]:
    """The true positives of each curve [levels * classes], and the false positives ahead of each true positive.

        false positives ahead = liable predictions ahead - those of them that are spared at this level

    Both terms are running sums through all classes and levels, less their value where the hit's own curve starts.
    """
    rows, spared = claimants.rows, unpack(claimants.spared, LEVELS)  # [levels, claimants]
    hits = where(unpack(claimants.hit, LEVELS).flatten())
    liable_before = offsets(liable, torch.int32)
    spared_before = offsets((spared & liable.gather(0, rows)).flatten(), torch.int32)
    false = (liable_before.gather(0, rows) - spared_before[:-1].view(spared.shape)).flatten().gather(0, hits)

    curve_starts = torch.searchsorted(rows, class_starts) + len(rows) * torch.arange(LEVELS)[:, None]
    found = torch.searchsorted(hits, curve_starts.flatten()).diff(append=hits.new_tensor([len(hits)]))
    false_at_start = liable_before[class_starts] - spared_before[curve_starts]  # [levels, classes]
    return found, false - false_at_start.flatten().repeat_interleave(found, output_size=len(hits))
