"""Settle which shape is scored, and with what skeleton."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import Options, Reading
from detslice.model.settings import MAX_JOINTS, SETTINGS_OF_ONE_SHAPE, Settings
from detslice.model.shapes import BOX, KEYPOINTS, MASK, ORIENTED, WORDS, Shape
from detslice.model.skeleton import COCO_SKELETON, Skeleton, mirrors_by_name
from detslice.model.wording import count, some
from detslice.read import shape_fields, shapes

# The others have rules that only make sense for upright boxes.
_PROTOCOLS = {
    MASK: ("coco", "lvis", "voc07", "voc12", "dota", "openimages"),
    ORIENTED: ("dota", "coco", "lvis", "voc07", "voc12", "openimages"),
    KEYPOINTS: ("coco",),
}

_USUAL_KEYS = {MASK: shape_fields.SEGMENTATION, ORIENTED: shape_fields.CORNERS, KEYPOINTS: shape_fields.JOINTS}

ReadAgain = Callable[[Options], Reading]


class Chosen(NamedTuple):
    shape: Shape
    others: list[Shape]  # that both sides have too, unless the user has chosen
    labels: Reading  # with the shape's columns
    predictions: Reading
    notes: list[str]

    @property
    def protocol(self) -> str:
        """The default for these labels and this shape."""
        own = self.labels.protocol
        if self.shape == BOX or (self.shape == MASK and own == "lvis"):
            return own
        return _PROTOCOLS[self.shape][0]


def choose(labels: Reading, predictions: Reading, read_again: ReadAgain, settings: Settings) -> Chosen:
    """A side that was read for another shape is read again."""
    predicted, shared = predictions.shapes, _shared(labels, predictions)
    shape = settings.shape or scored_shape(labels, predictions)
    _require_fitting_settings(shape, settings)
    notes = []
    if shape == BOX and BOX not in predicted and not shared and not settings.shape:
        notes.append(
            f"The predictions are {WORDS[predicted[0]].many}, but most labels are not, so upright boxes were scored."
        )
    if shape != BOX:
        labels = _with_shape(labels, replace(Options.of_targets(settings), shape=shape), read_again)
        options = replace(Options.of_predictions(settings, labels), shape=shape)
        predictions = _with_shape(predictions, options, read_again)
    return Chosen(shape, [] if settings.shape else [own for own in shared if own != shape], labels, predictions, notes)


def _shared(labels: Reading, predictions: Reading) -> list[Shape]:
    """The shapes beyond boxes that both have."""
    return [shape for shape in predictions.shapes if shape in labels.shapes and shape != BOX]


def scored_shape(labels: Reading, predictions: Reading) -> Shape:
    """If none is asked for."""
    predicted, shared, source = predictions.shapes, _shared(labels, predictions), predictions.source
    if BOX in predicted or not shared:
        return BOX
    if len(shared) == 1:
        return shared[0]
    if KEYPOINTS in shared:
        cause = f"{source} has no boxes, but {' and '.join(WORDS[shape].many for shape in shared)}"
    else:
        cause = f"The polygons in {source} and in the labels have four points, so they could be either of two shapes"
    ways = ", or ".join(f"{advice.setting('shape', shape)} for {WORDS[shape].many}" for shape in shared)
    raise InputError(f"{cause}. Use {ways}.")


def _require_fitting_settings(shape: Shape, settings: Settings) -> None:
    if shape != BOX and settings.protocol and settings.protocol not in _PROTOCOLS[shape]:
        raise InputError(
            f"The protocol {settings.protocol} cannot score {WORDS[shape].many}. Choose from "
            f"{', '.join(_PROTOCOLS[shape])}, or use {advice.setting('shape', BOX)}."
        )
    for name, needed in SETTINGS_OF_ONE_SHAPE.items():
        if getattr(settings, name) and shape != needed:
            raise InputError(
                f"`{name}` is for {WORDS[needed].many}, but {WORDS[shape].many} would be scored. "
                f"Use {advice.setting('shape', needed)}."
            )


def _with_shape(reading: Reading, options: Options, read_again: ReadAgain) -> Reading:
    assert options.shape is not None
    if reading.shape == options.shape:
        return reading
    if reading.is_empty:
        empty = next(iter(reading.batches()))
        for column in shapes.columns_of(options.shape, []):
            empty = empty if column.name in empty.column_names else empty.append_column(column.name, column.to_arrow())
        return replace(reading, batches=lambda: [empty], shape=options.shape)
    if options.shape not in reading.shapes:
        present = " and ".join(WORDS[shape].many for shape in reading.shapes)
        raise InputError(
            f"{reading.source} has no {WORDS[options.shape].many}, only {present}. "
            f"In JSON and in tables, they are called {some([_USUAL_KEYS[options.shape]])}."
        )
    return read_again(options)


def skeleton_of(labels: Reading, lengths: pl.Series, settings: Settings) -> Skeleton:
    """`lengths` are those of the lists of keypoints, in the labels that are evaluated."""
    declared = Skeleton.model_validate(labels.skeleton)
    whole = lengths.filter((lengths > 0) & (lengths % 3 == 0))
    if whole.is_empty() or 3 * len(declared.names) in whole:
        joints = len(declared.names) or len(COCO_SKELETON.names)
    else:
        joints = min(whole.mode()) // 3
    if joints > MAX_JOINTS:
        raise InputError(f"{labels.source} has {joints:,} keypoints an object; the limit is {MAX_JOINTS:,}.")

    is_named = len(set(filter(None, declared.names))) == joints == len(declared.names)
    usual = COCO_SKELETON if joints == len(COCO_SKELETON.names) else Skeleton()
    names = declared.names if is_named else usual.names or [str(joint) for joint in range(joints)]
    mirrors = declared.mirrors if sorted(declared.mirrors) == list(range(joints)) else mirrors_by_name(names)
    links = [link for link in declared.links if set(link) <= set(range(joints))]
    sigmas = _sigmas(settings.sigmas, declared, usual, joints, labels.source)
    return Skeleton(names=names, sigmas=sigmas, mirrors=mirrors, links=links or usual.links)


def _sigmas(given: list[float] | None, declared: Skeleton, usual: Skeleton, joints: int, source: str) -> list[float]:
    if given and len(given) not in (1, joints):
        raise InputError(f"`sigmas` has {count(len(given), 'number')}, but {source} has {count(joints, 'keypoint')}.")
    if given:
        return given if len(given) == joints else given * joints
    if len(declared.sigmas) == joints and all(0 < sigma <= 1 for sigma in declared.sigmas):
        return declared.sigmas
    if usual.sigmas:
        return usual.sigmas
    raise InputError(
        f"{source} has {count(joints, 'keypoint')} an object, and COCO's sigmas are for its own 17. Give `sigmas` one "
        f"number for each, or one for all: Ultralytics would use {advice.setting('sigmas', round(1 / joints, 6))}."
    )
