"""The assets. Each stored stage of the graph is one, with the stage's inputs as its dependencies."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import dagster as dg

from dagster_detslice.defs import checks, describe
from dagster_detslice.defs.keys import NIGHTS, STORED_STAGES, Naming, assets_of
from dagster_detslice.defs.resources import IO_KEY, ResultsFolder
from dagster_detslice.defs.step import Event
from detslice.graph import Stage
from detslice.model.tables import KEYS, TABLES
from detslice.project.night_stages import NIGHT_STAGES
from detslice.project.predicting import PREDICT_ASSET
from detslice.slices.views import VIEWS

# A step has a cost of its own, so stages that are quick to make share one. Any other stage has a step to itself.
SHARED_STEPS = {
    "read": ("raw_targets", "raw_predictions"),
    "validate": ("valid_rows", "rejected", "shapes", "catalog", "images"),
    "describe_targets": ("attributes", "targets"),
    "views": ("by_class", "by_size", "by_occlusion", "by_threshold"),
    "explain": ("errors", "confusions", "joint_errors", "thresholds", "calibration"),
    "findings": ("weak_slices", "false_pockets", "label_mistakes"),
    "finish": ("evaluations", "report"),
}


@cache
def build_assets(naming: Naming, *, predicts: bool = False) -> list[dg.AssetsDefinition]:
    """If the project `predicts`, the reading of predictions comes after that."""
    sharing = {stage for stages in SHARED_STEPS.values() for stage in stages}
    alone = [NIGHT_STAGES[name] for name in STORED_STAGES if name not in sharing]
    return [
        *(_step(naming, step, stages, predicts=predicts) for step, stages in SHARED_STEPS.items()),
        *(_sharded(naming, stage) if stage.per_shard else _step(naming, stage.name, [stage.name]) for stage in alone),
    ]


def dependencies(stage: str) -> list[str]:
    """The stored stages that an asset reads, or must wait for.

    The checks of the verdict also read for the floors, and the views show the verdict beside their own figures.
    """
    reads = NIGHT_STAGES.stored_inputs(stage)
    for_checks = NIGHT_STAGES.stored_inputs("floor_results") if stage == "verdict" else []
    for_previews = ["verdict"] if stage in VIEWS else []
    return list(dict.fromkeys([*reads, *for_checks, *for_previews, *NIGHT_STAGES[stage].after]))


def _spec(naming: Naming, stage: Stage, asset: str, *, predicts: bool) -> dg.AssetSpec:
    before = [PREDICT_ASSET] if predicts and asset == "raw_predictions" else []
    table, metadata = TABLES.get(asset), {}
    if table:
        columns = [dg.TableColumn(name, str(dtype), about) for name, (dtype, about) in (KEYS | table.columns).items()]
        metadata["dagster/column_schema"] = dg.TableSchema(columns)
    return dg.AssetSpec(
        naming.key(asset),
        deps=naming.keys(*dependencies(stage.name), *before),
        description=table.row if table else stage.about,
        group_name=stage.group,
        code_version=str(stage.version),
        partitions_def=NIGHTS,
        kinds={{"raw_targets": "arrow", "raw_predictions": "arrow", "report": "html"}.get(asset, "parquet")},
        metadata=metadata,
        skippable=True,
    )


def _step(naming: Naming, name: str, stages: Sequence[str], *, predicts: bool = False) -> dg.AssetsDefinition:
    assets = [(NIGHT_STAGES[stage], asset) for stage in stages for asset in assets_of(stage)]

    @dg.multi_asset(
        name=naming.op(name),
        specs=[_spec(naming, stage, asset, predicts=predicts) for stage, asset in assets],
        check_specs=[spec for _, asset in assets for spec in checks.specs(naming, asset)],
        can_subset=True,
    )
    def materialize(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> Iterator[Event]:
        selected = context.selected_asset_keys | {check.asset_key for check in context.selected_asset_check_keys}
        with detslice_results.open(context, naming) as step:
            for stage in stages:
                if selected.intersection(naming.keys(stage)):
                    yield from step.materialize(stage)

    return materialize


def _sharded(naming: Naming, stage: Stage) -> dg.AssetsDefinition:
    """A plan, one step per image shard, and a merge."""

    @dg.op(
        name=naming.op(f"plan_{stage.name}"),
        ins={"valid_rows": dg.In(dg.Nothing)},
        out=dg.DynamicOut(io_manager_key=IO_KEY),
    )
    def plan(context: dg.OpExecutionContext, detslice_results: ResultsFolder) -> Iterator[dg.DynamicOutput[None]]:
        """Cut the images into runs of about equal work."""
        with detslice_results.open(context, naming) as step:
            for images in step.night.plan(stage.name):
                yield dg.DynamicOutput(None, mapping_key=f"images_{images.start}_{images.stop}")

    @dg.op(name=naming.op(f"{stage.name}_shard"), out=dg.Out(io_manager_key=IO_KEY))
    def one_shard(context: dg.OpExecutionContext, detslice_results: ResultsFolder, shard: Any) -> dg.Output[None]:
        """Match one run of images in torch."""
        start, stop = map(int, str(context.get_mapping_key()).split("_")[1:])
        with detslice_results.open(context, naming) as step:
            return dg.Output(None, metadata={"reused": not step.night.make_part(stage.name, range(start, stop))})

    @dg.op(name=naming.op(f"merge_{stage.name}"), out=dg.Out(io_manager_key=IO_KEY))
    def merge(context: dg.OpExecutionContext, detslice_results: ResultsFolder, done: list[Any]) -> dg.Output[None]:
        """Merge the shards of the plan, after matching any that no step has."""
        with detslice_results.open(context, naming) as step:
            step.make(stage.name)
            return dg.Output(None, metadata={"shards": len(done)} | describe.metadata(step.night, stage.name))

    @dg.graph_asset(
        key=naming.key(stage.name),
        ins={"valid_rows": dg.AssetIn(key=naming.key("valid_rows"), dagster_type=dg.Nothing)},
        description=stage.about,
        group_name=stage.group,
        code_version=str(stage.version),
        partitions_def=NIGHTS,
        kinds={"pytorch"},
    )
    def sharded(valid_rows: Any) -> Any:
        return merge(plan(valid_rows).map(one_shard).collect())

    return sharded
