"""Where things lie in a results folder, and how a file gets there whole or not at all."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, locate
from detslice.model.tables import FORMAT_VERSION

VERSION_KEY, EXTRA_KEY = "detslice.format_version", "detslice.extra"
_ID = re.compile(r"[\w.-]{1,200}-[0-9a-f]{12}", re.ASCII)


class Store:
    """Each table is a folder with one file per evaluation. Folders that start with `_` are not tables."""

    def __init__(self, root: str | os.PathLike[str] | Location) -> None:
        place = locate(root)
        self.root = place.resolve() if isinstance(place, Path) else place
        if self.root.is_file():
            raise InputError(f"{self.root} is a file. Results need a folder.")

    def file(self, table: str, evaluation: str) -> Location:
        return self.root / table / f"{checked_id(evaluation)}.parquet"

    def request(self, evaluation: str) -> Location:
        return self.root / "_requests" / f"{checked_id(evaluation)}.json"

    def work(self, evaluation: str) -> Location:
        return self.root / "_work" / checked_id(evaluation)

    def report(self, evaluation: str) -> Location:
        return self.root / "_reports" / f"{checked_id(evaluation)}.html"

    def revival(self, evaluation: str) -> Location:
        return self.root / "_revived" / checked_id(evaluation)

    def revivals(self) -> list[Location]:
        return self._listed("_revived", "")

    @property
    def cache(self) -> Location:
        return self.root / "_cache"

    def _listed(self, name: str, ending: str) -> list[Location]:
        folder = self.root / name
        return files_in(folder, ending) if folder.is_dir() else []

    def files(self, table: str) -> list[Location]:
        return self._listed(table, ".parquet")

    def complete(self) -> set[str]:
        return {path.stem for path in self.files("evaluations")}

    def done(self) -> set[str]:
        """Complete, and with its report unless it was pruned. The report comes last, so a kill can cost it."""
        unreported = {p.stem for p in self.files("targets")} - {p.stem for p in self._listed("_reports", ".html")}
        return self.complete() - unreported

    def scan(self, table: str, evaluation: str) -> pl.LazyFrame:
        return scan_files([self.file(table, evaluation)])

    @contextmanager
    def writing(self, path: Location, evaluation: str | None = None) -> Iterator[Path]:
        """A scratch file that becomes `path` in one step, if the block ends without an error.

        What a killed process leaves of it goes with the evaluation's other work in progress.
        """
        local = isinstance(self.root, Path)
        scratch = Path(str(self.work(evaluation) if evaluation else self.cache) if local else tempfile.gettempdir())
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

    def write_table(
        self, path: Location, parts: Iterable[pl.DataFrame], evaluation: str | None, extra: str = ""
    ) -> None:
        """Stream at least one frame to Parquet. `extra` is kept in the file's metadata."""
        frames = iter(parts)
        first = next(frames).to_arrow()
        schema = first.schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION), EXTRA_KEY: extra})
        text = [field.name for field in schema if str(field.type) == "large_string"]
        with (
            self.writing(path, evaluation) as partial,
            pq.ParquetWriter(partial, schema, compression="zstd", use_dictionary=text) as writer,
        ):
            writer.write_table(first, row_group_size=1 << 17)
            del first
            for frame in frames:
                writer.write_table(frame.to_arrow(), row_group_size=1 << 17)


def checked_id(evaluation: str) -> str:
    """Ids become file names, and Dagster accepts any text as a partition key."""
    if not _ID.fullmatch(evaluation):
        raise InputError(f"{evaluation!r:.80} is not an evaluation id.")
    return evaluation


def scan_files(files: list[Location]) -> pl.LazyFrame:
    return pl.scan_parquet([str(path) for path in files], glob=False, hive_partitioning=False)


def metadata(path: Location) -> tuple[int, str]:
    """A table file's row count and its `extra`. Refuses a file from a newer release."""
    with path.open("rb") as file:
        footer = pq.read_metadata(file)
    version = int(footer.metadata[VERSION_KEY.encode()])
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade detslice.")
    return footer.num_rows, footer.metadata[EXTRA_KEY.encode()].decode()


def remove_tree(folder: Location) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)  # another run of the evaluation may be removing it too
    else:
        with suppress(FileNotFoundError):
            folder.fs.rm(folder.path, recursive=True)
