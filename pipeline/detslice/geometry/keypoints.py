"""Keypoints, and COCO's object keypoint similarity.

    OKS = mean, over the target's labelled joints, of exp(-d^2 / (8 sigma^2 area))

`d` is the distance between the two points of a joint, and `area` is the target's. If the target has no labelled joint,
`d` is each predicted point's distance from the target's box, grown by its own width and height on every side.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.shapes import Detailed
from detslice.model.catalog import Facts
from detslice.ops import tensors
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import Pairs, overlapping
from detslice.ops.segments import where

CHUNK = 1 << 16  # joints at a time; a chunk's temporaries stay in the processor's cache
_TINY = 2.0**-52  # what pycocotools adds to an area
_MARGIN = 0.01  # in pixels, so that a single point has bounds with an area


def joint_similarity(across: Tensor, down: Tensor, sigmas: Tensor, area: Tensor) -> Tensor:
    """Each joint's own term of the OKS, from its point's offsets, in pycocotools' order of operations."""
    error = (across * across).add_(down * down).div_((2 * sigmas) ** 2).div_(area + _TINY).div_(2)
    return error.neg_().exp_()


def joint_reach(least: float, sigmas: Tensor, area: Tensor) -> Tensor:
    """How far a point may be off for that term to be `least`: d = sigma sqrt(-8 area ln(least))."""
    return sigmas * (-8 * math.log(least) * (area + _TINY)).sqrt()


@dataclass(frozen=True)
class Poses(Detailed):
    COLUMNS = (*tensors.BOX_COLUMNS, "area", "points")

    points: Tensor  # [details, K, 3]: x, y and the flag
    sigmas: Tensor  # [K]

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, facts: Facts, device: torch.device) -> Self:
        assert facts.skeleton is not None
        sigmas = torch.tensor(facts.skeleton.sigmas, dtype=torch.float64, device=device)
        points = tensors.tensor(rows["points"]).to(device).view(-1, len(sigmas), 3)
        return cls(*cls.common(rows, device), points, sigmas)

    def candidates(self, other: Self, least: float, classes: int | None, region: Tensor | None) -> Iterator[Pairs]:
        """A mean reaches `least` only if one joint does, and so lies within its reach of the target's."""
        x, y, _ = self.points.unbind(2)
        around_points = self._between(*(edge[self.rows] for edge in (x.amin(1), y.amin(1), x.amax(1), y.amax(1))))
        return overlapping(around_points, other._within_reach(least), 0.0, classes=classes)

    def _within_reach(self, least: float) -> Boxes:
        x, y, flag = self.points[self.rows].unbind(2)
        reach = joint_reach(least, self.sigmas, self.area()[:, None])  # [N, K]
        own_reach, is_labelled = reach.masked_fill(flag <= 0, -math.inf), (flag > 0).any(1)
        around_joints = [
            (x - own_reach).amin(1),
            (y - own_reach).amin(1),
            (x + own_reach).amax(1),
            (y + own_reach).amax(1),
        ]
        left, top, right, bottom = _grown(self.bounds)
        most = reach.amax(1)
        around_box = [left - most, top - most, right + most, bottom + most]
        return self._between(
            *(torch.where(is_labelled, *edges) for edges in zip(around_joints, around_box, strict=True))
        )

    def _between(self, left: Tensor, top: Tensor, right: Tensor, bottom: Tensor) -> Boxes:
        w, h = right - left + 2 * _MARGIN, bottom - top + 2 * _MARGIN
        return Boxes(self.image, self.label, left - _MARGIN, top - _MARGIN, w, h)

    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        """A region is judged as any other row is."""
        pairs = CHUNK // len(self.sigmas) + 1
        chunks = zip(candidates.a.split(pairs), candidates.b.split(pairs), strict=True)
        return torch.cat([candidates.overlap[:0], *(self._oks(other, a, b) for a, b in chunks)])

    def _oks(self, other: Self, a: Tensor, b: Tensor) -> Tensor:
        theirs = other.rows.gather(0, b)
        x, y, _ = self.points.index_select(0, self.rows.gather(0, a)).unbind(2)  # each [P, K]
        their_x, their_y, flag = other.points.index_select(0, theirs).unbind(2)
        across, down, counts = x - their_x, y - their_y, flag > 0
        if len(unlabelled := where(~counts.any(1))):
            left, top, right, bottom = (edge[:, None] for edge in _grown(other.bounds.take(b[unlabelled])))
            across[unlabelled] = x[unlabelled] - x[unlabelled].clamp(left, right)
            down[unlabelled] = y[unlabelled] - y[unlabelled].clamp(top, bottom)
            counts[unlabelled] = True
        each = joint_similarity(across, down, self.sigmas, other.areas.gather(0, theirs)[:, None])
        return each.mul_(counts).sum(1) / counts.sum(1)


def _grown(boxes: Boxes) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return boxes.x - boxes.w, boxes.y - boxes.h, boxes.x + boxes.w * 2, boxes.y + boxes.h * 2
