"""Fold the suspects that show one mistake again and again, in near-identical frames."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor

from detslice.model.catalog import Catalog
from detslice.model.pixels import IS_WHOLE_IMAGE
from detslice.ops import tensors
from detslice.ops.pairs import overlapping
from detslice.ops.segments import where

SAME_PLACE, VERY_SAME_PLACE = 0.7, 0.85  # IoU
HASH_BITS = 6  # of 64, in which near-identical images may differ
NEAR_FRAMES = 30  # in one video, about a second

Links = tuple[Tensor, Tensor]  # pairs of rows


def leads(places: pl.DataFrame, catalog: Catalog, pixels: pl.LazyFrame, most: int) -> pl.Series:
    """For each row, the position of the first that it is linked to, directly or through others.

    `places` has `image`, a box, and `kind`: a number that two rows share if they suspect the same of the same class.
    Rows of nearby images are linked first. Then the `most` first of what is left are each compared with all the others.
    """
    frames = _Frames(places, catalog, pixels)
    every_row = torch.arange(len(places))
    links: list[Links] = []
    for shift in (0, NEAR_FRAMES):  # two images that are near share a window in one of the two
        links += frames.links(every_row, (frames.position + shift) // (2 * NEAR_FRAMES))
    lead = _first_linked(every_row, links)
    distant = where((lead == every_row) & frames.has_hash)[:most]
    links += frames.links(distant, torch.zeros_like(distant))
    return tensors.frame(lead=_first_linked(lead, links)).to_series()


def _first_linked(lead: Tensor, links: list[Links]) -> Tensor:
    while True:
        before, lead = lead, lead.clone()
        for a, b in links:
            lead.scatter_reduce_(0, torch.maximum(before[a], before[b]), torch.minimum(before[a], before[b]), "amin")
        lead = lead[lead]
        if lead.equal(before):
            return lead


class _Frames:
    """Each row's box and image."""

    def __init__(self, places: pl.DataFrame, catalog: Catalog, pixels: pl.LazyFrame) -> None:
        of_images = pixels.filter(IS_WHOLE_IMAGE).select("image_hash", id="image_id").collect()
        hashes = catalog.images.join(of_images, on="id", how="left", maintain_order="left")["image_hash"]
        image = places["image"]
        self._boxes = tensors.boxes(places.with_columns(label="kind"))
        self._hash = hashes.gather(image).fill_null(0).to_numpy().view(np.uint64)
        self._video = tensors.tensor(catalog.videos().gather(image))
        self.has_hash = tensors.tensor(hashes.gather(image).is_not_null())
        self.position = tensors.tensor(image)

    def links(self, rows: Tensor, window: Tensor) -> Iterator[Links]:
        """Among those rows: of one kind, in one window, in the same place, and in near-identical images."""
        boxes = self._boxes.take(rows)._replace(image=window)
        for pairs in overlapping(boxes, boxes, SAME_PLACE, classes=self._boxes.size + 1):
            pairs = pairs.take(where(pairs.a < pairs.b))
            a, b = rows[pairs.a], rows[pairs.b]
            alike = where(self._are_alike(a, b, pairs.overlap))
            yield a[alike], b[alike]

    def _are_alike(self, a: Tensor, b: Tensor, iou: Tensor) -> Tensor:
        """Near each other in one video, or alike in their pixels. Without pixels: neighbours with the very same box."""
        apart = (self.position[a] - self.position[b]).abs()
        in_one_video = (self._video[a] == self._video[b]) & (apart <= NEAR_FRAMES)
        look_alike = torch.from_numpy(np.bitwise_count(self._hash[a.numpy()] ^ self._hash[b.numpy()]) <= HASH_BITS)
        follow = (apart <= 1) & (iou >= VERY_SAME_PLACE)
        return in_one_video | torch.where(self.has_hash[a] & self.has_hash[b], look_alike, follow)
