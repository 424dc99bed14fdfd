"""Match the images shard by shard, and merge the shards into `targets` and `predictions`."""

import math
from collections.abc import Iterator
from itertools import pairwise

import polars as pl
import torch

from detslice.model import progress
from detslice.model.paths import Location
from detslice.ops import tensors
from detslice.ops.ranking import ranking
from detslice.outcomes import public
from detslice.outcomes.rows import class_blocks
from detslice.outcomes.shard import Shard
from detslice.steps.inputs import prediction_batches, validate_inputs
from detslice.steps.workspace import Workspace
from detslice.store.folder import scan_files

SHARD_BOXES = 1_500_000  # about 1 GB while it is matched. A step has a fixed cost, so shards are large.
MERGE_ROWS = 1_000_000
OBJECT_TABLES = ("targets", "predictions")


def is_matched(space: Workspace) -> bool:
    return space.has("images", "rejected", *OBJECT_TABLES)


def plan(space: Workspace) -> list[range]:
    """Runs of images with about equal numbers of boxes. Empty when nothing is left to match."""
    if is_matched(space):
        return []
    validate_inputs(space)
    boxes = scan_files([space.work / "valid" / "boxes-per-image.parquet"]).collect()["boxes"]
    running = tensors.tensor(boxes + 1).cumsum(0)
    count = min(space.request.shards or math.ceil(int(running[-1]) / SHARD_BOXES), len(running))
    cuts = torch.searchsorted(running, running[-1] * torch.arange(1, count) // count, right=True)
    return [range(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(running)}))]


def _file(space: Workspace, images: range, table: str) -> Location:
    return space.work / "shards" / f"{table}-{images.start}-{images.stop}.parquet"


def match_shard(space: Workspace, images: range) -> bool:
    """Returns false if the shard was already done."""
    if is_matched(space) or all(_file(space, images, table).exists() for table in OBJECT_TABLES):
        return False
    batches = prediction_batches(space)
    progress.log.info(
        "Matching images %s to %s of %s",
        *(f"{n:,}" for n in (images.start + 1, images.stop, len(space.catalog.images))),
    )
    own = pl.col("image").is_between(images.start, images.stop - 1)
    targets, predictions = (
        scan_files(files).filter(own).collect().rechunk()
        for files in ([space.work / "valid" / "targets.parquet"], batches)
    )
    shard = Shard(space.catalog, targets, predictions, tensors.pick_device(space.request.device))
    space.write_work(_file(space, images, "targets"), public.targets_table(shard))
    space.write_work(_file(space, images, "predictions"), shard.all_predictions(*public.PREDICTION_COLUMNS))
    return True


def gather(space: Workspace) -> int:
    """See that every planned shard is there, and return how many had to be matched here.

    The plan decides, not the steps that ran: re-executing an interrupted run drops the shards that never started.
    """
    return sum(match_shard(space, images) for images in plan(space))


def merge(space: Workspace, table: str) -> None:
    """Publish one of OBJECT_TABLES, in an order that does not depend on the shards."""
    if space.has(table):
        return
    gather(space)
    progress.log.info("Writing %s", table)
    shards = scan_files([_file(space, images, table) for images in plan(space)])
    space.publish(table, _targets(shards) if table == "targets" else _predictions(space, shards))


def _targets(shards: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, shards.select(pl.len()).collect().item() or 1, MERGE_ROWS):
        yield shards.filter(pl.col("target").is_between(start, start + MERGE_ROWS - 1)).sort("target").collect()


def _predictions(space: Workspace, shards: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """An external merge. Shards are in rank order, so each piece reads only its own row groups of each."""
    counts, score = space.catalog.facts.predictions, pl.col("score")
    for classes in class_blocks(counts, MERGE_ROWS):
        rows = shards.filter(pl.col("label").is_between(classes.start, classes.stop - 1))
        edges: list[float] = []
        if (pieces := math.ceil(sum(counts[classes.start : classes.stop]) / MERGE_ROWS)) > 1:  # one large class
            sample = rows.select(score).collect().to_series().gather_every(1 + MERGE_ROWS // 1000).sort()
            edges = sorted({sample[len(sample) * piece // pieces] for piece in range(1, pieces)}, reverse=True)
        for high, low in pairwise([math.inf, *edges, -math.inf]):
            piece = rows.filter(score >= low, score < high).collect().rechunk()
            order = ranking(*(tensors.tensor(piece[name]) for name in ("image", "label", "score")))
            yield public.predictions_table(piece[order.numpy()], space.catalog)
