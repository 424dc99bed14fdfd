"""torchvision's lists of dicts: one dict per image, with corner boxes or other shapes, in memory or saved as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, names, records, shape_fields
from detslice.read.files import JSON_LINES, read_json_lines
from detslice.read.formats import tensor_shapes
from detslice.read.formats.tensor_shapes import Objects, array
from detslice.read.source import Source

_PER_BOX = {"labels": "label", "scores": "score"}
_UNUSED = (*tensor_shapes.KEYS, "keypoints_scores", "image_id", "size", "orig_size")


def files(source: Source, options: Options) -> list[Location]:
    return source.files(".json", *JSON_LINES) if source.suffix else []


def read(source: Source, options: Options) -> Reading:
    items = source.json if source.suffix == ".json" else list(read_json_lines(source.path).values())
    items = records.objects(items, str(source), "the images")
    named = [{"image_id": item["file_name"], **item} if "file_name" in item else item for item in items]
    return from_dicts(named, str(source), options)


def from_dicts(items: Sequence[Mapping[str, Any]], source: str, options: Options) -> Reading:
    required = ("labels", "scores") if options.side == "predictions" else ("labels",)
    objects, per_box, per_image = [], [], []
    for index, item in enumerate(items):
        place = f"{source}[{index}]"
        _require_keys(item, required, place)
        objects.append(tensor_shapes.objects(item, place, options))
        values = {key: array(value, place, key) for key, value in item.items() if key not in _UNUSED}
        per_box.append(_per_box(values, objects[-1].size, place))
        scalars = {key: value.item() for key, value in values.items() if key not in per_box[-1] and value.ndim == 0}
        per_image.append({**scalars, "id": _image_id(item, index, place)})

    counts = [own.size for own in objects]
    images = names.standardize(records.columns(per_image, source), names.IMAGE_FIELDS)
    images = images if items else pl.DataFrame(schema={"id": pl.String})
    keys = dict.fromkeys([*required, *(key for values in per_box for key in values)])
    columns = [
        records.column(
            _PER_BOX.get(key, key),
            [cell for values, n in zip(per_box, counts, strict=True) for cell in values.get(key, [None] * n)],
        )
        for key in keys
    ]
    owner = np.repeat(np.arange(len(counts)), counts)
    frame = names.standardize(pl.DataFrame(columns), names.BOX_FIELDS).with_columns(
        *_box_columns(objects),
        image=images["id"].gather(owner),
        file=pl.Series([f"{source}[{index}]" for index in range(len(counts))], dtype=pl.String).gather(owner),
        row=pl.Series(np.arange(len(owner)) - np.cumsum([0, *counts])[owner]),
    )
    fields = {
        name: [value for own in objects for value in own.fields.get(name, [None] * own.size)]
        for name in {name for own in objects for name in own.fields}
    }
    about = shape_fields.About(source, options, options.layout("xyxy"))
    plan = shape_fields.plan(fields, frame, frame[records.BOX[0]].count(), about)
    table = conform.boxes(frame.with_columns(plan.columns(fields, frame)), source, options, "xyxy")
    return Reading(
        "torchvision",
        source,
        lambda: [table],
        options.layout("xyxy"),
        images=conform.images(images, source),
        lists_every_image=True,
        row_name="box",
        positional=not any("image_id" in item for item in items),
        notes=plan.notes,
        suspicions=plan.suspicions,
        **plan.facts,
    )


def _require_keys(item: Any, required: tuple[str, ...], place: str) -> None:
    keys = item.keys() if isinstance(item, Mapping) else set()
    wanted = required if keys & {*tensor_shapes.KEYS} else ("boxes", *required)
    if absent := [key for key in wanted if key not in keys]:
        raise InputError(f"{place} has no '{absent[0]}'. Expected a dict with boxes, {', '.join(required)}.")


def _box_columns(objects: list[Objects]) -> pl.DataFrame:
    """Null where an image has no upright boxes."""
    parts = [np.zeros((own.size, 4)) if own.corners is None else own.corners for own in objects]
    boxes = pl.DataFrame(np.concatenate([np.empty((0, 4)), *parts]), schema=records.BOX, orient="row")
    states_boxes = [own.corners is not None for own in objects]
    if all(states_boxes):
        return boxes
    return boxes.select(pl.when(pl.Series(np.repeat(states_boxes, [own.size for own in objects]))).then(pl.all()))


def _per_box(values: dict[str, NDArray[Any]], size: int, place: str) -> dict[str, list[Any]]:
    for key in (*_PER_BOX, "area", "iscrowd"):
        if key in values and values[key].shape != (size,):
            raise InputError(f"{place}: '{key}' has shape {values[key].shape}. Expected ({size},), as 'boxes'.")
    return {key: value.tolist() for key, value in values.items() if value.shape == (size,)}


def _image_id(item: Mapping[str, Any], index: int, place: str) -> Any:
    given = array(item.get("image_id", index), place, "image_id")
    if given.size != 1:
        raise InputError(f"{place}: 'image_id' has shape {given.shape}. Expected one value.")
    return given.item()
