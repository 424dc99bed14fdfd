"""The comparison with its checks, and the row that completes the evaluation."""

from collections.abc import Iterator

import dagster as dg

from dagster_detslice.assets import describe
from dagster_detslice.resources import ResultsFolder
from detslice.comparing.floors import FloorResult
from detslice.model import progress
from detslice.project import alerts
from detslice.report import markdown, words
from detslice.steps import finish, tables
from detslice.steps.verdict import PAIR_TABLES, Verdict, floor_results, own_verdict
from detslice.steps.workspace import Workspace

_NEEDS = ["targets", "predictions", "slices", "slice_ap"]
_CHECKS = {"no_regression": "No slice is worse than the baseline's, beyond noise.", "gates": "Every floor holds."}


@dg.multi_asset(
    specs=[describe.table_spec(name, "compare", _NEEDS) for name in PAIR_TABLES],
    check_specs=[describe.check_spec(name, "comparisons", description) for name, description in _CHECKS.items()],
)
def comparison(
    context: dg.AssetExecutionContext, detslice_results: ResultsFolder
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    with detslice_results.open(context) as space:
        verdict, gates = own_verdict(space), floor_results(space, space.request.checks.gates)
        yield dg.MaterializeResult(asset_key="lost", metadata=describe.stored(space, "lost"))
        yield dg.MaterializeResult(asset_key="comparisons", metadata=describe.stored(space, "comparisons"))
        yield _regression_check(space, verdict)
        yield _gates_check(gates)


def _regression_check(space: Workspace, verdict: Verdict) -> dg.AssetCheckResult:
    if verdict.baseline is None:
        return dg.AssetCheckResult(
            asset_key="comparisons",
            check_name="no_regression",
            passed=not verdict.failed,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"Not compared. {verdict.reason}",
        )
    found = [words.finding(row) + "." for row in words.findings(verdict.comparisons, "regressed")[:5]]
    details = markdown.comparison(verdict.comparisons, space.request.title, verdict.baseline, verdict.set_aside)
    return dg.AssetCheckResult(
        asset_key="comparisons",
        check_name="no_regression",
        passed=not verdict.regressed,
        description=" ".join([f"{words.headline(verdict.comparisons)} against {verdict.baseline}.", *found]),
        metadata={"baseline": verdict.baseline, "details": dg.MetadataValue.md(details)},
    )


def _gates_check(gates: list[FloorResult]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key="comparisons",
        check_name="gates",
        passed=all(gate.passed for gate in gates),
        description=" ".join(f"{gate}." for gate in sorted(gates, key=lambda gate: gate.passed)) or "None are set.",
    )


@dg.multi_asset(specs=[describe.table_spec("evaluations", "report", [*tables.DERIVED, "comparisons"])])
def evaluations(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> dg.MaterializeResult[None]:
    with detslice_results.open(context) as space:
        # Before the row is written: a kill in between repeats the alert, where the other order would lose it.
        if not space.has("evaluations") and (request := space.request).webhook_variable:
            news = alerts.bad_news(own_verdict(space), floor_results(space, request.checks.gates))
            if problem := alerts.post(request.webhook_variable, request.title, news):
                context.log.warning(problem)
                progress.log.warning(problem)
        finish.complete(space)
        about = {"rows": space.catalog.counts, "notes": " ".join(finish.notes(space)) or "None."}
        return dg.MaterializeResult(metadata=about | describe.stored(space, "evaluations"))


ASSETS = [comparison, evaluations]
