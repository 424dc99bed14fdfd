"""A shard: a run of images with all their rows. Images never share a match, so shards are independent."""

import math
from functools import cached_property
from itertools import pairwise

import polars as pl
import torch
from torch import Tensor

from detslice.geometry import GEOMETRIES
from detslice.match.scene import Scene
from detslice.model.rows import ValidRows
from detslice.ops import tensors
from detslice.ops.ranking import ranking

SHARD_BOXES = 1_500_000  # about 1 GB while it is matched. A step has a fixed cost, so shards are large.


def plan_shards(rows: ValidRows, wanted: int | None) -> list[range]:
    """Runs of images with about equal numbers of boxes: as many as wanted, or else as their size calls for."""
    running = tensors.tensor(rows.boxes_per_image + 1).cumsum(0)
    shards = min(wanted or math.ceil(int(running[-1]) / SHARD_BOXES), len(running))
    cuts = torch.searchsorted(running, running[-1] * torch.arange(1, shards) // shards, right=True)
    return [range(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(running)}))]


class Shard:
    def __init__(self, rows: ValidRows, images: range, device: torch.device) -> None:
        self.rows, self.inventory, self.images, self.device = rows, rows.inventory, images, device
        self.targets, self._unranked = self._own(rows.targets), self._own(rows.predictions)
        self._ranked: dict[str, pl.Series] = {}

    def _own(self, rows: pl.LazyFrame) -> pl.DataFrame:
        if len(self.images) < len(self.inventory.images):
            rows = rows.filter(pl.col("image").is_between(self.images.start, self.images.stop - 1))
        return rows.collect().rechunk()

    @property
    def size(self) -> int:
        """The number of predictions."""
        return len(self._unranked)

    def predictions(self, *columns: str) -> pl.DataFrame:
        """In rank order. A column is put in that order when it is first asked for."""
        if fresh := [name for name in columns if name not in self._ranked]:
            self._ranked |= self._unranked.select(fresh)[self._order].to_dict()
        return pl.DataFrame([self._ranked[name] for name in columns])

    def on_device(self, column: pl.Series) -> Tensor:
        return tensors.tensor(column).to(self.device)

    @cached_property
    def _order(self) -> pl.Series:
        keys = (self.on_device(self._unranked[name]) for name in ("image", "label", "score"))
        return tensors.frame(row=ranking(*keys))["row"].cast(pl.UInt32)

    @cached_property
    def scene(self) -> Scene:
        facts = self.inventory.facts
        geometry = GEOMETRIES[facts.shape]
        ranked = self.predictions(*geometry.COLUMNS, "score")
        return Scene(
            predictions=geometry.from_rows(ranked, facts, self.device),
            score=self.on_device(ranked["score"]),
            targets=geometry.from_rows(self.targets, facts, self.device),
            kind=self.on_device(self.targets["kind"]),
            classes=len(self.inventory.classes),
        )
