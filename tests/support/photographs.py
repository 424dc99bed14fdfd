"""A small dataset with image files, of which every fifth is spoiled and has no prediction."""

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from tests.support.scenes import found, labels, target

SIDE, IMAGES = 96, 200
BOXES = ([8, 8, 30, 30], [50, 50, 30, 30])
SPOILED = range(0, IMAGES, 5)
FAULTS = {
    "brightness": lambda picture: ImageEnhance.Brightness(picture).enhance(0.3),
    "contrast": lambda picture: ImageEnhance.Contrast(picture).enhance(0.3),
    "sharpness": lambda picture: picture.filter(ImageFilter.GaussianBlur(1.5)),
}


def picture(seed):
    """Large patches under fine grain, with a level and a strength of its own."""
    rng = np.random.default_rng(seed)
    patches = np.kron(rng.normal(size=(6, 6)), np.ones((16, 16)))
    grey = rng.uniform(110, 150) + rng.uniform(25, 35) * patches + rng.normal(0, rng.uniform(4, 8), (SIDE, SIDE))
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


def write_images(folder, fault=None):
    folder.mkdir(parents=True, exist_ok=True)
    for image in range(IMAGES):
        (FAULTS[fault](picture(image)) if fault and image in SPOILED else picture(image)).save(folder / f"{image}.png")
    return folder


def scene(score=0.9):
    images = [{"id": image, "file_name": f"{image}.png", "width": SIDE, "height": SIDE} for image in range(IMAGES)]
    targets = [target(box, image) for image in range(IMAGES) for box in BOXES]
    predictions = [found(box, score, image) for image in range(IMAGES) if image not in SPOILED for box in BOXES]
    return labels(targets, images), predictions
