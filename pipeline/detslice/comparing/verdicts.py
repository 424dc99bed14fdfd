"""The `comparisons` and `lost` tables."""

from typing import NamedTuple

import polars as pl
import torch

from detslice.comparing.findings import with_findings
from detslice.comparing.metrics import AP, FALSE_POSITIVES, Metrics
from detslice.comparing.pooled import Pooled
from detslice.explain.objects import spelled_targets
from detslice.model.catalog import Catalog
from detslice.model.rows import MATCHED_TARGETS
from detslice.model.slice_keys import SLICE_KEY
from detslice.model.tables import TABLES
from detslice.model.verdict import CompareOptions, NoBaseline, Verdict
from detslice.ops import tensors
from detslice.ops.segments import where
from detslice.slices.rows import Rows

VERDICTS = ("regressed", "improved", "no_change", "too_few")


class Compared(NamedTuple):
    """What a comparison needs of its baseline."""

    id: str | None  # None if it is only in memory
    rows: Rows
    slice_ap: pl.LazyFrame


def judge(
    evaluation: str | None, rows: Rows, slice_ap: pl.LazyFrame, baseline: Compared | NoBaseline, options: CompareOptions
) -> Verdict:
    """Hold an evaluation against its baseline. Raises `InputError` unless both are of the same labels."""
    if isinstance(baseline, NoBaseline):
        return Verdict.without_baseline(baseline)
    metrics = Metrics(Pooled(baseline.rows, rows), options)
    measured = _with_ap(metrics.measure().fill_nan(None), baseline.slice_ap, slice_ap)
    critical = metrics.test.critical_value()
    judged = _with_verdicts(measured, critical, metrics.pooled.catalog, options)
    order = (pl.col("verdict").cast(pl.Enum(VERDICTS)), "finding", ~pl.col("lead"), "index")
    comparisons = with_findings(judged, metrics, critical).sort(order)

    ids = {"baseline_id": pl.lit(baseline.id), "candidate_id": pl.lit(evaluation)}
    return Verdict(
        baseline.id,
        TABLES["comparisons"].conform(comparisons.with_columns(**ids)),
        TABLES["lost"].conform(_lost(metrics, comparisons, rows).with_columns(**ids)),
        set_aside=_set_aside(baseline.rows.catalog, rows.catalog),
    )


def _with_ap(measured: pl.DataFrame, baseline: pl.LazyFrame, candidate: pl.LazyFrame) -> pl.DataFrame:
    """Fill in each side's own AP, from its `slice_ap`."""
    for side, slice_ap in (("baseline", baseline), ("candidate", candidate)):
        ap = slice_ap.select(*SLICE_KEY, "ap").collect()
        measured = measured.join(ap, on=SLICE_KEY, how="left", maintain_order="left")
        value = pl.when(pl.col("metric") == AP).then("ap").otherwise(side)
        measured = measured.with_columns(value.alias(side)).drop("ap")
    return measured


def _with_verdicts(measured: pl.DataFrame, critical: float, catalog: Catalog, options: CompareOptions) -> pl.DataFrame:
    """A row has changed if |change| > critical x error, and |delta| >= min_drop on the metric's own scale."""
    delta, change, error = pl.col("candidate") - pl.col("baseline"), pl.col("change"), pl.col("error")
    lower_is_better = pl.col("metric") == FALSE_POSITIVES
    grid = catalog.score_thresholds
    scale = (
        pl.when(lower_is_better)
        .then(pl.col("targets") / len(catalog.images))
        .when((pl.col("metric") == "score") & (not catalog.facts.unit_scores))
        .then(grid[-1] - grid[0])
        .otherwise(1)
    )
    beyond_noise = (change.abs() > critical * error) & (error > 0) & (change * delta > 0)
    # N units cannot give a statistic above the root of N, whatever happens in them.
    testable = error.is_not_null() & (pl.col("units").sqrt() > critical)
    verdict = (
        pl.when(~testable)
        .then(pl.lit("too_few"))
        .when(beyond_noise, delta.abs() >= options.min_drop * scale)
        .then(pl.when((delta > 0) == lower_is_better).then(pl.lit("regressed")).otherwise(pl.lit("improved")))
        .otherwise(pl.lit("no_change"))
    )
    return measured.with_columns(
        delta=delta,
        delta_low=pl.when(testable).then(delta - critical * error),
        delta_high=pl.when(testable).then(delta + critical * error),
        verdict=verdict,
        statistic=pl.when(error > 0).then(change / error).when(error == 0).then(0),
        critical_value=critical,
        unit=pl.lit(catalog.unit),
        false_alarms=options.false_alarms,
        min_drop=options.min_drop,
    )


def _lost(metrics: Metrics, comparisons: pl.DataFrame, candidate: Rows) -> pl.DataFrame:
    """The targets that only the baseline found, or found at the operating score, each under its first finding."""
    gone = where((metrics.found[0] & ~metrics.found[1]) | (metrics.kept[0] & ~metrics.kept[1]))
    finding = torch.zeros_like(metrics.label)
    for lead in comparisons.filter("lead", verdict="regressed").reverse().iter_rows(named=True):
        inside = metrics.targets(metrics.slicer.patterns[lead["pattern"]])
        finding[inside & ((metrics.label == lead["label"]) | (lead["label"] < 0))] = lead["finding"]
    targets = spelled_targets(candidate.targets(*MATCHED_TARGETS, "size")[gone.numpy()], candidate.catalog)
    table = targets.hstack(tensors.frame(baseline_score=metrics.score[0, gone], finding=finding[gone]))
    table = table.with_columns(
        pl.col("finding").replace(0, None), pl.col("error").fill_null("low_score"), candidate_score="score"
    )
    return table.sort("finding", "baseline_score", "target", descending=[False, True, False], nulls_last=True)


def _set_aside(baseline: Catalog, candidate: Catalog) -> str:
    before, now = baseline.facts.rejected, candidate.facts.rejected
    if not before and not now:
        return ""
    return f"Invalid rows set aside: {before:,} of the baseline, {now:,} of the candidate."
