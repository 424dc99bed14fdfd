"""Find a YOLO dataset's label files, images and class names, from its data.yaml or any of its folders."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, stem, suffix
from detslice.model.reading import Options
from detslice.model.wording import some
from detslice.read.files import read_names, read_text
from detslice.read.pictures import IMAGE_SUFFIXES, image_size
from detslice.read.source import Source, is_number

YAML = (".yaml", ".yml")
SPLITS = ("val", "valid", "validation")
MAX_YAML_BYTES = 1 << 20
_NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names", "classes.names")


@dataclass
class YoloDataset:
    labels: list[Location]
    listed: list[Location] = field(default_factory=list)  # the images, whether or not their files are here
    sizes: list[str] = field(default_factory=list)  # "width height" for each of them, from a .shapes file
    names: list[str] = field(default_factory=list)
    described_by: list[Location] = field(default_factory=list)
    keypoints: bool = False

    def files(self) -> list[Location]:
        return [*self.described_by, *self.labels, *(path for path in self.listed if not self.sizes and path.is_file())]

    def ids(self) -> dict[str, str]:
        """Each label file's image id."""
        if not self.listed:
            return {str(path): stem(path) for path in self.labels}
        by_label = {str(_label_of(image)): name for image, name in zip(self.listed, self._image_ids(), strict=True)}
        return {str(path): by_label.get(str(_label_of(path)), stem(path)) for path in self.labels}

    def _image_ids(self) -> list[str]:
        """Stems, with their folders in front where stems alone would clash."""
        stems = [stem(path) for path in self.listed]
        if len(set(stems)) == len(stems):
            return stems
        root = os.path.commonpath([str(path.parent) for path in self.listed])
        return [os.path.splitext(os.path.relpath(str(path), root))[0] for path in self.listed]

    def images(self) -> pl.DataFrame:
        if not self.listed:
            return pl.DataFrame({"id": [stem(path) for path in self.labels]}, {"id": pl.String})
        sizes: list[Any] = [[*line.split(), None][:2] for line in self.sizes] or [
            image_size(path) if path.is_file() else (None, None)
            for path in progress.counted(self.listed, "Reading image sizes")
        ]
        ids = self._image_ids()
        columns = {"id": ids, "file_name": [name + path.suffix for name, path in zip(ids, self.listed, strict=True)]}
        return pl.DataFrame(columns | {side: [size[n] for size in sizes] for n, side in enumerate(("width", "height"))})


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
    splits = [options.split] if options.split else SPLITS
    inner = [path / "labels", *(path / "labels" / s for s in splits), *(path / s / "labels" for s in splits)]
    if (path / "labels").is_dir() and not options.split:
        only = [folder for folder in (path / "labels").iterdir() if folder.is_dir()]
        inner += only if len(only) == 1 else [folder for folder in only if folder.name.startswith("val")]
    inner += [path / "obj_train_data", _swap(path, "images", "labels")]
    found = (Source(folder) for folder in inner if folder != path and folder.is_dir())
    return next((around(folder, options) for folder in found if looks_like_labels(folder)), None)


def around(source: Source, options: Options) -> YoloDataset:
    """From a folder of label files."""
    folder = source.path.absolute()
    dataset = YoloDataset([path.absolute() for path in source.text_files])
    source.require_flat()
    # Predictions often lie inside some other project's folders, whose names are not theirs.
    above = [folder, *folder.parents][: 4 if options.side == "targets" else 2]
    named = _first_file(above, _NAME_FILES)
    if named:
        described = _load_yaml(named) if suffix(named) in YAML else {"names": read_names(named)}
        dataset.names = _names(described, named)
        dataset.keypoints = "kpt_shape" in described
        dataset.described_by.append(named)
    if options.side == "predictions":
        return dataset
    pictures = (place for place in (_swap(folder, "labels", "images"), folder) if place.is_dir())
    dataset.listed = next(filter(None, (files_in(place, *IMAGE_SUFFIXES) for place in pictures)), [])
    if dataset.listed:
        return dataset
    listing = _first_file(above[1:3], (f"{folder.name}.txt", "train.txt"))
    if listing:
        before = YoloDataset([])
        _add_list(before, listing)
        if {stem(path) for path in dataset.labels} <= {stem(path) for path in before.listed}:  # else another split's
            _add_list(dataset, listing)
    return dataset


def _first_file(folders: list[Location], names: tuple[str, ...]) -> Location | None:
    paths = (folder / name for folder in folders for name in names)
    return next((path for path in paths if path.is_file()), None)


def _add_list(dataset: YoloDataset, listing: Location) -> None:
    entries, shapes = read_names(listing), listing.with_suffix(".shapes")
    dataset.listed += [_tidy(listing.parent / entry.replace("\\", "/")) for entry in entries]
    dataset.described_by.append(listing)
    if shapes.is_file():
        dataset.sizes += read_names(shapes)
        dataset.described_by.append(shapes)
        if len(dataset.sizes) != len(dataset.listed):
            raise InputError(f"{shapes} and {listing} differ in length.")


def _from_yaml(path: Location, options: Options) -> YoloDataset:
    described = _load_yaml(path)
    wanted = SPLITS if options.split in (None, *SPLITS) else [str(options.split)]
    entries = next((described[key] for key in wanted if described.get(key)), None)
    if entries is None:
        raise InputError(f"{path} has no split '{wanted[0]}'. Its keys are {some(described, 10)}. Choose with --split.")
    dataset = YoloDataset([], names=_names(described, path), described_by=[path], keypoints="kpt_shape" in described)
    home = path.absolute().parent
    whole = True  # whether the split is whole folders, and no list
    roots = [home / _scalar(described.get("path") or ".", path), home]
    for entry in (_scalar(entry, path) for entry in (entries if isinstance(entries, list) else [entries])):
        # Roboflow writes ../valid/images for a folder that lies beside the file.
        places = [_tidy(root / name) for name in (entry, entry.removeprefix("../")) for root in roots]
        place = next((p for p in places if p.exists() or _swap(p, "images", "labels").exists()), None)
        if place is None:
            raise InputError(f"{path} names the split '{entry}', but {places[0]} does not exist.")
        if place.is_file():
            _add_list(dataset, place)
            whole = False
        elif place.is_dir() and (pictures := _pictures_under(place)):
            dataset.listed += pictures
        elif (labels := _swap(place, "images", "labels")).is_dir():
            dataset.labels += Source(labels).text_files
    # A list picks some of a folder's labels. Otherwise all count, so that one whose image is missing is reported.
    expected = dict.fromkeys(map(_label_of, dataset.listed))
    folders = (folder for folder in dict.fromkeys(label.parent for label in expected) if folder.is_dir())
    dataset.labels += [p for folder in folders for p in Source(folder).text_files if whole or _label_of(p) in expected]
    if not dataset.labels:
        raise InputError(f"{path}: the split has no label files. They belong in `labels`, beside `images`.")
    return dataset


def _pictures_under(folder: Location) -> list[Location]:
    found: list[Location] = [p for p in folder.rglob("*") if suffix(p) in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return sorted(found, key=str)


def _load_yaml(path: Location) -> dict[str, Any]:
    """Data only: a `download` script is never run."""
    text = read_text(path)
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_YAML_BYTES >> 20} MiB for a data.yaml.")
    try:
        # This loader keeps every value as text, so a class named `no` or `007` stays what it is.
        described = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split()):.200}") from None
    if not isinstance(described, dict):
        raise InputError(f"{path} is not a YOLO data.yaml: it has no keys such as `val` and `names`.")
    return described


def _scalar(value: Any, path: Location) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{path}: expected a name or a path, and found a {type(value).__name__}.")
    return value


def _names(described: dict[str, Any], path: Location) -> list[str]:
    names = described.get("names") or []
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{path}: the class indexes in `names` must run from 0 without gaps.")
        names = [names[str(index)] for index in range(len(names))]
    return [_scalar(name, path) for name in (names if isinstance(names, list) else [names])]


def _tidy(path: Location) -> Location:
    return Path(os.path.normpath(path)) if isinstance(path, Path) else path


def _swap(path: Location, old: str, new: str) -> Location:
    """The path with its last folder named `old` renamed."""
    for ancestor in (path, *path.parents):
        if ancestor.name == old:
            return ancestor.with_name(new).joinpath(*path.parts[len(ancestor.parts) :])
    return path


def _label_of(image: Location) -> Location:
    return _swap(image.parent, "images", "labels") / f"{stem(image)}.txt"
