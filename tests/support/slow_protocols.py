"""The benchmarks' rules as plain loops, for documents from `random_scene`. Each gives one class's figure."""

import math

import numpy as np
from pycocotools import mask


def overlap(guess, truth, *, own_area=False):
    return mask.iou([guess["bbox"]], [truth["bbox"]], [own_area])[0, 0]


def ranked(predictions, label):
    return sorted((p for p in predictions if p["category_id"] == label), key=lambda p: (-p["score"], p["image_id"]))


def labelled(document, label, image=None):
    return [t for t in document["annotations"] if t["category_id"] == label and image in (None, t["image_id"])]


def voc(document, predictions, label, eleven):
    taken, true = set(), []
    for guess in ranked(predictions, label):
        near = labelled(document, label, guess["image_id"])
        best = max((t for t in near if not t["iscrowd"]), key=lambda t: overlap(guess, t), default=None)
        best = best if best and overlap(guess, best) >= 0.5 else None
        if best and best.get("difficult"):
            continue
        if best and best["id"] not in taken:
            taken.add(best["id"])
            true.append(True)
        elif not any(t["iscrowd"] and overlap(guess, t, own_area=True) >= 0.5 for t in near):
            true.append(False)
    targets = sum(not t["iscrowd"] and not t.get("difficult") for t in labelled(document, label))
    precision, recall = np.cumsum(true) / np.arange(1, len(true) + 1), np.cumsum(true) / targets
    if eleven:
        levels = [0, 0.1, 0.2, 0.30000000000000004, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]  # MATLAB's 0:0.1:1
        return np.mean([precision[recall >= level].max(initial=0) for level in levels])
    return sum(precision[rank:].max() for rank in np.flatnonzero(true)) / targets


def miss_rate(document, predictions, label, heights, seen):
    def counted(t):
        return not t["iscrowd"] and heights[0] <= t["bbox"][3] <= heights[1] and seen[0] <= t["vis_ratio"] <= seen[1]

    taken, true = set(), []
    for guess in ranked(predictions, label):
        if heights[0] / 1.25 <= guess["bbox"][3] < heights[1] * 1.25:
            near = labelled(document, label, guess["image_id"])
            free = [t for t in near if counted(t) and t["id"] not in taken and overlap(guess, t) >= 0.5]
            if free:
                taken.add(max(reversed(free), key=lambda t: overlap(guess, t))["id"])
                true.append(True)
            elif not any(not counted(t) and overlap(guess, t, own_area=True) >= 0.5 for t in near):
                true.append(False)
    if not (targets := sum(map(counted, labelled(document, label)))):
        return None
    recall, rate = np.cumsum(true) / targets, np.cumsum(np.logical_not(true)) / len(document["images"])
    return math.prod(1 - recall[rate <= round(10**power, 4)].max(initial=0) for power in np.linspace(-2, 0, 9)) ** (
        1 / 9
    )


def kitti(document, predictions, label, height, occlusion, least=0.5):
    def valid(t):
        return t["bbox"][3] > height and t["occlusion"] <= occlusion

    def short(p):
        return p["bbox"][3] < height

    truths = [t for t in labelled(document, label) if not t["iscrowd"]]
    regions = [t for t in labelled(document, label) if t["iscrowd"]]
    guesses = dict(enumerate(p for p in predictions if short(p) or p["category_id"] == label))
    reach = [
        {n: v for n, p in guesses.items() if p["image_id"] == t["image_id"] and (v := overlap(p, t)) > least}
        for t in truths
    ]
    covered = {
        n
        for n, p in guesses.items()
        for t in regions
        if t["image_id"] == p["image_id"] and overlap(p, t, own_area=True) > least
    }

    def match(cut, liking):
        free, scores = {n for n, p in guesses.items() if p["score"] >= cut}, []
        for truth, near in zip(truths, reach, strict=True):
            if options := [n for n in near if n in free]:
                free.remove(best := max(options, key=lambda n: liking(guesses[n], near[n])))
                scores += [guesses[best]["score"]] * (valid(truth) and not short(guesses[best]))
        return scores, sum(not short(guesses[n]) for n in free - covered)

    if not (targets := sum(map(valid, truths))):
        return None
    scores, wanted, precision = sorted(match(-math.inf, lambda p, _: p["score"])[0], reverse=True), 0, []
    for rank, score in enumerate(scores, 1):
        if (rank + 1) / targets - wanted >= wanted - rank / targets or rank == len(scores):
            wanted += 1 / 40
            true, false = match(score, lambda p, iou: 0 if short(p) else iou)
            precision.append(len(true) / max(len(true) + false, 1))
    return np.mean([max(precision[slot:], default=0) for slot in range(1, 41)])


def wider(document, predictions, subsets):
    """For one class. Boxes count their last pixel, and a face of another subset takes a prediction out of the count."""

    def grown(entry):
        x, y, w, h = entry["bbox"]
        return {"bbox": [x, y, w + 1, h + 1]}

    scores = [guess["score"] for guess in predictions]
    taken, judged = set(), []
    for guess in ranked(predictions, 1):
        near = labelled(document, 1, guess["image_id"])
        best = max(near, key=lambda face: overlap(grown(guess), grown(face)), default=None)
        is_on_it = best and overlap(grown(guess), grown(best)) >= 0.5
        if near and not (is_on_it and best["difficulty"] not in subsets):
            judged.append(
                ((guess["score"] - min(scores)) / (max(scores) - min(scores)), is_on_it and best["id"] not in taken)
            )
            taken |= {best["id"]} if is_on_it else set()
    faces = sum(face["difficulty"] in subsets for face in labelled(document, 1))
    kept = [[true for score, true in judged if score >= 1 - step / 1000] for step in range(1, 1001)]
    recall, precision = np.array([(sum(own) / faces, sum(own) / max(len(own), 1)) for own in kept]).T
    return sum(gain * precision[step:].max() for step, gain in enumerate(np.diff(recall, prepend=0)))
