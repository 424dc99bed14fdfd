"""Copies, on this machine, of small files of which every night has some, so that a tick reads only the new ones.

Each folder's copies are one Parquet file, with the `name` and `version` of the file that each row is from.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import polars as pl
from upath import UPath

from detslice.model.paths import Stamp

Reader = Callable[[list[str]], pl.DataFrame]  # from files' names to their rows, with the column `name`


def rows(listing: dict[str, Stamp], read: Reader, copies: Path) -> pl.DataFrame:
    """Of the listed files, of which there is at least one. `copies` is the file in which they are kept."""
    versions = pl.DataFrame({"name": list(listing), "version": [stamp.version for stamp in listing.values()]})
    try:
        kept = pl.read_parquet(copies.read_bytes())
    except (OSError, pl.exceptions.PolarsError):  # they are then read again
        kept = versions.clear()
    current = kept.join(versions, on=["name", "version"], how="semi")
    if new := sorted(listing.keys() - set(current["name"])):
        current = pl.concat([current, read(new).join(versions, on="name")], how="diagonal")
    if new or len(current) < len(kept):
        _save(current, copies)
    return current


def fetched(folder: UPath, names: list[str]) -> pl.DataFrame:
    """The `content` of those files, side by side. One that has gone since it was listed is left out."""
    answers = folder.fs.cat_ranges([(folder / name).path for name in names], None, None, on_error="return")
    for answer in answers:
        if isinstance(answer, Exception) and not isinstance(answer, FileNotFoundError):
            raise answer
    found = [(name, answer) for name, answer in zip(names, answers, strict=True) if isinstance(answer, bytes)]
    return pl.DataFrame(found, {"name": pl.String, "content": pl.Binary}, orient="row")


def _save(current: pl.DataFrame, copies: Path) -> None:
    partial = copies.with_name(f"{uuid.uuid4().hex}.partial")
    with suppress(OSError, pl.exceptions.PolarsError):  # a disk that is full or read-only only makes this slower
        copies.parent.mkdir(parents=True, exist_ok=True)
        try:
            current.write_parquet(partial)
            partial.replace(copies)
        finally:
            partial.unlink(missing_ok=True)
