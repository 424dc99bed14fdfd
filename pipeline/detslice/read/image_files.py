"""Open the dataset's images, and nothing outside its image folder."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image, ImageOps

from detslice.model.catalog import Catalog
from detslice.model.paths import Location, locate
from detslice.model.request import Request
from detslice.read.pictures import IMAGE_FORMATS, IMAGE_SUFFIXES

# Where each format keeps its images, from the labels' path. No label file has a say in this.
_USUAL = {
    "yolo": (
        "images",
        "../images",
        "../../images/{name}",
        "images/{split}",
        "{split}/images",
        "images/val2017",
        "obj_train_data",
        ".",
    ),
    "kitti": ("../image_2",),
    "voc": ("JPEGImages", "../JPEGImages", "../images"),
    "mot": (".",),
    "visdrone": ("../images",),
    "visdrone-vid": ("../sequences",),
    "labelme": (".", "../images"),
    "huggingface": (".", "{split}", "validation"),
    "crowdhuman": ("Images", "images"),
    "wider": ("../WIDER_val/images", "WIDER_val/images", "images"),
}


def find_folder(named: str | None, request: Request, catalog: Catalog) -> Location | None:
    """The folder that the user named; else the setting `images`, if that is one; else the format's usual place."""
    if named:
        return locate(named)
    if request.images and locate(request.images.path).is_dir():
        return locate(request.images.path)
    labels = locate(request.targets.path)
    if not isinstance(labels, Path):
        return None
    home = labels if labels.is_dir() else labels.parent
    splits = [catalog.settings.split] if catalog.settings.split else ["val", "valid"]
    usual = _USUAL.get(catalog.facts.target_format, ("images",))
    places = (home / place.format(name=home.name, split=split) for place in usual for split in splits)
    first = catalog.images.head(20).to_dicts()
    return next((place for place in places if place.is_dir() and any(find(place, image) for image in first)), None)


def find(folder: Location, image: Mapping[str, Any]) -> Location | None:
    """The file of a row of the catalog's images. Links count as where they lead."""
    named = PurePosixPath((image["file_name"] or image["id"]).replace("\\", "/").replace("\0", ""))
    endings = ["", *(spelling for ending in IMAGE_SUFFIXES for spelling in (ending, ending.upper()))]
    names = [named.name] if named.is_absolute() or ".." in named.parts else [str(named), named.name]
    for path in (folder / f"{name}{ending}" for name in names if name.strip(".") for ending in endings):
        try:
            if path.is_file() and (not isinstance(path, Path) or path.resolve().is_relative_to(str(folder.resolve()))):
                return path
        except OSError:  # a name too long for the file system
            return None
    return None


def load(folder: Location | None, image: Mapping[str, Any]) -> Image.Image | None:
    """Turned upright, as labels see it. None if there is no readable file."""
    path = find(folder, image) if folder else None
    if path is None:
        return None
    try:
        with path.open("rb") as file, Image.open(file, formats=IMAGE_FORMATS) as opened:
            return ImageOps.exif_transpose(opened).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
