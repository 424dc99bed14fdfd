"""Numbers as named ranges."""

from itertools import pairwise

import polars as pl


def bin_names(edges: list[float]) -> list[str]:
    """'< 10', '10 to 20', '>= 20'."""
    return [f"< {edges[0]:g}", *(f"{a:g} to {b:g}" for a, b in pairwise(edges)), f">= {edges[-1]:g}"]


def binned(numbers: pl.Series, edges: list[float]) -> pl.Series:
    """A value on an edge belongs to the upper bin."""
    position = pl.sum_horizontal((pl.first() >= edge for edge in edges), ignore_nulls=False)
    positions = numbers.fill_nan(None).to_frame().select(position).to_series()
    return pl.Series(numbers.name, bin_names(edges)).gather(positions).fill_null("unknown")
