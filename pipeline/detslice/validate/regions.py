"""VisDrone's ignored regions, which erase every box that lies half or more on their union."""

from itertools import pairwise

import polars as pl
import torch

from detslice.model.errors import InputError
from detslice.ops import tensors
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import overlapping
from detslice.ops.segments import totals

MAX_REGIONS = 200  # in one image
Rectangle = tuple[float, float, float, float]  # left, top, right, bottom
# The toolkit works on whole pixels from 1, and MATLAB rounds halves up.
_IN_PIXELS = (pl.col("x", "y", "w", "h") + 0.5).floor().clip(lower_bound=1)


class Eraser:
    """The toolkit paints the pixels x to x + w of a region, and looks at the pixels x + 1 to x + w of a box."""

    def __init__(self, regions: pl.DataFrame) -> None:
        x, y, w, h = map(pl.col, "xywh")
        edges = regions.with_columns(_IN_PIXELS).group_by("image").agg(edges=pl.concat_list(x - 1, y - 1, x + w, y + h))
        tiles = [
            (image, left, top, right - left, bottom - top)
            for image, own in edges.iter_rows()
            for left, top, right, bottom in _tiles(own)
        ]
        self._tiles = _boxes(pl.DataFrame(tiles, {"image": pl.Int64} | dict.fromkeys("xywh", pl.Float64), orient="row"))

    def erases(self, rows: pl.DataFrame) -> pl.Series:
        covered = torch.zeros(len(rows), dtype=torch.float64)
        as_regions = torch.ones(self._tiles.size, dtype=torch.bool)
        for row, _, share in overlapping(_boxes(rows.with_columns(_IN_PIXELS)), self._tiles, 0, region=as_regions):
            covered += totals(row, len(rows), share)
        return pl.Series((covered >= 0.5 - 1e-12).numpy())


def _boxes(rows: pl.DataFrame) -> Boxes:
    return tensors.boxes(rows.with_columns(label="image"))


def _tiles(regions: list[Rectangle]) -> list[Rectangle]:
    """Rectangles that do not overlap, and cover what the regions cover: in each upright strip, their merged spans."""
    if len(regions) > MAX_REGIONS:
        raise InputError(f"An image has {len(regions):,} ignored regions; the limit is {MAX_REGIONS}.")
    tiles: list[Rectangle] = []
    for left, right in pairwise(sorted({edge for region in regions for edge in (region[0], region[2])})):
        reached = -1.0
        for top, bottom in sorted((region[1], region[3]) for region in regions if region[0] <= left < region[2]):
            if bottom > reached:
                tiles.append((left, max(top, reached), right, bottom))
                reached = bottom
    return tiles
