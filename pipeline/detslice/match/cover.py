"""How much of each target the other targets' boxes cover."""

import torch
from torch import Tensor

from detslice.match.boxes import Boxes
from detslice.match.pairs import overlapping
from detslice.match.segments import where

GRID = 20  # cells a side. The edges of the `overlap` levels, 10% and 35%, fall on whole rows of cells.


def covered_share(targets: Boxes) -> Tensor:
    """The share of a GRID x GRID raster on each box whose cell centres lie in another box of its image."""
    share = torch.zeros_like(targets.x)
    side = GRID + 1
    for pairs in overlapping(targets, targets, 0.0):
        pairs = pairs.take(where(pairs.a != pairs.b))
        own, other = targets.take(pairs.a), targets.take(pairs.b)
        rows, slot = pairs.a.unique_consecutive(return_inverse=True)
        left, right = (_cell(edge, own.x, own.w) for edge in (other.x, other.x + other.w))
        top, bottom = (_cell(edge, own.y, own.h) for edge in (other.y, other.y + other.h))
        # Mark each rectangle's corners; running sums down and across then count the boxes on each cell.
        depth = torch.zeros(side * side * len(rows), dtype=torch.int32, device=slot.device)
        for y, x, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
            depth.scatter_add_(0, (y * side + x) * len(rows) + slot, depth.new_full(slot.shape, sign))
        depth = depth.view(side, side, len(rows))
        for line in range(1, GRID):
            depth[line] += depth[line - 1]
        for line in range(1, GRID):
            depth[:, line] += depth[:, line - 1]
        share[rows] = depth[:GRID, :GRID].clamp(max=1).sum((0, 1), dtype=torch.int32).double() / GRID**2
    return share


def _cell(edge: Tensor, start: Tensor, length: Tensor) -> Tensor:
    return ((edge - start) / length * GRID).round().clamp(0, GRID).long()
