"""Parquet and Arrow files, and folders of them, batch by batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_under, folders_between, suffix
from detslice.read.source import Source

PARQUET = (".parquet", ".pq")
_ARROW = (".arrow", ".feather", ".ipc")
SUFFIXES = (*PARQUET, *_ARROW)
BATCH_ROWS = 1 << 20
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_a_table(source: Source) -> bool:
    """Whether a folder shows at its top that it is one table: by its files, or by Hive's KEY=VALUE folders."""
    is_partitioned = any("=" in folder.name for folder in source.folders)
    return bool((source.files(*SUFFIXES) or is_partitioned) and tables_under(source))


def tables_under(source: Source) -> list[Location]:
    """The file, or those in the folder and below it, but for `_temporary` and the like."""
    if not source.path.is_dir():
        return [source.path] if source.suffix or _is_parquet(source.path) else []
    found = (path for path in files_under(source.path, "") if suffix(path) in SUFFIXES or _is_parquet(path))
    return [path for path in found if not any(name.startswith("_") for name in folders_between(source.path, path))]


def _is_parquet(path: Location) -> bool:
    """Hive and Athena give their files no ending. Spark's `_metadata` only describes the others."""
    if suffix(path) or path.name.startswith("_") or not path.is_file():
        return False
    with _readable(path), path.open("rb") as file:
        return bool(file.read(4) == b"PAR1")


def partition_of(root: Location, path: Location) -> dict[str, str | None]:
    """The columns that Hive keeps in the names of folders."""
    pairs = (name.partition("=") for name in folders_between(root, path) if "=" in name[1:])
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, _, value in pairs}


@contextmanager
def _readable(path: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path} as a table. Is it cut short? {str(error).strip():.200}") from None


def schema_of(path: Location) -> pa.Schema:
    with _readable(path), path.open("rb") as file:
        return pq.read_schema(file) if suffix(path) not in _ARROW else pa.ipc.open_file(file).schema


def frames(paths: list[Location], root: Location, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """At least one batch, even of files with no rows. Small files share a batch."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for path in paths:
        partition = partition_of(root, path)
        for frame in _frames_of(path, columns):
            if rows and rows + len(frame) > BATCH_ROWS:
                yield _joined(waiting, root)
                waiting, rows = [], 0
            absent = (pl.lit(value, pl.String).alias(key) for key, value in partition.items() if key not in frame)
            waiting.append(frame.with_columns(absent) if partition else frame)
            rows += len(frame)
    yield _joined(waiting, root)


def _joined(parts: list[pl.DataFrame], root: Location) -> pl.DataFrame:
    try:
        return parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed", rechunk=True)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files in {root} are not parts of one table: {str(error).strip():.200}") from None


def _frames_of(path: Location, columns: list[str] | None) -> Iterator[pl.DataFrame]:
    with _readable(path), path.open("rb") as file:
        if suffix(path) not in _ARROW:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            has_rows = parquet.metadata.num_rows > 0
            batches = parquet.iter_batches(BATCH_ROWS, columns=columns) if has_rows else [parquet.read(columns)]
        else:
            table = pa.ipc.open_file(file).read_all()
            batches = (table.slice(start, BATCH_ROWS) for start in range(0, len(table) or 1, BATCH_ROWS))
        for batch in batches:
            batch.validate(full=True)  # a damaged file must not reach code that trusts its offsets
            yield pl.DataFrame(batch)
