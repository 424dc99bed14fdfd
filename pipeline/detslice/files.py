"""Open the user's files, with the limits that every reader shares."""

import gzip
import os
import zlib
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import pydantic_core
from upath import UPath

from detslice.problems import InputError

MAX_BYTES = 2 << 30  # of one text file, unpacked. Larger inputs belong in Parquet, which is streamed.
_PIECE = 1 << 16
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


def files_in(folder: Location, *endings: str) -> list[Location]:
    """The folder's files with those endings, by name, without hidden ones such as macOS's `._x`."""
    names = os.listdir(folder) if isinstance(folder, Path) else [path.name for path in folder.iterdir()]
    wanted = (*endings, *(f"{ending}.gz" for ending in endings))
    return [folder / name for name in sorted(names) if name.lower().endswith(wanted) and not name.startswith(".")]


def read_bytes(path: Location) -> bytes:
    try:
        with path.open("rb") as file:
            if path.name.lower().endswith(".gz"):
                data = b"".join(
                    islice(iter(partial(gzip.GzipFile(fileobj=file).read, _PIECE), b""), MAX_BYTES // _PIECE + 1)
                )
                size = len(data)
            else:
                size = file.seek(0, os.SEEK_END)
                file.seek(0)
                data = file.read() if size <= MAX_BYTES else b""
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Save it as Parquet.")
    return data


def read_text(path: Location) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_names(path: Location) -> list[str]:
    """The lines that are not blank."""
    return [name for line in read_text(path).splitlines() if (name := line.strip())]


def read_xml(path: Location) -> Element:
    data = read_bytes(path).lstrip()
    # Without the zero bytes, UTF-16 spells the word as every other encoding that XML's parser reads does.
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise InputError(f"{path} declares XML entities, which are never expanded. Labels need none.")
    try:
        return fromstring(data)
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Is it cut short?") from None


def read_json(path: Location) -> Any:
    """Accepts the NaN that Python writes, so that validation can name its row. Nesting stops at 200."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. A file with no predictions holds [].")
    try:
        return pydantic_core.from_json(text, allow_inf_nan=True)
    except ValueError as error:
        hint = " Is it cut short, or still being written?" if "EOF" in str(error) else ""
        raise InputError(f"{path} is not valid JSON: {error}.{hint}") from None
