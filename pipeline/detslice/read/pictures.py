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
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError)
_QUARTER_TURNS = (5, 6, 7, 8)  # of EXIF's orientations

pi_heif.register_heif_opener()


@contextmanager
def opened(path: Location) -> Iterator[Image.Image]:
    """Only its header has been read. Raises one of UNREADABLE, here or when its pixels are used."""
    with path.open("rb") as file, Image.open(file, formats=IMAGE_FORMATS) as image:
        yield image


def image_size(path: Location) -> tuple[int, int]:
    try:
        with opened(path) as image:
            return upright_size(image)
    except UNREADABLE as error:
        raise InputError(f"Cannot read the size of {path}: {error}") from None


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height as the image is shown, which is what labels refer to."""
    # The general method reads only the header, where a PNG's own would decode the pixels.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    turned = orientation in _QUARTER_TURNS and image.format != "TIFF"  # Pillow has turned a TIFF's size
    return (image.height, image.width) if turned else image.size
