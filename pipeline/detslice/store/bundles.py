"""A bundle: a folder of files that together hold one value, and beside it a manifest, which is written last."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model.paths import Location, listed
from detslice.store.folder import WORK, Store, scan_files

# Small row groups let a later step skip straight to its images or classes.
ROW_GROUP = 1 << 16


class Bundle:
    def __init__(self, store: Store, parent: str, name: str, evaluation: str | None = None) -> None:
        """`evaluation` is the one that writes it, and whose work in progress takes the scratch files."""
        self._store, self._parent, self._name, self._evaluation = store, parent, name, evaluation
        self._files: dict[str, list[str]] = {}  # each part's files, in order

    @property
    def folder(self) -> Location:
        return self._store.root / self._parent / self._name

    @property
    def manifest(self) -> Location:
        return self._store.root / self._parent / f"{self._name}.json"

    def exists(self) -> bool:
        if not self._store.holds(self._parent, f"{self._name}.json"):
            return False
        if self._store.is_snapshot:  # which looks no deeper than its listings
            return self._store.holds(self._parent, self._name)
        self.open()
        return set(chain.from_iterable(self._files.values())) <= set(listed(self.folder))

    def open(self) -> dict[str, Any]:
        """What `commit` was given. After this the parts can be read."""
        manifest = json.loads(self.manifest.read_text(encoding="utf-8"))
        self._files = manifest["files"]
        return dict(manifest["about"])

    def commit(self, about: dict[str, Any]) -> None:
        self._store.write_text(self.manifest, json.dumps({"files": self._files, "about": about}), self._evaluation)

    def has_part(self, part: str) -> bool:
        return part in self._files

    def _next_file(self, part: str, ending: str) -> Location:
        files = self._files.setdefault(part, [])
        files.append(f"{part}-{len(files)}.{ending}")
        return self.folder / files[-1]

    def add(self, part: str, rows: pl.DataFrame) -> None:
        """One more Parquet file of that part."""
        with self._store.writing(self._next_file(part, "parquet"), self._evaluation) as partial:
            if self._parent.startswith(WORK):  # it is read once and removed, so speed counts for more than size
                rows.write_parquet(partial, compression="lz4", row_group_size=ROW_GROUP)
            else:
                rows.write_parquet(partial, compression="zstd", compression_level=1, row_group_size=ROW_GROUP)

    def scan(self, part: str) -> pl.LazyFrame:
        return scan_files([self.folder / name for name in self._files[part]])

    def add_arrow(self, part: str, tables: Iterable[pa.Table]) -> None:
        """A part as an Arrow stream, which keeps dictionaries and batches as they are. There is at least one table."""
        tables = iter(tables)
        first, options = next(tables), pa.ipc.IpcWriteOptions(compression="zstd")
        with (
            self._store.writing(self._next_file(part, "arrows"), self._evaluation) as partial,
            pa.ipc.new_stream(str(partial), first.schema, options=options) as writer,
        ):
            for table in chain([first], tables):
                writer.write_table(table.combine_chunks())

    def arrow_tables(self, part: str) -> Iterator[pa.Table]:
        """The tables as they were written; one empty table if they had no rows."""
        with (self.folder / self._files[part][0]).open("rb") as file, pa.ipc.open_stream(file) as reader:
            empty = True
            for batch in reader:
                empty = False
                yield pa.Table.from_batches([batch])
            if empty:
                yield reader.schema.empty_table()


class BundleSpool:
    """A `Spool` that writes each batch straight into the bundle of the valid rows."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def add(self, batch: pl.DataFrame) -> None:
        in_image_order = batch if batch["image"].is_sorted() else batch.sort("image", maintain_order=True)
        self._bundle.add("predictions", in_image_order)

    def rows(self) -> pl.LazyFrame:
        return self._bundle.scan("predictions")
