"""Find the pairs of boxes that overlap enough, without looking at every pair of an image."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from detslice.match.boxes import EVERY_CLASS, Boxes
from detslice.match.segments import extreme, offsets, totals, where
from detslice.problems import InputError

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


def same_class_pairs(predictions: Boxes, targets: Boxes, region: Tensor, classes: int, least: float) -> Pairs:
    """Pairs of one image and class, and pairs with the image's regions for every class."""
    general = targets.label == EVERY_CLASS
    if not bool(general.any()):
        return joined(overlapping(predictions, targets, least, classes=classes, region=region), targets)
    parts = []
    for rows, grouping in ((where(~general), classes), (where(general), None)):
        found = overlapping(predictions, targets.take(rows), least, classes=grouping, region=region[rows])
        parts += [part._replace(b=rows[part.b]) for part in found]
    pairs = joined(parts, targets)
    return pairs.take(pairs.a.argsort(stable=True))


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
    needed = ah * max(least - SLACK, 0)

    starts = offsets(counts)
    shift = first - starts[:-1]
    marks = torch.arange(0, int(starts[-1]) + CHUNK, CHUNK, device=starts.device)
    cuts = torch.searchsorted(starts, marks).clamp(max=len(counts)).unique_consecutive().tolist()
    for low, high in pairwise(cuts):
        i = torch.repeat_interleave(counts[low:high]) + low
        j = torch.arange(int(starts[low]), int(starts[high]), device=i.device) + shift.gather(0, i)
        height = torch.minimum(a_bottom.gather(0, i), b_bottom.gather(0, j))
        height -= torch.maximum(ay.gather(0, i), by.gather(0, j))
        near = where(height > needed.gather(0, i))
        i, j, height = i.gather(0, near), j.gather(0, near), height.gather(0, near)
        width = torch.minimum(a_right.gather(0, i), b_right.gather(0, j))
        width -= torch.maximum(ax.gather(0, i), bx.gather(0, j))
        shared, own = width * height, a_area.gather(0, i)
        overlap = shared / torch.where(region.gather(0, j), own, own + b_area.gather(0, j) - shared)
        kept = where((width > 0) & (overlap >= least))
        yield Pairs(a_rows.gather(0, i.gather(0, kept)), b_rows.gather(0, j.gather(0, kept)), overlap.gather(0, kept))


def _windows(
    a: Boxes, b: Boxes, least: float, classes: int | None, region: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Order `b` by group and left edge, and find the run of it that each box of `a` can reach.

    Returns the rows of `a` whose group has any `b`, that order, and each run's start and length.
    A group of n boxes is cut into n equal strips, so a run is found by arithmetic, not by searching.
    """
    a_key, b_key = (side.image if classes is None else side.image * classes + side.label for side in (a, b))
    keys, b_group, sizes = b_key.unique(return_inverse=True, return_counts=True)
    a_group = _look_up(keys, a_key)
    a_rows = where(a_group >= 0)
    a_group, x, w = a_group.gather(0, a_rows).long(), a.x.gather(0, a_rows), a.w.gather(0, a_rows)

    left = extreme(b_group, len(keys), b.x, "amin", torch.inf)
    span = extreme(b_group, len(keys), b.x, "amax", -torch.inf) - left
    per_group = (left, sizes / span.clamp(min=SLACK), (sizes - 1).double(), offsets(sizes)[:-1])

    def strips(group: Tensor, *edges: Tensor) -> list[Tensor]:
        origin, scale, last, base = (column.gather(0, group) for column in per_group)
        return [((edge - origin) * scale).clamp_(min=0).clamp_(max=last).long() + base for edge in edges]

    (b_strip,) = strips(b_group, b.x)
    before = offsets(totals(b_strip, b.size))
    # An IoU of t leaves a box at most (1 - t) / t of this one's width to stick out. A region has no limit.
    reach = extreme(b_group, len(keys), b.w, "amax", 0).gather(0, a_group)
    if least > 0:
        widest_region = extreme(b_group, len(keys), b.w * region, "amax", 0).gather(0, a_group)
        reach = torch.maximum(torch.minimum(reach, w * ((1 - least) / least + SLACK)), widest_region)
    low, high = strips(a_group, x - reach, x + w * (1 - least + SLACK))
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
