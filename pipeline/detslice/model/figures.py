"""The official figures, and what one image shard contributes to them.

A protocol may match in several *setups* at once, such as COCO's four size ranges or KITTI's three difficulties.
A *lane* is one setup at one IoU threshold. Sets of setups and of lanes are the bits of a whole number.
"""

from dataclasses import dataclass

import polars as pl

TALLIED_PREDICTIONS = pl.Schema(
    {
        "label": pl.Int64(),
        "score": pl.Float64(),
        "liable": pl.Int8(),  # the setups in which it is a false positive, unless it is spared
        "spared": pl.Int64(),  # the lanes in which it claimed a row of the labels
        "hit": pl.Int64(),  # those of them in which that row counts, so that it is a true positive
    }
)
TALLIED_PAIRS = pl.Schema(
    {
        "prediction": pl.Int64(),
        "label": pl.Int64(),
        "score": pl.Float64(),
        "target": pl.Int64(),
        "target_label": pl.Int64(),
        "overlap": pl.Float64(),
        "counted": pl.Int8(),  # the setups in which the target counts
        "short": pl.Int8(),  # those for which the prediction is too short
        "liable": pl.Int8(),
    }
)


@dataclass(frozen=True)
class Tally:
    """One shard, matched by a protocol's rules."""

    protocol: str
    cap: int | None  # the most predictions that the protocol keeps
    counts: dict[str, list[int]]  # whatever adds up over the shards, such as the targets per class
    predictions: pl.LazyFrame  # TALLIED_PREDICTIONS, in rank order
    pairs: pl.LazyFrame  # TALLIED_PAIRS; only KITTI has any


@dataclass(frozen=True)
class OfficialFigures:
    rows: pl.DataFrame  # the table `summary`
    notes: list[str]  # on anything that the protocol cut
