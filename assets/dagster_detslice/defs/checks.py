"""The asset checks: one per validation rule on `valid_rows`, the account on `catalog`, and two on `comparisons`."""

import warnings
from dataclasses import replace

import dagster as dg
import polars as pl

from dagster_detslice.defs.keys import NIGHTS, Naming
from dagster_detslice.defs.links import to_viewer
from detslice.model.account import Account
from detslice.model.advice import Spelling
from detslice.model.gate import Answer, Gate
from detslice.model.request import Request
from detslice.project.night import Night
from detslice.report import markdown, words
from detslice.validate import rules

_CHECKS = {
    "valid_rows": {name: f"Fails where {rule.problem}." for name, rule in rules.RULES.items()},
    "catalog": {"accounted_for": "Every row is accounted for, and nothing suggests a misread or incomplete file."},
    "comparisons": {
        "no_regression": "No slice is worse than the baseline's, beyond noise.",
        "gates": "Every floor holds.",
    },
}


def specs(naming: Naming, asset: str) -> list[dg.AssetCheckSpec]:
    # Without partitions, the UI would show only the check of whichever night ran last.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(name, asset=naming.key(asset), description=description, partitions_def=NIGHTS)
            for name, description in _CHECKS.get(asset, {}).items()
        ]


def of_stage(naming: Naming, night: Night, stage: str) -> list[dg.AssetCheckResult]:
    """For a stage that is stored."""
    if stage == "valid_rows":
        return of_rules(naming, night.get(stage).rejected, night.request.spelling, stops=False)
    if stage == "catalog":
        return [of_account(naming, night.account)]
    return of_gate(naming, night.request, night.gate()) if stage == "verdict" else []


def of_rules(naming: Naming, rejected: pl.DataFrame, spelling: Spelling, *, stops: bool) -> list[dg.AssetCheckResult]:
    """`stops` says whether the rejected rows end the evaluation."""
    results = []
    for rule in rules.RULES:
        failed = int((rejected["rule"] == rule).sum())
        result = dg.AssetCheckResult(
            asset_key=naming.key("valid_rows"),
            check_name=rule,
            passed=not failed,
            severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
            description=spelling(rules.describe(rejected, rule)) if failed else "Every row passes.",
            metadata={"failed_rows": failed},
        )
        results.append(result)
    return results


def of_account(naming: Naming, account: Account | None) -> dg.AssetCheckResult:
    """A suspicion is only a warning, because a bad model must still be scored."""
    key, severity = naming.key("catalog"), dg.AssetCheckSeverity.WARN
    if account is None:
        description = "Not checked: this night was stored before detslice kept an account."
        return dg.AssetCheckResult(
            asset_key=key, check_name="accounted_for", passed=False, severity=severity, description=description
        )
    figures = {
        "images_without_predictions": account.images_without_predictions,
        "classes_without_predictions": len(account.classes_without_predictions),
        "duplicate_targets": account.targets.duplicates,
        "duplicate_predictions": account.predictions.duplicates,
    }
    return dg.AssetCheckResult(
        asset_key=key,
        check_name="accounted_for",
        passed=not account.suspicions,
        severity=severity,
        description=" ".join([*account.suspicions, *account.lines]),
        metadata={"account": dg.MetadataValue.md(markdown.account(account)), **figures},
    )


def of_gate(naming: Naming, request: Request, gate: Gate) -> list[dg.AssetCheckResult]:
    key = naming.key("comparisons")
    failing_first = sorted(gate.floors, key=lambda result: result.passed)
    floors_hold = dg.AssetCheckResult(
        asset_key=key,
        check_name="gates",
        passed=not gate.failed_floors,
        description=" ".join(f"{result}." for result in failing_first) or "None are set.",
        metadata=to_viewer(request, "comparisons"),
    )
    return [_no_regression(key, request, replace(gate, floors=[])), floors_hold]


def _no_regression(key: dg.AssetKey, request: Request, gate: Gate) -> dg.AssetCheckResult:
    """A check that could not test has not passed, but it is only a warning."""
    verdict = gate.verdict
    severity = dg.AssetCheckSeverity.WARN if gate.doubt else dg.AssetCheckSeverity.ERROR
    if not verdict.bar:
        return dg.AssetCheckResult(
            asset_key=key,
            check_name="no_regression",
            passed=gate.accepted or not verdict.reason,
            severity=severity,
            description=f"Not compared. {verdict.reason or 'No baseline is set.'}",
        )
    found = [words.finding(row) + "." for row in words.findings(verdict.comparisons, "regressed")[:5]]
    sentences = [f"{words.headline(gate)} {words.against(verdict)}.", *words.cautions(verdict), gate.doubt, *found]
    details = dg.MetadataValue.md(markdown.comparison(gate, request.title))
    return dg.AssetCheckResult(
        asset_key=key,
        check_name="no_regression",
        passed=gate.answer == Answer.PASSED,
        severity=severity,
        description=" ".join(filter(None, sentences)),
        metadata={**to_viewer(request, "comparisons"), "baseline": verdict.baseline, "details": details},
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
