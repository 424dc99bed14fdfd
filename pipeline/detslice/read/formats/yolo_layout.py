"""Find a YOLO dataset's label files, images and class names, from its data.yaml or any of its folders."""

import os
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from detslice.model import advice, progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, existing, files_in, files_under, stem, suffix
from detslice.model.reading import Options
from detslice.model.settings import ClassNames
from detslice.model.shapes import MASK, ORIENTED, Shape
from detslice.model.wording import some
from detslice.read import skeletons, splits
from detslice.read.class_names import MAX_CLASSES, as_class_names
from detslice.read.files import YAML, read_names, read_yaml
from detslice.read.formats import yolo_paths
from detslice.read.formats.yolo_paths import label_of, swap
from detslice.read.pictures import IMAGE_SUFFIXES, image_size
from detslice.read.source import Source, is_number

_NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names", "classes.names")
_POLYGON_TASKS: dict[str, Shape] = {"segment": MASK, "obb": ORIENTED}


@dataclass
class YoloDataset:
    labels: list[Location]
    listed: list[Location] = field(default_factory=list)  # the images, whether or not their files are here
    sizes: list[str] = field(default_factory=list)  # "width height" for each of them, from a .shapes file
    names: ClassNames = field(default_factory=list)
    described_by: list[Location] = field(default_factory=list)
    keypoint_numbers: int | None = None  # as in `Reading`
    skeleton: dict[str, Any] = field(default_factory=dict)  # the same
    polygons_are: Shape | None = None  # by the task, if one is declared
    suspicions: list[str] = field(default_factory=list)

    def files(self) -> list[Location]:
        return [*self.described_by, *self.labels, *([] if self.sizes else existing(self.listed))]

    def ids(self) -> dict[str, str]:
        """Each label file's image id."""
        if not self.listed:
            return dict(zip(map(str, self.labels), _ids(self.labels), strict=True))
        by_label = {str(label_of(image)): name for image, name in zip(self.listed, _ids(self.listed), strict=True)}
        return {str(path): by_label.get(str(label_of(path)), stem(path)) for path in self.labels}

    def images(self) -> pl.DataFrame:
        if not self.listed:
            return pl.DataFrame({"id": _ids(self.labels)}, {"id": pl.String})
        sizes: list[Any] = [[*line.split(), None][:2] for line in self.sizes] or [
            image_size(path) if path.is_file() else (None, None)
            for path in progress.counted(self.listed, "Reading image sizes")
        ]
        ids = _ids(self.listed)
        columns = {"id": ids, "file_name": [name + path.suffix for name, path in zip(ids, self.listed, strict=True)]}
        return pl.DataFrame(columns | {side: [size[n] for size in sizes] for n, side in enumerate(("width", "height"))})

    def declare(self, described: dict[str, Any], path: Location) -> None:
        """Take the classes and the task from a data.yaml."""
        self.described_by.append(path)
        self.names = _names(described, path)
        if shape := described.get("kpt_shape"):
            if not isinstance(shape, list) or len(shape) != 2 or not all(map(_is_count, shape)):
                raise InputError(f"{path}: kpt_shape must be two whole numbers, such as [17, 3].")
            self.keypoint_numbers = int(shape[0]) * int(shape[1])
            self.skeleton = skeletons.of_data_yaml(described, int(shape[0]))
        elif (task := str(described.get("task"))) in _POLYGON_TASKS:
            self.keypoint_numbers, self.polygons_are = 0, _POLYGON_TASKS[task]

    def add_list(self, listing: Location, root: Location) -> None:
        entries, shapes = read_names(listing), listing.with_suffix(".shapes")
        images, suspicions = yolo_paths.listed_images(entries, listing, root)
        self.listed += images
        self.suspicions += suspicions
        self.described_by.append(listing)
        if shapes.is_file():
            self.sizes += read_names(shapes)
            self.described_by.append(shapes)
            if len(self.sizes) != len(self.listed):
                raise InputError(f"{shapes} and {listing} differ in length.")


def _ids(paths: list[Location]) -> list[str]:
    """Stems, with their folders in front where stems alone would clash."""
    stems = [stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath([str(path.parent) for path in paths])
    return [os.path.splitext(os.path.relpath(str(path), root))[0] for path in paths]


def looks_like_labels(source: Source) -> bool:
    def fits(words: list[str]) -> bool:
        return len(words) >= 5 and is_number(words[0], 0) and all(is_number(word, -0.5, 1.5) for word in words[1:5])

    return not source.suffix and source.mostly(fits)


def find(source: Source, options: Options) -> YoloDataset | None:
    path = source.path
    if source.suffix in YAML:
        return _from_yaml(path, options)
    if source.suffix:
        return None
    if looks_like_labels(source):
        return around(source, options)
    if (path / "data.yaml").is_file():
        return _from_yaml(path / "data.yaml", options)
    wanted = splits.spellings(options.split)
    inner = [path / "labels", *(path / "labels" / s for s in wanted), *(path / s / "labels" for s in wanted)]
    if (path / "labels").is_dir() and not options.split:
        only = Source(path / "labels").folders
        inner += only if len(only) == 1 else [folder for folder in only if folder.name.startswith("val")]
    inner += [path / "obj_train_data", swap(path, "images", "labels")]
    found = (Source(folder) for folder in inner if folder != path and folder.is_dir())
    return next((around(folder, options) for folder in found if looks_like_labels(folder)), None)


def around(source: Source, options: Options) -> YoloDataset:
    """From a folder of label files."""
    folder = source.path.absolute()
    dataset = YoloDataset([path.absolute() for path in source.text_files])
    source.require_flat()
    # Predictions often lie inside some other project's folders, whose names are not theirs.
    above = [folder, *folder.parents][: 4 if options.side == "targets" else 2]
    if named := _first_file(above, _NAME_FILES):
        dataset.declare(_load_yaml(named) if suffix(named) in YAML else {"names": read_names(named)}, named)
    if options.side == "predictions":
        return dataset
    pictures = (place for place in (swap(folder, "labels", "images"), folder) if place.is_dir())
    dataset.listed = next(filter(None, (files_in(place, *IMAGE_SUFFIXES) for place in pictures)), [])
    if dataset.listed:
        return dataset
    if listing := _first_file(above[1:3], (f"{folder.name}.txt", "train.txt")):
        stems = {os.path.splitext(entry.replace("\\", "/").rpartition("/")[2])[0] for entry in read_names(listing)}
        if {stem(path) for path in dataset.labels} <= stems:  # else it is another split's
            dataset.add_list(listing, listing.parent)
    return dataset


def _first_file(folders: list[Location], names: tuple[str, ...]) -> Location | None:
    paths = (folder / name for folder in folders for name in names)
    return next((path for path in paths if path.is_file()), None)


def _from_yaml(path: Location, options: Options) -> YoloDataset:
    described, wanted = _load_yaml(path), splits.spellings(options.split)
    entries = next((described[key] for key in wanted if described.get(key)), None)
    if entries is None:
        raise InputError(
            f"{path} has no split '{wanted[0]}'. Its keys are {some(described, 10)}. "
            f"Choose one with {advice.setting('split', 'NAME')}."
        )
    dataset = YoloDataset([])
    dataset.declare(described, path)
    whole = True  # whether the split is whole folders, and no list
    for entry in entries if isinstance(entries, list) else [entries]:
        place = _place_of(_scalar(entry, path), described, path, dataset.suspicions)
        if place.is_file():
            dataset.add_list(place, path.absolute().parent)
            whole = False
        elif place.is_dir() and (pictures := files_under(place, *IMAGE_SUFFIXES)):
            dataset.listed += pictures
        elif (labels := swap(place, "images", "labels")).is_dir():
            dataset.labels += [found for folder in _folders_under(labels) for found in Source(folder).text_files]
    if not dataset.sizes:
        dataset.listed = list(dict.fromkeys(dataset.listed))
    # A list picks some of a folder's labels. Otherwise all count, so that one whose image is missing is reported.
    expected = dict.fromkeys(map(label_of, dataset.listed))
    folders = (folder for folder in dict.fromkeys(label.parent for label in expected) if folder.is_dir())
    dataset.labels += [p for folder in folders for p in Source(folder).text_files if whole or label_of(p) in expected]
    if not dataset.labels:
        sought = f" The first would be {next(iter(expected))}." if expected else ""
        raise InputError(f"{path}: the split has no label files. They belong in labels/, beside images/.{sought}")
    return dataset


def _folders_under(labels: Location) -> list[Location]:
    return list(dict.fromkeys(path.parent for path in files_under(labels, ".txt")))


def _place_of(entry: str, described: dict[str, Any], path: Location, suspicions: list[str]) -> Location:
    root = _scalar(described["path"], path) if described.get("path") else None
    places = yolo_paths.split_places(entry, root, path.absolute().parent)
    found = [place for place in places if yolo_paths.exists(place)]
    if not found:
        raise InputError(f"{path} names the split '{entry}', which is at none of {some(places, 4, 200)}.")
    if not os.path.isabs(root or entry) or found[0] != places[0]:
        suspicions += yolo_paths.two_places(entry, path, found)
    return found[0]


def _load_yaml(path: Location) -> dict[str, Any]:
    """A `download` script in it is never run."""
    described = read_yaml(path)
    if not isinstance(described, dict):
        raise InputError(f"{path} is not a YOLO data.yaml: it has no keys such as `val` and `names`.")
    return described


def _scalar(value: Any, path: Location) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{path}: expected a name or a path, and found a {type(value).__name__}.")
    return value


def _is_count(value: Any) -> bool:
    return isinstance(value, str) and value.isdecimal() and len(value) < 10 and 0 < int(value) <= MAX_CLASSES


def _names(described: dict[str, Any], path: Location) -> ClassNames:
    """With only `nc`, the classes go by their ids."""
    names = described.get("names")
    if not names and _is_count(described.get("nc")):
        return list(map(str, range(int(described["nc"]))))
    return as_class_names([names] if names and isinstance(names, str) else names or [], path)
