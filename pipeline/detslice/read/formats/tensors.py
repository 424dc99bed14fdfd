"""torchvision's lists of dicts: one dict per image, with corner boxes, in memory or saved as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, names, records
from detslice.read.files import JSON_LINES, read_json_lines
from detslice.read.source import Source

_PER_BOX = {"labels": "label", "scores": "score"}
_UNUSED = ("boxes", "masks", "keypoints", "keypoints_scores", "image_id", "size", "orig_size")


def files(source: Source, options: Options) -> list[Location]:
    return source.files(".json", *JSON_LINES) if source.suffix else []


def read(source: Source, options: Options) -> Reading:
    items = source.json if source.suffix == ".json" else list(read_json_lines(source.path).values())
    items = records.objects(items, str(source), "the images")
    named = [{"image_id": item["file_name"], **item} if "file_name" in item else item for item in items]
    return from_dicts(named, str(source), options)


def from_dicts(items: Sequence[Mapping[str, Any]], source: str, options: Options) -> Reading:
    required = ("boxes", "labels", "scores") if options.side == "predictions" else ("boxes", "labels")
    boxes, per_box, per_image = [np.empty((0, 4))], [], []
    for index, item in enumerate(items):
        place = f"{source}[{index}]"
        if absent := [key for key in required if not isinstance(item, Mapping) or key not in item]:
            raise InputError(f"{place} has no '{absent[0]}'. Expected a dict with {', '.join(required)}.")
        boxes.append(_corners(item["boxes"], place))
        values = {key: _array(value, place, key) for key, value in item.items() if key not in _UNUSED}
        per_box.append(_per_box(values, len(boxes[-1]), place))
        scalars = {key: value.item() for key, value in values.items() if key not in per_box[-1] and value.ndim == 0}
        per_image.append({**scalars, "id": _image_id(item, index, place)})

    counts = [len(part) for part in boxes[1:]]
    images = names.standardize(records.columns(per_image, source), names.IMAGE_FIELDS)
    images = images if items else pl.DataFrame(schema={"id": pl.String})
    keys = dict.fromkeys([*required[1:], *(key for values in per_box for key in values)])
    columns = [
        records.column(
            _PER_BOX.get(key, key),
            [cell for values, n in zip(per_box, counts, strict=True) for cell in values.get(key, [None] * n)],
        )
        for key in keys
    ]
    owner = np.repeat(np.arange(len(counts)), counts)
    frame = names.standardize(pl.DataFrame(columns), names.BOX_FIELDS).with_columns(
        *pl.DataFrame(np.concatenate(boxes), schema=records.BOX, orient="row"),
        image=images["id"].gather(owner),
        file=pl.Series([f"{source}[{index}]" for index in range(len(counts))], dtype=pl.String).gather(owner),
        row=pl.Series(np.arange(len(owner)) - np.cumsum([0, *counts])[owner]),
    )
    table = conform.boxes(frame, source, options, "xyxy")
    return Reading(
        "torchvision",
        source,
        lambda: [table],
        options.layout("xyxy"),
        images=conform.images(images, source),
        lists_every_image=True,
        row_name="box",
        positional=not any("image_id" in item for item in items),
    )


def _array(value: Any, place: str, key: str) -> NDArray[Any]:
    if isinstance(value, torch.Tensor):  # numpy has no bfloat16, and areas overflow float16
        value = value.detach().cpu()
        value = (value.double() if value.is_floating_point() else value).numpy()
    try:
        return np.asarray(value)
    except ValueError:
        raise InputError(f"{place}: the rows of '{key}' differ in length.") from None


def _corners(value: Any, place: str) -> NDArray[np.float64]:
    boxes = _array(value, place, "boxes")
    if not boxes.size:
        return np.empty((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "iuf":
        raise InputError(f"{place}: 'boxes' is {boxes.dtype} of shape {boxes.shape}. Expected numbers, (N, 4).")
    return boxes.astype(np.float64)


def _per_box(values: dict[str, NDArray[Any]], size: int, place: str) -> dict[str, list[Any]]:
    for key in (*_PER_BOX, "area", "iscrowd"):
        if key in values and values[key].shape != (size,):
            raise InputError(f"{place}: '{key}' has shape {values[key].shape}. Expected ({size},), as 'boxes'.")
    return {key: value.tolist() for key, value in values.items() if value.shape == (size,)}


def _image_id(item: Mapping[str, Any], index: int, place: str) -> Any:
    given = _array(item.get("image_id", index), place, "image_id")
    if given.size != 1:
        raise InputError(f"{place}: 'image_id' has shape {given.shape}. Expected one value.")
    return given.item()
