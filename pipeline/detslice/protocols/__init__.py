"""The benchmarks' own figures. Each protocol matches a shard by its own rules, and then sums the shards' tallies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from detslice.match.shard import Shard
from detslice.model.errors import InputError
from detslice.model.figures import OfficialFigures, Tally
from detslice.model.rows import ValidRows
from detslice.model.settings import Settings
from detslice.model.slice_keys import ALL
from detslice.protocols import coco, dota, kitti, lvis, pedestrians, voc, wider
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Tallies


class Protocol(NamedTuple):
    match: Callable[[Shard, Settings], Matched]  # on the device
    figures: Callable[[Tallies], Figures]  # on the CPU


PROTOCOLS = {
    "coco": Protocol(coco.match, coco.figures),
    "voc07": Protocol(voc.match, voc.eleven_points),
    "voc12": Protocol(voc.match, voc.exact_area),
    "dota": Protocol(dota.match, dota.figures),
    "kitti": Protocol(kitti.match, kitti.figures),
    "citypersons": Protocol(pedestrians.match_citypersons, pedestrians.figures),
    "kaist": Protocol(pedestrians.match_kaist, pedestrians.figures),
    "lvis": Protocol(lvis.match, lvis.figures),
    "wider": Protocol(wider.match, wider.figures),
    "openimages": Protocol(voc.match, voc.exact_area),  # with group-of boxes as ignore regions, this is its V2 metric
}
AT_ONE_IOU = ("voc07", "voc12", "dota", "openimages")  # their figure is also called AP, but is taken at 0.5 alone


def require_known(protocol: str | None) -> None:
    if protocol is not None and protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol '{protocol}'. The protocols are {', '.join(PROTOCOLS)}.")


def tally_shard(shard: Shard, settings: Settings) -> Tally:
    protocol = settings.protocol or shard.inventory.facts.protocol
    return PROTOCOLS[protocol].match(shard, settings).as_tally(protocol)


def sum_tallies(parts: Sequence[Tally], valid_rows: ValidRows) -> OfficialFigures:
    """`parts` follow the order of their images."""
    protocol, classes = parts[0].protocol, valid_rows.inventory.classes
    figures = PROTOCOLS[protocol].figures(Tallies(parts, valid_rows.inventory))
    overall = {metric: float(values.nanmean()) for metric, values in figures.per_class.items()} | figures.overall
    rows = [(metric, ALL, value) for metric, value in overall.items()]
    for metric, values in figures.per_class.items():
        rows += [(metric, name, value) for name, value in zip(classes, values.tolist(), strict=True)]
    table = pl.DataFrame(rows, ["metric", "class_name", "value"], orient="row")
    return OfficialFigures(table.with_columns(pl.col("value").fill_nan(None), protocol=pl.lit(protocol)), figures.notes)
