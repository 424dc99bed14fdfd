"""One run's rows on the labels that it shares with others."""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.labels import SLICED_BY, Recoding, SharedLabels, shared_labels
from detslice.model.catalog import Catalog
from detslice.model.codes import IGNORED
from detslice.ops import tensors
from detslice.slices.rows import Rows


class Aligned(Rows):
    """Images, classes and targets have the same codes in every run of one `align`."""

    def __init__(self, own: Rows, labels: SharedLabels, recoding: Recoding | None, last: Rows) -> None:
        predictions = dict(zip(own.catalog.classes, own.catalog.facts.predictions, strict=True))
        facts = own.catalog.facts.model_copy(update={"predictions": [predictions.get(n, 0) for n in labels.classes]})
        slicing = {"attributes": last.settings.attributes, "min_targets": last.settings.min_targets}
        settings = own.settings.model_copy(update=slicing)
        super().__init__(Catalog(labels.images, labels.classes, facts, settings, last.catalog.box_attributes))
        self.own, self.labels, self._recoding = own, labels, recoding
        self._cut = -math.inf

    def cut_at(self, score: float) -> "Aligned":
        """Without the predictions under that score. The rest keep their matches, as they were matched first."""
        part = copy(self)
        part._cut = score
        return part

    @property
    def is_whole(self) -> bool:
        """Whether its figures are those that its own tables hold."""
        return self._recoding is None and self._cut == -math.inf

    def own_targets(self, *columns: str) -> pl.DataFrame:
        """The shared targets, with the run's own codes."""
        rows = self.own.targets(*columns)
        return rows[self._recoding.rows] if self._recoding else rows

    def targets(self, *columns: str) -> pl.DataFrame:
        if set(columns) <= set(SLICED_BY):
            return self.labels.targets.select(columns)
        outcomes = self.own_targets("found", "prediction_score", "iou")
        outcomes = outcomes.with_columns(pl.col("found") & (pl.col("prediction_score") >= self._cut))
        return self.labels.targets.hstack(outcomes).select(columns)

    def target_attributes(self) -> pl.DataFrame:
        return self.labels.attributes

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        if self.is_whole:
            return self.own.predictions(classes, *columns)
        needed = list(dict.fromkeys(["image", "label", "score", *columns]))
        if self._recoding:
            rows = self._recoded(self._recoding, classes, needed)
        else:
            rows = self.own.predictions(classes, *needed)
        return rows.filter(pl.col("score") >= self._cut).select(columns).rechunk()

    def _recoded(self, recoding: Recoding, classes: range, columns: list[str]) -> pl.DataFrame:
        first, last = classes.start, classes.stop - 1
        # The run may order its classes differently, so read a range that holds these, and drop the others.
        own_labels = recoding.label.is_between(first, last).arg_true().to_list()
        rows = self.own.predictions(range(own_labels[0], own_labels[-1] + 1) if own_labels else range(0), *columns)
        rows = rows.with_columns(image=recoding.image.gather(rows["image"]), label=recoding.label.gather(rows["label"]))
        assert self.labels.changed_cells is not None
        in_changed_cell = (pl.col("image") * self.classes + pl.col("label")).is_in(self.labels.changed_cells.implode())
        rows = rows.filter(pl.col("image").is_not_null(), pl.col("label").is_between(first, last), ~in_changed_cell)
        rows = rows.sort("label", maintain_order=True)
        if "correct_for" not in columns:
            return rows
        prediction, own_target = tensors.flat(rows["correct_for"])
        target = tensors.tensor(recoding.target.gather(own_target.numpy()))
        return rows.with_columns(tensors.lists("correct_for", prediction, target, len(rows)))

    def scores(self, *, only_false: bool = False) -> Tensor:
        """Of all its predictions, or of its false positives, in no order."""
        parts = []
        for classes in self.blocks:
            rows = self.predictions(classes, "score", *(["outcome"] if only_false else []))
            parts.append(tensors.tensor((rows.filter(pl.col("outcome") > IGNORED) if only_false else rows)["score"]))
        return torch.cat(parts)

    @cached_property
    def _rising_scores(self) -> Tensor:
        return self.scores().sort().values

    def places(self, scores: Tensor) -> Tensor:
        """How many of its predictions score higher than each. Unlike scores, places mean the same for every model."""
        return len(self._rising_scores) - torch.searchsorted(self._rising_scores, scores, right=True)


def align(runs: list[Rows]) -> list[Aligned]:
    """Slices are those of the last run. Raises `NothingSharedError` if the runs cannot be compared at all."""
    labels = shared_labels(runs)
    recodings: Sequence[Recoding | None] = labels.recodings or [None for _ in runs]
    return [Aligned(run, labels, recoding, runs[-1]) for run, recoding in zip(runs, recodings, strict=True)]
