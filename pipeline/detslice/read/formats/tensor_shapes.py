"""The shapes in one image's dict of tensors: `boxes`, `masks` and `keypoints`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.shapes import KEYPOINTS, MASK
from detslice.ops import bitmaps
from detslice.read import shape_fields

KEYS = ("boxes", "masks", "keypoints")
_NOT_READ = [[0.0]]  # stands for a shape that is there, but is not scored


class Objects(NamedTuple):
    corners: NDArray[np.float64] | None  # [N, 4] of the upright boxes, if it has those
    fields: dict[str, list[Any]]  # as `shape_fields.plan` takes them
    size: int


def array(value: Any, place: str, key: str) -> NDArray[Any]:
    if isinstance(value, torch.Tensor):  # numpy has no bfloat16, and areas overflow float16
        value = value.detach().cpu()
        value = (value.double() if value.is_floating_point() else value).numpy()
    try:
        return np.asarray(value)
    except ValueError:
        raise InputError(f"{place}: the rows of '{key}' differ in length.") from None


def objects(item: Mapping[str, Any], place: str, options: Options) -> Objects:
    corners, fields = _boxes(item["boxes"], place) if "boxes" in item else (None, {})
    if corners is not None and "masks" not in item and "keypoints" not in item:
        return Objects(corners, fields, len(corners))
    if item.get("masks") is not None:
        is_read = options.shape == MASK or "boxes" not in item
        fields[shape_fields.SEGMENTATION] = _masks(item["masks"], place) if is_read else _unread(item["masks"])
    if item.get("keypoints") is not None:
        is_read = options.shape == KEYPOINTS or "boxes" not in item
        fields[shape_fields.JOINTS] = _keypoints(item["keypoints"], place) if is_read else _unread(item["keypoints"])
    size = len(corners) if corners is not None else len(next(iter(fields.values()), []))
    for key, field, shape in (
        ("masks", shape_fields.SEGMENTATION, MASK),
        ("keypoints", shape_fields.JOINTS, KEYPOINTS),
    ):
        if len(fields.get(field, range(size))) != size:
            if options.shape == shape:
                raise InputError(f"{place}: '{key}' has {len(fields[field])} entries. Expected {size}, as 'boxes'.")
            del fields[field]
    return Objects(corners, fields, size)


def _unread(values: Any) -> list[Any]:
    return [_NOT_READ] * len(values) if _is_a_sequence(values) else []


def _is_a_sequence(values: Any) -> bool:
    return isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0


def _boxes(value: Any, place: str) -> tuple[NDArray[np.float64] | None, dict[str, list[Any]]]:
    """Upright boxes have four numbers. Oriented ones have a centre, a size and an angle, or four corners."""
    boxes = array(value, place, "boxes")
    if not boxes.size:
        return np.empty((0, 4)), {}
    if boxes.shape[1:] not in ((4,), (5,), (8,), (4, 2)) or boxes.dtype.kind not in "iuf":
        raise InputError(
            f"{place}: 'boxes' is {boxes.dtype} of shape {boxes.shape}. Expected numbers, (N, 4); "
            "or for oriented boxes (N, 5), (N, 8) or (N, 4, 2)."
        )
    if boxes.shape[1:] == (4,):
        return boxes.astype(np.float64, copy=False), {}
    field = shape_fields.FIVE_NUMBERS if boxes.shape[1] == 5 else shape_fields.CORNERS
    return None, {field: boxes.reshape(len(boxes), -1).tolist()}


def _masks(masks: Any, place: str) -> list[Any]:
    """Each is encoded at once, so that no bitmap outlives this call."""
    if not _is_a_sequence(masks):
        raise InputError(f"{place}: 'masks' is a {type(masks).__name__}. Expected one mask for each object.")
    return [dict(mask) if isinstance(mask, Mapping) else bitmaps.encode(_pixels(mask, place)) for mask in masks]


def _pixels(mask: Any, place: str) -> bitmaps.Bitmap:
    """Mask R-CNN gives probabilities, with one more axis. Whole numbers, such as 1 or 255, are above a half too."""
    pixels = array(mask > 0.5 if isinstance(mask, torch.Tensor) else mask, place, "masks")
    if pixels.ndim == 3 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim != 2 or not pixels.size or pixels.dtype.kind not in "biuf":
        raise InputError(f"{place}: a mask is {pixels.dtype} of shape {pixels.shape}. Expected numbers, (H, W).")
    return pixels if pixels.dtype == bool else pixels > 0.5


def _keypoints(value: Any, place: str) -> list[Any]:
    points = array(value, place, "keypoints")
    is_laid_out = points.ndim == 2 or (points.ndim == 3 and points.shape[2] in (2, 3))
    if points.size and (not is_laid_out or points.dtype.kind not in "iuf"):
        raise InputError(
            f"{place}: 'keypoints' is {points.dtype} of shape {points.shape}. Expected (N, K, 3) or (N, K, 2)."
        )
    if not points.size:
        return []
    has_flags = points.ndim == 2 or points.shape[2] == 3
    listed: list[Any] = (points.reshape(len(points), -1) if has_flags else points).tolist()
    return listed
