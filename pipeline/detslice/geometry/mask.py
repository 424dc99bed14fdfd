"""Masks, which stay run lengths on the CPU. Their IoU is that of their pixels, as in pycocotools."""

from dataclasses import dataclass
from typing import Self

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.boundary import boundary_ious
from detslice.geometry.shapes import Filled
from detslice.model.catalog import Facts
from detslice.ops import runs, tensors
from detslice.ops.pairs import Pairs
from detslice.ops.segments import where


@dataclass(frozen=True)
class Masks(Filled):
    COLUMNS = (*tensors.BOX_COLUMNS, "area", "mask", "mask_height", "mask_width", "pixels")

    masks: pl.DataFrame  # the details: `mask`, `mask_height` and `mask_width`
    by_boundary: bool

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, facts: Facts, device: torch.device) -> Self:
        pixels = tensors.tensor(rows["pixels"]).to(device, torch.float64)
        masks = rows.select("mask", "mask_height", "mask_width")
        return cls(*cls.common(rows, device), pixels, masks, facts.boundary_iou)

    def shared_area(self, other: Self, ours: Tensor, theirs: Tensor) -> Tensor:
        shared = runs.shared_pixels(self.masks["mask"], other.masks["mask"], ours.cpu().numpy(), theirs.cpu().numpy())
        return torch.from_numpy(shared).to(self.covered)

    def similarity(self, other: Self, candidates: Pairs, region: Tensor | None) -> Tensor:
        """By boundary, it is the lesser of the two IoUs. A region has no boundary to speak of."""
        iou = super().similarity(other, candidates, region)
        if not self.by_boundary:
            return iou
        pairs = where((iou > 0) if region is None else (iou > 0) & ~region[candidates.b])
        ours, theirs = self.rows[candidates.a[pairs]].cpu().numpy(), other.rows[candidates.b[pairs]].cpu().numpy()
        of_boundaries = torch.from_numpy(boundary_ious(self.masks, other.masks, ours, theirs)).to(iou)
        return iou.index_put_((pairs,), torch.minimum(iou[pairs], of_boundaries))
