"""Boundary IoU (Cheng et al., CVPR 2021): the IoU of the bands just inside two masks' edges.

A mask's *core* is its pixels that have no background, and no edge of the image, within a band's width across, down or
diagonally. Its band is the rest. So with A and B for the masks, and a and b for their cores:

    pixels in both bands = |A and B| - |a and B| - |A and b| + |a and b|
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from detslice.ops import runs
from detslice.ops.rings import Floats
from detslice.ops.runs import Ints, Spans

BAND = 0.02  # its width, as a share of the image's diagonal


class _Intervals(NamedTuple):
    """The spans of several masks on one line, with room between the masks. They rise and do not overlap."""

    start: Ints
    stop: Ints
    mask: Ints

    def where(self, kept: Ints) -> "_Intervals":
        return _Intervals(*(column[kept] for column in self))


def boundary_ious(ours: pl.DataFrame, theirs: pl.DataFrame, a: Ints, b: Ints) -> Floats:
    """[P], of the masks in the rows `a` of ours and `b` of theirs. Each has `mask`, `mask_height` and `mask_width`."""

    def of_chunk(our_rows: Ints, their_rows: Ints, which: Ints) -> Floats:
        (own, own_core), (other, other_core) = _with_cores(ours[our_rows]), _with_cores(theirs[their_rows])
        shared = own.shared(other, which) - own_core.shared(other, which)
        shared += own_core.shared(other_core, which) - own.shared(other_core, which)
        in_bands = own.pixels() - own_core.pixels() + (other.pixels() - other_core.pixels())[which]
        ious: Floats = shared / (in_bands - shared)
        return ious

    return runs.per_pair(ours["mask"], a, b, of_chunk)


def _with_cores(masks: pl.DataFrame) -> tuple[Spans, Spans]:
    spans = runs.decode(masks["mask"])
    height, width = (masks[side].to_numpy() for side in ("mask_height", "mask_width"))
    steps = np.maximum(1, np.round(BAND * np.hypot(height, width))).astype(np.int64)
    window = 2 * steps + 1
    room = (width + window) * height
    origin = room.cumsum() - room
    core = _shortened(_in_columns(_on_a_line(spans, origin), origin, height), steps)

    # A pixel stays while the `reach` pixels from it to the right are all there. The reach doubles up to the window.
    reach = np.ones_like(window)
    while (reach < window).any():
        columns = np.minimum(reach, window - reach)
        core, reach = _where_also(core, (columns * height)[core.mask]), reach + columns
    start = core.start - origin[core.mask] + (steps * height)[core.mask]
    lengths, counts = core.stop - core.start, np.bincount(core.mask, minlength=len(masks))
    return spans, Spans(start.astype(np.int32), lengths.astype(np.int32), counts, spans.total)


def _on_a_line(spans: Spans, origin: Ints) -> _Intervals:
    """Spans that touch become one."""
    mask = np.arange(len(origin)).repeat(spans.counts)
    start = spans.start + origin[mask]
    own = _Intervals(start, start + spans.length, mask).where(np.flatnonzero(spans.length))
    first = np.flatnonzero(own.start != np.roll(own.stop, 1))
    return own.where(first)._replace(stop=own.stop[np.roll(first, -1) - 1])


def _in_columns(spans: _Intervals, origin: Ints, height: Ints) -> _Intervals:
    """A span that runs on into further columns is cut at the foot of each."""
    own_height = height[spans.mask]
    top = spans.start - (spans.start - origin[spans.mask]) % own_height
    span, column = _counted(-((top - spans.stop) // own_height))
    top = top[span] + column * own_height[span]
    cut = spans.where(span)
    return cut._replace(start=np.maximum(cut.start, top), stop=np.minimum(cut.stop, top + own_height[span]))


def _shortened(spans: _Intervals, steps: Ints) -> _Intervals:
    shorter = spans._replace(start=spans.start + steps[spans.mask], stop=spans.stop - steps[spans.mask])
    return shorter.where(np.flatnonzero(shorter.start < shorter.stop))


def _where_also(spans: _Intervals, ahead: Ints) -> _Intervals:
    """The places in each span for which the place so far `ahead` is in a span too."""
    first = spans.stop.searchsorted(spans.start + ahead, side="right")
    span, nth = _counted(spans.start.searchsorted(spans.stop + ahead) - first)
    own, other, ahead = spans.where(span), first[span] + nth, ahead[span]
    start, stop = spans.start[other] - ahead, spans.stop[other] - ahead
    return own._replace(start=np.maximum(own.start, start), stop=np.minimum(own.stop, stop))


def _counted(counts: Ints) -> tuple[Ints, Ints]:
    """Each position so many times, and with it 0, 1, 2, ..."""
    position = np.arange(len(counts)).repeat(counts)
    return position, np.arange(len(position)) - (counts.cumsum() - counts)[position]
