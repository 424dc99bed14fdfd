"""Ids as text, and the looser spellings under which two files' ids are the same."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

# What a row's image or class turns into, where it is not a position in the catalog.
LEFT_OUT, UNKNOWN = -2, -3


def plain_number(key: pl.Series) -> pl.Series:
    """'0007' and '7.0' as '7'. Other text stays."""
    return key.str.replace(r"^0*(\d+)(?:\.0*)?$", "${1}")


def natural_order(keys: pl.Series) -> pl.Series:
    """The order of the keys as numbers, if all are; else as text."""
    for dtype in (pl.Int128, pl.Float64):
        numbers = keys.cast(dtype, strict=False)
        if not numbers.has_nulls():
            if numbers.is_sorted() and numbers.n_unique() == len(numbers):
                return pl.int_range(len(keys), eager=True)
            return pl.DataFrame({"n": numbers, "key": keys}).select(pl.arg_sort_by("n", "key")).to_series()
    return keys.arg_sort()


def used_keys(batches: Iterable[pa.Table]) -> tuple[pl.Series, pl.Series]:
    """The distinct image keys and labels of a reading."""
    seen = {"image": pl.Series(dtype=pl.String), "label": pl.Series(dtype=pl.String)}
    for batch in batches:
        for name, keys in seen.items():
            parts = [pl.Series(chunk.dictionary) for chunk in batch[name].chunks]
            seen[name] = pl.concat([keys, *parts]).unique(maintain_order=True)
    return seen["image"].drop_nulls(), seen["label"].drop_nulls()


def index_in(keys: pl.Series, among: pl.Series) -> pl.Series:
    """Each key's first position, or null."""
    return pl.Series(pc.index_in(keys.to_arrow(), among.to_arrow(), skip_nulls=True))


def coded(column: pa.ChunkedArray, codes: pl.DataFrame) -> pl.Series:
    """Look a KEY column up in `codes` (key, code). Anything else is UNKNOWN."""
    keys = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    position = pc.index_in(keys.dictionary, codes["key"].to_arrow())
    table = np.append(pc.take(codes["code"].to_arrow(), position).fill_null(UNKNOWN).to_numpy(), UNKNOWN)
    indices = keys.indices.fill_null(len(table) - 1) if keys.null_count else keys.indices
    return pl.Series(table.take(indices.to_numpy()))
