"""The asset checks: one per validation rule on `valid_rows`, and two on `comparisons`."""

import warnings

import dagster as dg
import polars as pl

from dagster_detslice.defs.keys import EVALUATIONS, Naming
from detslice.model.floors import FloorResult
from detslice.project.night import Night
from detslice.report import markdown, words
from detslice.validate import rules

_CHECKS = {
    "valid_rows": {name: f"Fails where {rule.problem}." for name, rule in rules.RULES.items()},
    "comparisons": {
        "no_regression": "No slice is worse than the baseline's, beyond noise.",
        "gates": "Every floor holds.",
    },
}


def specs(naming: Naming, asset: str) -> list[dg.AssetCheckSpec]:
    # Without partitions, the UI would show only the check of whichever evaluation ran last.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(name, asset=naming.key(asset), description=description, partitions_def=EVALUATIONS)
            for name, description in _CHECKS.get(asset, {}).items()
        ]


def of_rules(naming: Naming, rejected: pl.DataFrame, *, stops: bool) -> list[dg.AssetCheckResult]:
    """`stops` says whether the rejected rows end the evaluation."""
    results = []
    for rule in rules.RULES:
        failed = int((rejected["rule"] == rule).sum())
        result = dg.AssetCheckResult(
            asset_key=naming.key("valid_rows"),
            check_name=rule,
            passed=not failed,
            severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
            description=rules.describe(rejected, rule) if failed else "Every row passes.",
            metadata={"failed_rows": failed},
        )
        results.append(result)
    return results


def of_verdict(naming: Naming, night: Night, floors: list[FloorResult]) -> list[dg.AssetCheckResult]:
    key = naming.key("comparisons")
    failing_first = sorted(floors, key=lambda result: result.passed)
    floors_hold = dg.AssetCheckResult(
        asset_key=key,
        check_name="gates",
        passed=all(result.passed for result in floors),
        description=" ".join(f"{result}." for result in failing_first) or "None are set.",
    )
    return [_no_regression(key, night), floors_hold]


def _no_regression(key: dg.AssetKey, night: Night) -> dg.AssetCheckResult:
    verdict = night.verdict
    if verdict.baseline is None:
        return dg.AssetCheckResult(
            asset_key=key,
            check_name="no_regression",
            passed=not verdict.failed,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"Not compared. {verdict.reason}",
        )
    found = [words.finding(row) + "." for row in words.findings(verdict.comparisons, "regressed")[:5]]
    details = markdown.comparison(verdict, night.request.title, verdict.baseline)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name="no_regression",
        passed=not verdict.regressed,
        description=" ".join([f"{words.headline(verdict.comparisons)} against {verdict.baseline}.", *found]),
        metadata={"baseline": verdict.baseline, "details": dg.MetadataValue.md(details)},
    )


def for_partition(
    result: dg.AssetCheckResult | dg.AssetCheckEvaluation, partition: str | None
) -> dg.AssetCheckEvaluation:
    """The result as an event that stands by itself, outside the step of its asset."""
    assert result.asset_key is not None
    assert result.check_name is not None
    return dg.AssetCheckEvaluation(
        asset_key=result.asset_key,
        check_name=result.check_name,
        passed=result.passed,
        metadata=result.metadata,
        severity=result.severity,
        description=result.description,
        partition=partition,
    )
