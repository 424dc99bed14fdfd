"""Results as plain sentences. The terminal, the UI, alerts and the report all use these."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.model.wording import count

METRIC_NAMES = {
    "recall": "recall at any score",
    "recall_at_score": "recall at the operating score",
    "iou": "mean IoU of found targets",
    "score": "mean score of found targets",
    "false_positives": "false positives per image",
    "ap": "AP",
}
ERROR_MEANINGS = {
    "classification": "right place, wrong class",
    "localization": "right class, loose box",
    "both": "wrong class and loose",
    "duplicate": "target already found",
    "background": "no target near",
    "missed": "no prediction near",
}
NOT_COVERED = (
    "The test covers the luck of the test images. It does not cover training-seed noise: "
    "a rerun of the same recipe is a different model, and can really be worse."
)


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"({low:.2f} to {high:.2f})"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def findings(comparisons: pl.DataFrame, verdict: str) -> list[dict[str, Any]]:
    """Each finding's lead row, with `folded`: the number of other slices in which it shows."""
    rows = comparisons.filter(verdict=verdict)
    return rows.with_columns(folded=pl.struct(SLICE_KEY).n_unique().over("finding") - 1).filter("lead").to_dicts()


def change(row: Mapping[str, Any]) -> str:
    """'recall at any score fell from 0.550 to 0.340'"""
    way = "fell" if row["delta"] < 0 else "rose"
    return f"{METRIC_NAMES[row['metric']]} {way} from {number(row['baseline'])} to {number(row['candidate'])}"


def evidence(row: Mapping[str, Any]) -> str:
    interval = f"change {row['delta']:+.3f}, between {row['delta_low']:+.3f} and {row['delta_high']:+.3f}"
    folded = f"; also shows in {count(row['folded'], 'overlapping slice')}" if row["folded"] else ""
    return f"{count(row['targets'], 'target')}; {interval}{folded}"


def finding(row: Mapping[str, Any]) -> str:
    return f"{slice_name(row)}: {change(row)} ({evidence(row)})"


def figures(row: Mapping[str, Any]) -> list[str]:
    """A comparison's row as cells: metric, baseline, candidate, and the change with its interval."""
    delta = "-" if row["delta"] is None else f"{row['delta']:+.3f}"
    interval = "" if row["delta_low"] is None else f" ({row['delta_low']:+.3f} to {row['delta_high']:+.3f})"
    return [METRIC_NAMES[row["metric"]], number(row["baseline"]), number(row["candidate"]), delta + interval]


def overall(comparisons: pl.DataFrame) -> list[list[str]]:
    """Those cells and the verdict, for all objects together."""
    rows = comparisons.filter(**dict.fromkeys(SLICE_KEY, ALL)).sort(pl.col("metric").cast(pl.Enum([*METRIC_NAMES])))
    return [[*figures(row), row["verdict"].replace("_", " ")] for row in rows.iter_rows(named=True)]


def headline(comparisons: pl.DataFrame) -> str:
    if (comparisons["verdict"] == "too_few").all():
        return "Too little data to tell"
    worse = len(findings(comparisons, "regressed"))
    better = len(findings(comparisons, "improved"))
    if worse and better:
        return f"{count(worse, 'regression')} and {count(better, 'improvement')}"
    if worse:
        return count(worse, "regression")
    if better:
        return f"No regression, and {count(better, 'improvement')}"
    return "No regression"


def method(comparisons: pl.DataFrame) -> str:
    """What was tested, and how strictly."""
    if comparisons.is_empty():
        return "There are no targets to compare on."
    first = comparisons.row(0, named=True)
    slices = comparisons.select(SLICE_KEY).n_unique()
    tested = comparisons.filter(pl.col("verdict") != "too_few").select(SLICE_KEY).n_unique()
    text = (
        f"Tested {count(tested, 'slice')}, paired by {first['unit']}, with a {first['false_alarms'] * 100:g}% chance "
        f"of any false alarm; changes under {first['min_drop']:g} are not reported."
    )
    if slices > tested:
        text += f" {count(slices - tested, 'slice')} had too few targets or {first['unit']}s."
    return text


def weakness(row: Mapping[str, Any]) -> str:
    return (
        f"recall {number(row['recall'], 2)} on {count(row['targets'], 'target')}, "
        f"against {number(row['enclosing_recall'], 2)} around it"
    )


def thresholds(table: pl.DataFrame) -> list[list[str]]:
    """Per class: its name, then each goal's threshold with the recall that it leaves."""
    cells: dict[str, list[str]] = {}
    for name, score, recall in table.select("class_name", "score_threshold", "recall").rows():
        cells.setdefault(name, [name]).append("-" if score is None else f"{score:.6g} ({recall:.2f})")
    return list(cells.values())
