"""The usual names of columns and keys, and the ones that readers use for them."""

import re
from collections.abc import Mapping
from functools import lru_cache

import polars as pl

from detslice.model.reading import LabelKind
from detslice.model.settings import Layout

Synonyms = Mapping[str, tuple[str, ...]]

_CLASS_IDS, _CLASS_NAMES = ("category_id", "class_id"), ("class_name", "category_name")
# The first that a table has is used. Letter case, spaces, `_` and `-` do not matter.
BOX_FIELDS: Synonyms = {
    "image": ("image_id", "image", "file_name", "image_name", "image_path", "img", "file", "path", "frame"),
    "label": (*_CLASS_NAMES, *_CLASS_IDS, "label", "class", "category", "label_name", "name", "categories", "labels"),
    "score": ("score", "confidence", "conf", "scores"),
    "area": ("area",),
    "iscrowd": ("iscrowd", "crowd", "is_group_of"),
    "ignore": ("ignore",),
    "difficult": ("difficult",),
    "occlusion": ("occlusion", "occlusion_level"),
    "occluded": ("occluded", "is_occluded"),
    "visibility": ("visibility", "vis_ratio"),
    "truncation": ("truncation",),
}
# For files whose rows go by id, and whose class table gives the ids their names.
FIELDS_BY_CLASS_ID: Synonyms = {**BOX_FIELDS, "label": (*_CLASS_IDS, *BOX_FIELDS["label"])}
IMAGE_FIELDS: Synonyms = {
    "id": ("id", "image_id"),
    "file_name": ("file_name", "im_name", "image", "image_name", "image_path", "file", "path", "name"),
    "width": ("image_width", "width"),
    "height": ("image_height", "height"),
    "video": ("video_id", "video_name", "video", "sequence", "sequence_id"),
    "group": ("group",),  # a video, or a property such as day and night; validation tells which
}
BOX_LISTS = ("bbox", "box", "boxes", "bboxes")  # a column that holds all four numbers
CLASS_FIELDS: Synonyms = {"id": _CLASS_IDS, "name": _CLASS_NAMES}
BOX_COLUMNS: tuple[tuple[tuple[str, ...], Layout], ...] = (
    (("x1", "y1", "x2", "y2"), "xyxy"),
    (("xmin", "ymin", "xmax", "ymax"), "xyxy"),
    (("left", "top", "right", "bottom"), "xyxy"),
    (("x0", "y0", "x1", "y1"), "xyxy"),
    (("x", "y", "w", "h"), "xywh"),
    (("x", "y", "width", "height"), "xywh"),
    (("left", "top", "width", "height"), "xywh"),
    (("xtl", "ytl", "xbr", "ybr"), "xyxy"),
    (("left", "top", "w", "h"), "xywh"),
    (("xmin", "ymin", "w", "h"), "xywh"),
    (("xmin", "ymin", "width", "height"), "xywh"),
    (("bbox_x", "bbox_y", "bbox_width", "bbox_height"), "xywh"),
    (("bbox_x", "bbox_y", "bbox_w", "bbox_h"), "xywh"),
    (("cx", "cy", "w", "h"), "cxcywh"),
    (("cx", "cy", "width", "height"), "cxcywh"),
    (("x_center", "y_center", "w", "h"), "cxcywh"),
    (("x_center", "y_center", "width", "height"), "cxcywh"),
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def find(columns: list[str], *wanted: str) -> str | None:
    """The column that goes by the first of the wanted names."""
    spelled = {plain(name): name for name in reversed(columns)}
    return next((spelled[plain(name)] for name in wanted if plain(name) in spelled), None)


def found(columns: list[str], fields: Synonyms) -> dict[str, str]:
    return {field: name for field, names in fields.items() if (name := find(columns, *names))}


def label_kind(column: str) -> LabelKind:
    """What a class column's name says of its values."""
    if find([column], *_CLASS_IDS):
        return "ids"
    return "names" if find([column], *_CLASS_NAMES, "label_name", "name") else "either"


def synonyms(name: str) -> tuple[str, ...]:
    return next((names for field, names in BOX_FIELDS.items() if find([field, *names], name)), (name,))


def standardize(frame: pl.DataFrame, fields: Synonyms) -> pl.DataFrame:
    """Rename the columns that `fields` knows, and drop their unused synonyms, which are not properties."""
    chosen = found(frame.columns, fields)
    known = {plain(name) for field, names in fields.items() for name in (field, *names)} | {"row"}
    if fields is IMAGE_FIELDS and plain(chosen.get("file_name", "")) != "name":
        known.remove("name")  # beside a file's name, it names something else
    others = [frame[name] for name in frame.columns if plain(name) not in known]
    return pl.DataFrame([*(frame[name].alias(field) for field, name in chosen.items()), *others])
