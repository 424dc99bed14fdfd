"""Brightness, contrast and sharpness of the regions of one image.

With g the grey value of a pixel, from 0 to 1, and d(n) the difference between two pixels that are n apart, across or
down:

    brightness = mean(g)
    contrast = standard deviation of g / mean(g)
    sharpness = sqrt(mean(d(1)²) / mean(d(4)²))

Sharpness is 0.25 on a smooth slope, 0.5 at a hard edge, and 1 in pure noise. Darkening an image changes neither its
contrast nor its sharpness, and flattening it does not change its sharpness, so each fault shows in one measure.
"""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from detslice.model.paths import Location
from detslice.read.pictures import opened, upright, upright_size

LONGER_SIDE = 640  # images are shrunk by a whole factor to no less than this, about what a detector sees
FAR = 4  # pixels
LINES = 64  # about so many of a tall region are looked at. All of them would change the measures by about 1%.
HASH_SIDE = 8

Region = tuple[float, float, float, float, bool]  # x, y, w, h, and whether those are shares of the image
Crop = NDArray[np.uint8]
Numbers = NDArray[np.float64]


class Measured(NamedTuple):
    """None for a measure that the region is too small or too even to have."""

    brightness: float | None
    contrast: float | None
    sharpness: float | None
    image_hash: int


def measure(path: Location, regions: Sequence[Region]) -> list[Measured]:
    """Raises `UnreadableImageError`."""
    with opened(path) as image:
        full_width, full_height = upright_size(image)
        grey = _small_and_grey(image)
        pixels, image_hash = np.asarray(grey), _hash(grey)
    height, width = pixels.shape
    crops = []
    for x, y, w, h, in_shares in regions:
        across, down = (width, height) if in_shares else (width / full_width, height / full_height)
        crops.append(pixels[_span(y, h, down, height), _span(x, w, across, width)])
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = [*_brightness_and_contrast(crops), _sharpness(crops)]
    brightness, contrast, sharpness = ([v if math.isfinite(v) else None for v in each.tolist()] for each in columns)
    return list(map(Measured, brightness, contrast, sharpness, repeat(image_hash)))


def _small_and_grey(image: Image.Image) -> Image.Image:
    """Upright. A JPEG is decoded straight to grey, and at a smaller size, which takes a third of the time or less."""
    factor = max(1, max(image.size) // LONGER_SIDE)
    image.draft("L", (max(1, image.width // factor), max(1, image.height // factor)))
    image = upright(image)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    grey = image if image.mode == "L" else image.convert("L")
    factor = max(grey.size) // LONGER_SIDE
    return grey.reduce(factor) if factor > 1 else grey


def _span(start: float, length: float, scale: float, limit: int) -> slice:
    """The pixels that a box touches along one axis."""
    first, last = (min(max(edge * scale, 0), limit) for edge in (start, start + length))
    return slice(math.floor(first), math.ceil(last))


# All crops are measured together, in a few long operations. Many short ones would keep the threads waiting for Python.


def _brightness_and_contrast(crops: list[Crop]) -> tuple[Numbers, Numbers]:
    lines = [crop[:: _step(crop)] for crop in crops]
    sizes = np.array([each.size for each in lines])
    grey = np.concatenate(lines, axis=None).astype(np.uint16)
    mean, mean_square = _sums(grey, sizes) / sizes, _sums(grey * grey, sizes) / sizes
    return mean / 255, np.sqrt(np.maximum(mean_square - mean**2, 0)) / mean


def _sharpness(crops: list[Crop]) -> Numbers:
    """The differences start from the pixels that have both their far neighbours in the crop."""
    extents = [(max(len(crop) - FAR, 0), max(crop.shape[1] - FAR, 0), _step(crop)) for crop in crops]
    shifted = [
        crop[down : down + height : step, across : across + width]
        for down, across in ((0, 0), (0, 1), (1, 0), (0, FAR), (FAR, 0))
        for crop, (height, width, step) in zip(crops, extents, strict=True)
    ]
    sizes = np.array([each.size for each in shifted[: len(crops)]])
    grey = np.concatenate(shifted, axis=None).reshape(5, sizes.sum())  # [shifts, pixels]
    squares = np.square(np.subtract(grey[1:], grey[0], dtype=np.int16)).view(np.uint16)  # which holds 255²
    near_across, near_down, far_across, far_down = _sums(squares, sizes)
    sharpness: Numbers = np.sqrt((near_across + near_down) / (far_across + far_down))
    return sharpness


def _step(crop: Crop) -> int:
    """Between the lines that are looked at. It is odd, so that it never keeps in step with a JPEG's blocks."""
    return (len(crop) // LINES) | 1


def _sums(values: NDArray[np.uint16], sizes: NDArray[np.int64]) -> Numbers:
    """[..., pixels], summed to [..., crops]. They are whole numbers, and so the same on every machine."""
    sums = np.zeros((*values.shape[:-1], len(sizes)))
    starts, is_filled = np.cumsum(sizes) - sizes, sizes > 0
    sums[..., is_filled] = np.add.reduceat(values, starts[is_filled], axis=-1, dtype=np.uint64)
    return sums


def _hash(grey: Image.Image) -> int:
    """One bit for each cell of an 8 x 8 grid: whether it is darker than the cell to its right."""
    cells = np.asarray(grey.resize((HASH_SIDE + 1, HASH_SIDE), Image.Resampling.BOX, reducing_gap=2))
    return int.from_bytes(np.packbits(cells[:, :-1] < cells[:, 1:]).tobytes(), signed=True)
