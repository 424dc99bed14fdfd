"""Where the paths in a data.yaml and in a list of images lead: as in Ultralytics, and after a move to another place."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import platformdirs

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, stem
from detslice.read.files import read_json


def swap(path: Location, old: str, new: str) -> Location:
    """The path with its last folder named `old` renamed."""
    for ancestor in (path, *path.parents):
        if ancestor.name == old:
            return ancestor.with_name(new).joinpath(*path.parts[len(ancestor.parts) :])
    return path


def label_of(image: Location) -> Location:
    return swap(image.parent, "images", "labels") / f"{stem(image)}.txt"


def split_places(entry: str, root: str | None, home: Location) -> list[Location]:
    """The places that a split's entry could mean, the likeliest first. `root` is `path:`, and `home` its folder."""
    entry = entry.replace("\\", "/")
    # Roboflow writes ../valid/images for a folder that lies beside the file.
    spellings = dict.fromkeys((entry, entry.removeprefix("../")))
    places = [_tidy(folder / spelling) for folder in _roots(root, home) for spelling in spellings]
    if _is_absolute(entry):
        places += [home.joinpath(*tail) for tail in _tails(entry)]
    return list(dict.fromkeys(map(_through_links, places)))


def _roots(root: str | None, home: Location) -> Iterator[Location]:
    """Ultralytics tries the working folder, and then its folder of datasets."""
    if root:
        root = root.replace("\\", "/")
        if isinstance(home, Path):
            yield from (folder / root for folder in (Path.cwd(), _datasets_folder()))
        for folder in (home, *home.parents[:2]):  # the working folder is another one at night
            yield from (folder / root, folder / "datasets" / root) if root.strip("./") else ()
        yield home / root
    yield home


def _datasets_folder() -> Path:
    own = os.environ.get("YOLO_CONFIG_DIR")
    folders = [Path(own, "Ultralytics"), Path(own)] if own else [platformdirs.user_config_path("Ultralytics")]
    for folder in folders:
        with suppress(InputError, KeyError, TypeError):
            return Path(read_json(folder / "settings.json")["datasets_dir"])
    return Path.cwd() / "datasets"


def _through_links(place: Location) -> Location:
    """Ultralytics looks for labels beside a link's target. If there are none, they are beside the link."""
    target = Path(os.path.realpath(place)) if isinstance(place, Path) and os.path.isdir(place) else place
    labels = swap(target, "images", "labels")
    return target if target != place and labels.is_dir() and files_in(labels, ".txt") else place


def exists(place: Location) -> bool:
    """Labels may have come without their images."""
    try:
        return place.exists() or swap(place, "images", "labels").exists()
    except OSError:  # a name too long for the file system
        return False


def listed_images(entries: list[str], listing: Location, root: Location) -> list[Location]:
    """The images that a list file names. Entries of one folder are looked for together."""
    parts = [entry.replace("\\", "/").replace("\0", "").rpartition("/") for entry in entries]
    by_folder: dict[str, list[str]] = {}
    for folder, slash, name in parts:
        by_folder.setdefault(folder + slash, []).append(name)
    found = {folder: _listed_folder(folder, names, listing.parent, root) for folder, names in by_folder.items()}
    return [found[folder + slash] / name for folder, slash, name in parts]


def _listed_folder(written: str, names: list[str], home: Location, root: Location) -> Location:
    """`./` is the list's own folder, and any other entry is meant from the working folder.

    Failing that, the list was written for another place, and only the end of the entry holds here.
    """
    beside = _tidy(home / written)
    places = (
        [beside] if written.startswith("./") or not isinstance(home, Path) else [_tidy(Path.cwd() / written), beside]
    )
    places += [folder.joinpath(*tail) for tail in (*_tails(written), ()) for folder in (home, root)]
    return next((place for place in places if any(_is_there(place / name) for name in names)), beside)


def _is_there(image: Location) -> bool:
    try:
        return image.is_file() or label_of(image).is_file()
    except OSError:
        return False


def _is_absolute(written: str) -> bool:
    return bool(PureWindowsPath(written).anchor)


def _tails(written: str) -> list[tuple[str, ...]]:
    """The path's endings, the longest first."""
    parts = tuple(part for part in written.split("/") if part not in ("", ".", "..") and not part.endswith(":"))
    return [parts[start:] for start in range(len(parts))]


def _tidy(path: Location) -> Location:
    return Path(os.path.normpath(path)) if isinstance(path, Path) else path
