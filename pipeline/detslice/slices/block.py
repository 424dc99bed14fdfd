"""A run of classes' predictions in rank order, arranged so that any slice's curve costs little more."""

from functools import cached_property
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.ops import tensors
from detslice.ops.segments import offsets, totals, where
from detslice.slices.patterns import Pattern, Slicer

BLOCK_COLUMNS = ("image", "label", "score", "correct_at", "correct_for", "ignored_at")


class Events(NamedTuple):
    """One row per prediction and IoU level, ordered by level and then rank."""

    level: Tensor
    prediction: Tensor
    label: Tensor


class Spans(NamedTuple):
    """Per hit, the positions from `start` up to but not including `stop`."""

    start: Tensor
    stop: Tensor


class Block:
    """`hits` are the true positives. `spared` are all that is not a false positive: hits and ignored ones.

    Both are few. Most predictions are false positives at every level, and are never listed per level.
    """

    def __init__(self, predictions: pl.DataFrame, slicer: Slicer) -> None:
        """`slicer` is the one for these classes. `hit_target` holds positions in it."""
        self.slicer = slicer
        self.classes = slicer.classes
        self.levels = len(slicer.settings.ious)
        self.image, self.label, self.score = (tensors.tensor(predictions[n]) for n in ("image", "label", "score"))
        self.placed = slicer.placed(predictions)

        # The hits, then the ignored ones. `order` sorts them together.
        prediction, level = tensors.flat(predictions["correct_at"])
        hit_count = len(prediction)
        ignored, ignored_level = tensors.flat(predictions["ignored_at"])
        level = torch.cat([level, ignored_level])
        prediction = torch.cat([prediction, ignored])
        order = (level * len(self.label) + prediction).argsort(stable=True)
        prediction = prediction.gather(0, order)
        self.spared = Events(level.gather(0, order), prediction, self.label.gather(0, prediction))

        self.hit_rows = where(order < hit_count)  # positions in `spared`
        self.hits = Events(*(column.gather(0, self.hit_rows) for column in self.spared))
        targets = slicer.positions(tensors.flat(predictions["correct_for"])[1])
        self.hit_target = targets.gather(0, order.gather(0, self.hit_rows))

    @cached_property
    def class_starts(self) -> Tensor:
        return offsets(totals(self.label, self.classes))

    @cached_property
    def hit_curve(self) -> Tensor:
        """Each hit's curve: level * classes + class."""
        return self.hits.level * self.classes + self.hits.label

    @cached_property
    def curve_starts(self) -> Tensor:
        """Where each curve begins in `spared`."""
        curve = self.spared.level * self.classes + self.spared.label
        return torch.searchsorted(curve, torch.arange(self.levels * self.classes + 1))


def load_block(slicer: Slicer, classes: range) -> Block:
    predictions = slicer.rows.predictions(classes, *slicer.prediction_columns(*BLOCK_COLUMNS))
    return Block(on_some_curve(predictions, slicer), slicer.within(classes))


def on_some_curve(predictions: pl.DataFrame, slicer: Slicer) -> pl.DataFrame:
    """On federated labels most predictions are ignored at every level, and a block must not list each of those."""
    is_on_a_curve = predictions["ignored_at"].list.len() < len(slicer.settings.ious)
    return predictions.filter(is_on_a_curve).rechunk() if 2 * is_on_a_curve.sum() < len(predictions) else predictions


class Enclosure:
    """The false positives of one enclosing pattern, as seen from each hit."""

    def __init__(self, block: Block, pattern: Pattern) -> None:
        self.block = block
        self.inside = block.slicer.predictions(pattern, block.placed)
        self.targets = block.slicer.targets(pattern)
        self.spared_inside = self.inside.gather(0, block.spared.prediction)
        # How many of the pattern's come before each prediction, and before each spared event.
        self._before = offsets(self.inside)
        self._spared_before = offsets(self.spared_inside)

    @cached_property
    def rows(self) -> Tensor:
        return where(self.inside)

    @cached_property
    def spared_rows(self) -> Tensor:
        """The prediction of each of the pattern's spared events."""
        return self.block.spared.prediction.gather(0, where(self.spared_inside))

    @cached_property
    def ahead(self) -> Spans:
        """Per hit, the part of `rows` that ranks ahead of it in its class."""
        before, block = self._before, self.block
        class_start = before.gather(0, block.class_starts).gather(0, block.hits.label)
        return Spans(class_start, before.gather(0, block.hits.prediction))

    @cached_property
    def spared_ahead(self) -> Spans:
        """Per hit, the part of `spared_rows` that ranks ahead of it on its curve."""
        before, block = self._spared_before, self.block
        curve_start = before.gather(0, block.curve_starts).gather(0, block.hit_curve)
        return Spans(curve_start, before.gather(0, block.hit_rows))

    @cached_property
    def false_ahead(self) -> Tensor:
        """Per hit, how many of the pattern's false positives rank ahead of it."""
        return (self.ahead.stop - self.ahead.start) - (self.spared_ahead.stop - self.spared_ahead.start)

    def has_false_positive(self) -> Tensor:
        """Per class, at any level."""
        block = self.block
        predictions = self._before.gather(0, block.class_starts).diff()
        spared = self._spared_before.gather(0, block.curve_starts).diff().view(block.levels, block.classes)
        return predictions > spared.amin(0)
