"""COCO JSON: a labels document, or a bare list of results."""

from typing import Any

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.wording import count
from detslice.read import conform, names, records
from detslice.read.source import Source

_UNUSED = ("bbox", "segmentation", "keypoints", "num_keypoints")
# Rows go by id here, and the class table gives the ids their names.
_FIELDS = {**names.BOX_FIELDS, "label": ("category_id", *names.BOX_FIELDS["label"])}


def recognises(source: Source, options: Options) -> bool:
    document = source.json
    if isinstance(document, list) and not options.columns:
        return not document or any(isinstance(row, dict) and "bbox" in row for row in document[:100])
    return isinstance(document, dict) and "annotations" in document


def files(source: Source, options: Options) -> list[Location]:
    return source.files(".json")


def read(source: Source, options: Options) -> Reading:
    return from_document(source.json, str(source), options)


def from_document(document: Any, source: str, options: Options) -> Reading:
    document = document if isinstance(document, dict) else {"annotations": document}
    rows = records.objects(document.get("annotations"), source, "the annotations")
    frame = records.columns(rows, source, skip=_UNUSED)
    notes = _repeated_ids(frame, source) if options.side == "targets" else []
    images = read_images(document, source) if "images" in document else None
    if images is None and options.side == "predictions":
        images = _named_images(frame, source)

    classes = _classes(document, source) or _named_classes(frame, source)
    of_citypersons = {"vis_ratio", "height", "ignore"} <= set(frame.columns)
    frame = names.standardize(frame, _FIELDS)
    needed = {"image": "image_id", "label": "category_id"}
    needed |= {"score": "score"} if options.side == "predictions" else {}
    for field, key in needed.items():
        if field not in frame:
            if rows:
                hint = " Are the targets and predictions swapped?" if key == "score" else ""
                raise InputError(f"{source}: no row has a '{key}'.{hint}")
            frame = frame.with_columns(pl.Series(field, [], pl.String))
    frame = frame.with_columns(records.box_columns([row.get("bbox") for row in rows]))
    table = conform.boxes(frame, source, options, "xywh")
    return Reading(
        "coco",
        source,
        lambda: [table],
        options.layout("xywh"),
        images=images,
        classes=classes,
        lists_every_image="images" in document,
        lists_every_class=bool(document.get("categories")),
        row_name="index",
        protocol="citypersons" if of_citypersons else "coco",
        notes=notes,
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


def _named_classes(rows: pl.DataFrame, source: str) -> pa.Table | None:
    """Some results carry each class's name beside its id."""
    found = names.found(rows.columns, names.CLASS_FIELDS)
    if len(found) < 2:
        return None
    named = rows.select(**found).drop_nulls().unique(maintain_order=True)
    return conform.classes(named["id"], named["name"], source)


def _repeated_ids(frame: pl.DataFrame, source: str) -> list[str]:
    ids = frame.get_column("id", default=pl.Series()).drop_nulls()
    repeats = len(ids) - ids.n_unique() if len(ids) else 0
    return [f"{source} repeats {count(repeats, 'annotation id')}; every row counts."] if repeats else []
