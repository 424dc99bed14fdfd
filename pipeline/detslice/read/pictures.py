"""Opening an image file, and its size."""

from collections.abc import Iterator
from contextlib import contextmanager

import pi_heif
from PIL import ExifTags, Image

from detslice.model.errors import InputError
from detslice.model.paths import Location

# Ultralytics' image types, and GIF.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"),
    *(".avif", ".heic", ".heif", ".jp2", ".mpo", ".dng"),
)
# Pillow goes by content, and would hand PostScript to an outside program.
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "JPEG2000")
# What turns an image upright, for each of EXIF's orientations.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)

pi_heif.register_heif_opener()


class UnreadableImageError(Exception):
    pass


@contextmanager
def opened(path: Location) -> Iterator[Image.Image]:
    """Only its header has been read. Raises `UnreadableImageError`, here or when its pixels are used."""
    try:
        with path.open("rb") as file, Image.open(file, formats=IMAGE_FORMATS) as image:
            yield image
    except Exception as error:  # on a garbled file, Pillow's decoders raise errors of any kind
        raise UnreadableImageError(str(error)) from error


def image_size(path: Location) -> tuple[int, int]:
    try:
        with opened(path) as image:
            return upright_size(image)
    except UnreadableImageError as error:
        raise InputError(f"Cannot read the size of {path}: {error}") from None


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height as the image is shown, which is what labels refer to."""
    return (image.height, image.width) if _orientation(image) in _QUARTER_TURNS else image.size


def upright(image: Image.Image) -> Image.Image:
    """Pillow's own way also writes the EXIF block anew, and fails if any tag of it is garbled."""
    turn = _TURNS.get(_orientation(image))
    image.load()
    return image if turn is None else image.transpose(turn)


def _orientation(image: Image.Image) -> int:
    # The general method reads only the header, where a PNG's own would decode the pixels.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) and image.format != "TIFF" else 1  # Pillow turns a TIFF itself
