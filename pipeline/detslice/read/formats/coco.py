"""COCO JSON: a labels document, or a bare list of results."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.shapes import KEYPOINTS
from detslice.model.wording import count, some
from detslice.read import conform, names, records, shape_fields, skeletons, suggestions
from detslice.read.source import Source

_NO_PROPERTIES = ("bbox", "segmentation", "keypoints", "num_keypoints")


def is_a_result(record: Mapping[str, Any]) -> bool:
    """Whether it is one object, and not an image with all its objects."""
    return "bbox" in record or ("category_id" in record and not record.keys().isdisjoint(shape_fields.KEYS))


def files(source: Source, options: Options) -> list[Location]:
    return source.files(".json")


def read(source: Source, options: Options) -> Reading:
    return from_document(source.json, str(source), options)


def from_document(document: Any, source: str, options: Options, unused: Sequence[str] = ()) -> Reading:
    document = document if isinstance(document, dict) else {"annotations": document}
    rows = records.objects(document.get("annotations"), source, "the annotations")
    every_key: set[str] = set().union(*rows)
    frame = records.columns(rows, source, (*_NO_PROPERTIES, *unused), every_key)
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
    frame, plan = _with_shapes(frame, rows, every_key, source, options)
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
        notes=notes + plan.notes,
        suspicions=plan.suspicions,
        skipped=skipped,
        skeleton=skeletons.of_categories(document.get("categories") or []),
        **plan.facts,
    )


def _with_shapes(
    frame: pl.DataFrame, rows: list[dict[str, Any]], keys: set[str], source: str, options: Options
) -> tuple[pl.DataFrame, shape_fields.Plan]:
    boxes, fields = [row.get("bbox") for row in rows], shape_fields.in_records(rows, keys)
    columns = records.box_columns(boxes)
    if "bbox" in keys and shape_fields.have_five_numbers(boxes, unread=columns[0].null_count()):
        fields[shape_fields.FIVE_NUMBERS] = boxes
    about = shape_fields.About(source, options, options.layout("xywh"), rotation="degrees")  # as CVAT exports it
    plan = shape_fields.plan(fields, frame, columns[0].count(), about)
    frame = frame.with_columns(*columns, *plan.columns(fields, frame))
    if plan.read == KEYPOINTS:  # pycocotools goes by this field, whatever the flags say
        has_none = pl.Series([row.get("num_keypoints") == 0 for row in rows], dtype=pl.Boolean)
        frame = frame.with_columns(has_none.alias(conform.WITHOUT_JOINTS))
    return frame, plan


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
