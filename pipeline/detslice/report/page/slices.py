"""The answers behind the heat map and its details. Lists that have an entry per slice follow `slice_ap`."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import polars as pl

from detslice.model.slice_keys import ALL, SLICE_KEY, enclosure, slice_name
from detslice.query.subject import Shown, Subject
from detslice.slices.precision import precision_curves

Key = tuple[str, ...]  # the values of SLICE_KEY
Thresholds = tuple[float, float | None]  # IoU and score
Answer = dict[str, Any]

_CHANGE = ("baseline", "candidate", "delta", "verdict")


def _rounded(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.Float64).round(4))


def _columns(rows: pl.DataFrame) -> dict[str, list[Any]]:
    return _rounded(rows).to_dict(as_series=False)


def slice_list(subject: Subject) -> Answer:
    """Every slice, with all that depends on no threshold."""
    catalog, slices = subject.catalog, subject.evaluation.slice_ap
    classes = [ALL, *catalog.classes]
    patterns = slices.select(SLICE_KEY[1:]).unique(maintain_order=True).with_row_index("pattern")
    numbered = slices.join(patterns, on=SLICE_KEY[1:], maintain_order="left")
    label = pl.col("class_name").cast(pl.Enum(classes)).to_physical()
    changes = {}
    for (metric,), rows in subject.gate.verdict.comparisons.group_by("metric", maintain_order=True):
        in_order = slices.select(SLICE_KEY).join(rows, on=SLICE_KEY, how="left", maintain_order="left")
        changes[metric] = _columns(in_order.select(_CHANGE))
    return {
        "classes": classes,
        "patterns": [_pattern(pattern, subject) for pattern in patterns.drop("pattern").to_dicts()],
        "slices": _columns(numbered.select("pattern", "targets", "low_support", "ap", "ap50", "ap75", label=label)),
        "changes": changes,
    }


def _pattern(pattern: dict[str, str], subject: Subject) -> Answer:
    key = pattern | {"class_name": ALL}
    name = "" if set(key.values()) == {ALL} else slice_name(key)
    return {"key": pattern, "name": name, "enclosure": enclosure(pattern, subject.catalog)}


def counts(subject: Subject, ious: Sequence[float], scores: Sequence[float | None]) -> dict[Thresholds, Answer]:
    """The table `slices` has one row for each slice at each of those. A score of None is the operating score."""
    rows = subject.evaluation.scan("slices").filter(pl.col("iou_threshold").is_in(ious))
    at_operating = rows.filter("deployed", pl.lit(None in scores)).with_columns(
        score_threshold=pl.lit(None, pl.Float64)
    )
    on_the_grid = rows.filter(pl.col("score_threshold").is_in([score for score in scores if score is not None]))
    figures = ("tp", "fp", "fn", pl.col("precision", "recall", "f1").round(3))
    held = pl.concat([at_operating, on_the_grid]).select("iou_threshold", "score_threshold", *figures).collect()
    parts = held.partition_by("iou_threshold", "score_threshold", as_dict=True, include_key=False)
    nothing = held.drop("iou_threshold", "score_threshold").clear()
    return {at: parts.get(at, nothing).to_dict(as_series=False) for at in product(ious, scores)}


def details(subject: Subject, keys: Sequence[Key]) -> list[Answer]:
    """Each slice's AP with its interval, its errors, its changes, and its AP over the nights."""
    wanted = pl.LazyFrame(keys, dict.fromkeys(SLICE_KEY, pl.String), orient="row")

    def by_slice(table: pl.LazyFrame, *columns: str) -> Mapping[Key, list[Any]]:
        rows = table.join(wanted, on=SLICE_KEY, how="semi", maintain_order="left").select(*SLICE_KEY, *columns)
        return _rounded(rows.collect()).rows_by_key(SLICE_KEY, named=True)

    evaluation, comparisons = subject.evaluation, subject.gate.verdict.comparisons
    ap = by_slice(evaluation.scan("slice_ap"), "ap", "ap_low", "ap_high")
    errors = by_slice(evaluation.scan("errors"), "error", "count", "targets_missed", "ap_gain")
    changes = by_slice(comparisons.lazy(), "metric", *_CHANGE, "delta_low", "delta_high")
    trend = by_slice(subject.history("slice_ap"), "date", "ap") if subject.history else {}
    return [
        {
            "ap": next(iter(ap.get(key, [])), None),
            "errors": errors.get(key, []),
            "changes": changes.get(key, []),
            "trend": [(night["date"], night["ap"]) for night in trend.get(key, [])],
        }
        for key in keys
    ]


def curves(subject: Subject, keys: Sequence[Key], iou: float) -> list[Answer]:
    """Precision at each of 101 recall levels, for the candidate and for the baseline's latest run."""
    ours = _curves(subject.candidate, keys, iou)
    theirs = _curves(subject.baseline, keys, iou) if subject.baseline else {}
    return [{"candidate": ours.get(key), "baseline": theirs.get(key)} for key in keys]


def _curves(shown: Shown, keys: Sequence[Key], iou: float) -> dict[Key, list[float]]:
    """Of those slices that have targets in that evaluation."""
    if not shown.has_objects:
        return {}
    slicer = shown.slicer()
    patterns = {tuple(slicer.key(pattern).values()): pattern for pattern in slicer.patterns}
    rows = {name: row for row, name in enumerate([ALL, *slicer.catalog.classes])}
    known = [key for key in keys if key[0] in rows and key[1:] in patterns]
    needed = {rows[key[0]] for key in known}
    # One class can be loaded by itself, where the mean over all needs every block.
    blocks = [range(row - 1, row) for row in needed] if len(needed) <= 1 and 0 not in needed else slicer.rows.blocks
    found = precision_curves(slicer, {patterns[key[1:]] for key in known}, slicer.settings.ious.index(iou), blocks)
    each = {key: found[patterns[key[1:]]][rows[key[0]]] for key in known}
    return {key: curve.round(decimals=3).tolist() for key, curve in each.items() if not curve.isnan().any()}
