"""LVIS: COCO's layout, with each image's verified classes and each class's frequency."""

from dataclasses import replace
from typing import Any

import polars as pl

from detslice.model.codes import IGNORE_REGION, IGNORED_OBJECT
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, records
from detslice.read.formats import coco
from detslice.read.source import Source

_LISTS = {"absent_classes": "neg_category_ids", "incomplete_classes": "not_exhaustive_category_ids"}


def is_lvis(document: Any) -> bool:
    images = document.get("images") if isinstance(document, dict) else None
    return isinstance(images, list) and any(isinstance(row, dict) and "neg_category_ids" in row for row in images[:10])


def files(source: Source, options: Options) -> list[Location]:
    return [source.path]


def read(source: Source, options: Options) -> Reading:
    return from_document(source.json, str(source), options)


def from_document(document: Any, source: str, options: Options) -> Reading:
    reading = coco.from_document(document, source, options, unused=["iscrowd"])  # LVIS has no crowds
    if reading.images is None or options.side == "predictions":
        return reading
    images, rows = reading.images, document["images"]
    for column, key in _LISTS.items():
        lists = [row.get(key) or [] for row in rows]
        if not all(isinstance(ids, list) for ids in lists):
            raise InputError(f"{source}: an image's '{key}' is not a list.")
        ids = pl.Series([[str(n).removesuffix(".0") for n in ids] for ids in lists], dtype=pl.List(pl.String))
        images = images.append_column(column, ids.to_arrow())
    urls = conform.as_text(records.column("url", [row.get("coco_url") for row in rows])).str.extract(r"([^/]+/[^/]+)$")
    file_names = pl.Series(images["file_name"]).fill_null(urls).to_arrow().cast("string")
    (table,) = reading.batches()
    # What LVIS flags as ignored absorbs one prediction.
    kind = pl.Series(table["kind"]).replace(IGNORE_REGION, IGNORED_OBJECT).to_arrow()
    table = table.set_column(table.column_names.index("kind"), "kind", kind)
    return replace(
        reading,
        format="lvis",
        batches=lambda: [table],
        images=images.set_column(1, "file_name", file_names),
        protocol="lvis",
        frequencies={
            str(c.get("id")).removesuffix(".0"): str(c["frequency"])
            for c in document.get("categories") or []
            if "frequency" in c
        },
    )
