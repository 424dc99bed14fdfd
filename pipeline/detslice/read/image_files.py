"""Find and open the dataset's images, and nothing outside its image folder."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from PIL import Image

from detslice.model.catalog import Inventory
from detslice.model.paths import Location, listed, locate
from detslice.model.request import Request
from detslice.read.pictures import IMAGE_SUFFIXES, UnreadableImageError, opened, upright, upright_size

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
    "dota": ("../images", "images"),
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
_OF_OTHER_FORMATS = ("images", ".")  # Roboflow's COCO export has its images beside the labels
TRIED_IMAGES = 20  # of which a usual place must hold one


class ImageFolder:
    """It lists each of its folders once, since a name may need many endings tried."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self._entries = cache(self._list)

    def find(self, image: Mapping[str, Any]) -> Location | None:
        """The file of a row of the catalog's images. Links count as where they lead."""
        named = PurePosixPath((image["file_name"] or image["id"]).replace("\\", "/").replace("\0", ""))
        leads_elsewhere = named.is_absolute() or ".." in named.parts
        for folder in [()] if leads_elsewhere else [named.parent.parts, ()]:
            entries = self._entries(folder)
            for name in (named.name + ending for ending in ("", *IMAGE_SUFFIXES)):
                if entry := entries.get(name) or entries.get(name.lower()):
                    path = self.root.joinpath(*folder, entry)
                    if self._is_a_file_inside(path):
                        return path
        return None

    def load(self, image: Mapping[str, Any], least_side: int | None = None) -> Image.Image | None:
        """Turned upright, as labels see it. None if there is no readable file.

        With `least_side`, a JPEG may be decoded at a part of its size, which is much quicker.
        """
        path = self.find(image)
        if path is None:
            return None
        try:
            with opened(path) as picture:
                if least_side:
                    picture.draft("RGB", (least_side, least_side))
                return upright(picture).convert("RGB")
        except UnreadableImageError:
            return None

    def size(self, image: Mapping[str, Any]) -> tuple[int, int] | None:
        """The same for its width and height alone."""
        path = self.find(image)
        if path is None:
            return None
        try:
            with opened(path) as picture:
                return upright_size(picture)
        except UnreadableImageError:
            return None

    def _list(self, parts: tuple[str, ...]) -> dict[str, str]:
        """A folder's entries by their names, and by those in lower case. A link that leads out has none."""
        folder = self.root.joinpath(*parts)
        try:
            names = listed(folder) if self._is_inside(folder) else []
        except OSError:  # such as a name too long for the file system
            return {}
        return {name.lower(): name for name in sorted(names)} | {name: name for name in names}

    def _is_a_file_inside(self, path: Location) -> bool:
        if not isinstance(path, Path):
            return bool(path.suffix)  # an object store has no links, and asking for each file would be slow
        return os.path.isfile(path) and (not os.path.islink(path) or self._is_inside(path))

    def _is_inside(self, path: Location) -> bool:
        return not isinstance(path, Path) or Path(os.path.realpath(path)).is_relative_to(
            os.path.realpath(str(self.root))
        )


class ImagePlaces(NamedTuple):
    """What the user gave that can lead to the images. Each is None if it is no path."""

    named: str | None = None  # `image_folder`
    images: str | None = None
    targets: str | None = None
    split: str | None = None

    @classmethod
    def of(cls, request: Request) -> "ImagePlaces":
        images = request.images.path if request.images else None
        return cls(request.image_folder, images, request.targets.path, request.settings.split)

    def folder(self, inventory: Inventory) -> ImageFolder | None:
        """The folder that the user named; else `images`, if that is one; else the format's usual place."""
        if self.named:
            return ImageFolder(locate(self.named))
        if self.images and locate(self.images).is_dir():
            return ImageFolder(locate(self.images))
        labels = locate(self.targets) if self.targets else None
        if not isinstance(labels, Path):
            return None
        home = labels if labels.is_dir() else labels.parent
        splits = [self.split] if self.split else ["val", "valid"]
        usual = _USUAL.get(inventory.facts.target_format, _OF_OTHER_FORMATS)
        places = dict.fromkeys(home / place.format(name=home.name, split=split) for place in usual for split in splits)
        tried = inventory.images.head(TRIED_IMAGES).to_dicts()
        return next((folder for folder in map(ImageFolder, places) if any(map(folder.find, tried))), None)
