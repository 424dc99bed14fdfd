"""Where the paths in a data.yaml and in a list of images lead: as in Ultralytics, and after a move to another place."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import platformdirs

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, parts_below, stem
from detslice.model.wording import some
from detslice.read.files import read_json


def swap(path: Location, old: str, new: str) -> Location:
    """The path with its last folder named `old` renamed."""
    for ancestor in (path, *path.parents):
        if ancestor.name == old:
            return ancestor.with_name(new).joinpath(*parts_below(ancestor, path))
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
        if os.path.normpath(root) == ".":  # whoever wrote that meant the file's own folder, if the data is there
            yield home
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


def listed_images(entries: list[str], listing: Location, root: Location) -> tuple[list[Location], list[str]]:
    """The images that a list file names, and any suspicions. Entries of one folder are looked for together."""
    parts = [entry.replace("\\", "/").replace("\0", "").rpartition("/") for entry in entries]
    by_folder: dict[str, list[str]] = {}
    for folder, slash, name in parts:
        by_folder.setdefault(folder + slash, []).append(name)
    found = {folder: _listed_folders(folder, names, listing.parent, root) for folder, names in by_folder.items()}
    suspicions = [text for folder, places in found.items() for text in two_places(folder, listing, places)]
    return [found[folder + slash][0] / name for folder, slash, name in parts], suspicions[:1]


def _listed_folders(written: str, names: list[str], home: Location, root: Location) -> list[Location]:
    """`./` is the list's own folder. Ultralytics takes any other entry from the working folder.

    Failing both, the list was written for another place, and only the end of the entry holds here.
    """

    def holds_them(place: Location) -> bool:
        return any(_is_there(place / name) for name in names)

    as_written = [_tidy(home / written)]
    if isinstance(home, Path) and not written.startswith("./"):
        as_written.append(_tidy(Path.cwd() / written))
    moved = (folder.joinpath(*tail) for tail in (*_tails(written), ()) for folder in (home, root))
    return list(filter(holds_them, as_written)) or [next(filter(holds_them, moved), as_written[0])]


def two_places(entry: str, file: Location, places: list[Location]) -> list[str]:
    """A suspicion, if the places that an entry could mean are not all one. The first is read."""
    others = [place for place in places[1:] if os.path.realpath(str(place)) != os.path.realpath(str(places[0]))]
    return [
        f"{some([entry])} in {file} was taken for {places[0]}, but {other} exists too. Make the path absolute."
        for other in others[:1]
    ]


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
