"""Small COCO documents: written by hand, or random and full of edge cases."""

import ast
import json
import re

import numpy as np
import polars as pl

import detslice

A, B, X = [10, 10, 20, 20], [100, 100, 20, 20], [300, 300, 20, 20]
KEY = ["class_name", "size", "occlusion", "attribute", "value"]


def target(box, image=1, label=1, **more):
    return {"image_id": image, "category_id": label, "bbox": list(box), **more}


def found(box, score=0.9, image=1, label=1):
    return target(box, image, label, score=score)


def labels(targets, images=(1,), classes=(1,)):
    return {
        "images": [image if isinstance(image, dict) else {"id": image} for image in images],
        "annotations": targets,
        "categories": [{"id": label, "name": f"c{label}"} for label in classes],
    }


def run(targets, predictions, image_ids=(1,), declared=(1,), **settings):
    return detslice.evaluate(labels(targets, image_ids, declared), predictions, **settings)


def one_per_image(hits, **columns):
    """One target per image, found with score 0.9 where `hits` says so."""
    box = dict(zip("xywh", A, strict=True))
    targets = pl.DataFrame({"image_id": np.arange(len(hits)), "category_id": 1, **box, **columns})
    return targets, targets.filter(hits).select("image_id", "category_id", *"xywh", score=0.9)


def figure(result, metric="AP", class_name="all"):
    return result.summary.filter(metric=metric, class_name=class_name)["value"].item()


def advised(message):
    """The first setting that a message of the Python interface recommends, as keywords."""
    key, value = re.search(r"`(\w+)=([^`]+)`", message).groups()
    return {key: ast.literal_eval(value)}


def row(table, **where):
    """The one row of a slice table that has these values, and `all` in the rest of its key."""
    return table.filter(**{**dict.fromkeys(KEY, "all"), **where}).row(named=True)


def file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return path


def boxes(table):
    return table.select(*"xywh").rows()


def save(folder, document, predictions):
    paths = folder / "labels.json", folder / "predictions.json"
    for path, content in zip(paths, (document, predictions), strict=True):
        path.write_text(json.dumps(content))
    return paths


def random_scene(seed, *, images=8, classes=3, crowds=True, packed=True):
    """Boxes on a coarse grid and scores in tenths, so that ties and exact thresholds are common."""
    rng = np.random.default_rng(seed)
    targets, predictions = [], []
    for image in range(1, images + 1):
        many = packed and image == 2
        own = []
        for _ in range(130 if many else rng.choice([0, 1, 4, 12])):
            box = [
                *(rng.integers(0, 12, 2) * 8).tolist(),
                *rng.choice([8, 16, 32, 40, 80, 96, 120], 2).tolist(),
            ]
            label = 1 if many else int(rng.integers(1, classes + 1))
            area = box[2] * box[3] * rng.choice([1, 1, 0.7])
            crowd = int(crowds and rng.random() < 0.08)
            own.append(target(box, image, label, area=area, iscrowd=crowd, occlusion=int(rng.integers(0, 4))))
        for _ in range(160 if many else rng.choice([0, 3, 25])):
            label, box = int(rng.integers(1, classes + 1)), (rng.integers(1, 14, 4) * 8).tolist()
            if own and rng.random() < 0.8:
                source = own[rng.integers(len(own))]
                x, y, w, h = source["bbox"]
                box = [
                    x + int(rng.choice([0, 0, 4, -4])),
                    y,
                    w,
                    h * rng.choice([1, 1, 0.9, 0.75, 0.5, 0.6, 0.3]),
                ]
                label = source["category_id"] if rng.random() < 0.85 else label
            predictions.append(found(box, int(rng.integers(1, 11)) / 10, image, label))
        targets += own
    targets = [{**targets[index], "id": n + 1} for n, index in enumerate(rng.permutation(len(targets)))]
    listed = [{"id": int(n), "weather": str(rng.choice(["sun", "rain"]))} for n in rng.permutation(images) + 1]
    shuffled = [predictions[index] for index in rng.permutation(len(predictions))]
    return labels(targets, listed, range(1, classes + 1)), shuffled


def unstored(table):
    """A stored table without the columns that say which evaluation it is."""
    return table.drop("dataset", "model", "date", "evaluation").lazy().collect()
