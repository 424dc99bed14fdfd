"""Federated labels, such as LVIS's, in which each image is labelled for some classes only."""

import polars as pl
import torch
from torch import Tensor

from detslice.match.scene import Scene
from detslice.match.shard import Shard
from detslice.ops import tensors


def unverified(shard: Shard, scene: Scene) -> Tensor:
    """Which predictions are of a class that is neither labelled in their image nor known to be absent from it."""
    labelled = scene.targets.image * scene.classes + scene.targets.label
    return ~torch.isin(_keys(scene), torch.cat([labelled, _listed_keys(shard, "absent_classes")]))


def incomplete(shard: Shard, scene: Scene) -> Tensor:
    """Which predictions are of a class of which not every object in their image is labelled."""
    return torch.isin(_keys(scene), _listed_keys(shard, "incomplete_classes"))


def excused(shard: Shard) -> Tensor:
    """Which predictions the labels cannot call false. There are none unless the labels are federated."""
    scene = shard.scene
    if shard.inventory.images["absent_classes"].has_nulls():
        return torch.zeros_like(scene.score, dtype=torch.bool)
    return unverified(shard, scene) | incomplete(shard, scene)


def _keys(scene: Scene) -> Tensor:
    """A key stands for one class in one image."""
    return scene.predictions.image * scene.classes + scene.predictions.label


def _listed_keys(shard: Shard, column: str) -> Tensor:
    """The keys of the classes that the shard's images list in that column."""
    classes, first = shard.inventory.classes, shard.images.start
    codes = pl.element().cast(pl.Enum(classes)).to_physical().cast(pl.Int64)
    image, label = tensors.flat(shard.inventory.images[column].slice(first, len(shard.images)).list.eval(codes))
    return ((first + image) * len(classes) + label).to(shard.device)
