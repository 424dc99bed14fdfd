"""The `comparisons` and `lost` tables."""

from functools import cached_property
from typing import Any

import polars as pl
import torch

from detslice.comparing.findings import with_findings
from detslice.comparing.metrics import AP, FALSE_POSITIVES, Metrics
from detslice.comparing.pooled import Pooled
from detslice.model.errors import InputError
from detslice.model.settings import Checks
from detslice.model.slice_keys import SLICE_KEY
from detslice.model.tables import TABLES
from detslice.ops import tensors
from detslice.ops.segments import where
from detslice.result import Result

VERDICTS = ("regressed", "improved", "no_change", "too_few")


class Comparison:
    """Raises `InputError` unless both evaluations are of the same labels."""

    def __init__(self, baseline: Result, candidate: Result, checks: Checks) -> None:
        if not isinstance(baseline, Result) or not isinstance(candidate, Result):
            raise InputError("Compare two results of detslice.evaluate or detslice.load.")
        self.baseline, self.candidate, self.checks = baseline, candidate, checks
        self.metrics = Metrics(Pooled(baseline.rows, candidate.rows), checks)
        self._ids = {"baseline_id": pl.lit(baseline.id), "candidate_id": pl.lit(candidate.id)}

    @cached_property
    def _judged(self) -> pl.DataFrame:
        table = self.metrics.measure().fill_nan(None)
        is_ap = pl.col("metric") == AP
        for name, result in (("baseline", self.baseline), ("candidate", self.candidate)):
            ap = result.slice_ap.select(*SLICE_KEY, "ap")
            table = table.join(ap, on=SLICE_KEY, how="left", maintain_order="left")
            table = table.with_columns(pl.when(is_ap).then("ap").otherwise(name).alias(name)).drop("ap")

        critical, catalog = self.metrics.test.critical_value(), self.metrics.pooled.catalog
        delta, change, error = pl.col("candidate") - pl.col("baseline"), pl.col("change"), pl.col("error")
        counts_errors = pl.col("metric") == FALSE_POSITIVES
        grid = catalog.facts.score_thresholds
        scale = (
            pl.when(counts_errors)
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
            .when(beyond_noise, delta.abs() >= self.checks.min_drop * scale)
            .then(pl.when((delta > 0) == counts_errors).then(pl.lit("regressed")).otherwise(pl.lit("improved")))
            .otherwise(pl.lit("no_change"))
        )
        table = table.with_columns(
            **self._ids,
            delta=delta,
            delta_low=pl.when(testable).then(delta - critical * error),
            delta_high=pl.when(testable).then(delta + critical * error),
            verdict=verdict,
            statistic=pl.when(error > 0).then(change / error).when(error == 0).then(0),
            critical_value=critical,
            unit=pl.lit(catalog.unit),
            false_alarms=self.checks.false_alarms,
            min_drop=self.checks.min_drop,
        )
        order = (pl.col("verdict").cast(pl.Enum(VERDICTS)), "finding", ~pl.col("lead"), "index")
        return with_findings(table, self.metrics, critical).sort(order)

    @property
    def verdicts(self) -> pl.DataFrame:
        return TABLES["comparisons"].conform(self._judged)

    @property
    def lost(self) -> pl.DataFrame:
        metrics = self.metrics
        gone = (metrics.found[0] & ~metrics.found[1]) | (metrics.kept[0] & ~metrics.kept[1])
        finding = torch.zeros_like(metrics.label)
        for lead in self._judged.filter("lead", verdict="regressed").reverse().iter_rows(named=True):
            inside = metrics.targets(metrics.slicer.patterns[lead["pattern"]])
            finding[inside & ((metrics.label == lead["label"]) | (lead["label"] < 0))] = lead["finding"]
        rows = where(gone)
        more = tensors.frame(baseline_score=metrics.score[0, rows], finding=finding[rows])
        table = self.candidate.targets[rows.numpy()].hstack(more)
        table = table.with_columns(
            pl.col("finding").replace(0, None),
            pl.col("error").fill_null("low_score"),
            candidate_score="score",
            **self._ids,
        )
        ordered = table.sort("finding", "baseline_score", "target", descending=[False, True, False], nulls_last=True)
        return TABLES["lost"].conform(ordered)


def compare(baseline: Result, candidate: Result, **checks: Any) -> pl.DataFrame:
    """The `comparisons` table, regressions first. Keywords: `min_drop`, `false_alarms`, `score`."""
    return Comparison(baseline, candidate, Checks.parse(checks)).verdicts


def lost(baseline: Result, candidate: Result, **checks: Any) -> pl.DataFrame:
    """The targets that the baseline found and the candidate does not, outright or at the operating score."""
    return Comparison(baseline, candidate, Checks.parse(checks)).lost
