"""Rows that only repeat a plainer one, as `occlusion = unknown` does where no occlusion is labelled."""

from collections.abc import Iterator

import polars as pl

from detslice.comparing.metrics import AP, FALSE_POSITIVES
from detslice.model.catalog import Scope
from detslice.slices.patterns import Pattern, Slicer


def without_repeats(table: pl.DataFrame, slicer: Slicer) -> pl.DataFrame:
    """A slice lies within each that has one dimension fewer, so it repeats that one if it has as many targets."""
    number = {pattern: position for position, pattern in enumerate(slicer.patterns)}
    links = [
        (position, number[parent], same_false_positives)
        for pattern, position in number.items()
        for parent, same_false_positives in _parents(pattern, slicer)
        if parent in number
    ]
    schema = {"pattern": table.schema["pattern"], "parent": table.schema["pattern"], "same_false": pl.Boolean()}
    key = ["pattern", "label", "metric"]
    parents = table.select("label", "metric", "targets", parent="pattern")
    repeats = (
        table.select(*key, "targets")
        .join(pl.DataFrame(links, schema, orient="row"), on="pattern")
        .join(parents, on=["parent", "label", "metric", "targets"])
        .filter(pl.col("same_false") | ~pl.col("metric").is_in([AP, FALSE_POSITIVES]))
    )
    return table.join(repeats, on=key, how="anti", maintain_order="left")


def _parents(pattern: Pattern, slicer: Slicer) -> Iterator[tuple[Pattern, bool]]:
    """Each pattern with one dimension fewer, and whether it has the same false positives."""
    if pattern.size is not None:
        yield pattern._replace(size=None), slicer.catalog.sizes[pattern.size] == "unknown"
    if pattern.occlusion is not None:
        yield pattern._replace(occlusion=None), True
    for condition in pattern.conditions:
        about = slicer.properties[condition[0]]
        others = tuple(each for each in pattern.conditions if each != condition)
        yield pattern._replace(conditions=others), about.scope == Scope.TARGET or len(about.values) == 1
