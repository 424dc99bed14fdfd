"""Which part of an image a picture shows, and those pixels."""

import base64
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image

from detslice.query.cases import Box
from detslice.read.image_files import ImageFolder

CONTEXT = 2.4  # a crop's side over its box's
CROP_SIDE = 320  # the most pixels along a crop's longer side


class Corners(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def within(self, other: "Corners") -> "Corners":
        """As shares of the other's width and height, from its top left corner."""
        return Corners(
            (self.left - other.left) / other.width,
            (self.top - other.top) / other.height,
            (self.right - other.left) / other.width,
            (self.bottom - other.top) / other.height,
        )

    def scaled(self, size: tuple[float, float]) -> "Corners":
        across, down = size
        return Corners(self.left * across, self.top * down, self.right * across, self.bottom * down)

    def overlaps(self, other: "Corners") -> bool:
        return (
            self.left < other.right and self.top < other.bottom and self.right > other.left and self.bottom > other.top
        )


WHOLE = Corners(0, 0, 1, 1)  # as shares


def corners_of(box: Box) -> Corners:
    x, y, w, h = box
    return Corners(x, y, x + w, y + h)


def around(box: Corners, image: Corners) -> Corners:
    """A square on the box, moved into the image where it fits."""
    longest = max(box.width, box.height)
    with_context = min(CONTEXT * longest, max(image.width, image.height))
    side = max(with_context, 1.1 * longest, image.width / 16)
    left = _start((box.left + box.right) / 2, side, image.width)
    top = _start((box.top + box.bottom) / 2, side, image.height)
    return Corners(left, top, left + side, top + side)


def _start(centre: float, length: float, limit: float) -> float:
    """Where a crop of that length starts along one axis of an image, which runs from 0 to `limit`."""
    centred = centre - length / 2
    if not 0 <= centre <= limit:
        return centred
    if length > limit:
        return (limit - length) / 2
    return min(max(centred, 0), limit - length)


def covered(view: Corners, image: Corners) -> Corners | None:
    """The part of the image that lies in view, as shares of it. None if there is none."""
    part = Corners(*(round(min(max(share, 0), 1), 5) for share in view.within(image)))
    return part if part.width > 0 and part.height > 0 else None


def cut(folder: ImageFolder, image: Mapping[str, Any], part: Corners, most: int) -> Image.Image | None:
    """That share of a catalog's image, with at most `most` pixels along a side. None if it has no readable file."""
    picture = folder.load(image, least_side=round(most / max(part.width, part.height)))
    if picture is None:
        return None
    source = part.scaled(picture.size)
    scale = min(1, most / max(source.width, source.height))
    size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
    return picture.resize(size, Image.Resampling.BICUBIC, source)


def data_url(content: bytes) -> str:
    """Of a JPEG."""
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=82, subsampling=0)
    return buffer.getvalue()
