"""One cause shows in many overlapping slices. Lead with the one that shows it best, and fold the rest under it.

Each row of one verdict starts with all of its change `left` to explain. A row's evidence is |left| / error. Of the
rows of one metric that have nearly the most, the one with the highest left² * items leads a finding. Its slice's change
is taken to be spread evenly over its items, so in each metric it explains this much of a row with which it has
`common` items:

    a mean over targets         the lead slice's change * common / the row's items
    false positives per image   the lead slice's change * common / the lead slice's items

That is taken off `left`. A row that has items in common folds under the lead if less than half of its change is
left, or if what is left is within the noise. AP is no sum over items, so there any overlap is enough. The other
metrics of the lead's own slice always fold. The rows that remain choose the next lead.
"""

from typing import Any

import polars as pl

from detslice.comparing.metrics import AP, FALSE_POSITIVES, Metrics
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.ops.segments import totals
from detslice.slices.patterns import with_total

NEARLY_AS_STRONG = 0.85

Row = dict[str, Any]  # of the comparison, where `label` is -1 for class `all` and `pattern` is a position


def with_findings(table: pl.DataFrame, metrics: Metrics) -> pl.DataFrame:
    """Add `finding`, which numbers the causes of each verdict from 1, and `lead`."""
    table = table.with_row_index()
    folded = _fold(table, "regressed", metrics) + _fold(table, "improved", metrics)
    findings = pl.DataFrame(folded, {"index": pl.UInt32, "finding": pl.Int64, "lead": pl.Boolean}, orient="row")
    return table.join(findings, on="index", how="left").with_columns(pl.col("lead").fill_null(False))


def _fold(table: pl.DataFrame, verdict: str, metrics: Metrics) -> list[tuple[int, int, bool]]:
    """For each row of that verdict: its index, its finding, and whether it leads."""
    dimensions_named = pl.sum_horizontal(pl.col(SLICE_KEY[1:]) != ALL)
    rows = table.filter(verdict=verdict).with_columns(left="change", named=dimensions_named).to_dicts()
    folded = []
    finding = 0
    while rows:
        finding += 1
        lead = _lead(rows)
        cause = _Cause(lead, table, rows, metrics)
        remaining = []
        for row in rows:
            common = cause.common_items(row)
            row["left"] -= cause.explains(row, common)
            if _same_slice(row, lead) or (common and _is_explained(row)):
                folded.append((row["index"], finding, row is lead))
            else:
                remaining.append(row)
        rows = remaining
    return folded


class _Cause:
    """The lead's slice, as an explanation of the other rows."""

    def __init__(self, lead: Row, table: pl.DataFrame, unfolded: list[Row], metrics: Metrics) -> None:
        self._lead = lead
        self._metrics = metrics
        self._patterns = metrics.slicer.patterns
        self._common: dict[tuple[str, int], list[int]] = {}
        # Per metric, the slice's items and its change; or what is left of that, if its row is not folded yet.
        own = table.filter(label=lead["label"], pattern=lead["pattern"]).to_dicts()
        self._items: dict[str, int] = {row["metric"]: row["items"] for row in own}
        self._change: dict[str, float | None] = {row["metric"]: row["change"] for row in own}
        self._change |= {row["metric"]: row["left"] for row in unfolded if _same_slice(row, lead)}

    def common_items(self, row: Row) -> int:
        """How many items of the row's metric lie both in its slice and in the lead's."""
        key = (row["metric"], row["pattern"])
        if key not in self._common:
            self._common[key] = self._common_per_class(*key)
        label: int = row["label"]
        return self._common[key][1 + label]

    def _common_per_class(self, metric: str, pattern: int) -> list[int]:
        label, in_pattern = self._metrics.members(metric, self._patterns[pattern])
        _, in_lead = self._metrics.members(metric, self._patterns[self._lead["pattern"]])
        common = in_pattern & in_lead
        if self._lead["label"] >= 0:
            common &= label == self._lead["label"]
        return with_total(totals(label[common], self._metrics.slicer.classes)).tolist()

    def explains(self, row: Row, common: int) -> float:
        """The part of the row's change that comes from those common items."""
        metric = row["metric"]
        change = self._change.get(metric)
        if not common or change is None:
            return 0.0
        items: int = self._items[metric] if metric == FALSE_POSITIVES else row["items"]
        return change * common / items


def _lead(rows: list[Row]) -> Row:
    """A slice that holds the cause and much else has about the same evidence, since the rest of it has not changed."""
    strongest = max(rows, key=_strength)
    if strongest["metric"] == FALSE_POSITIVES:  # a sum, which the rest does not dilute
        return strongest
    least = NEARLY_AS_STRONG * _evidence(strongest)
    rivals = [row for row in rows if row["metric"] == strongest["metric"] and _evidence(row) >= least]
    return max(rivals, key=lambda row: (round(row["left"] ** 2 * row["items"], 9), _strength(row)))


def _strength(row: Row) -> tuple[float, ...]:
    """On equal evidence, the smaller slice; between slices that are the same, the plainer name, with its class."""
    return round(_evidence(row), 6), -row["items"], -row["named"], row["label"], -row["index"]


def _is_explained(row: Row) -> bool:
    return bool(row["metric"] == AP or row["left"] / row["change"] < 0.5 or _evidence(row) <= row["critical_value"])


def _evidence(row: Row) -> float:
    return float(abs(row["left"]) / row["error"])


def _same_slice(a: Row, b: Row) -> bool:
    return bool(a["label"] == b["label"] and a["pattern"] == b["pattern"])
