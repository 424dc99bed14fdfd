"""Answers from outside detslice: pycocotools, and the documented rules written out as plain loops."""

import contextlib
import copy
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

METRICS = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]


def cocoeval(document, predictions, kind="bbox", **params):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = copy.deepcopy(document)
        truth.createIndex()
        tool = COCOeval(truth, truth.loadRes(copy.deepcopy(predictions)), kind)
        for name, value in params.items():
            setattr(tool.params, name, value)
        tool.evaluate()
        tool.accumulate()
    return tool


def twelve(document, predictions, **params):
    tool = cocoeval(document, predictions, **params)
    with contextlib.redirect_stdout(io.StringIO()):
        tool.summarize()
    return {name: None if value == -1 else value for name, value in zip(METRICS, tool.stats, strict=True)}


def size_of(area):
    return "small" if area < 32**2 else "medium" if area < 96**2 else "large"


class SlowSlices:
    """Slices counted one row at a time, on pycocotools' matching with no cap and no size ranges."""

    def __init__(self, document, predictions):
        weather = {image["id"]: image.get("weather") for image in document["images"]}
        self.targets = {
            row["id"]: {
                "class_name": f"c{row['category_id']}",
                "size": size_of(row["area"]),
                "occlusion": ["none", "partial", "heavy", "unknown"][row["occlusion"]],
                "value": weather[row["image_id"]],
            }
            for row in document["annotations"]
            if not row["iscrowd"]
        }
        tool = cocoeval(document, predictions, maxDets=[10**6], areaRng=[[0, 1e10]], areaRngLbl=["all"])
        self.ranked = [[] for _ in range(10)]  # per level: sort key, score, whether true, properties
        for image in filter(None, tool.evalImgs):
            for position, number in enumerate(image["dtIds"]):
                given = predictions[number - 1]
                own = {
                    "class_name": f"c{given['category_id']}",
                    "size": size_of(given["bbox"][2] * given["bbox"][3]),
                    "value": weather[given["image_id"]],
                }
                for level, ranked in enumerate(self.ranked):
                    if not image["dtIgnore"][level, position]:
                        match = int(image["dtMatches"][level, position])
                        order = (-given["score"], given["image_id"], number)
                        ranked.append((order, given["score"], bool(match), self.targets.get(match, own)))
        for ranked in self.ranked:
            ranked.sort(key=lambda entry: entry[0])

    @staticmethod
    def _fits(properties, key):
        return all(key[name] in ("all", value) for name, value in properties.items())

    def _sizes(self, key):
        inside = sum(self._fits(row, key) for row in self.targets.values())
        around = sum(self._fits(row, {**key, "occlusion": "all"}) for row in self.targets.values())
        return inside, 1 if key["occlusion"] == "all" else inside / around

    def counts(self, key, level, score):
        """targets, tp, the enclosing slice's fp, and precision."""
        kept = [true for _, own, true, row in self.ranked[level] if own >= score and self._fits(row, key)]
        targets, share = self._sizes(key)
        tp, fp = sum(kept), len(kept) - sum(kept)
        return targets, tp, fp, tp / (tp + fp * share) if kept else None

    def ap(self, key, level):
        targets, share = self._sizes(key)
        true = np.array([true for _, _, true, row in self.ranked[level] if self._fits(row, key)], dtype=bool)
        tp, fp = np.cumsum(true), np.cumsum(~true)
        precision = tp / (tp + fp * share)
        return np.mean([precision[tp / targets >= recall].max(initial=0) for recall in np.linspace(0, 1, 101)])
