"""COCO JSON: a labels document, or a bare list of results."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.wording import count, some
from detslice.read import conform, names, records, suggestions
from detslice.read.source import Source

_UNUSED = ("bbox", "segmentation", "keypoints", "num_keypoints")


def files(source: Source, options: Options) -> list[Location]:
    return source.files(".json")


def read(source: Source, options: Options) -> Reading:
    return from_document(source.json, str(source), options)


def from_document(document: Any, source: str, options: Options, unused: Sequence[str] = ()) -> Reading:
    document = document if isinstance(document, dict) else {"annotations": document}
    rows = records.objects(document.get("annotations"), source, "the annotations")
    frame = records.columns(rows, source, skip=(*_UNUSED, *unused))
    notes = _repeated_ids(frame, source) if options.side == "targets" else []
    images = read_images(document, source) if "images" in document else None
    if images is None and options.side == "predictions":
        images = _named_images(frame, source)

    classes = _classes(document, source) or conform.classes_in_rows(frame, source)
    label_column = names.find(frame.columns, *names.FIELDS_BY_CLASS_ID["label"])
    of_citypersons = {"vis_ratio", "height", "ignore"} <= set(frame.columns)
    keys = frame.columns
    frame = names.standardize(frame, names.FIELDS_BY_CLASS_ID)
    needed = {"image": "image_id", "label": "category_id"}
    needed |= {"score": "score"} if options.side == "predictions" else {}
    for field, key in needed.items():
        if field not in frame:
            if rows:
                hint = " Are the targets and predictions swapped?" if key == "score" else ""
                hint += f" Name another key with {options.advice('columns', {field: 'KEY'})}."
                raise InputError(f"{source}: no row has a '{key}', only {some(keys, 10)}.{hint}")
            frame = frame.with_columns(pl.Series(field, [], pl.String))
    frame = frame.with_columns(records.box_columns([row.get("bbox") for row in rows]))
    frame, classes, skipped = suggestions.accepted(frame, classes)
    return conform.reading(
        "coco",
        frame,
        source,
        options,
        "xywh",
        images=images,
        classes=classes,
        lists_every_image="images" in document,
        lists_every_class=bool(document.get("categories")),
        row_name="index",
        labels_are=names.label_kind(label_column) if label_column else "ids",
        protocol="citypersons" if of_citypersons else "coco",
        notes=notes,
        skipped=skipped,
    )


def read_images(document: dict[str, Any], source: str) -> pa.Table:
    rows = records.objects(document["images"], source, "'images'")
    frame = names.standardize(records.columns(rows, source), names.IMAGE_FIELDS)
    if rows and "id" not in frame:
        raise InputError(f"{source}: the images have no 'id'.")
    return conform.images(frame if rows else pl.DataFrame(schema={"id": pl.String}), source)


def _named_images(results: pl.DataFrame, source: str) -> pa.Table | None:
    """Newer Ultralytics results carry the file name beside the id."""
    if not {"image_id", "file_name"} <= set(results.columns):
        return None
    named = results.select("file_name", id="image_id").drop_nulls("id")
    return conform.images(named.unique(maintain_order=True), source)


def _classes(document: dict[str, Any], source: str) -> pa.Table | None:
    if not document.get("categories"):
        return None
    rows = records.objects(document["categories"], source, "'categories'")
    ids, labels = (records.column(key, [row.get(key) for row in rows]) for key in ("id", "name"))
    return conform.classes(ids, labels, source)


def _repeated_ids(frame: pl.DataFrame, source: str) -> list[str]:
    ids = frame.get_column("id", default=pl.Series()).drop_nulls()
    repeats = len(ids) - ids.n_unique() if len(ids) else 0
    return [f"{source} repeats {count(repeats, 'annotation id')}; every row counts."] if repeats else []
