"""Between run lengths and pixels, one mask at a time. pycocotools does all rasterising."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from detslice.ops import rings, runs

Bitmap = NDArray[np.bool_]


class Patch(NamedTuple):
    """A rectangle of an image's pixels, outside which a mask has none."""

    pixels: Bitmap  # [rows, columns]
    left: int
    top: int


def rasterise(polygons: pl.Series, heights: pl.Series, widths: pl.Series) -> pl.Series:
    """Each row's rings, united, as run lengths. Every row has a ring, and every ring has three points or more."""
    (numbers, lengths), counts = rings.each_ring(polygons)
    numbers = numbers.copy()  # pycocotools asks for memory that it could write to
    outlines = [numbers[start:stop] for start, stop in pairwise([0, *lengths.cumsum().tolist()])]
    firsts = [0, *counts.cumsum().tolist()]

    # One call for each run of rows on images of one size.
    sizes = pl.DataFrame([heights.alias("height"), widths.alias("width")]).to_struct().rle().struct.unnest()
    masks: list[Any] = []
    row = 0
    for rows, size in sizes.iter_rows():
        masks += coco_mask.frPyObjects(outlines[firsts[row] : firsts[row + rows]], size["height"], size["width"])
        row += rows
    united = (
        masks[start] if stop == start + 1 else coco_mask.merge(masks[start:stop]) for start, stop in pairwise(firsts)
    )
    return pl.Series([mask["counts"] for mask in united], dtype=pl.Binary).cast(pl.String)


def encode(pixels: Bitmap) -> dict[str, Any]:
    """A whole image's mask as COCO writes it: `size` and `counts`."""
    return dict(coco_mask.encode(np.asfortranarray(pixels).view(np.uint8)))


def encode_patch(patch: Patch, height: int, width: int) -> dict[str, Any]:
    """The same for a patch, without what lies outside the image."""
    if not 0 < height * width <= runs.MAX_PIXELS:
        raise ValueError(f"an image of {width} x {height} pixels cannot have masks.")
    columns, rows = np.nonzero(np.diff(_inside(patch, height, width).T, prepend=False, append=False))
    flips = (columns + max(patch.left, 0)) * height + rows + max(patch.top, 0)
    places, times = np.unique(flips, return_counts=True)
    places = places[(times == 1) & (places < height * width)]  # a span may end where the next column's begins
    return {"size": [height, width], "counts": np.diff(places, prepend=0, append=height * width).tolist()}


def _inside(patch: Patch, height: int, width: int) -> Bitmap:
    rows = slice(max(-patch.top, 0), max(height - patch.top, 0))
    return patch.pixels[rows, max(-patch.left, 0) : max(width - patch.left, 0)]


def unrolled(lengths: runs.Ints) -> Bitmap:
    """The pixels in a row, of runs that are background and foreground in turn."""
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def patch_of(text: str, height: int, most: int | None = None) -> tuple[Patch, int]:
    """A mask's pixels within its bounds, and their step: with `most`, only so many are kept along a side."""
    spans = runs.decode(pl.Series([text]))
    spans = spans._replace(start=spans.start[spans.length > 0], length=spans.length[spans.length > 0])
    if not len(spans.start):
        return Patch(np.zeros((0, 0), bool), 0, 0), 1
    start = spans.start.astype(np.int64)
    left, right = int(start[0] // height), math.ceil((start[-1] + spans.length[-1]) / height)
    top, bottom = int((start % height).min()), int((start % height + spans.length).max())
    if bottom > height:
        top, bottom = 0, height
    first = (start // height - left) * (bottom - top) + start % height - top  # within the bounds
    edges = np.stack([first, first + spans.length], 1).ravel()
    lengths = np.diff(edges, prepend=0, append=(right - left) * (bottom - top))
    pixels = unrolled(lengths).reshape(right - left, bottom - top).T
    step = math.ceil(max(pixels.shape) / most) if most else 1
    return Patch(pixels[::step, ::step], left, top), step
