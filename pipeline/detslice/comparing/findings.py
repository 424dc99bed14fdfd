"""One cause shows in many overlapping slices. Lead with the one that shows it best, and fold the rest under it."""

from typing import Any

import polars as pl
import torch

from detslice.comparing.metrics import AP, FALSE_POSITIVES, Metrics
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.ops.segments import totals
from detslice.slices.patterns import with_total


def with_findings(table: pl.DataFrame, metrics: Metrics, critical: float) -> pl.DataFrame:
    """Add `finding`, which numbers the causes of each verdict from 1, and `lead`."""
    table = table.with_row_index()
    folded = [entry for v in ("regressed", "improved") for entry in _fold(table, v, metrics, critical)]
    findings = pl.DataFrame(folded, {"index": pl.UInt32, "finding": pl.Int64, "lead": pl.Boolean}, orient="row")
    return table.join(findings, on="index", how="left").with_columns(pl.col("lead").fill_null(False))


def _fold(table: pl.DataFrame, verdict: str, metrics: Metrics, critical: float) -> list[tuple[int, int, bool]]:
    """Stepwise: take the strongest row, subtract what its slice's change accounts for, and go on with what is left."""
    named = pl.sum_horizontal(pl.col(SLICE_KEY[1:]) != ALL)
    rows = table.filter(verdict=verdict).with_columns(left="change", named=named).to_dicts()
    patterns, folded, finding = metrics.slicer.patterns, [], 0
    while rows:
        # On equal evidence, the smaller slice; between slices that are the same, the plainer name, with its class.
        lead = max(rows, key=lambda r: (round(_evidence(r), 6), -r["items"], -r["named"], r["label"], -r["index"]))
        finding += 1
        own = table.filter(label=lead["label"], pattern=lead["pattern"]).to_dicts()
        latest = {row["metric"]: row for row in own} | {r["metric"]: r for r in rows if _same_slice(r, lead)}
        changes = {metric: (row.get("left", row["change"]), row["items"]) for metric, row in latest.items()}
        shared: dict[tuple[str, int], list[int]] = {}
        remaining = []
        for row in rows:
            metric = row["metric"]
            if (key := (metric, row["pattern"])) not in shared:
                label, ours = metrics.members(metric, patterns[row["pattern"]])
                theirs = metrics.members(metric, patterns[lead["pattern"]])[1]
                in_class = torch.ones_like(ours) if lead["label"] < 0 else label == lead["label"]
                shared[key] = with_total(totals(label[ours & theirs & in_class], metrics.slicer.classes)).tolist()
            common = shared[key][row["label"] + 1]
            change, items = changes.get(metric, (None, 0))
            if common and change is not None:
                row["left"] -= change * common / (items if metric == FALSE_POSITIVES else row["items"])
            explained = metric == AP or row["left"] / row["change"] < 0.5 or _evidence(row) <= critical
            if _same_slice(row, lead) or (common and explained):
                folded.append((row["index"], finding, row is lead))
            else:
                remaining.append(row)
        rows = remaining
    return folded


def _evidence(row: dict[str, Any]) -> float:
    return float(abs(row["left"]) / row["error"])


def _same_slice(a: dict[str, Any], b: dict[str, Any]) -> bool:
    return bool(a["label"] == b["label"] and a["pattern"] == b["pattern"])
