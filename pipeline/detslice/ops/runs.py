"""Masks as COCO's compressed run lengths, measured and intersected without ever becoming bitmaps.

A mask's pixels are numbered down the columns, from the left. Its text lists the lengths of runs, which are background
and foreground in turn. From the fourth on, each is stored as the difference from the one two places back. A number is
cut into groups of five bits, lowest first and signed. Each group is a character: 48, plus the group, plus 32 if another
group follows.

pycocotools reads this text too, but trusts it: on runs that do not fill their image it loops for ever.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Short = NDArray[np.int32]
Result = TypeVar("Result")

MAX_PIXELS = 2**31 - 1  # of an image
CHUNK = 1 << 20  # characters at a time
_FIRST, _CONTINUED, _PAST_LAST = 48, 48 + 32, 48 + 64
_STRANGE = _FIRST - 1
_MOST_GROUPS = 7


class Spans(NamedTuple):
    """The foreground runs of N masks."""

    start: Short  # [S]
    length: Short  # [S]
    counts: Ints  # [N], how many of the spans each mask has
    total: Ints  # [N], the pixels of all its runs; -1 if the text is not run lengths

    def per_mask(self, reduce: np.ufunc, values: NDArray[np.generic]) -> Ints:
        """[N], from `values` [S]. It is 0 for a mask without spans."""
        reduced, has_spans = np.zeros_like(self.counts), self.counts > 0
        reduced[has_spans] = reduce.reduceat(
            values, (self.counts.cumsum() - self.counts)[has_spans], dtype=values.dtype
        )
        return reduced

    def pixels(self) -> Ints:
        return self.per_mask(np.add, self.length)

    def shared(self, other: "Spans", which: Ints) -> Ints:
        """[N]: the pixels that each of these masks has in common with the mask `which` of the others.

            shared = sum over our spans of (their pixels before its stop - their pixels before its start)

        "Their pixels before a place" rises through each of their spans and is level between them, so it is a linear
        interpolation. Their masks are laid end to end, so that one interpolation serves all pairs.
        """
        if not len(other.start):
            return np.zeros_like(self.counts)
        origins = (other.total.cumsum() - other.total).astype(np.float64)
        their_start, pixels = other.start + origins.repeat(other.counts), other.length.cumsum(dtype=np.float64)
        places = np.stack([their_start, their_start + other.length], 1).ravel()
        pixels_before = np.stack([pixels - other.length, pixels], 1).ravel()
        start = self.start + origins[which].repeat(self.counts)
        before = np.interp(np.stack([start, start + self.length], 1), places, pixels_before)
        return self.per_mask(np.add, before[:, 1] - before[:, 0])


def encode(lengths: Ints) -> str:
    """The text for plain run lengths, from 0 to MAX_PIXELS. On very long ones, pycocotools overruns its buffer."""
    numbers = np.concatenate([lengths[:3], lengths[3:] - lengths[1:-2]])
    rest = numbers[:, None] >> 5 * np.arange(_MOST_GROUPS)  # [runs, groups]
    is_last = (rest >= -16) & (rest < 16)
    characters = _FIRST + (rest & 31) + 32 * ~is_last
    return bytes(characters[is_last.cumsum(1) == is_last].astype(np.uint8)).decode()


def decode(texts: pl.Series) -> Spans:
    """A null is not run lengths."""
    characters, ends = _characters(texts)
    is_number = characters < _CONTINUED  # a number lies at the place of its last character
    continued = np.flatnonzero(~is_number)
    numbers = _numbers(characters, is_number, continued)
    counts = np.diff(ends - continued.searchsorted(ends), prepend=0)

    # Runs come in pairs of a gap and a span. A gap at the very end has no span, and is kept apart.
    has_last_gap = counts % 2 == 1
    last_gap = numbers[ends - 1] * has_last_gap
    is_number[ends[has_last_gap] - 1] = False
    paired = numbers[is_number]
    gap, length, counts = paired[::2].copy(), paired[1::2].copy(), counts // 2
    has_spans = counts > 0
    first, last = (counts.cumsum() - counts)[has_spans], counts.cumsum()[has_spans] - 1

    first_gap, gap[first] = gap[first], 0  # the second gap is no difference from it
    gap, length = _running_sums(gap, first), _running_sums(length, first)
    last_gap[has_spans] += gap[last] * has_last_gap[has_spans]
    gap[first] = first_gap
    stop = _running_sums(gap + length, first)

    total = last_gap.astype(np.int64)
    total[has_spans] += stop[last]
    spans = Spans(stop - length, length, counts, total)
    total[last_gap < 0] = -1
    signs = gap | length | spans.start | stop  # the last two are negative once they have overflowed
    if signs.min(initial=0) < 0:
        total[spans.per_mask(np.minimum, signs) < 0] = -1
    if characters.min(initial=_FIRST) < _FIRST or characters.max(initial=_FIRST) >= _PAST_LAST:
        strange = np.flatnonzero((characters < _FIRST) | (characters >= _PAST_LAST))
        total[ends.searchsorted(strange, side="right")] = -1
    return spans


def _characters(texts: pl.Series) -> tuple[NDArray[np.uint8], Ints]:
    """All texts in a row, and where each ends. One that does not end with a whole number is made to end strangely."""
    lengths = texts.str.len_bytes().fill_null(0)
    if (lengths == 0).any():
        return _characters(texts.set(lengths == 0, chr(_STRANGE)))
    characters = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    ends = lengths.to_numpy().cumsum(dtype=np.int64)
    if len(cut_short := ends[characters[ends - 1] >= _CONTINUED]):
        characters = characters.copy()
        characters[cut_short - 1] = _STRANGE
    return characters, ends


def _numbers(characters: NDArray[np.uint8], is_last: NDArray[np.bool_], continued: Ints) -> Short:
    """Each number, at the place of its last character. `continued` has the other places, which are few."""
    groups = characters - np.uint8(_FIRST)
    numbers = ((groups * np.uint8(8)).view(np.int8) >> 3).astype(np.int32)  # the fifth bit is the sign
    longer = continued[is_last[continued + 1]] + 1
    for back in range(1, _MOST_GROUPS):
        numbers[longer] = (numbers[longer] << 5) | (groups[longer - back] & 31)
        longer = longer[~is_last[longer - back - 1]]  # before the first character comes the last, which ends a number
    return numbers


def _running_sums(values: Short, first: Ints) -> Short:
    """In place, starting afresh at each of `first`."""
    values[first[1:]] -= np.add.reduceat(values, first, dtype=np.int32)[:-1]
    torch.from_numpy(values).cumsum_(0)
    return values


def measure(texts: pl.Series, heights: pl.Series) -> pl.DataFrame:
    """Each mask's `total` as in `Spans`, its `pixels`, and their bounds `x`, `y`, `w`, `h`. Heights are above 0."""
    all_heights = heights.to_numpy().astype(np.int32)

    def of_chunk(rows: slice) -> Ints:
        spans, height = decode(texts[rows]), all_heights[rows]
        first_row = spans.start % height.repeat(spans.counts)
        top, bottom = spans.per_mask(np.minimum, first_row), spans.per_mask(np.maximum, first_row + spans.length)
        top[bottom > height] = 0  # a span runs on into the next column
        left = spans.per_mask(np.minimum, spans.start) // height
        right = -(-spans.per_mask(np.maximum, spans.start + spans.length) // height)
        return np.stack([spans.total, spans.pixels(), left, top, right - left, np.minimum(bottom, height) - top])

    measures = np.hstack([np.empty((6, 0), np.int64), *_in_chunks(texts, of_chunk)])
    return pl.DataFrame(dict(zip(("total", "pixels", *"xywh"), measures, strict=True)))


def shared_pixels(ours: pl.Series, theirs: pl.Series, a: Ints, b: Ints) -> NDArray[np.float64]:
    """[P]: the pixels that the masks `ours[a]` and `theirs[b]` have in common."""

    def of_chunk(our_rows: Ints, their_rows: Ints, which: Ints) -> Ints:
        return decode(ours.gather(our_rows)).shared(decode(theirs.gather(their_rows)), which)

    return per_pair(ours, a, b, of_chunk)


def per_pair(
    ours: pl.Series, a: Ints, b: Ints, work: Callable[[Ints, Ints, Ints], NDArray[np.generic]]
) -> NDArray[np.float64]:
    """[P], from `work` on a chunk of pairs at a time, which has few of theirs.

    It gets the pairs' rows of ours, the distinct rows of theirs, and which of those each pair has.
    """
    order = b.argsort(kind="stable")

    def of_chunk(chunk: slice) -> NDArray[np.generic]:
        return work(a[order[chunk]], *np.unique(b[order[chunk]], return_inverse=True))

    values = np.empty(len(order))
    values[order] = np.concatenate([order[:0], *_in_chunks(ours.gather(a[order]), of_chunk)])
    return values


def _in_chunks(texts: pl.Series, work: Callable[[slice], Result]) -> list[Result]:
    """Side by side, since numpy lets go of the interpreter while it works."""
    chunk = texts.str.len_bytes().fill_null(0).to_numpy().cumsum() // CHUNK
    cuts = [*np.flatnonzero(np.diff(chunk, prepend=chunk[:1] + 1)).tolist(), len(texts)]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, (slice(*ends) for ends in pairwise(cuts))))
