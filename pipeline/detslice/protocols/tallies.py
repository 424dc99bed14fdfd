"""Tallies as tensors: what a protocol makes of one shard, and all shards' together. See `model.figures`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.match.greedy import Claims
from detslice.match.scene import Scene
from detslice.model.catalog import Inventory
from detslice.model.figures import TALLIED_PAIRS, TALLIED_PREDICTIONS, Tally
from detslice.ops import blocks, memory, tensors
from detslice.ops.segments import totals, where
from detslice.slices.curves import false_ahead


class Ranked(NamedTuple):
    """The columns of TALLIED_PREDICTIONS, in rank order."""

    label: Tensor
    score: Tensor
    liable: Tensor
    spared: Tensor
    hit: Tensor

    @classmethod
    def of(cls, scene: Scene, liable: Sequence[Tensor], claims: Claims | None) -> "Ranked":
        """`liable` has one mask of the predictions per setup."""
        label = scene.predictions.label
        if claims is None:
            return cls(label, scene.score, as_bits(liable), torch.zeros_like(label), torch.zeros_like(label))
        # A prediction wins a lane at most once, so adding its lanes sets their bits.
        spared = totals(claims.prediction, len(label), claims.lanes)
        hit = totals(claims.prediction, len(label), claims.lanes * ~claims.ignored)
        return cls(label, scene.score, as_bits(liable), spared, hit)

    def curves(self, setup: int) -> tuple[Tensor, Tensor]:
        """For a protocol with one IoU threshold: each true positive's class, and the false positives ahead of it."""
        hits = where(bit(self.hit, setup))
        false = bit(self.liable, setup) & ~bit(self.spared, setup)
        return self.label[hits], false_ahead(self.label, false, hits)


def as_bits(masks: Sequence[Tensor]) -> Tensor:
    """Up to seven masks [N] as int8 [N], the first in the lowest bit."""
    bits = torch.zeros_like(masks[0], dtype=torch.int8)
    for position, mask in enumerate(masks):
        bits.add_(mask.view(torch.int8), alpha=1 << position)
    return bits


def bit(bits: Tensor, position: int) -> Tensor:
    return (bits & (1 << position)).bool()


@dataclass(frozen=True)
class Matched:
    """One shard, as a protocol matched it."""

    ranked: Ranked
    counts: dict[str, Tensor]  # each has one entry per class, or one in all
    cap: int | None = None
    pairs: dict[str, Tensor] = field(default_factory=dict)

    def as_tally(self, protocol: str) -> Tally:
        return Tally(
            protocol=protocol,
            cap=self.cap,
            counts={name: values.reshape(-1).tolist() for name, values in self.counts.items()},
            predictions=tensors.frame(**self.ranked._asdict()).lazy(),
            pairs=(tensors.frame(**self.pairs) if self.pairs else TALLIED_PAIRS.to_frame()).lazy(),
        )


class Tallies:
    """All shards of an evaluation."""

    def __init__(self, parts: Sequence[Tally], inventory: Inventory) -> None:
        self._parts, self.inventory = parts, inventory
        self.classes, self.cap = len(inventory.classes), parts[0].cap
        self.counts = {
            name: torch.tensor([part.counts[name] for part in parts], dtype=torch.int64).sum(0)
            for name in parts[0].counts
        }

    def blocks(self) -> Iterator[tuple[Ranked, Tensor]]:
        """A few classes at a time: their predictions, and a mask of those classes."""
        shards, per_class = [part.predictions for part in self._parts], self.inventory.facts.predictions
        for classes in blocks.class_blocks(per_class):
            memory.release(sum(per_class[classes.start : classes.stop]))
            own = pl.concat(shards) if len(classes) == self.classes else blocks.of_classes(shards, classes)
            rows = own.collect().rechunk() if len(shards) == 1 else blocks.ranked(own)
            in_block = torch.zeros(self.classes, dtype=torch.bool)
            in_block[classes.start : classes.stop] = True
            yield Ranked(*(tensors.as_it_is(rows[name]) for name in TALLIED_PREDICTIONS)), in_block

    def pairs(self) -> dict[str, Tensor]:
        """The columns of TALLIED_PAIRS."""
        rows = pl.concat(part.pairs for part in self._parts).collect().rechunk()
        return {column.name: tensors.as_it_is(column) for column in rows}
