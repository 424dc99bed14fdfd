"""The synthetic worlds with masks, keypoints or oriented boxes in place of their upright boxes."""

import numpy as np
import polars as pl
from pycocotools import mask

from benchmarks.workloads import COCO, CROWDED, FRAME, World

WIDTH, HEIGHT = map(int, FRAME)
VERTICES, JOINTS = 24, 17  # COCO's polygons have about 24 points
PEOPLE = COCO._replace(classes=1, objects=2.2, detections=20, side=90, side_spread=0.7)
AERIAL = CROWDED._replace(images=500, classes=15, objects=58, detections=150)  # the numbers of DOTA's validation set


def _boxes(rows):
    """Each box's centre and its half sides, both [N, 1, 2]."""
    corner, extent = np.hsplit(rows.select(*"xywh").to_numpy(), 2)
    return (corner + extent / 2)[:, None], extent[:, None] / 2


def _blobs(rows, rng):
    """A ragged ring inside each box, as [N, 2 * VERTICES]."""
    centre, half = _boxes(rows)
    turn = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    radius = rng.uniform(0.8, 1, (len(rows), VERTICES, 1))
    return (centre + half * radius * np.stack([np.cos(turn), np.sin(turn)], 1)).round(2).reshape(len(rows), -1)


def masks(scale=1.0):
    """Labels with polygons and predictions with RLE and a box, as COCO and Mask R-CNN have them."""
    world, rng = World(COCO, scale), np.random.default_rng(0)
    predictions = world.predictions()
    rings = pl.Series([[ring] for ring in _blobs(world.targets, rng).tolist()])
    world.targets = world.targets.with_columns(segmentation=rings, area=0.63 * pl.col("area"))
    counts = pl.Series(
        [rle["counts"].decode() for rle in mask.frPyObjects(list(_blobs(predictions, rng)), HEIGHT, WIDTH)]
    )
    return world, predictions.with_columns(segmentation=pl.struct(size=pl.lit([HEIGHT, WIDTH]), counts=counts))


def keypoints(scale=1.0):
    """People with one pose, stretched to each box. A fifth of the labelled joints are left out."""
    world, rng = World(PEOPLE, scale), np.random.default_rng(0)
    predictions, pose = world.predictions(), rng.uniform(-1, 1, (JOINTS, 2))

    def joints(rows, flags):
        centre, half = _boxes(rows)
        places = (centre + half * (pose + rng.normal(0, 0.03, (len(rows), JOINTS, 2)))).round(2)
        return pl.Series(np.dstack([places * (flags > 0)[..., None], flags]).reshape(len(rows), -1)).arr.to_list()

    flags = rng.choice(3, (len(world.targets), JOINTS), p=[0.2, 0.1, 0.7])
    labelled = pl.Series((flags > 0).sum(1))
    world.targets = world.targets.with_columns(keypoints=joints(world.targets, flags), num_keypoints=labelled)
    return world, predictions.with_columns(keypoints=joints(predictions, np.ones((len(predictions), JOINTS))))


def oriented(scale=1.0):
    """Boxes that are turned about their centres. Neighbours point nearly the same way, as ships in a harbour do."""
    world = World(AERIAL, scale)

    def turned(rows):
        centre, half = _boxes(rows)
        angle = centre.sum((1, 2))[:, None] / 100 + rows["image_id"].to_numpy()[:, None]
        x, y = (half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]).transpose(2, 0, 1)
        corners = centre + np.dstack([x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)])
        return rows.drop(*"xywh").with_columns(poly=pl.Series(corners.reshape(len(rows), 8).round(2)).arr.to_list())

    predictions = turned(world.predictions())
    world.targets = turned(world.targets).drop("iscrowd", "area")
    return world, predictions


def save_as_dota(rows, folder):
    """Predictions in a file for each class, and labels in one for each image."""
    folder.mkdir()
    corners = pl.col("poly").cast(pl.List(pl.String)).list.join(" ")
    if "score" in rows:
        name, line = pl.format("Task1_c{}.txt", "category_id"), pl.format("{} {} {}", "image_id", "score", corners)
    else:
        name, line = pl.format("{}.txt", "image_id"), pl.format("{} c{} 0", corners, "category_id")
        for image in range(1, AERIAL.images + 1):
            (folder / f"{image}.txt").write_text("gsd:0.1\n")
    for file, text in rows.group_by(file=name).agg(line.str.join("\n")).iter_rows():
        (folder / file).write_text(text)
