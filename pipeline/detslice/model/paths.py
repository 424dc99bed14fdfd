"""Paths on disk and on S3."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR
from typing import Any, NamedTuple

from upath import UPath

from detslice.model import s3

Location = Path | UPath
FEW_FILES = 3  # of one folder on S3. For more, one listing of the folder is quicker than a request for each.


class Stamp(NamedTuple):
    """What can be told of a file or folder without opening it."""

    version: str  # changes whenever a file does. For a folder, at most when it gains or loses an entry.
    modified: float  # in seconds since 1970
    is_folder: bool = False


def locate(path: str | os.PathLike[str] | UPath) -> Location:
    """A local path, or an object store's such as s3://bucket/key."""
    return s3.locate(str(path)) if "://" in str(path) else Path(str(path)).expanduser()


def stamp(path: Location) -> Stamp:
    return _local_stamp(path.stat()) if isinstance(path, Path) else _remote_stamp(path.fs.info(path.path))


def stamp_if_any(path: Location) -> Stamp | None:
    try:
        return stamp(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def stamps(paths: list[Location]) -> list[Stamp]:
    listings = _listings_around(paths)
    if not listings:
        return list(map(stamp, paths))
    return [listings.get(path.parent, {}).get(path.name) or stamp(path) for path in paths]


def existing(paths: list[Location]) -> list[Location]:
    """Those of the files that are there."""
    listings = _listings_around(paths)
    if not listings:
        return [path for path in paths if path.is_file()]

    def is_there(path: Location) -> bool:
        return path.name in listings[path.parent] if path.parent in listings else path.is_file()

    return list(filter(is_there, paths))


def _listings_around(paths: list[Location]) -> dict[Location, dict[str, Stamp]]:
    """Of the folders on S3 that hold more than a few of them."""
    folders = Counter(path.parent for path in paths if not isinstance(path, Path))
    return {folder: listing(folder) for folder, files in folders.items() if files > FEW_FILES}


def listing(folder: Location) -> dict[str, Stamp]:
    """What a folder holds, by name. It need not exist."""
    if not isinstance(folder, Path):
        return {info["name"].rpartition("/")[2]: _remote_stamp(info) for info in _remote_entries(folder)}
    found = {}
    for name in listed(folder):
        with suppress(FileNotFoundError):  # it has gone since, or is a broken link
            found[name] = _local_stamp(os.stat(os.path.join(folder, name)))
    return found


def listed(folder: Location) -> list[str]:
    """The names in a folder, which need not exist."""
    try:
        return os.listdir(folder) if isinstance(folder, Path) else list(listing(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _remote_entries(folder: UPath) -> list[dict[str, Any]]:
    """Without the folder itself, which is listed too if it is a file or has an object that stands for it."""
    try:
        infos = folder.fs.ls(folder.path, detail=True)
    except FileNotFoundError:
        return []
    return [info for info in infos if info["name"].rstrip("/") != folder.path.rstrip("/")]


def _local_stamp(status: os.stat_result) -> Stamp:
    version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return Stamp(version, status.st_mtime, S_ISDIR(status.st_mode))


def _remote_stamp(info: dict[str, Any]) -> Stamp:
    if info["type"] == "directory":
        return Stamp("", 0, is_folder=True)
    modified = int(info["LastModified"].timestamp())  # only a listing has parts of a second
    return Stamp(f"{info['size']} {info['ETag']} {modified}", modified)


def suffix(path: Location) -> str:
    """The file's ending in lower case, looking through `.gz`."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]


def stem(path: Location) -> str:
    name = path.name[:-3] if path.name.lower().endswith(".gz") else path.name
    return os.path.splitext(name)[0]


def parts_below(folder: Location, path: Location) -> tuple[str, ...]:
    """The names that lead from the folder down to a path in it."""
    return tuple(path.parts[len(folder.parts) :])


def folders_between(folder: Location, path: Location) -> tuple[str, ...]:
    return parts_below(folder, path)[:-1]


def files_under(folder: Location, *endings: str) -> list[Location]:
    """The files with those endings in the folder and all below it. Links are followed, but never in a circle."""
    found: list[Location] = []
    waiting: list[tuple[Location, frozenset[str]]] = [(folder, frozenset())]
    while waiting:
        place, above = waiting.pop()
        real = os.path.realpath(place) if isinstance(place, Path) else str(place)
        if real not in above:
            inner = folders_in(place)
            names = {path.name for path in inner}
            found += [path for path in files_in(place, *endings) if path.name not in names]
            waiting += [(path, above | {real}) for path in inner]
    return sorted(found, key=str)


def folders_in(folder: Location) -> list[Location]:
    """By name, without hidden ones."""
    if isinstance(folder, Path):
        names = [entry.name for entry in os.scandir(folder) if entry.is_dir()]
    else:
        names = [name for name, entry in listing(folder).items() if entry.is_folder]
    return [folder / name for name in sorted(names) if not name.startswith(".")]


def files_in(folder: Location, *endings: str) -> list[Location]:
    """The folder's files with those endings, by name, without hidden ones such as macOS's `._x`."""
    names = os.listdir(folder) if isinstance(folder, Path) else list(listing(folder))
    wanted = (*endings, *(f"{ending}.gz" for ending in endings))
    return [folder / name for name in sorted(names) if name.lower().endswith(wanted) and not name.startswith(".")]
