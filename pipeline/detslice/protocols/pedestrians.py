"""CityPersons and KAIST: the log-average miss rate over nine rates of false positives per image."""

from math import inf
from typing import NamedTuple

import polars as pl
import torch

from detslice.match.greedy import claim
from detslice.match.pairs import same_class_pairs
from detslice.match.shard import Shard
from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.settings import Settings
from detslice.ops.ranking import place_in_image
from detslice.ops.segments import totals, where
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies, as_bits

IOU, CAP = 0.5, 1000
PEDESTRIANS = ("pedestrian", "person")
REFERENCES = torch.logspace(-2, 0, 9, dtype=torch.float64).round(decimals=4)
EXPANSION = 1.25  # CityPersons leaves out predictions this much outside a setup's heights

# Labels that give only a level of occlusion stand at a visibility inside it.
_VISIBILITY = {"none": 1.0, "partial": 0.8, "heavy": 0.4, "occluded": 0.8, "unknown": 1.0}
_BY_OCCLUSION = pl.col("occlusion").replace_strict({OCCLUSIONS.index(k): v for k, v in _VISIBILITY.items()})
SEEN = pl.when(pl.col("visibility") >= 0).then("visibility").fill_null(_BY_OCCLUSION)
X, Y, W, H = map(pl.col, "xywh")


class Setup(NamedTuple):
    targets: pl.Expr  # which of them count. The others become ignore regions.
    shortest: float = 0  # predictions count from this height,
    too_tall: float = inf  # and below this one


def _citypersons(heights: tuple[float, float], seen: tuple[float, float]) -> Setup:
    return Setup(H.is_between(*heights) & SEEN.is_between(*seen), heights[0] / EXPANSION, heights[1] * EXPANSION)


CITYPERSONS = {
    "MR_reasonable": _citypersons((50, inf), (0.65, inf)),
    "MR_small": _citypersons((50, 75), (0.65, inf)),
    "MR_heavy": _citypersons((50, inf), (0.2, 0.65)),
    "MR_all": _citypersons((20, inf), (0.2, inf)),
}
# 55 pixels tall, not heavily occluded, and 5 pixels inside KAIST's frame of 640 x 512.
KAIST = {"MR_reasonable": Setup((H >= 55) & (SEEN >= 0.65) & (X >= 5) & (Y >= 5) & (X + W <= 635) & (Y + H <= 507))}


def match_citypersons(shard: Shard, settings: Settings) -> Matched:
    return _match(shard, CITYPERSONS)


def match_kaist(shard: Shard, settings: Settings) -> Matched:
    return _match(shard, KAIST)


def _match(shard: Shard, setups: dict[str, Setup]) -> Matched:
    """The counts are the targets of each setup, under its metric's name."""
    scene = shard.scene
    label, height = scene.predictions.label, scene.predictions.bounds.h
    within_cap = place_in_image(scene.predictions.bounds, scene.classes) < CAP
    liable, spared, hit, counts = [], torch.zeros_like(label), torch.zeros_like(label), {}
    for lane, (metric, setup) in enumerate(setups.items()):
        counted = shard.on_device(shard.targets.select(setup.targets).to_series()) & (scene.kind == TARGET)
        liable.append(within_cap & (height >= setup.shortest) & (height < setup.too_tall))
        kept = where(liable[-1])
        claims = claim(same_class_pairs(scene.with_predictions(kept), ~counted, IOU), [IOU], ~counted[None], ~counted)
        spared[kept[claims.prediction]] += 1 << lane
        hit[kept[claims.prediction[~claims.ignored]]] += 1 << lane
        counts[metric] = totals(scene.targets.label[counted], scene.classes)
    return Matched(Ranked(label, scene.score, as_bits(liable), spared, hit), counts, CAP)


def figures(tallies: Tallies) -> Figures:
    """miss rate = exp(mean of log(1 - recall)), over the recalls at the reference rates."""
    result = Figures()
    for block, in_block in tallies.blocks():
        for setup, (metric, targets) in enumerate(tallies.counts.items()):
            label, false_ahead = block.curves(setup)
            rate = false_ahead.double() / len(tallies.inventory.images)
            found = torch.stack([totals(label[rate <= limit], tallies.classes) for limit in REFERENCES.tolist()])
            result.add(metric, (1 - found.double() / (targets * in_block)).log().mean(0).exp())
    # The benchmarks score pedestrians alone, and no cyclist or group beside them.
    names = [name.casefold() for name in tallies.inventory.classes]
    if scored := [names.index(name) for name in PEDESTRIANS if name in names]:
        result.overall = {metric: float(values[scored[0]]) for metric, values in result.per_class.items()}
    return result
