"""Greedy matching for many thresholds at once.

A *lane* is one independent matching, such as one IoU threshold. Lanes are the bits of an int64, so
every tensor operation here advances up to 62 matchings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from detslice.ops.pairs import Pairs
from detslice.ops.ranking import falling
from detslice.ops.segments import bits_before, extreme, where

MAX_ROUNDS = 40  # real data settles in about 20


class Claims(NamedTuple):
    """Which prediction took which label row, in which lanes. All [K], ordered by prediction."""

    prediction: Tensor
    target: Tensor
    overlap: Tensor
    lanes: Tensor
    ignored: Tensor  # the row is ignored in those lanes, so the prediction is too

    def take(self, rows: Tensor) -> "Claims":
        return Claims(*(column.gather(0, rows) for column in self))


def claim(pairs: Pairs, thresholds: Sequence[float], ignored: Tensor, reusable: Tensor) -> Claims:
    """COCO's rule: in rank order, each prediction takes the free target that it overlaps most.

    On equal overlap the later target wins. Ignored rows are tried only when no target qualifies.
    `ignored` is [S, targets]: S sets of ignored rows, matched side by side. Set s at the t-th of the
    rising thresholds is lane s * len(thresholds) + t. A `reusable` row takes any number of predictions.
    """
    device, width = pairs.a.device, len(thresholds)
    pairs = _by_preference(pairs)
    limits = torch.tensor(thresholds, dtype=torch.float64, device=device)
    reached = (1 << torch.bucketize(pairs.overlap, limits, right=True)) - 1
    first_lanes = 1 << (width * torch.arange(len(ignored), device=device))  # [S]
    fallback = reached * (ignored * first_lanes[:, None]).sum(0).gather(0, pairs.b)
    regular = reached * first_lanes.sum() - fallback

    # A pair stands twice where its target is ignored in some lanes only: once among the prediction's
    # first choices, and once among its last.
    firsts, lasts = where(regular != 0), where(fallback != 0)
    rows = torch.cat([firsts, lasts])
    order = pairs.a.gather(0, rows).int().argsort(stable=True)
    lanes = torch.cat([regular.gather(0, firsts), fallback.gather(0, lasts)]).gather(0, order)
    pairs = pairs.take(rows.gather(0, order))
    won = settle(pairs.a, pairs.b, lanes, reusable)
    return Claims(*pairs, won, order >= len(firsts)).take(where(won != 0))


def _by_preference(pairs: Pairs) -> Pairs:
    """Order each prediction's pairs by falling overlap, then falling target. Most have only one."""
    repeated = pairs.a[1:] == pairs.a[:-1]
    several = torch.zeros_like(pairs.a, dtype=torch.bool)
    several[1:] = repeated
    several[:-1] |= repeated
    slots = where(several)
    rows = slots.gather(0, (-pairs.b.gather(0, slots)).int().argsort(stable=True))
    rows = rows.gather(0, falling(pairs.overlap.gather(0, rows)))
    rows = rows.gather(0, pairs.a.gather(0, rows).int().argsort(stable=True))
    return pairs.take(torch.arange(len(several), device=slots.device).scatter_(0, slots, rows))


def settle(claimant: Tensor, wanted: Tensor, lanes: Tensor, reusable: Tensor) -> Tensor:
    """The lanes that each wish wins, when claimants choose one after another, lowest number first.

    Wishes [P] are ordered by claimant, then by preference. In each lane a claimant gets its first wish
    that is still free. A round settles every claimant whose wishes no earlier, unsettled one shares.
    """
    won = torch.zeros_like(lanes)
    taken = torch.zeros_like(reusable, dtype=torch.int64)
    exclusive = (~reusable).long()
    distinct, claimant = claimant.unique_consecutive(return_inverse=True)
    wish = torch.arange(len(lanes), device=lanes.device)
    for _ in range(MAX_ROUNDS):
        if not len(wish):
            return won
        earliest = extreme(wanted, len(taken), claimant, "amin", len(distinct))
        behind = (claimant - earliest.gather(0, wanted)) * exclusive.gather(0, wanted)
        waiting = extreme(claimant, len(distinct), behind, "amax", 0).gather(0, claimant) > 0
        ready = where(~waiting)
        asked, thing = lanes.gather(0, ready), wanted.gather(0, ready)
        got = asked & ~bits_before(claimant.gather(0, ready), asked)
        won.scatter_(0, wish.gather(0, ready), got)
        taken.scatter_add_(0, thing, got * exclusive.gather(0, thing))  # the bits are new, so + is OR
        lanes = lanes & ~taken.gather(0, wanted)
        left = where(waiting & (lanes != 0))
        wish, claimant, wanted, lanes = (column.gather(0, left) for column in (wish, claimant, wanted, lanes))
    return won.scatter_(0, wish, _settle_chain(claimant, wanted, lanes, reusable))


def _settle_chain(claimant: Tensor, wanted: Tensor, lanes: Tensor, reusable: Tensor) -> Tensor:
    """Finish in one pass. In a chain each link waits for the last, and rounds would take quadratic time."""
    taken: dict[int, int] = {}
    won, current, served = [], -1, 0
    columns = (claimant, wanted, lanes, reusable.gather(0, wanted))
    for who, thing, asked, shared in zip(*(column.tolist() for column in columns), strict=True):
        if who != current:
            current, served = who, 0
        got = asked & ~served & ~taken.get(thing, 0)
        served |= got
        if not shared:
            taken[thing] = taken.get(thing, 0) | got
        won.append(got)
    return lanes.new_tensor(won)
