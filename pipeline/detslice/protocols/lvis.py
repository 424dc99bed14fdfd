"""LVIS: COCO's matching, on the classes that were verified in each image."""

import torch
from torch import Tensor

from detslice.match import federated
from detslice.match.shard import Shard
from detslice.model.errors import InputError
from detslice.model.settings import Settings
from detslice.model.wording import count
from detslice.ops.ranking import falling
from detslice.ops.segments import places, where
from detslice.protocols import coco
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Tallies

CAP = 300  # per image, over all classes


def match(shard: Shard, settings: Settings) -> Matched:
    if shard.inventory.images["absent_classes"].has_nulls():
        raise InputError("The lvis protocol needs LVIS labels, whose images list `neg_category_ids`.")
    area = shard.on_device(shard.targets["area"])
    with_area = where(area > 0)
    scene = shard.scene.with_targets(with_area)

    verified = ~federated.unverified(shard, scene)
    within_cap = _within_cap(shard)
    kept = where(within_cap & verified & (scene.predictions.area() > 0))

    by_size = coco.BySize(scene.with_predictions(kept), area[with_area], pixels=shard.inventory.facts.pixels)
    excused = federated.incomplete(shard, scene)[kept]
    counts = by_size.targets() | {"cut": (~within_cap).sum(), "unverified": (~verified).sum()}
    return Matched(by_size.ranked(excused), counts, CAP)


def figures(tallies: Tallies) -> Figures:
    inventory = tallies.inventory
    result, recalls = coco.by_size_figures(tallies)
    result.per_class |= recalls.per_class
    for frequency in "rcf":
        chosen = [inventory.facts.frequencies.get(name) == frequency for name in inventory.classes]
        result.overall[f"AP{frequency}"] = float(
            result.per_class["AP"][torch.tensor(chosen, dtype=torch.bool)].nanmean()
        )
    if cut := int(tallies.counts["cut"]):
        result.notes.append(f"LVIS's cap of {CAP} per image cut {count(cut, 'prediction')} from the summary.")
    if unverified := int(tallies.counts["unverified"]):
        result.notes.append(
            f"No figure counts the {count(unverified, 'prediction')} of classes that nobody verified in their image."
        )
    return result


def _within_cap(shard: Shard) -> Tensor:
    """Which predictions are among their image's best CAP. The earlier in the file wins ties."""
    scene = shard.scene
    order = shard.on_device(shard.predictions("prediction").to_series()).argsort()
    order = order[falling(scene.score[order])]
    order = order[scene.predictions.image[order].argsort(stable=True)]
    best = order[places(scene.predictions.image[order]) < CAP]
    return torch.zeros_like(order, dtype=torch.bool).index_fill_(0, best, True)
