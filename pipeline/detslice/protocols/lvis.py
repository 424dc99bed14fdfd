"""LVIS: COCO's matching, on the classes that were verified in each image."""

import polars as pl
import torch
from torch import Tensor

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.wording import count
from detslice.ops import tensors
from detslice.ops.ranking import falling
from detslice.ops.segments import places, where
from detslice.outcomes.rows import Rows
from detslice.protocols.coco import RANGES, BySize
from detslice.protocols.figures import Figures

CAP = 300  # per image, over all classes


def figures(rows: Rows) -> Figures:
    catalog, result = rows.catalog, Figures()
    if catalog.images["absent_classes"].has_nulls():
        raise InputError("The lvis protocol needs LVIS labels, whose images list `neg_category_ids`.")
    ((scene, targets),) = rows.scenes("area", whole=True)
    device, predictions = rows.device, scene.predictions
    order = tensors.tensor(rows.predictions(range(rows.classes), "prediction")["prediction"]).to(device).argsort()
    order = order[falling(scene.score[order])]
    order = order[predictions.image[order].argsort(stable=True)]
    capped = torch.zeros_like(order, dtype=torch.bool).index_fill_(
        0, order[places(predictions.image[order]) < CAP], True
    )

    area = tensors.tensor(targets["area"]).to(device)
    real = where(area > 0)
    labelled = scene.targets.take(real)
    verified = torch.cat([labelled.image * rows.classes + labelled.label, _keys(catalog, "absent_classes").to(device)])
    key = predictions.image * rows.classes + predictions.label
    judged = torch.isin(key, verified)
    kept = where(capped & judged & (predictions.area() > 0))
    ranges = BySize(
        scene.with_targets(real).with_predictions(kept),
        area[real],
        pixels=catalog.facts.pixels,
        excused=torch.isin(key[kept], _keys(catalog, "incomplete_classes").to(device)),
    )
    for metric, values in ranges.average_precisions().items():
        result.add(metric, values)
    for index, name in enumerate(RANGES):
        result.add(f"AR{name or CAP}", ranges.recall(index))
    for group in "rcf":
        chosen = torch.tensor(
            [catalog.facts.frequencies.get(name) == group for name in catalog.classes], dtype=torch.bool
        )
        result.overall[f"AP{group}"] = float(result.per_class["AP"][chosen].nanmean())
    if cut := int((~capped).sum()):
        result.notes.append(f"LVIS's cap of {CAP} per image cut {count(cut, 'prediction')} from the summary.")
    if unjudged := int((~judged).sum()):
        result.notes.append(
            f"The summary leaves out {count(unjudged, 'prediction')} of classes that nobody verified in their image. "
            "Slices count them as false positives, so their precision and AP are lower bounds."
        )
    return result


def _keys(catalog: Catalog, column: str) -> Tensor:
    codes = pl.element().cast(pl.Enum(catalog.classes)).to_physical().cast(pl.Int64)
    image, label = tensors.flat(catalog.images[column].list.eval(codes))
    return image * len(catalog.classes) + label
