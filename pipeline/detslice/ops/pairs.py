"""Find the pairs of boxes that overlap enough, without looking at every pair of an image."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from detslice.model.errors import InputError
from detslice.ops.boxes import Boxes
from detslice.ops.segments import extreme, offsets, totals, where

CHUNK = 1 << 17  # candidate pairs at a time; a chunk's temporaries stay in the processor's cache
MAX_PAIRS = 50_000_000  # kept at once. A million real predictions have under two million.
SLACK = 1e-6  # widens the search, so that rounding never hides a pair that is exactly on the threshold


class Pairs(NamedTuple):
    """Rows of two sets of boxes and their overlap, all [P], ordered by `a`."""

    a: Tensor
    b: Tensor
    overlap: Tensor

    def take(self, rows: Tensor) -> "Pairs":
        return Pairs(*(column.gather(0, rows) for column in self))


def joined(chunks: Iterable[Pairs], like: Boxes) -> Pairs:
    parts, total = [Pairs(like.image[:0], like.image[:0], like.x[:0])], 0
    for part in chunks:
        parts.append(part)
        if (total := total + len(part.a)) > MAX_PAIRS:
            raise InputError(
                f"Over {MAX_PAIRS:,} pairs of boxes overlap, so thousands lie on top of each other. "
                "Were the predictions saved before non-maximum suppression, or do all have one image id?"
            )
    return Pairs(*(torch.cat(column) for column in zip(*parts, strict=True)))


def overlapping(
    a: Boxes, b: Boxes, least: float, *, classes: int | None = None, region: Tensor | None = None
) -> Iterator[Pairs]:
    """Pairs of one image (and one class, if `classes` counts them) whose overlap is at least `least`.

    Overlap is IoU, or intersection over the area of `a` where `region` [len(b)] is true, computed in
    pycocotools' order of operations. Boxes that only touch, or have no area, never pair.
    All pairs of one box of `a` come in the same chunk.
    """
    if not a.size or not b.size:
        return
    if region is None:
        region = torch.zeros_like(b.image, dtype=torch.bool)
    if b.y.std(correction=0) * b.w.mean() > 2 * b.x.std(correction=0) * b.h.mean():
        a, b = a.transposed(), b.transposed()  # search along the axis that separates the boxes
    a_rows, b_rows, first, counts = _windows(a, b, least, classes, region)
    ax, ay, aw, ah = (column.gather(0, a_rows) for column in a[2:])
    bx, by, bw, bh = (column.gather(0, b_rows) for column in b[2:])
    region = region.gather(0, b_rows)
    a_right, a_bottom, a_area = ax + aw, ay + ah, aw * ah
    b_right, b_bottom, b_area = bx + bw, by + bh, bw * bh
    # Boxes that overlap enough also meet in a band around their middles. For a region the band is all of it.
    band = (1 - least) / (2 + 2 * least) + SLACK
    a_middle, b_middle, a_band, b_band = (
        ay + ah / 2,
        by + bh / 2,
        ah * band + SLACK,
        torch.where(region, bh / 2, bh * band),
    )

    starts = offsets(counts)
    shift = first - starts[:-1]
    marks = torch.arange(0, int(starts[-1]) + CHUNK, CHUNK, device=starts.device)
    cuts = torch.searchsorted(starts, marks).clamp(max=len(counts)).unique_consecutive().tolist()
    for low, high in pairwise(cuts):
        i = torch.repeat_interleave(counts[low:high]) + low
        j = torch.arange(int(starts[low]), int(starts[high]), device=i.device) + shift.gather(0, i)
        apart = a_middle.gather(0, i).sub_(b_middle.gather(0, j)).abs_().sub_(b_band.gather(0, j))
        near = where(apart <= a_band.gather(0, i))
        i, j = i.gather(0, near), j.gather(0, near)
        height = torch.minimum(a_bottom.gather(0, i), b_bottom.gather(0, j))
        height -= torch.maximum(ay.gather(0, i), by.gather(0, j))
        width = torch.minimum(a_right.gather(0, i), b_right.gather(0, j))
        width -= torch.maximum(ax.gather(0, i), bx.gather(0, j))
        shared, own = width * height, a_area.gather(0, i)
        overlap = shared / torch.where(region.gather(0, j), own, own + b_area.gather(0, j) - shared)
        kept = where((torch.minimum(width, height) > 0) & (overlap >= least))
        yield Pairs(a_rows.gather(0, i.gather(0, kept)), b_rows.gather(0, j.gather(0, kept)), overlap.gather(0, kept))


def _windows(
    a: Boxes, b: Boxes, least: float, classes: int | None, region: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Order `b` by group and centre, and find the run of it that each box of `a` can reach.

    Returns the rows of `a` whose group has any `b`, that order, and each run's start and length.
    A group of n boxes is cut into n equal strips, so a run is found by arithmetic, not by searching.
    """
    a_key, b_key = (side.image if classes is None else side.image * classes + side.label for side in (a, b))
    keys, b_group, sizes = b_key.unique(return_inverse=True, return_counts=True)
    a_group = _look_up(keys, a_key)
    a_rows = where(a_group >= 0)
    a_group, x, w = a_group.gather(0, a_rows).long(), a.x.gather(0, a_rows), a.w.gather(0, a_rows)

    centre = b.x + b.w / 2
    left = extreme(b_group, len(keys), centre, "amin", torch.inf)
    span = extreme(b_group, len(keys), centre, "amax", -torch.inf) - left
    per_group = (left, sizes / span.clamp(min=SLACK), (sizes - 1).double(), offsets(sizes)[:-1])

    def strips(group: Tensor, *edges: Tensor) -> list[Tensor]:
        origin, scale, last, base = (column.gather(0, group) for column in per_group)
        return [((edge - origin) * scale).clamp_(min=0).clamp_(max=last).long() + base for edge in edges]

    (b_strip,) = strips(b_group, centre)
    before = offsets(totals(b_strip, b.size))
    # To share t of this box's width, the other's centre must be within half its own width plus (0.5 - t) of this one's.
    own = w * (0.5 - least)
    reach = extreme(b_group, len(keys), b.w / 2, "amax", 0).gather(0, a_group).add_(own)
    if least > 0:  # for an IoU of t it is also within (1 - t) / 2t of this one's, however wide it is
        to_region = extreme(b_group, len(keys), b.w / 2 * region, "amax", 0).gather(0, a_group).add_(own)
        reach = torch.maximum(torch.minimum(reach, w * ((1 - least) / (2 * least))), to_region)
    reach, x = reach.clamp_(min=0).add_(w, alpha=SLACK).add_(SLACK), x.add_(w, alpha=0.5)
    low, high = strips(a_group, x - reach, x + reach)
    first = before.gather(0, low)
    return a_rows, b_strip.int().argsort(stable=True), first, before.gather(0, high + 1) - first


def _look_up(keys: Tensor, wanted: Tensor) -> Tensor:
    """Position of each wanted key among the sorted, distinct `keys`, or -1."""
    size = max(int(keys[-1]), int(wanted.max())) + 1
    if size <= 8 * len(wanted):  # a table is several times faster, where it is small enough
        table = torch.full((size,), -1, dtype=torch.int32, device=keys.device)
        table[keys] = torch.arange(len(keys), dtype=torch.int32, device=keys.device)
        return table.gather(0, wanted)
    position = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys.gather(0, position) == wanted, position, -1)
