"""Paths on disk and on S3."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from upath import UPath

from detslice.model.errors import InputError

Location = Path | UPath


def locate(path: str | os.PathLike[str] | UPath) -> Location:
    """A local path, or an object store's such as s3://bucket/key."""
    if "://" not in str(path):
        return Path(str(path)).expanduser()
    scheme, _, rest = str(path).partition("://")
    # Paths are stored in tables and shown in logs, so none may hold a secret.
    if scheme != "s3" or {"@", ":"} & set(rest.partition("/")[0]):
        raise InputError("A path is local, or s3://BUCKET/KEY with its credentials in the environment.")
    try:
        place = UPath(path, use_listings_cache=False)  # other machines write there too
        _reach(place.parts[0])
    except ImportError:
        raise InputError("Paths on S3 need detslice's `s3` extra. Install it with pip.") from None
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"Cannot reach {path}: {error}. Check the AWS_ variables in the environment.") from None
    return place


@cache
def _reach(bucket: str) -> None:
    with suppress(PermissionError):  # the credentials may be for a part of the bucket only
        UPath(f"s3://{bucket}").fs.call_s3("head_bucket", Bucket=bucket.strip("/"))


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
    entries = os.scandir(folder) if isinstance(folder, Path) else folder.iterdir()
    names = [entry.name for entry in entries if not entry.name.startswith(".") and entry.is_dir()]
    return [folder / name for name in sorted(names)]


def files_in(folder: Location, *endings: str) -> list[Location]:
    """The folder's files with those endings, by name, without hidden ones such as macOS's `._x`."""
    names = os.listdir(folder) if isinstance(folder, Path) else [path.name for path in folder.iterdir()]
    wanted = (*endings, *(f"{ending}.gz" for ending in endings))
    return [folder / name for name in sorted(names) if name.lower().endswith(wanted) and not name.startswith(".")]
