"""Image files, as far as reading labels needs them."""

from PIL import ExifTags, Image

from detslice.model.errors import InputError
from detslice.model.paths import Location

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")
# Pillow goes by content, and would hand PostScript to an outside program.
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF")


def image_size(path: Location) -> tuple[int, int]:
    """Width and height as the image is shown, which is what labels refer to."""
    try:
        with path.open("rb") as file, Image.open(file, formats=IMAGE_FORMATS) as image:
            # Asking a PNG for its EXIF would decode it.
            turned = image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the size of {path}: {error}") from None
