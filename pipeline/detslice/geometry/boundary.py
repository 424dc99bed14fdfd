"""Boundary IoU (Cheng et al., CVPR 2021): the IoU of the bands just inside two masks' edges."""

import math
from functools import lru_cache

import numpy as np
import polars as pl

from detslice.ops.bitmaps import Bitmap, Patch, patch_of

BAND = 0.02  # its width, as a share of the image's diagonal


def boundary_ious(ours: pl.DataFrame, theirs: pl.DataFrame) -> list[float]:
    """Of the masks in each row of both. Only the two in hand are bitmaps, and only within their bounds."""
    their_band = lru_cache(maxsize=1)(_band)
    ious = [0.0] * len(ours)
    for row in theirs["mask"].arg_sort():  # so that each of theirs is drawn once
        ious[row] = _iou(_band(*ours.row(row)), their_band(*theirs.row(row)))
    return ious


def _band(text: str, height: int, width: int) -> Patch:
    """The pixels that have background, or the image's edge, within that many steps across, down or diagonally."""
    steps = max(1, round(BAND * math.hypot(height, width)))
    mask, _ = patch_of(text, height)
    inner = _eroded_down(_eroded_down(mask.pixels, steps).T, steps).T
    return mask._replace(pixels=mask.pixels & ~inner)


def _eroded_down(pixels: Bitmap, steps: int) -> Bitmap:
    """True where all pixels from `steps` above to `steps` below are. The window doubles until it is that long."""
    eroded, window = np.zeros_like(pixels), 2 * steps + 1
    if len(pixels) < window:
        return eroded
    filled, reach = pixels, 1  # filled[row] says whether the `reach` pixels from that row on are all true
    while reach < window:
        shift = min(reach, window - reach)
        filled, reach = filled[:-shift] & filled[shift:], reach + shift
    eroded[steps:-steps] = filled
    return eroded


def _iou(a: Patch, b: Patch) -> float:
    left, top = max(a.left, b.left), max(a.top, b.top)
    ours, theirs = (patch.pixels[top - patch.top :, left - patch.left :] for patch in (a, b))
    rows, columns = map(min, ours.shape, theirs.shape)
    shared = np.count_nonzero(ours[:rows, :columns] & theirs[:rows, :columns])
    return float(shared / (np.count_nonzero(a.pixels) + np.count_nonzero(b.pixels) - shared))
