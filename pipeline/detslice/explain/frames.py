"""Fold the suspects that show one mistake again and again, in near-identical frames."""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from detslice.model.catalog import Catalog
from detslice.ops import tensors
from detslice.ops.pairs import Pairs, overlapping
from detslice.ops.segments import where

SAME_PLACE, VERY_SAME_PLACE = 0.7, 0.85  # IoU
HASH_BITS = 6  # of 64, in which near-identical images may differ
NEAR_FRAMES = 30  # in one video, about a second


def leads(places: pl.DataFrame, catalog: Catalog, pixels: pl.LazyFrame) -> pl.Series:
    """For each row, the position of the first that it is linked to, directly or through others.

    `places` has `image`, a box, and `kind`: a number that two rows share if they suspect the same of the same class.
    """
    frames = _Frames(places["image"], catalog, pixels)
    boxes = tensors.boxes(places.with_columns(image="kind", label="kind"))
    links = [pairs.take(where(frames.are_alike(pairs))) for pairs in overlapping(boxes, boxes, SAME_PLACE)]
    lead, before = torch.arange(len(places)), None
    while before is None or not lead.equal(before):
        before = lead.clone()
        for pairs in links:
            lead.scatter_reduce_(0, before[pairs.a], before[pairs.b], "amin")
        lead = lead[lead]
    return tensors.frame(lead=lead).to_series()


class _Frames:
    """The images of some rows."""

    def __init__(self, image: pl.Series, catalog: Catalog, pixels: pl.LazyFrame) -> None:
        of_images = pixels.filter(pl.col("target").is_null()).select("image_hash", id="image_id").collect()
        hashes = catalog.images.join(of_images, on="id", how="left", maintain_order="left")["image_hash"].gather(image)
        self._hash = hashes.fill_null(0).to_numpy().view(np.uint64)
        self._has_hash = tensors.tensor(hashes.is_not_null())
        self._video = tensors.tensor(catalog.videos().gather(image))
        self._position = tensors.tensor(image)

    def are_alike(self, pairs: Pairs) -> Tensor:
        """Near each other in one video, or alike in their pixels. Without pixels: neighbours with the very same box."""
        a, b = pairs.a, pairs.b
        apart = (self._position[a] - self._position[b]).abs()
        in_one_video = (self._video[a] == self._video[b]) & (apart <= NEAR_FRAMES)
        look_alike = torch.from_numpy(np.bitwise_count(self._hash[a.numpy()] ^ self._hash[b.numpy()]) <= HASH_BITS)
        follow = (apart <= 1) & (pairs.overlap >= VERY_SAME_PLACE)
        return in_one_video | torch.where(self._has_hash[a] & self._has_hash[b], look_alike, follow)
