"""One synthetic test set of 1,000 images and four classes, and models to compare on it."""

import functools

import polars as pl

import detslice
from benchmarks.workloads import COCO, World
from detslice.model.slice_keys import slice_name

WORLD = World(COCO._replace(classes=4, detections=40), 0.2)
TWO = pl.col("category_id") == 2


def evaluate(predictions, images=WORLD.images, targets=WORLD.targets, **settings):
    return detslice.evaluate(targets, predictions, images=images, **{"intervals": False, **settings})


@functools.cache
def baseline():
    return evaluate(WORLD.predictions(0))


def blind_predictions():
    """Half of class 2's heavily occluded targets go unseen."""
    return WORLD.predictions(1, blind_to=TWO & (pl.col("occlusion") == "heavy"))


@functools.cache
def blind():
    return evaluate(blind_predictions())


def leads(table, verdict="regressed"):
    return [(slice_name(entry), entry["metric"]) for entry in table.filter("lead", verdict=verdict).to_dicts()]
