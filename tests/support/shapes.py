"""Scenes of masks, keypoints and oriented boxes: written by hand, or random and full of edge cases."""

import contextlib
import io
import math

import numpy as np
from pycocotools import mask

from tests.support import reference
from tests.support.scenes import labels

HEIGHT, WIDTH = 120, 160
TEN = ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]
# A person who faces us, in COCO's order, within a box of 100 x 100 pixels. Their left is on our right.
POSE = np.array(
    [(50, 5)]
    + [
        (50 + side * x, y)
        for x, y in [(6, 2), (12, 6), (25, 20), (35, 35), (48, 50), (20, 55), (25, 78), (30, 98)]
        for side in (1, -1)
    ]
).astype(float)


def sized(images=(1,), height=HEIGHT, width=WIDTH):
    return [{"id": image, "file_name": f"{image}.png", "height": height, "width": width} for image in images]


def one(image=1, label=1, **fields):
    return {"image_id": image, "category_id": label, **fields}


def rectangle(x, y, w, h):
    return [x, y, x + w, y, x + w, y + h, x, y + h]


def turned(x, y, w, h, degrees):
    """The corners of a box with that centre, turned clockwise on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)]
    return [number for dx, dy in offsets for number in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]


def rle(pixels):
    encoded = mask.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def pixels_of(rings, height=HEIGHT, width=WIDTH):
    return mask.decode(mask.merge(mask.frPyObjects(rings, height, width))).astype(bool)


def block(x, y, w, h):
    pixels = np.zeros((HEIGHT, WIDTH), bool)
    pixels[y : y + h, x : x + w] = True
    return pixels


def pose(shift=(0, 0), flags=2, points=POSE):
    return np.column_stack([points + shift, np.broadcast_to(flags, len(points))]).ravel().tolist()


def person(shift=(0, 0), flags=2, **more):
    return one(bbox=[*shift, 100, 100], area=5000, keypoints=pose(shift, flags), **more)


def summary_of(result):
    return dict(result.summary.filter(class_name="all").select("metric", "value").rows())


def by_pycocotools(document, predictions, kind, **params):
    tool = reference.cocoeval(document, predictions, kind, **params)
    with contextlib.redirect_stdout(io.StringIO()):
        tool.summarize()
    names = TEN if kind == "keypoints" else reference.METRICS
    return {name: None if value == -1 else value for name, value in zip(names, tool.stats, strict=True)}


def _finished(rng, targets, predictions, images, **size):
    numbered = [{**targets[index], "id": n + 1} for n, index in enumerate(rng.permutation(len(targets)))]
    shuffled = [predictions[index] for index in rng.permutation(len(predictions))]
    return labels(numbered, sized(range(1, images + 1), **size), (1, 2)), shuffled


def _random_rings(rng):
    """Blocks on a grid, so that ties and exact thresholds are common, or ragged rings, which may cross themselves."""
    if rng.random() < 0.5:
        return [rectangle(*(rng.integers(0, 8, 2) * 10).tolist(), *rng.choice([10, 20, 40, 120], 2).tolist())]
    centres = rng.uniform(0, (WIDTH, HEIGHT), (rng.integers(1, 3), 2))
    return [(centre + rng.normal(0, 25, (rng.integers(3, 8), 2))).round(2).ravel().tolist() for centre in centres]


def _uncompressed(pixels):
    flips = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=False))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(flips, prepend=0, append=pixels.size).tolist()}


def random_masks(seed, *, images=6, with_boxes=False):
    """Labels are polygons, but crowds are plain run lengths. Some predictions have no pixels, and some have all."""
    rng = np.random.default_rng(seed)
    targets, predictions = [], []
    for image in range(1, images + 1):
        own = []
        for _ in range(rng.choice([0, 2, 8]) if image > 1 else 4):
            rings, crowd = _random_rings(rng), int(rng.random() < 0.15)
            pixels = pixels_of(rings)
            shape = {
                "segmentation": _uncompressed(pixels) if crowd else rings,
                "area": pixels.sum() * rng.choice([1, 0.8]),
            }
            box = mask.toBbox(rle(pixels)).tolist()
            own += [(pixels, one(image, int(rng.integers(1, 3)), bbox=box, iscrowd=crowd, **shape))] * rng.choice(
                [1, 1, 2]
            )
        for _ in range(rng.choice([0, 5, 20]) if image > 1 else 130):
            pixels, label = pixels_of(_random_rings(rng)), 1
            if own and rng.random() < 0.75:
                source, row = own[rng.integers(len(own))]
                pixels = np.roll(source, rng.choice([0, 0, 1, 5], 2), (0, 1))
                pixels[:, rng.choice([WIDTH, WIDTH, 80, 50]) :] = False
                label = row["category_id"] if rng.random() < 0.9 else 1
            if rng.random() < 0.04:
                pixels[:] = rng.random() < 0.5
            box = {"bbox": (mask.toBbox(rle(pixels)) + np.array([0, 0, 3, 3])).tolist()} if with_boxes else {}
            predictions.append(one(image, label, segmentation=rle(pixels), score=int(rng.integers(1, 11)) / 10, **box))
        targets += [row for _, row in own]
    return _finished(rng, targets, predictions, images)


def random_poses(seed, *, images=6, with_boxes=False):
    """With crowds, people without a labelled joint, people labelled twice, and points that a model left at 0, 0."""
    rng = np.random.default_rng(seed)
    targets, predictions = [], []
    for image in range(1, images + 1):
        own = []
        for _ in range(rng.choice([0, 2, 7]) if image > 1 else 5):
            scale, corner, crowd = rng.choice([0.3, 0.7, 1.5]), rng.uniform(0, 200, 2), int(rng.random() < 0.1)
            flags = rng.choice(3, 17) * (rng.random(17) < rng.choice([0, 0.15, 1, 1])) * (1 - crowd)
            points = POSE * scale + corner
            fields = {"bbox": [*corner, 100 * scale, 100 * scale], "area": 6000 * scale**2, "iscrowd": crowd}
            fields |= {
                "keypoints": pose(0, flags, points * (flags > 0)[:, None]),
                "num_keypoints": int((flags > 0).sum()),
            }
            own += [(points, scale, one(image, int(rng.choice([1, 1, 2])), **fields))] * rng.choice([1, 1, 2])
        for _ in range(rng.choice([0, 4, 12]) if image > 1 else 45):
            points, scale, row = own[rng.integers(len(own))] if own else (POSE, 1, one())
            points = (
                points + rng.normal(0, scale * rng.choice([0, 2, 6, 20]), (17, 2)) + rng.choice([0, 0, 0, 120 * scale])
            )
            points[rng.random(17) < rng.choice([0, 0, 0.4])] = 0
            box = {"bbox": [*points.min(0), 90 * scale, 90 * scale]} if with_boxes else {}
            score = int(rng.integers(1, 11)) / 10
            predictions.append(one(image, row["category_id"], keypoints=pose(0, 1, points), score=score, **box))
        targets += [row for _, _, row in own]
    return _finished(rng, targets, predictions, images, height=400, width=400)


def random_oriented(seed, *, images=6):
    """Rectangles, and some quadrilaterals that are none. Corners run either way."""
    rng = np.random.default_rng(seed)

    def corners(box):
        points = np.reshape(turned(*box), (4, 2)) + rng.uniform(-2, 2, (4, 2)) * rng.integers(2)
        return np.roll(points, rng.integers(4), 0)[:: rng.choice([1, -1])].ravel().tolist()

    targets, predictions = [], []
    for image in range(1, images + 1):
        boxes = rng.uniform((20, 20, 20, 10, 0), (140, 100, 60, 25, 360), (rng.integers(1, 12), 5))
        classes = rng.integers(1, 3, len(boxes)).tolist()
        for box, label in zip(boxes, classes, strict=True):
            targets.append(one(image, label, poly=corners(box), difficult=int(rng.random() < 0.15)))
        for source in rng.integers(len(boxes), size=20):
            box = boxes[source] + rng.normal(0, (3, 3, 1, 0.5, 12))
            predictions.append(one(image, classes[source], poly=corners(box), score=rng.random()))
    return _finished(rng, targets, predictions, images)


SCENES = {"mask": random_masks, "keypoints": random_poses, "oriented": random_oriented}
