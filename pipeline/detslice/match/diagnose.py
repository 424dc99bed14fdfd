"""Say what became of every prediction and target at one IoU threshold, by TIDE's order of tests."""

from typing import NamedTuple

import torch
from torch import Tensor

from detslice.match.greedy import Claims
from detslice.match.pairs import similar
from detslice.match.scene import Scene
from detslice.model.codes import (
    BACKGROUND,
    BOTH,
    CLASSIFICATION,
    CORRECT,
    DUPLICATE,
    IGNORED,
    LOCALIZATION,
    NOTHING,
    TARGET,
)
from detslice.ops.ranking import falling
from detslice.ops.segments import extreme, where

BACKGROUND_IOU = 0.1
NEIGHBOUR_IOU = 0.3  # about the lowest threshold at which non-maximum suppression is run


class Diagnosis(NamedTuple):
    # Per prediction
    outcome: Tensor
    target: Tensor  # the row that it took or came nearest to, or NOTHING
    iou: Tensor
    # Per row of the labels
    found: Tensor
    prediction: Tensor  # the one that found it, or else its best near miss, or NOTHING
    under_neighbour: Tensor


def diagnose(scene: Scene, claims: Claims, threshold: float, excused: Tensor) -> Diagnosis:
    """`claims` are those of the lane of `threshold`. The `excused` are ignored if they claim nothing."""
    (same, same_iou), (other, other_iou) = _nearest(scene)
    outcome = torch.full_like(same, BOTH)
    # Later assignments win, so TIDE's tests stand here in reverse. A false positive that overlaps
    # a target of its class by more than the threshold can only have found it taken.
    outcome[torch.maximum(same_iou, other_iou) <= BACKGROUND_IOU] = BACKGROUND
    outcome[same_iou > threshold] = DUPLICATE
    outcome[other_iou >= threshold] = CLASSIFICATION
    outcome[(same_iou >= BACKGROUND_IOU) & (same_iou <= threshold)] = LOCALIZATION
    own_class = (outcome == LOCALIZATION) | (outcome == DUPLICATE)
    target = torch.where(own_class, same, other).masked_fill_(outcome == BACKGROUND, NOTHING)
    iou = torch.where(own_class, same_iou, other_iou)
    outcome.masked_fill_(excused, IGNORED)
    target.masked_fill_(excused, NOTHING)
    outcome[claims.prediction] = torch.where(claims.ignored, IGNORED, CORRECT)
    target[claims.prediction], iou[claims.prediction] = claims.target, claims.overlap

    near = where((outcome == LOCALIZATION) | (outcome == CLASSIFICATION))
    near = near[falling(scene.score[near])]
    best = extreme(target[near], len(scene.targets), torch.arange(len(near), device=near.device), "amin", len(near))
    prediction = torch.cat([near, near.new_tensor([NOTHING])])[best]
    hits = claims.take(where(~claims.ignored))
    prediction[hits.target] = hits.prediction
    found = torch.zeros_like(prediction, dtype=torch.bool).index_fill_(0, hits.target, True)
    return Diagnosis(outcome, target, iou, found, prediction, _under_neighbour(scene, found))


def _nearest(scene: Scene) -> list[tuple[Tensor, Tensor]]:
    """Each prediction's best target and IoU: within its class, and outside it. The first wins ties."""
    rows = where(scene.kind == TARGET)
    predictions, targets = scene.predictions, scene.targets.take(rows)
    best = scene.score.new_zeros(2 * len(predictions))
    nearest = torch.full_like(best, len(scene.targets), dtype=torch.int64)
    for a, b, iou in similar(predictions, targets, BACKGROUND_IOU):
        slot = 2 * a + (predictions.label.gather(0, a) != targets.label.gather(0, b))
        best.scatter_reduce_(0, slot, iou, "amax")
        top = where(iou == best.gather(0, slot))
        nearest.scatter_reduce_(0, slot[top], rows[b[top]], "amin")
    return [(nearest[side::2], best[side::2]) for side in (0, 1)]


def _under_neighbour(scene: Scene, found: Tensor) -> Tensor:
    """Missed targets that overlap a found target of their class."""
    missed = where(~found & (scene.kind == TARGET))
    neighbours = scene.targets.take(where(found))
    under = torch.zeros_like(found)
    for pairs in similar(scene.targets.take(missed), neighbours, NEIGHBOUR_IOU, classes=scene.classes):
        under[missed[pairs.a]] = True
    return under
