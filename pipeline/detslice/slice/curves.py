"""Average precision of many curves at once, from their true positives alone."""

import torch
from torch import Tensor

from detslice.match.segments import extreme, offsets

# As numpy.linspace(0, 1, 101) gives them. Ten lie just above k / 100, and parity depends on it.
RECALL_LEVELS = torch.arange(101, dtype=torch.float64) * 0.01


def envelope(curve: Tensor, false_ahead: Tensor, targets: Tensor, levels: Tensor = RECALL_LEVELS) -> Tensor:
    """Per curve, the best precision at or beyond each recall level: [curves, levels].

    `curve` and `false_ahead` have one row per true positive, by curve and then rank. `targets` has one
    per curve. Precision only ever rises at a true positive, so no other prediction is needed.
    """
    starts = offsets(torch.bincount(curve, minlength=len(targets)))
    found = torch.arange(1, len(curve) + 1, device=curve.device).sub_(starts.gather(0, curve)).double()
    reached = torch.bucketize(found / targets.gather(0, curve), levels.to(curve.device), right=True)
    # Slots run from the highest recall down, so that a running maximum finishes the envelope.
    slot = (curve + 1) * len(levels) - reached
    best = extreme(slot, len(targets) * len(levels), found / (found + false_ahead), "amax", 0)
    return best.view(len(targets), len(levels)).cummax(1).values.flip(1)


def average_precision(curve: Tensor, false_ahead: Tensor, targets: Tensor) -> Tensor:
    """COCO's 101-point AP per curve. NaN where a curve has no targets."""
    present, compact = curve.unique_consecutive(return_inverse=True)
    ap = torch.zeros(len(targets), dtype=torch.float64, device=curve.device)
    ap[present] = envelope(compact, false_ahead, targets[present]).mean(1)
    return ap.masked_fill_(targets == 0, torch.nan)


def false_ahead(label: Tensor, false: Tensor, hits: Tensor) -> Tensor:
    """For predictions in rank order, how many `false` ones of its class come before each of the `hits`."""
    before = offsets(false)
    return before[hits] - before[torch.searchsorted(label, label[hits])]
