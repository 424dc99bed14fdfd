"""Where things lie in a results folder, and how a file gets there whole or not at all."""

import hashlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import platformdirs
import polars as pl
import pyarrow.parquet as pq

from detslice.model import s3
from detslice.model.errors import InputError
from detslice.model.paths import Location, listed, locate
from detslice.model.tables import FORMAT_VERSION, OBJECT_TABLES

VERSION_KEY = b"detslice.format_version"  # in a table file's metadata
ROW_GROUP = 1 << 17
ID = r"[A-Za-z0-9_.-]{1,200}-[0-9a-f]{12}"  # the pattern of an evaluation's id

# Each table is a folder with one file per evaluation. These are the other folders.
REQUESTS, CATALOGS, RECEIPTS, REPORTS, REVIVED = "_requests", "_catalogs", "_receipts", "_reports", "_revived"
SHARED, WORK, CACHE, ACCEPTED_NIGHTS = "_stages", "_work", "_cache", "_accepted"
OUTBOX, ALERTED, DAMAGED, PREDICTED = "_outbox", "_alerted", "_damaged", "_predictions"
FORMAT_FILE = "_format"


class Store:
    """A results folder, on disk or on S3. Opening one writes nothing."""

    is_snapshot = False

    def __init__(self, root: str | os.PathLike[str] | Location) -> None:
        place = locate(root)
        self.root = place.resolve() if isinstance(place, Path) else place
        if self.root.is_file():
            raise InputError(f"{self.root} is a file. Results need a folder.")
        self.require_readable(self.marked_version())

    def marked_version(self) -> int:
        """The format version of the last release that wrote here. Version 1 left no mark."""
        try:
            return int((self.root / FORMAT_FILE).read_text())
        except (FileNotFoundError, ValueError):
            return 1

    def require_readable(self, version: int) -> None:
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.root} holds results of a newer release: format version {version}, where this release "
                f"reads up to {FORMAT_VERSION}. Upgrade detslice."
            )

    def is_writable(self) -> bool:
        return not isinstance(self.root, Path) or os.access(self.root, os.W_OK)

    @property
    def local_folder(self) -> Path:
        """For what needs a real file system: locks, and Dagster's own database."""
        if isinstance(self.root, Path):
            return self.root
        return platformdirs.user_data_path("detslice") / hashlib.sha256(str(self.root).encode()).hexdigest()[:16]

    def lock(self, name: str) -> filelock.BaseFileLock:
        """The system releases it however the process ends."""
        return filelock.FileLock(self.local_folder / "_locks" / name)

    def names(self, folder: str) -> set[str]:
        """What that folder holds, without hidden files such as macOS's `._x`."""
        return {name for name in listed(self.root / folder) if not name.startswith(".")}

    def holds(self, folder: str, name: str) -> bool:
        return (self.root / folder / name).exists()

    def read_small(self, folder: str, name: str) -> bytes:
        """A file from a folder of small ones, such as the receipts. Raises `FileNotFoundError`."""
        return (self.root / folder / name).read_bytes()

    def evaluations(self) -> pl.DataFrame:
        """All rows of that table, which has at least one."""
        return self.scan("evaluations", *self.stems("evaluations")).collect()

    def stems(self, table: str) -> list[str]:
        """The names of a table's files: evaluation ids, and for a comparison of another pair CANDIDATE+BASELINE."""
        return sorted(name.removesuffix(".parquet") for name in self.names(table) if name.endswith(".parquet"))

    def has(self, table: str, stem: str) -> bool:
        return self.holds(table, f"{stem}.parquet")

    def is_pruned(self, evaluation: str) -> bool:
        """Complete, but without all that pruning removes. A night that lacks only part of that is damaged."""
        if any(self.has(table, evaluation) for table in OBJECT_TABLES) or self.holds(REPORTS, f"{evaluation}.html"):
            return False
        return self.has("evaluations", evaluation)

    def file(self, table: str, stem: str) -> Location:
        for evaluation in stem.split("+"):
            checked_id(evaluation)
        return self.root / table / f"{stem}.parquet"

    def request(self, evaluation: str) -> Location:
        return self.root / REQUESTS / f"{checked_id(evaluation)}.json"

    def report(self, evaluation: str) -> Location:
        return self.root / REPORTS / f"{checked_id(evaluation)}.html"

    def work(self, evaluation: str) -> Location:
        return self.root / WORK / checked_id(evaluation)

    @property
    def cache(self) -> Location:
        return self.root / CACHE

    def scan(self, table: str, *stems: str) -> pl.LazyFrame:
        return scan_files([self.file(table, stem) for stem in stems])

    def footer(self, path: Location) -> pq.FileMetaData:
        """A table file's metadata. Refuses a file from a newer release."""
        with path.open("rb") as file:
            footer = pq.read_metadata(file)
        self.require_readable(format_version(footer))
        return footer

    @contextmanager
    def writing(self, path: Location, evaluation: str | None = None) -> Iterator[Path]:
        """A scratch file that becomes `path` in one step, if the block ends without an error.

        What a killed process leaves of it goes with the evaluation's other work in progress.
        """
        if isinstance(self.root, Path):
            scratch = Path(str(self.work(evaluation) if evaluation else self.cache))
        else:
            scratch = Path(tempfile.gettempdir())
        scratch.mkdir(parents=True, exist_ok=True)
        partial = scratch / f"{uuid.uuid4().hex}.partial"
        try:
            yield partial
            if isinstance(path, Path):
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())  # or a power cut could leave the name without the content
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.replace(path)
            else:
                path.fs.put_file(str(partial), path.path)  # an upload appears only once it is whole
        finally:
            partial.unlink(missing_ok=True)

    def write_text(self, path: Location, text: str, evaluation: str | None = None) -> None:
        with self.writing(path, evaluation) as partial:
            partial.write_text(text, encoding="utf-8")

    def write_table(self, path: Location, pieces: Iterable[pl.DataFrame], evaluation: str | None = None) -> None:
        """Stream at least one frame to a table's file."""
        frames = iter(pieces)
        first = next(frames).to_arrow()
        schema = first.schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
        text = [field.name for field in schema if str(field.type) == "large_string"]
        with (
            self.writing(path, evaluation) as partial,
            pq.ParquetWriter(partial, schema, compression="zstd", use_dictionary=text) as writer,
        ):
            writer.write_table(first, row_group_size=ROW_GROUP)
            del first
            for frame in frames:
                writer.write_table(frame.to_arrow(), row_group_size=ROW_GROUP)


def checked_id(evaluation: str) -> str:
    """Ids become file names, and Dagster accepts any text as a partition key."""
    if not re.fullmatch(ID, evaluation):
        raise InputError(f"{evaluation!r:.80} is not an evaluation id.")
    return evaluation


def format_version(footer: pq.FileMetaData) -> int:
    """0 for a file that another program has written again, without our metadata."""
    return int((footer.metadata or {}).get(VERSION_KEY, 0))


def scan_files(files: list[Location]) -> pl.LazyFrame:
    options = {} if isinstance(files[0], Path) else s3.polars_options(files[0])
    return pl.scan_parquet([str(path) for path in files], glob=False, hive_partitioning=False, **options)


def remove_tree(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)  # another run of the evaluation may be removing it too
    else:
        with suppress(FileNotFoundError):
            folder.fs.rm(folder.path, recursive=True)
