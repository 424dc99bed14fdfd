"""Each metric of each slice as a sum of per-unit differences, which is what the swap test takes.

With d the difference in one unit, candidate less baseline, a row has change = sum(d) and error = sqrt(sum(d²)).
That is the standard deviation of the change when each unit's two models are swapped at random.

    A mean over targets   d = the sum of the differences of the unit's items / the slice's items
    False positives       d = the difference in the unit's count at the operating score / all images
    AP                    d = 2 (the influence of the candidate's rows in the unit - that of the baseline's)

AP's influences are taken on both models pooled, where every row has weight 1. One model alone is that pool with
weight 2 on its own rows and 0 on the other's, hence the factor 2. For class `all`, d is the mean over the classes
that have targets. No swap changes the pooled curve, so the test is exact although d is only of first order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.pooled import Pooled
from detslice.comparing.swaps import SwapTest
from detslice.model.codes import IGNORED
from detslice.model.verdict import CompareOptions
from detslice.ops import tensors
from detslice.ops.segments import totals, where
from detslice.slices.ap import level_weights
from detslice.slices.block import BLOCK_COLUMNS, Block, Enclosure
from detslice.slices.influence import Cells, Curves
from detslice.slices.patterns import Pattern, Slicer, with_total

FALSE_POSITIVES, AP = "false_positives", "ap"


class Items(NamedTuple):
    """The things that a metric is a mean or a count of, with each model's value for them."""

    label: Tensor
    image: Tensor
    baseline: Tensor
    candidate: Tensor


class _Mean(NamedTuple):
    """A metric that is a mean over targets."""

    over: Tensor  # [targets]: which ones count
    values: Tensor  # [2, targets]


class Metrics:
    """A first axis of 2 holds the baseline, then the candidate. Targets are those of one copy of the labels."""

    def __init__(self, pooled: Pooled, options: CompareOptions) -> None:
        self.pooled = pooled
        self.slicer = Slicer(pooled)
        self.test = SwapTest(self.slicer.units, options.false_alarms)
        self.unit = self.slicer.unit_of_image % self.test.units  # [images]
        self.label = self.slicer.label[: pooled.size]
        self.image = self.slicer.image[: pooled.size]
        self.operating = _operating_scores(pooled, options)

        about = pooled.targets("found", "prediction_score", "iou")
        self.found, self.score, iou = (tensors.tensor(column).view(2, pooled.size) for column in about)
        every = torch.ones(pooled.size, dtype=torch.bool)
        found_by_both = self.found.all(0)
        self.means = {"recall": _Mean(every, self.found), "iou": _Mean(found_by_both, iou)}
        self.kept = self.found  # at the operating score, if there is one
        if self.operating is not None:
            self.kept = self.found & (self.score >= self.operating[:, self.label])
            self.means |= {"recall_at_score": _Mean(every, self.kept), "score": _Mean(found_by_both, self.score)}
            self._false = self._confident_false_positives(self.operating)

    def targets(self, pattern: Pattern) -> Tensor:
        return self.slicer.targets(pattern)[: self.pooled.size]

    def members(self, metric: str, pattern: Pattern) -> tuple[Tensor, Tensor]:
        """The classes of all of a metric's items, and which of them the pattern holds."""
        if metric == FALSE_POSITIVES:
            return self._false["label"], self.slicer.predictions(pattern, self._false["image"], self._false["size"])
        if metric == AP:
            return self.label, self.targets(pattern)
        return self.label, self.targets(pattern) & self.means[metric].over

    def _confident_false_positives(self, operating: Tensor) -> dict[str, Tensor]:
        parts = []
        for classes in self.pooled.blocks:
            rows = self.pooled.predictions(classes, "image", "label", "size", "model", "score", "outcome", ranked=False)
            model, label, score = (tensors.tensor(rows[name]) for name in ("model", "label", "score"))
            confident = pl.Series((score >= operating[model, label]).numpy())
            parts.append(rows.filter(confident, pl.col("outcome") > IGNORED))
        return {column.name: tensors.tensor(column) for column in pl.concat(parts)}

    def measure(self) -> pl.DataFrame:
        """One row per slice and metric. AP's own values are left for the caller, who has them in `slice_ap`."""
        slicer = self.slicer
        ap = self._ap_sums()
        parts = []
        for number, pattern in enumerate(slicer.patterns):
            inside = self.targets(pattern)
            targets = with_total(totals(self.label[inside], slicer.classes))
            units = self._units(self.label[inside], self.image[inside])
            for metric, columns in self._columns(pattern, targets, units, ap[pattern]):
                rows = tensors.frame(label=torch.arange(-1, slicer.classes), targets=targets, **columns)
                parts.append(slicer.keys([pattern]).hstack(rows).with_columns(metric=pl.lit(metric), pattern=number))
        return pl.concat(parts, how="diagonal").filter((pl.col("targets") > 0) | (pl.col("items") > 0))

    def _columns(
        self, pattern: Pattern, targets: Tensor, units: Tensor, ap: Tensor
    ) -> Iterator[tuple[str, dict[str, Tensor]]]:
        """Each metric with its columns, each [1 + classes]. `ap` is the pattern's entry in `_ap_sums`."""
        for metric in self.means:
            yield metric, self._mean_columns(metric, pattern, units)
        if self.operating is not None and pattern in self.slicer.families:
            yield FALSE_POSITIVES, self._false_positive_columns(pattern, targets, units)
        change, error = ap
        yield AP, {"change": change, "error": error, "items": targets, "units": units}

    def _mean_columns(self, metric: str, pattern: Pattern, units: Tensor) -> dict[str, Tensor]:
        _, inside = self.members(metric, pattern)
        rows = where(inside)
        baseline, candidate = self.means[metric].values[:, rows].double()
        items = Items(self.label[rows], self.image[rows], baseline, candidate)
        count = with_total(totals(items.label, self.slicer.classes))
        tested = count >= self.slicer.settings.min_targets
        return self._compared(items, tested, divisor=count) | {"items": count, "units": units}

    def _false_positive_columns(self, pattern: Pattern, targets: Tensor, units: Tensor) -> dict[str, Tensor]:
        """The items are both models' false positives. Each counts 1 for its own model, and 0 for the other."""
        _, inside = self.members(FALSE_POSITIVES, pattern)
        rows = where(inside)
        label, image, model = (self._false[name][rows] for name in ("label", "image", "model"))
        items = Items(label, image, baseline=(model == 0).double(), candidate=model.double())
        count = with_total(totals(label, self.slicer.classes))
        tested = torch.maximum(count, targets) >= self.slicer.settings.min_targets
        images = torch.tensor(len(self.unit))
        units = torch.maximum(units, self._units(label, image))
        return self._compared(items, tested, divisor=images) | {"items": count, "units": units}

    def _units(self, label: Tensor, image: Tensor) -> Tensor:
        """In how many units these rows lie: [1 + classes]."""
        cells = (label * self.test.units + self.unit[image]).unique()
        overall = torch.tensor([len((cells % self.test.units).unique())])
        return torch.cat([overall, totals(cells // self.test.units, self.slicer.classes)])

    def _per_unit(self, label: Tensor, unit: Tensor, difference: Tensor, tested: Tensor) -> tuple[Tensor, Tensor]:
        """The differences summed to [tested classes, units], and over all classes to [units]. `tested` is [classes]."""
        tested_classes, units = int(tested.sum()), self.test.units
        # The classes that are not tested share one last row, which only the sum over all classes needs.
        row = torch.where(tested, tested.cumsum(0) - 1, tested_classes)
        dense = totals(row[label] * units + unit, (tested_classes + 1) * units, difference).view(-1, units)
        return dense[:-1], dense.sum(0)

    def _compared(self, items: Items, tested: Tensor, divisor: Tensor) -> dict[str, Tensor]:
        """Each model's value; and the change and its error where `tested` [1 + classes], which join the swap test."""
        classes = self.slicer.classes
        per_class, overall = self._per_unit(
            items.label, self.unit[items.image], items.candidate - items.baseline, tested[1:]
        )
        differences = torch.cat([overall[None], per_class]) if tested[0] else per_class
        change, error = torch.full((2, 1 + classes), torch.nan, dtype=torch.float64)
        change[tested], error[tested] = self.test.add(differences)
        sums = {
            "baseline": with_total(totals(items.label, classes, items.baseline)),
            "candidate": with_total(totals(items.label, classes, items.candidate)),
            "change": change,
            "error": error,
        }
        return {name: values / divisor for name, values in sums.items()}

    def _ap_sums(self) -> dict[Pattern, Tensor]:
        """Per pattern, the change in AP to first order, and its error: [2, 1 + classes]. NaN where not tested."""
        slicer, min_targets = self.slicer, self.slicer.settings.min_targets
        sums = {p: torch.full((2, 1 + slicer.classes), torch.nan, dtype=torch.float64) for p in slicer.patterns}
        overall = {pattern: torch.zeros(self.test.units, dtype=torch.float64) for pattern in slicer.patterns}
        targets = {pattern: totals(self.label[self.targets(pattern)], slicer.classes) for pattern in slicer.patterns}
        label = torch.arange(slicer.classes)
        for classes in self.pooled.blocks:
            in_block = (label >= classes.start) & (label < classes.stop)
            tested = {pattern: in_block & (count >= min_targets) for pattern, count in targets.items()}
            for pattern, per_class, all_classes in self._ap_differences(classes, tested):
                sums[pattern][:, 1:][:, tested[pattern]] = torch.stack(self.test.add(per_class))
                overall[pattern] += all_classes
        for pattern, count in targets.items():
            if count.sum() >= min_targets:
                mean_over_classes = overall[pattern][None] / (count > 0).sum()
                sums[pattern][:, :1] = torch.stack(self.test.add(mean_over_classes))
        return sums

    def _ap_differences(
        self, classes: range, tested: dict[Pattern, Tensor]
    ) -> Iterator[tuple[Pattern, Tensor, Tensor]]:
        """For one block, each pattern with its d as `_per_unit` sums it."""
        weight = level_weights(self.slicer.settings)[0]  # of `ap`, the first metric
        rows = self.pooled.predictions(classes, *BLOCK_COLUMNS, "model")
        block = Block(rows, self.slicer.within(classes))
        # Each model's half of a unit has cells of its own, under the number 2 * unit + model.
        prediction_half = 2 * self.unit[block.image] + tensors.tensor(rows["model"])
        target_half = 2 * self.unit[block.slicer.image] + (block.slicer.ids >= self.pooled.size)
        cells = Cells(block, prediction_half, target_half, 2 * self.test.units)
        factor = torch.where(cells.unit % 2 == 1, 2, -2)
        for enclosing, patterns in self.slicer.families.items():
            enclosure = Enclosure(block, enclosing)
            for pattern in patterns:
                difference = factor * Curves(enclosure, pattern).influence(cells, weight)
                yield pattern, *self._per_unit(cells.label, cells.unit // 2, difference, tested[pattern])


def _operating_scores(pooled: Pooled, options: CompareOptions) -> Tensor | None:
    """Each model's operating score per class: [2, classes]. None if their scores are on different scales."""
    baseline, candidate = (side.catalog for side in pooled.sides)
    both_stated = baseline.settings.score is not None and candidate.settings.score is not None
    if baseline.facts.unit_scores != candidate.facts.unit_scores and not both_stated:
        return None
    scores = []
    for side in (baseline, candidate):
        if options.score is not None:
            usual = options.score
        elif side.settings.score is not None:
            usual = side.settings.score
        elif side.facts.unit_scores:
            usual = side.usual_score
        else:  # it comes from the score grid, and must not differ between the two
            usual = baseline.usual_score
        deployed = side.settings.deployed if options.score is None else {}
        scores.append([deployed.get(name, usual) for name in pooled.catalog.classes])
    return torch.tensor(scores, dtype=torch.float64)
