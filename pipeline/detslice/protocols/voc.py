"""Pascal VOC and Open Images: a prediction goes to its best target even if that is taken, and is then false."""

from typing import NamedTuple

import torch
from torch import Tensor

from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.match.shard import Shard
from detslice.model.codes import IGNORE_REGION, TARGET
from detslice.model.settings import Settings
from detslice.ops.segments import extreme, offsets, totals, where
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies
from detslice.slices.curves import best_from_here_on, envelope

IOU = 0.5
# MATLAB builds the devkit's 0:0.1:1 from both ends. Its fourth level is a hair above 0.3, so 3 of 10 do not reach it.
ELEVEN = torch.tensor([0.1 * step if step <= 5 else 1 - 0.1 * (10 - step) for step in range(11)], dtype=torch.float64)


class Aims(NamedTuple):
    """The predictions that overlap an object enough, each with the one that it overlaps most."""

    prediction: Tensor
    target: Tensor
    comes_first: Tensor  # no better-ranked prediction has the same aim
    on_region: Tensor  # the predictions that lie on an ignore region, whatever their aim


def aims(scene: Scene, least: float = IOU) -> Aims:
    size, no_row = len(scene.predictions), len(scene.targets)
    region = scene.kind == IGNORE_REGION
    pairs = same_class_pairs(scene, region, least)
    objects = pairs.take(where(~region[pairs.b]))
    closest = objects.take(where(objects.overlap == extreme(objects.a, size, objects.overlap, "amax", 0)[objects.a]))
    best_row = extreme(closest.a, size, closest.b, "amin", no_row)  # the first wins ties
    aiming = where(best_row < no_row)
    aim = best_row[aiming]
    return Aims(aiming, aim, extreme(aim, no_row, aiming, "amin", size)[aim] == aiming, pairs.a[region[pairs.b]])


def match(shard: Shard, settings: Settings, least: float = IOU) -> Matched:
    scene = shard.scene
    label, found = scene.predictions.label, aims(scene, least)
    at_target = scene.kind[found.target] == TARGET
    hit = torch.zeros_like(label).index_fill_(0, found.prediction[at_target & found.comes_first], 1)
    spared = hit.index_fill(0, torch.cat([found.prediction[~at_target], found.on_region]), 1)
    ranked = Ranked(label, scene.score, torch.ones_like(label, dtype=torch.int8), spared, hit)
    return Matched(ranked, {"targets": totals(scene.targets.label[scene.kind == TARGET], scene.classes)})


def eleven_points(tallies: Tallies, recalls: Tensor = ELEVEN) -> Figures:
    result = Figures()
    for block, in_block in tallies.blocks():
        label, false_ahead = block.curves(0)
        targets = tallies.counts["targets"] * in_block
        precision = envelope(totals(label, tallies.classes), false_ahead, targets, recalls)
        result.add("AP", precision.mean(1).masked_fill(targets == 0, torch.nan))
    return result


def exact_area(tallies: Tallies) -> Figures:
    result = Figures()
    for block, in_block in tallies.blocks():
        label, false_ahead = block.curves(0)
        found = (torch.arange(1, len(label) + 1) - offsets(totals(label, tallies.classes))[label]).double()
        # With each class set 2 below the one before it, one running maximum from the end serves them all.
        best = best_from_here_on(found / (found + false_ahead) - 2 * label) + 2 * label
        result.add("AP", totals(label, tallies.classes, best) / (tallies.counts["targets"] * in_block))
    return result
