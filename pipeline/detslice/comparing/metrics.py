"""Each metric of each slice as a sum of per-unit differences, which is what the swap test takes."""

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


class Metrics:
    def __init__(self, pooled: Pooled, options: CompareOptions) -> None:
        self.pooled, self.slicer = pooled, Slicer(pooled)
        slicer, size = self.slicer, pooled.size
        self.test = SwapTest(slicer.units, options.false_alarms)
        self.unit = slicer.unit_of_image % self.test.units
        self.label, self.image = slicer.label[:size], slicer.image[:size]
        self.operating = _operating_scores(pooled, options)

        about = pooled.targets("found", "prediction_score", "iou")
        self.found, self.score, iou = (tensors.tensor(column).view(2, size) for column in about)
        every, both = torch.ones(size, dtype=torch.bool), self.found.all(0)
        # metric: the targets that it is a mean over, and each model's values
        self.means = {"recall": (every, self.found), "iou": (both, iou)}
        self.kept = self.found
        if self.operating is not None:
            self.kept = self.found & (self.score >= self.operating[:, self.label])
            self.means |= {"recall_at_score": (every, self.kept), "score": (both, self.score)}
            self._false = self._confident_false_positives(self.operating)

    def targets(self, pattern: Pattern) -> Tensor:
        return self.slicer.targets(pattern)[: self.pooled.size]

    def members(self, metric: str, pattern: Pattern) -> tuple[Tensor, Tensor]:
        """The classes of all of a metric's items, and which of them the pattern holds."""
        if metric != FALSE_POSITIVES:
            return self.label, self.targets(pattern) & self.means.get(metric, self.means["recall"])[0]
        return self._false["label"], self.slicer.predictions(pattern, self._false["image"], self._false["size"])

    def _confident_false_positives(self, operating: Tensor) -> dict[str, Tensor]:
        parts = []
        for classes in self.pooled.blocks:
            rows = self.pooled.predictions(classes, "image", "label", "size", "model", "score", "outcome", ranked=False)
            model, label, score = (tensors.tensor(rows[name]) for name in ("model", "label", "score"))
            parts.append(
                rows.filter(pl.Series((score >= operating[model, label]).numpy()), pl.col("outcome") > IGNORED)
            )
        return {column.name: tensors.tensor(column) for column in pl.concat(parts)}

    def measure(self) -> pl.DataFrame:
        """One row per slice and metric. AP's own values are left for the caller, who has them in `slice_ap`."""
        slicer, ap = self.slicer, self._ap_sums()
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
        least, classes = self.slicer.settings.min_targets, self.slicer.classes
        for metric, (_, values) in self.means.items():
            rows = where(self.members(metric, pattern)[1])
            items = Items(self.label[rows], self.image[rows], *values[:, rows].double())
            count = with_total(totals(items.label, classes))
            yield metric, self._tested(items, count >= least, count) | {"items": count, "units": units}
        if self.operating is not None and pattern in self.slicer.families:
            rows = where(self.members(FALSE_POSITIVES, pattern)[1])
            label, image, model = (self._false[name][rows] for name in ("label", "image", "model"))
            count = with_total(totals(label, classes))
            items = Items(label, image, (model == 0).double(), model.double())
            tested = self._tested(items, torch.maximum(count, targets) >= least, torch.tensor(len(self.unit)))
            yield FALSE_POSITIVES, tested | {"items": count, "units": torch.maximum(units, self._units(label, image))}
        yield AP, {"change": ap[0], "error": ap[1], "items": targets, "units": units}

    def _units(self, label: Tensor, image: Tensor) -> Tensor:
        cells = (label * self.test.units + self.unit[image]).unique()
        overall = torch.tensor([len((cells % self.test.units).unique())])
        return torch.cat([overall, totals(cells // self.test.units, self.slicer.classes)])

    def _per_unit(self, label: Tensor, unit: Tensor, difference: Tensor, tested: Tensor) -> tuple[Tensor, Tensor]:
        """[tested classes, units], and the sum over all classes [units]."""
        count, units = int(tested.sum()), self.test.units
        row = torch.where(tested, tested.cumsum(0) - 1, count)
        dense = totals(row[label] * units + unit, (count + 1) * units, difference).view(-1, units)
        return dense[:-1], dense.sum(0)

    def _tested(self, items: Items, tested: Tensor, divisor: Tensor) -> dict[str, Tensor]:
        per_class, overall = self._per_unit(
            items.label, self.unit[items.image], items.candidate - items.baseline, tested[1:]
        )
        sums = torch.full((2, len(tested)), torch.nan, dtype=torch.float64)
        sums[:, tested] = torch.stack(self.test.add(torch.cat([overall[None][tested[:1]], per_class])))
        baseline, candidate = (with_total(totals(items.label, self.slicer.classes, v)) for v in items[2:])
        columns = {"baseline": baseline, "candidate": candidate, "change": sums[0], "error": sums[1]}
        return {name: values / divisor for name, values in columns.items()}

    def _ap_sums(self) -> dict[Pattern, Tensor]:
        """Per pattern, the change in AP to first order, and its error: [2, 1 + classes].

        Influences are taken on the curve of both models pooled. No swap changes that curve, so the test is exact.
        """
        slicer, units, weight = self.slicer, self.test.units, level_weights(self.slicer.settings)[0]
        sums = {p: torch.full((2, 1 + slicer.classes), torch.nan, dtype=torch.float64) for p in slicer.patterns}
        overall = {pattern: torch.zeros(units, dtype=torch.float64) for pattern in slicer.patterns}
        counts = {pattern: totals(self.label[self.targets(pattern)], slicer.classes) for pattern in slicer.patterns}
        target_unit = 2 * self.unit[slicer.image] + (torch.arange(len(slicer.image)) >= self.pooled.size)
        for classes in self.pooled.blocks:
            rows = self.pooled.predictions(classes, *BLOCK_COLUMNS, "model")
            block = Block(rows, slicer.within(classes))
            unit = 2 * self.unit[block.image] + tensors.tensor(rows["model"])
            cells = Cells(block, unit, target_unit[block.slicer.ids], 2 * units)
            own_class = (torch.arange(slicer.classes) >= classes.start) & (torch.arange(slicer.classes) < classes.stop)
            sign = 4 * (cells.unit % 2) - 2
            for enclosing, patterns in slicer.families.items():
                enclosure = Enclosure(block, enclosing)
                for pattern in patterns:
                    curves = Curves(enclosure, pattern)
                    tested = own_class & (counts[pattern] >= slicer.settings.min_targets)
                    difference = sign * curves.influence(cells, weight)
                    per_class, total = self._per_unit(cells.label, cells.unit // 2, difference, tested)
                    sums[pattern][:, 1:][:, tested] = torch.stack(self.test.add(per_class))
                    overall[pattern] += total
        for pattern, count in counts.items():
            if count.sum() >= slicer.settings.min_targets:
                sums[pattern][:, :1] = torch.stack(self.test.add(overall[pattern][None] / (count > 0).sum()))
        return sums


def _operating_scores(pooled: Pooled, options: CompareOptions) -> Tensor | None:
    """Each model's operating score per class: [2, classes]. None if their scores are on different scales."""
    baseline, candidate = (side.catalog for side in pooled.sides)
    stated = [side.settings.score for side in (baseline, candidate)]
    if baseline.facts.unit_scores != candidate.facts.unit_scores and None in stated:
        return None
    scores = []
    for side, own in zip((baseline, candidate), stated, strict=True):
        # Outside 0..1, a score that nobody stated comes from the score grid, and must not differ between the two.
        unstated = side.usual_score if side.facts.unit_scores else baseline.usual_score
        usual = next(score for score in (options.score, own, unstated) if score is not None)
        deployed = side.settings.deployed if options.score is None else {}
        scores.append([deployed.get(name, usual) for name in pooled.catalog.classes])
    return torch.tensor(scores, dtype=torch.float64)
