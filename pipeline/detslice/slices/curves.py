"""Average precision of many curves at once, from their true positives alone."""

import torch
from torch import Tensor

from detslice.ops.segments import offsets, where

# As numpy.linspace(0, 1, 101) gives them. Ten lie just above k / 100, and parity depends on it.
RECALL_LEVELS = torch.arange(101, dtype=torch.float64) * 0.01


def envelope(found: Tensor, false_ahead: Tensor, targets: Tensor, levels: Tensor = RECALL_LEVELS) -> Tensor:
    """Per curve, the best precision at or beyond each recall level: [curves, levels].

    `found` and `targets` count each curve's true positives and targets. `false_ahead` has one row per true
    positive, by curve and then rank. Precision only ever rises at one, so no other prediction is needed.
    """
    starts, levels = offsets(found), levels.to(found.device)
    precision = torch.arange(1, len(false_ahead) + 1, dtype=torch.float64, device=found.device)
    precision -= starts[:-1].double().repeat_interleave(found, output_size=len(precision))
    precision /= precision + false_ahead
    # The fewest true positives that reach each level, by the very division that the benchmarks use.
    sizes, which = targets.clamp(min=1).double().unique(return_inverse=True)
    needed = (levels * sizes[:, None]).floor()
    needed += needed / sizes[:, None] < levels
    cuts = torch.minimum(needed.long().sub_(1).clamp_(min=0)[which], found[:, None]).add_(starts[:-1, None])
    best = torch.segment_reduce(
        precision, "max", offsets=torch.cat([cuts.flatten(), starts[-1:]]), initial=0, unsafe=True
    )
    return best_from_here_on(best.view(cuts.shape))


def best_from_here_on(precision: Tensor) -> Tensor:
    """result[..., i] = max(precision[..., i:]), so that no curve rises as recall grows."""
    return precision.flip(-1).cummax(-1).values.flip(-1)


def average_precision(found: Tensor, false_ahead: Tensor, targets: Tensor) -> Tensor:
    """COCO's 101-point AP per curve. NaN where a curve has no targets."""
    present = where(found > 0)
    ap = torch.zeros(len(targets), dtype=torch.float64, device=found.device)
    if len(present):
        ap[present] = envelope(found[present], false_ahead, targets[present]).mean(1)
    return ap.masked_fill_(targets == 0, torch.nan)


def false_ahead(label: Tensor, false: Tensor, hits: Tensor) -> Tensor:
    """For predictions in rank order, how many `false` ones of its class come before each of the `hits`."""
    before = offsets(false)
    return before[hits] - before[torch.searchsorted(label, label[hits])]
