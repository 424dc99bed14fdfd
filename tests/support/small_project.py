"""A project small enough to evaluate many times: 60 images, each with one clear and one hidden target."""

import json

from tests.support.scenes import A, B, found, labels, target

IMAGES = range(1, 61)
CONFIG = """
[nightly]
quiet_seconds = 0

[datasets.street]
targets = "labels.json"
{dataset}

[[models]]
name = "yolo"
dataset = "street"
predictions = "predictions/{{date}}.json"
{model}
"""


def document():
    images = [{"id": image, "file_name": f"{image}.png", "weather": ("sun", "rain")[image % 2]} for image in IMAGES]
    targets = [target(box, image, occlusion=level) for image in IMAGES for box, level in ((A, 0), (B, 2))]
    return labels(targets, images)


def good(score=0.9):
    """Finds every target: recall 1."""
    return [found(box, score, image) for image in IMAGES for box in (A, B)]


def bad(score=0.9):
    """Finds no hidden target: recall 0.5."""
    return [found(A, score, image) for image in IMAGES]


def configure(folder, model="", dataset=""):
    """Write the labels and detslice.toml. `model` and `dataset` are further lines of those tables."""
    (folder / "labels.json").write_text(json.dumps(document()))
    (folder / "detslice.toml").write_text(CONFIG.format(model=model, dataset=dataset))
    return folder / "detslice.toml"


def arrive(folder, day, predictions):
    path = folder / "predictions" / f"2026-03-{day:02}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(predictions if isinstance(predictions, str) else json.dumps(predictions))
    return path
