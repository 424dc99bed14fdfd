"""How much of each target the other targets' boxes cover.

A box that lies inside a larger one of another class is taken to be a part of it, or in front of it: a person's box does
not hide their helmet. Masks and keypoints go by their boxes too, since they leave out just what is hidden.
"""

import polars as pl
import torch
from torch import Tensor

from detslice.attributes.bins import binned
from detslice.model.codes import NOTHING, TARGET
from detslice.model.reading import PROPERTY
from detslice.model.rows import OVERLAP
from detslice.model.settings import Attribute
from detslice.model.shapes import ORIENTED, Shape
from detslice.ops import quadrilaterals, tensors
from detslice.ops.boxes import Boxes, shared_area
from detslice.ops.pairs import Pairs, overlapping
from detslice.ops.segments import totals, where

GRID = 20  # cells a side
CELLS = GRID**2
LEVELS = ["none", "partial", "heavy"]
NONE_UP_TO, PARTIAL_UP_TO = 40, 140  # cells: 10% and 35%, the edges that visibility has for `occlusion`
INSIDE_FROM = 0.8  # of its area. A helmet may stick out of a person's box a little.


def overlap_columns(targets: pl.DataFrame, shape: Shape, asked: Attribute, device: torch.device) -> list[pl.Series]:
    """The share of each coded target that is covered, and the attribute that it gives. Ignored rows have no share."""
    boxes = tensors.boxes(targets, device)
    counted = where(tensors.tensor(targets["kind"] == TARGET)).to(device)
    covered = torch.full_like(boxes.image, NOTHING, dtype=torch.int32)
    if shape == ORIENTED:
        corners = tensors.tensor(targets["points"]).to(device).view(-1, 4, 2)
        covered[counted] = _covered_cells_of_oriented(boxes.take(counted), corners[counted])
    else:
        covered[counted] = covered_cells(boxes.take(counted))
    cells = tensors.frame(cells=covered).to_series().replace(NOTHING, None)
    share = pl.Series(OVERLAP, [count / CELLS for count in range(CELLS + 1)]).gather(cells)
    if asked.bins:
        values = binned(share, asked.bins)
    else:
        position = (cells > NONE_UP_TO).cast(pl.Int8) + (cells > PARTIAL_UP_TO).cast(pl.Int8)
        values = pl.Series(LEVELS).gather(position).fill_null("unknown")
    return [share, values.alias(PROPERTY + OVERLAP)]


def covered_cells(targets: Boxes) -> Tensor:
    """How many cells of a GRID x GRID raster on each box have their centres in another box of its image.

    The answer is a whole number so that it is the same on every device. CUDA divides by a scalar through
    its reciprocal, which would put 140 / 400 just above 0.35.
    """
    covered = torch.zeros_like(targets.image, dtype=torch.int32)
    side, area = GRID + 1, targets.w * targets.h
    for pairs in overlapping(targets, targets, 0.0):
        shared = shared_area(targets.take(pairs.a), targets.take(pairs.b))
        own, other, _ = pairs.take(where((pairs.a != pairs.b) & ~_is_a_part(pairs, shared, area, targets.label)))
        rows, slot = own.unique_consecutive(return_inverse=True)
        left, right = _cells_along(targets.x, targets.w, own, other)
        top, bottom = _cells_along(targets.y, targets.h, own, other)
        # Mark each rectangle's corners; running sums down and across then count the boxes on each cell.
        depth = torch.zeros(side * side * len(rows), dtype=torch.int32, device=slot.device)
        for y, x, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
            depth.scatter_add_(0, (y * side + x) * len(rows) + slot, depth.new_full(slot.shape, sign))
        depth = depth.view(side, side, len(rows))
        for line in range(1, GRID):
            depth[line] += depth[line - 1]
        for line in range(1, GRID):
            depth[:, line] += depth[:, line - 1]
        covered[rows] = depth[:GRID, :GRID].clamp(max=1).sum((0, 1), dtype=torch.int32)
    return covered


def _covered_cells_of_oriented(bounds: Boxes, corners: Tensor) -> Tensor:
    """The same number from exact areas. A place that two others cover counts twice, up to the whole."""
    area = quadrilaterals.signed_area(corners).abs()
    covered = torch.zeros_like(bounds.image)
    for pairs in overlapping(bounds, bounds, 0.0):
        shared = quadrilaterals.shared_area(corners[pairs.a], corners[pairs.b])
        covers = (pairs.a != pairs.b) & ~_is_a_part(pairs, shared, area, bounds.label)
        cells = (shared / area[pairs.a]).nan_to_num_(0, 0).mul_(CELLS).round_().long()
        covered += totals(pairs.a, len(area), cells * covers)
    return covered.clamp(max=CELLS).int()


def _is_a_part(pairs: Pairs, shared: Tensor, area: Tensor, label: Tensor) -> Tensor:
    """Whether each pair's first box lies inside the second, which is larger and of another class."""
    own_area, other_area = area.gather(0, pairs.a), area.gather(0, pairs.b)
    is_inside = shared >= INSIDE_FROM * own_area
    return is_inside & (own_area < other_area) & (label.gather(0, pairs.a) != label.gather(0, pairs.b))


def _cells_along(start: Tensor, length: Tensor, own: Tensor, other: Tensor) -> list[Tensor]:
    """On one axis of each own box's raster, the cell at which the other box starts, and the one past its end."""
    origin, extent, low = start.gather(0, own), length.gather(0, own), start.gather(0, other)
    edges = (low, low + length.gather(0, other))
    return [(edge - origin).div_(extent).mul_(GRID).round_().clamp_(0, GRID).long() for edge in edges]
