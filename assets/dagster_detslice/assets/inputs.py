"""Reading and validation."""

from collections.abc import Iterator

import dagster as dg
import polars as pl

from dagster_detslice.assets import describe
from dagster_detslice.resources import EVALUATIONS, ResultsFolder
from detslice.model.reading import Side
from detslice.model.tables import TABLES
from detslice.steps import inputs, shards
from detslice.validate import rules

CHECKS = [describe.check_spec(name, "valid_rows", f"Fails where {rule.problem}.") for name, rule in rules.RULES.items()]


def _reading(side: Side) -> dg.AssetsDefinition:
    @dg.asset(
        name=f"raw_{side}",
        group_name="read",
        partitions_def=EVALUATIONS,
        kinds={"arrow"},
        description=f"The {side} as their files give them, in Arrow tables with a declared schema.",
    )
    def read(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> dg.MaterializeResult[None]:
        with detslice_results.open(context) as space:
            about = {"source": dg.MetadataValue.path(getattr(space.request, side).path)}
            if shards.is_matched(space):
                return dg.MaterializeResult(metadata={**about, "note": "Already matched, so not read again."})
            reading, rows = inputs.read_side(space, side)
            return dg.MaterializeResult(metadata={**about, "format": reading.format, "dagster/row_count": rows})

    return read


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            "valid_rows",
            deps=["raw_targets", "raw_predictions"],
            group_name="validate",
            partitions_def=EVALUATIONS,
            kinds={"polars"},
            description="Both sides joined on images and classes, with every row checked against the named rules.",
        ),
        describe.table_spec("rejected", "validate", ["raw_targets", "raw_predictions"]),
        describe.table_spec("images", "validate", ["raw_targets", "raw_predictions"]),
    ],
    check_specs=CHECKS,
)
def validation(
    context: dg.AssetExecutionContext, detslice_results: ResultsFolder
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    with detslice_results.open(context) as space:
        refusal = None
        try:
            if not shards.is_matched(space):
                inputs.validate_inputs(space)
        except inputs.InvalidRowsError as error:
            refusal = error
        rejected = TABLES["rejected"].conform(space.results.scan("rejected", space.id).collect())
        about = describe.stored(space, "rejected") | {"table": describe.preview(rejected)}
        yield dg.MaterializeResult(asset_key="rejected", metadata=about)
        if refusal is None:
            yield dg.MaterializeResult(asset_key="valid_rows", metadata={"rows": space.catalog.counts})
            yield dg.MaterializeResult(asset_key="images", metadata=describe.stored(space, "images"))
        yield from (_check(name, rejected, stops=refusal is not None) for name in rules.RULES)
        if refusal is not None:
            raise refusal


def _check(rule: str, rejected: pl.DataFrame, *, stops: bool) -> dg.AssetCheckResult:
    failed = int((rejected["rule"] == rule).sum())
    return dg.AssetCheckResult(
        asset_key="valid_rows",
        check_name=rule,
        passed=not failed,
        severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
        description=rules.describe(rejected, rule) if failed else "Every row passes.",
        metadata={"failed_rows": failed},
    )


ASSETS = [_reading("targets"), _reading("predictions"), validation]
