"""A `Reading` on disk, as Arrow files: what passes from the reading step to validation."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import chain

import pyarrow as pa

from detslice.model.paths import Location
from detslice.model.reading import Reading
from detslice.store.folder import Store

_TABLES = ("images", "classes")
_DESCRIPTION = "reading.json"  # written last


def is_saved(folder: Location) -> bool:
    return (folder / _DESCRIPTION).exists()


def write_arrow(results: Store, path: Location, tables: Iterable[pa.Table], evaluation: str) -> None:
    tables = iter(tables)
    first = next(tables)
    with results.writing(path, evaluation) as partial, pa.ipc.new_stream(str(partial), first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.combine_chunks())


def read_arrow(path: Location) -> Iterator[pa.Table]:
    """The tables as they were written; one empty table if they had no rows."""
    with path.open("rb") as file, pa.ipc.open_stream(file) as reader:
        empty = True
        for batch in reader:
            empty = False
            yield pa.Table.from_batches([batch])
        if empty:
            yield reader.schema.empty_table()


def save_rows(reading: Reading, results: Store, folder: Location, evaluation: str) -> str:
    """Returns the description, which `commit` writes once the input is known not to have changed meanwhile."""
    rows = 0

    def counting() -> Iterator[pa.Table]:
        nonlocal rows
        for batch in reading.batches():
            rows += len(batch)
            yield batch

    write_arrow(results, folder / "boxes.arrows", counting(), evaluation)
    tables = [name for name in _TABLES if getattr(reading, name) is not None]
    for name in tables:
        write_arrow(results, folder / f"{name}.arrows", [getattr(reading, name)], evaluation)
    plain = {f.name: getattr(reading, f.name) for f in fields(reading) if f.name not in ("batches", *_TABLES)}
    return json.dumps({"fields": plain, "tables": tables, "rows": rows})


def commit(description: str, results: Store, folder: Location, evaluation: str) -> None:
    results.write_text(folder / _DESCRIPTION, description, evaluation)


def load(folder: Location) -> tuple[Reading, int]:
    """The reading and its number of boxes."""
    saved = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
    tables = {name: pa.concat_tables(read_arrow(folder / f"{name}.arrows")) for name in saved["tables"]}
    return Reading(batches=lambda: read_arrow(folder / "boxes.arrows"), **saved["fields"], **tables), saved["rows"]
