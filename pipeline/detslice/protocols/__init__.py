"""The benchmarks' own figures, each by its own matching rules: the `summary` table."""

from collections.abc import Callable

import polars as pl

from detslice.model.errors import InputError
from detslice.model.slice_keys import ALL
from detslice.outcomes.rows import Rows
from detslice.protocols import coco, kitti, lvis, pedestrians, voc
from detslice.protocols.figures import Figures

PROTOCOLS: dict[str, Callable[[Rows], Figures]] = {
    "coco": coco.figures,
    "voc07": voc.eleven_points,
    "voc12": voc.exact_area,
    "kitti": kitti.figures,
    "citypersons": pedestrians.citypersons,
    "kaist": pedestrians.kaist,
    "lvis": lvis.figures,
    "openimages": voc.exact_area,  # with group-of boxes as ignore regions, this is its V2 metric
}


def require_known(protocol: str | None) -> None:
    if protocol is not None and protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol '{protocol}'. The protocols are {', '.join(PROTOCOLS)}.")


def summary_table(rows: Rows) -> tuple[pl.DataFrame, list[str]]:
    """The table, and notes on anything that the protocol cut."""
    protocol = rows.catalog.facts.protocol
    found = PROTOCOLS[protocol](rows)
    overall = {metric: float(values.nanmean()) for metric, values in found.per_class.items()} | found.overall
    table = [(metric, ALL, value) for metric, value in overall.items()]
    for metric, values in found.per_class.items():
        table += [(metric, *entry) for entry in zip(rows.catalog.classes, values.tolist(), strict=True)]
    frame = pl.DataFrame(table, ["metric", "class_name", "value"], orient="row")
    return frame.with_columns(pl.col("value").fill_nan(None), protocol=pl.lit(protocol)), found.notes
