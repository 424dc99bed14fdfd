"""Work on predictions a few classes at a time, and merge the rankings of image shards."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import polars as pl

from detslice.ops import tensors
from detslice.ops.ranking import ranking_in_turn

BLOCK_ROWS = 4_000_000  # predictions in memory at a time, unless one class alone has more


def class_blocks(counts: Sequence[int], most: int | None = None) -> list[range]:
    """Runs of classes with at most `most` predictions together, or of one class. There is always at least one."""
    blocks, start, size = [], 0, 0
    for label, rows in enumerate(counts):
        if size and size + rows > (most or BLOCK_ROWS):
            blocks.append(range(start, label))
            start, size = label, 0
        size += rows
    return [*blocks, range(start, len(counts))]


def of_classes(shards: Sequence[pl.LazyFrame], classes: range) -> pl.LazyFrame:
    return pl.concat(shards).filter(pl.col("label").is_between(classes.start, classes.stop - 1))


def ranked(rows: pl.LazyFrame) -> pl.DataFrame:
    """The rows of several shards in one rank order. Each shard is in rank order, and they follow their images."""
    together = rows.collect().rechunk()
    order = ranking_in_turn(tensors.tensor(together["label"]), tensors.tensor(together["score"]))
    return together[order.numpy()]


def ranked_pieces(shards: Sequence[pl.LazyFrame], counts: Sequence[int], most: int) -> Iterator[pl.DataFrame]:
    """The same in pieces of about `most` rows: an external merge. Each piece reads only its own part of each shard."""
    score = pl.col("score")
    for classes in class_blocks(counts, most):
        rows = of_classes(shards, classes)
        edges = _score_edges(rows, math.ceil(sum(counts[classes.start : classes.stop]) / most), most)
        for high, low in pairwise([math.inf, *edges, -math.inf]):
            yield ranked(rows.filter(score >= low, score < high))


def _score_edges(rows: pl.LazyFrame, pieces: int, most: int) -> list[float]:
    """Falling scores that cut one large class into that many pieces, judged from a sample."""
    if pieces <= 1:
        return []
    sample = rows.select("score").collect().to_series().gather_every(1 + most // 1000).sort()
    return sorted({sample[len(sample) * piece // pieces] for piece in range(1, pieces)}, reverse=True)
