"""Parquet and Arrow files, batch by batch."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from detslice.model.errors import InputError
from detslice.model.paths import Location, suffix

PARQUET = (".parquet", ".pq")
SUFFIXES = (*PARQUET, ".arrow", ".feather", ".ipc")
BATCH_ROWS = 1 << 20


@contextmanager
def _readable(path: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path} as a table. Is it cut short? {str(error).strip():.200}") from None


def schema_of(path: Location) -> pa.Schema:
    with _readable(path), path.open("rb") as file:
        return pq.read_schema(file) if suffix(path) in PARQUET else pa.ipc.open_file(file).schema


def frames(paths: list[Location], columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """At least one batch, even of files with no rows."""
    for path in paths:
        with _readable(path), path.open("rb") as file:
            if suffix(path) in PARQUET:
                parquet = pq.ParquetFile(file, pre_buffer=False)
                batches = (
                    parquet.iter_batches(BATCH_ROWS, columns=columns)
                    if parquet.metadata.num_rows
                    else [parquet.read(columns)]
                )
            else:
                table = pa.ipc.open_file(file).read_all()
                batches = (table.slice(start, BATCH_ROWS) for start in range(0, len(table) or 1, BATCH_ROWS))
            for batch in batches:
                batch.validate(full=True)  # a damaged file must not reach code that trusts its offsets
                yield pl.DataFrame(batch)
