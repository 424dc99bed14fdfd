"""How often the search for weak slices finds a reason where none was planted, and where one was.

python -m benchmarks.findings                                   simulated labels and pixels, nothing planted
python -m benchmarks.findings TARGETS PREDICTIONS IMAGE_FOLDER  a fifth of real images spoiled
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image, ImageEnhance, ImageFilter

import detslice
from benchmarks.workloads import COCO, World
from detslice.model.pixels import MEASURES
from detslice.stages import STAGES

NULL_SEEDS, PLANTED_SEEDS = 200, 5
DROPPED = (0.3, 0.5, 1.0)  # of the predictions in spoiled images
FAULTS = {
    "brightness": lambda picture: ImageEnhance.Brightness(picture).enhance(0.4),
    "sharpness": lambda picture: picture.filter(ImageFilter.GaussianBlur(3)),
}


class Null(NamedTuple):
    """A detector whose misses have nothing to do with any reason, attribute or occlusion."""

    images: int
    odds: float  # the log-odds of finding a usual object
    by_image: float = 0  # the spread of the log-odds between images
    by_class: float = 0
    by_size: float = 0  # their rise with the logarithm of an object's side
    classes: int = 10


NULLS = {
    "even recall": Null(400, 1),
    "few misses": Null(400, 3.5),
    "few finds": Null(400, -2.5),
    "whole images fail": Null(400, 2, by_image=3),
    "smaller objects fail": Null(400, 1, by_class=1, by_size=1.5),
    "the same, with 1,200 classes and five times the images": Null(2000, 1, by_class=1, by_size=1.5, classes=1200),
    "images, classes and sizes all differ, on ten times the images": Null(
        4000, 1.5, by_image=1.5, by_class=1, by_size=1.5
    ),
}


def has_false_finding(null, seed):
    """Smaller objects are also darker, flatter and more blurred, so that those reasons go with missing them."""
    world, rng = (
        World(COCO._replace(classes=null.classes), null.images / COCO.images, seed),
        np.random.default_rng([seed, 1]),
    )
    targets = world.targets.with_columns(iscrowd=0)
    image, label = targets["image_id"].to_numpy() - 1, targets["category_id"].to_numpy() - 1
    size = np.log(targets["area"].to_numpy() ** 0.5 / COCO.side)
    odds = null.odds + null.by_size * size
    odds += rng.normal(0, null.by_image, world.size)[image] + rng.normal(0, null.by_class, null.classes)[label]
    hits = targets.filter(rng.logistic(size=len(targets)) < odds)
    result = detslice.evaluate(
        targets,
        hits.select("image_id", "category_id", *"xywh", score=0.9),
        images=world.images,
        sparse_predictions=True,
    )

    of_images = result.images.select("image_id", **{name: rng.normal(size=world.size) for name in MEASURES})
    of_targets = result.targets.select(
        "image_id", "target", **{name: size + rng.normal(size=len(size)) for name in MEASURES}
    )
    pixels = pl.concat([of_images, of_targets], how="diagonal").lazy()
    findings = result._run.compute(STAGES["weak_slices"], pixels=pixels)
    is_of_class_or_size = (pl.col("attribute") == "all") & (pl.col("occlusion") == "all")
    return not findings.filter(~is_of_class_or_size if null.by_size else True).is_empty()


def simulate():
    print(f"| Nothing planted | Of {NULL_SEEDS} datasets, those with any false finding |\n|---|---|")
    for name, null in NULLS.items():
        print(f"| {name} | {np.mean([has_false_finding(null, seed) for seed in range(NULL_SEEDS)]):.1%} |", flush=True)


def plant(targets, predictions, image_folder):
    clean = detslice.evaluate(targets, predictions)
    rows = clean.predictions.select("image_id", "class_name", *"xywh", "score")
    files = dict(clean.images.select("image_id", "file_name").rows())
    print(f"| Planted | Predictions dropped there | First, of {PLANTED_SEEDS} |\n|---|---|---|")
    for reason, spoil in FAULTS.items():
        first = dict.fromkeys(DROPPED, 0)
        for seed in range(PLANTED_SEEDS):
            rng = np.random.default_rng(seed)
            spoiled = rng.choice(list(files), len(files) // 5, replace=False).tolist()
            with tempfile.TemporaryDirectory() as folder:
                for image, name in files.items():
                    picture = Image.open(Path(image_folder) / Path(name).name)
                    (spoil(picture) if image in spoiled else picture).save(Path(folder) / Path(name).name, quality=90)
                for share in DROPPED:
                    kept = rows.filter(~pl.col("image_id").is_in(spoiled) | pl.Series(rng.random(len(rows)) >= share))
                    result = detslice.evaluate(targets, kept, image_folder=folder, sparse_predictions=True)
                    first[share] += result.weak_slices["attribute"].first() == reason
        for share, count in first.items():
            print(f"| {reason} | {share:.0%} | {count} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="*", metavar="TARGETS PREDICTIONS IMAGE_FOLDER")
    paths = parser.parse_args().paths
    plant(*paths) if paths else simulate()
