"""Numbers as named ranges."""

import math
from itertools import pairwise

import polars as pl


def bin_names(edges: list[float]) -> list[str]:
    """'< 10', '10 to 20', '>= 20'. Edges are never rounded, so no two names are alike."""
    is_exact_in_short = all(float(f"{edge:g}") == edge for edge in edges)
    words = [f"{edge:g}" if is_exact_in_short else repr(float(edge)).removesuffix(".0") for edge in edges]
    return [f"< {words[0]}", *(f"{low} to {high}" for low, high in pairwise(words)), f">= {words[-1]}"]


def binned(numbers: pl.Series, edges: list[float]) -> pl.Series:
    """A value on an edge belongs to the upper bin."""
    position = pl.sum_horizontal((pl.first() >= edge for edge in edges), ignore_nulls=False)
    positions = numbers.fill_nan(None).to_frame().select(position).to_series()
    return pl.Series(numbers.name, bin_names(edges)).gather(positions).fill_null("unknown")


def quartile_edges(numbers: pl.Series) -> list[float]:
    """Round edges near the quartiles, with values on both sides of each. There are none if all values are equal."""
    finite = numbers.filter(numbers.is_finite()).sort()
    if finite.n_unique() < 2:
        return []
    quartiles = [finite[len(finite) * quarter // 4] for quarter in (1, 2, 3)]
    spread = (quartiles[-1] - quartiles[0]) or (finite[-1] - finite[0])
    digits = 1 - math.floor(math.log10(min(spread, 1e300)))
    edges = sorted({edge for quartile in quartiles if finite[0] < (edge := round(quartile, digits)) <= finite[-1]})
    above = finite.filter(finite > finite[0])  # where most values are the lowest, such as 0
    middle = above[len(above) // 2]
    return edges or [rounded if finite[0] < (rounded := round(middle, digits)) <= finite[-1] else middle]
