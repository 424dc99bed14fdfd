"""Matching: a plan, one step per image shard, and a gather."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dagster_detslice.resources import EVALUATIONS, IO_KEY, ResultsFolder
from detslice.steps import shards


@dg.op(ins={"valid_rows": dg.In(dg.Nothing)}, out=dg.DynamicOut(io_manager_key=IO_KEY))
def plan_shards(context: dg.OpExecutionContext, detslice_results: ResultsFolder) -> Iterator[dg.DynamicOutput[None]]:
    """Cut the images into runs of about equal work."""
    with detslice_results.open(context) as space:
        for images in shards.plan(space):
            yield dg.DynamicOutput(None, mapping_key=f"images_{images.start}_{images.stop}")


@dg.op(out=dg.Out(io_manager_key=IO_KEY))
def match_shard(context: dg.OpExecutionContext, detslice_results: ResultsFolder, shard: Any) -> dg.Output[None]:
    """Match one run of images in torch."""
    with detslice_results.open(context) as space:
        start, stop = map(int, str(context.get_mapping_key()).split("_")[1:])
        return dg.Output(None, metadata={"reused": not shards.match_shard(space, range(start, stop))})


@dg.op(out=dg.Out(io_manager_key=IO_KEY))
def gather_shards(context: dg.OpExecutionContext, detslice_results: ResultsFolder, done: list[Any]) -> dg.Output[None]:
    """See that every shard of the plan is matched."""
    with detslice_results.open(context) as space:
        made_up = shards.gather(space)
        return dg.Output(None, metadata={"shards": len(shards.plan(space)), "shards_matched_late": made_up})


@dg.graph_asset(
    ins={"valid_rows": dg.AssetIn(dagster_type=dg.Nothing)},
    group_name="match",
    partitions_def=EVALUATIONS,
    kinds={"pytorch"},
    description="Every prediction and target with its outcome, in one file per image shard.",
)
def matches(valid_rows: Any) -> Any:
    return gather_shards(plan_shards(valid_rows).map(match_shard).collect())


ASSETS = [matches]
