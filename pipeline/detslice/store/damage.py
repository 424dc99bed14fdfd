"""Files of a results folder that are cut short or garbled. Once they are set aside, they count as missing."""

import errno
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from detslice.model.paths import Location, files_in, files_under, parts_below, suffix
from detslice.model.tables import TABLES
from detslice.store.folder import (
    ALERTED,
    CATALOGS,
    DAMAGED,
    ID,
    OUTBOX,
    RECEIPTS,
    REPORTS,
    REQUESTS,
    SHARED,
    WORK,
    Store,
)

# What reading a damaged file raises. Anything else can raise these too, so only a look at the files tells.
SIGNS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    pa.ArrowException,
    json.JSONDecodeError,
    UnicodeDecodeError,
    ValidationError,
    OSError,
)
FULL_DISK = "The disk is full. Make room, for example with `detslice prune`, and run this again."
_OF_BUNDLES = (CATALOGS, SHARED, WORK)
_BUNDLE = r"(\.json|/[a-z_]+-\d+\.(parquet|arrows))"  # after its name: its manifest, or one of its files
# The names that detslice gives its files in each folder. People keep their own among them, which must stay untouched.
_OURS = {
    **dict.fromkeys(TABLES, rf"{ID}(\+{ID})?\.parquet"),
    CATALOGS: ID + _BUNDLE,
    SHARED: r"\w+/[0-9a-f]{32}" + _BUNDLE,
    WORK: ID + r"/\w+/\d+-\d+" + _BUNDLE,
    REQUESTS: rf"{ID}\.json",
    RECEIPTS: rf"{ID}(\+{ID})?\.\w+\.json",
    REPORTS: rf"{ID}\.html",
    OUTBOX: r"[0-9a-f]{16}-[0-9a-f]{16}\.json",
}
_ENDS = {".parquet": b"PAR1", ".arrows": b"\xff\xff\xff\xff\0\0\0\0", ".html": b"</html>"}


def after(error: BaseException, store: Store) -> list[str]:
    """Set aside the damaged files that could explain the error, and return a sentence for each."""
    if not isinstance(error, SIGNS) or (isinstance(error, OSError) and error.errno) or is_a_full_disk(error):
        return []
    return set_aside(store) or set_aside(store, thorough=True)


def set_aside(store: Store, *, thorough: bool = False) -> list[str]:
    """Move each damaged file to `_damaged`, and return a sentence for it.

    This looks at the end of each file of rows, which shows one that is cut short. With `thorough` it reads all rows.
    """
    damaged = [path for path in _files(store) if not _is_sound(path, thorough=thorough)]
    if not damaged or not store.is_writable():
        return [f"{path} is damaged." for path in damaged]
    with store.lock(DAMAGED):  # another process may have found them too, or have rebuilt one since
        moved = [path for path in damaged if not _is_sound(path, thorough=thorough)]
        for path in moved:
            _move(store, path)
    return [f"{path} was damaged, and has been moved to {DAMAGED}." for path in moved]


def _move(store: Store, path: Location) -> None:
    parts = parts_below(store.root, path)
    if parts[0] in _OF_BUNDLES and suffix(path) != ".json":  # its bundle is no longer whole
        path.parent.with_name(f"{path.parent.name}.json").unlink(missing_ok=True)
    if parts[0] == OUTBOX:  # so that its cause can alert again
        (store.root / ALERTED / path.name).unlink(missing_ok=True)
    (store.root / DAMAGED).mkdir(exist_ok=True)
    path.rename(str(store.root / DAMAGED / "--".join(parts)))


def is_a_full_disk(error: BaseException | None) -> bool:
    """SQLite and polars have errors of their own for it, and Dagster wraps those."""
    while error is not None:
        is_out_of_space = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_out_of_space or tells_of_a_full_disk(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False


def tells_of_a_full_disk(message: str) -> bool:
    return any(words in message for words in ("No space left on device", "Disk quota exceeded", "disk is full"))


def _files(store: Store) -> Iterator[Location]:
    for name, pattern in _OURS.items():
        folder = store.root / name
        if folder.is_dir():
            found = files_under(folder, ".json", *_ENDS) if name in _OF_BUNDLES else files_in(folder, ".json", *_ENDS)
            yield from (path for path in found if re.fullmatch(pattern, "/".join(parts_below(folder, path))))


def _is_sound(path: Location, *, thorough: bool) -> bool:
    try:
        with path.open("rb") as file:
            if suffix(path) == ".json":
                return isinstance(json.load(file), dict)
            end = _ENDS[suffix(path)]
            file.seek(max(file.seek(0, os.SEEK_END) - len(end), 0))
            if file.read() != end:
                return False
            if thorough and suffix(path) != ".html":
                file.seek(0)
                is_parquet = suffix(path) == ".parquet"
                for batch in pq.ParquetFile(file).iter_batches() if is_parquet else pa.ipc.open_stream(file):
                    batch.validate(full=True)
    except (ValueError, pa.ArrowException):
        return False
    except OSError as error:
        # Arrow reports garbled content as an OSError without a number. A file that cannot be reached may be sound.
        return error.errno is not None or not isinstance(path, Path)
    return True
