"""Each metric of each slice: its value in every run, and its per-unit differences, which the swap test takes.

The swap test is between the candidate and one *typical* run of the baseline. With d the difference in one unit,
candidate less that run, a row has change = sum(d) and error = sqrt(sum(d²)). That is the standard deviation of the
change when each unit's two models are swapped at random.

    A mean over targets   d = the sum of the differences of the unit's items / the slice's items
    False positives       d = the difference in the unit's count at the operating score / all images
    AP                    d = 2 (the influence of the candidate's rows in the unit - that of the baseline's)

AP's influences are taken on both models pooled, where every row has weight 1. One model alone is that pool with
weight 2 on its own rows and 0 on the other's, hence the factor 2. For class `all`, d is the mean over the classes
that have targets. No swap changes the pooled curve, so the test is exact although d is only of first order.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.pooled import Pooled
from detslice.comparing.sides import Side
from detslice.comparing.stretches import Stretches
from detslice.comparing.swaps import SwapTest
from detslice.model.catalog import STRETCH
from detslice.model.codes import IGNORED
from detslice.model.slice_keys import SLICE_KEY
from detslice.model.verdict import Baseline, CompareOptions
from detslice.ops import tensors
from detslice.ops.segments import extreme, totals, where
from detslice.slices.ap import level_weights
from detslice.slices.block import BLOCK_COLUMNS, Block, Enclosure, on_some_curve
from detslice.slices.influence import Cells, Curves
from detslice.slices.patterns import Pattern, Slicer, with_total

FALSE_POSITIVES, AP = "false_positives", "ap"
STRETCHES_PER_VIDEO = 20  # the fewest at which one video's own slice can reach a critical value
_TESTED = ("change", "error", "residual", "mirrored")  # what `_test` gives


def run_column(position: int) -> str:
    """The column with the values of the run at that position of `Baseline.runs`."""
    return f"run_{position}"


class _Mean(NamedTuple):
    """A metric that is a mean over targets."""

    over: Tensor  # [targets]: which ones count
    values: Tensor  # [runs, targets]


def _variance_between(runs: Baseline[int], values: Tensor) -> Tensor:
    """[targets]: the variance of each target's value between the runs of one group. 0 for a single run."""
    groups = [values[group].double() for group in (runs.bar, *runs.others)]
    squares = torch.stack([((group - group.mean(0)) ** 2).sum(0) for group in groups]).sum(0)
    return squares / max(runs.freedom, 1)


class Metrics:
    """An axis of runs holds those of the baseline, then the candidate. Targets are those of one copy of the labels."""

    def __init__(self, baseline: Baseline[Side], candidate: Side, options: CompareOptions, *, same_scale: bool) -> None:
        self.runs, self.bar, self.gating = [*baseline.runs, candidate], len(baseline.bar), options.metrics
        self.typical = self.runs.index(sorted(baseline.bar, key=lambda side: side.overall_ap)[self.bar // 2])
        catalog = candidate.rows.catalog
        unit = tensors.tensor(catalog.units(STRETCHES_PER_VIDEO))
        self.test = SwapTest(int(unit.max()) + 1, options.false_alarms)
        self.unit = unit % self.test.units  # [images]
        self.stretches = None
        if catalog.unit == STRETCH:
            self.stretches = Stretches(extreme(self.unit, self.test.units, tensors.tensor(catalog.videos()), "amax", 0))

        self.pooled = Pooled(self.runs[self.typical].rows, candidate.rows, unit, same_scale=same_scale)
        self.slicer = Slicer(self.pooled)
        self.label = self.slicer.label[: self.pooled.size]
        self.image = self.slicer.image[: self.pooled.size]

        about = pl.concat(side.rows.targets("found", "prediction_score", "iou") for side in self.runs)
        self.found, self.score, iou = (tensors.tensor(column).view(len(self.runs), -1) for column in about)
        every = torch.ones(self.pooled.size, dtype=torch.bool)
        self.means = {"recall": _Mean(every, self.found), "iou": self._where_found(iou)}
        self.kept = self.found  # at the operating score, if there is one
        self._false: dict[str, Tensor] = {}
        if operating := [side.operating for side in self.runs if side.operating is not None]:
            self.kept = self.found & (self.score >= torch.stack(operating)[:, self.label])
            self.means["recall_at_score"] = _Mean(every, self.kept)
            false = self._confident_false_positives(operating)
            self._false = {name: tensors.tensor(false[name]) for name in ("image", "label", "run")}
            self._placed_false = self.slicer.placed(false)
            if same_scale:
                self.means["score"] = self._where_found(self.score)
        groups = baseline.map(self.runs.index)
        self._scatter = {metric: _variance_between(groups, mean.values) for metric, mean in self.means.items()}

    def _where_found(self, values: Tensor) -> _Mean:
        """Over the targets that the candidate and the whole bar found. Another run that missed one takes their mean."""
        over = self.found[: self.bar].all(0) & self.found[-1]
        return _Mean(over, torch.where(self.found, values, values[: self.bar].mean(0)))

    def _confident_false_positives(self, operating: list[Tensor]) -> pl.DataFrame:
        parts, columns = [], self.slicer.prediction_columns("label")
        for run, (side, own_scores) in enumerate(zip(self.runs, operating, strict=True)):
            for classes in side.rows.blocks:
                rows = side.rows.predictions(classes, *columns, "score", "outcome")
                confident = tensors.tensor(rows["score"]) >= own_scores[tensors.tensor(rows["label"])]
                rows = rows.filter(pl.Series(confident.numpy()), pl.col("outcome") > IGNORED)
                parts.append(rows.select(columns).with_columns(run=pl.lit(run, pl.Int64)))
        return pl.concat(parts, rechunk=True)

    def targets(self, pattern: Pattern) -> Tensor:
        return self.slicer.targets(pattern)[: self.pooled.size]

    def members(self, metric: str, pattern: Pattern) -> tuple[Tensor, Tensor]:
        """The classes of all of a metric's items, and which of them the pattern holds."""
        if metric == FALSE_POSITIVES:
            return self._false["label"], self._false_inside(pattern) & self._false_sign.bool()
        if metric == AP:
            return self.label, self.targets(pattern)
        return self.label, self.targets(pattern) & self.means[metric].over

    def _false_inside(self, pattern: Pattern) -> Tensor:
        return self.slicer.predictions(pattern, self._placed_false)

    @cached_property
    def _false_sign(self) -> Tensor:
        """Per false positive: 1 for the candidate's, -1 for the typical run's, and 0 for another's."""
        run = self._false["run"]
        return (run == len(self.runs) - 1).double() - (run == self.typical).double()

    def measure(self) -> pl.DataFrame:
        """One row per slice and metric, with a `run_column` for each run. Untested rows have a null `error`."""
        slicer = self.slicer
        ap = self._ap_sums()
        parts = []
        for number, pattern in enumerate(slicer.patterns):
            inside = self.targets(pattern)
            targets = with_total(totals(self.label[inside], slicer.classes))
            units = self._units(self.label[inside], self.image[inside])
            keys = slicer.keys([pattern])
            for metric, columns in self._columns(pattern, targets, units, ap[pattern]):
                rows = tensors.frame(label=torch.arange(-1, slicer.classes), targets=targets, **columns)
                parts.append(keys.hstack(rows).with_columns(metric=pl.lit(metric), pattern=number))
        table = pl.concat(parts, how="diagonal").filter((pl.col("targets") > 0) | (pl.col("items") > 0))
        return self._with_ap(table.fill_nan(None))

    def _with_ap(self, table: pl.DataFrame) -> pl.DataFrame:
        for run, side in enumerate(self.runs):
            table = table.join(side.slice_ap.select(*SLICE_KEY, AP), on=SLICE_KEY, how="left", maintain_order="left")
            value = pl.when(pl.col("metric") == AP).then(AP).otherwise(run_column(run))
            table = table.with_columns(value.alias(run_column(run))).drop(AP)
        return table

    def _columns(
        self, pattern: Pattern, targets: Tensor, units: Tensor, ap: Tensor
    ) -> Iterator[tuple[str, dict[str, Tensor]]]:
        """Each metric with its columns, each [1 + classes]. `ap` is the pattern's entry in `_ap_sums`."""
        for metric in self.means:
            yield metric, self._mean_columns(metric, pattern) | {"units": units}
        if self._false and pattern in self.slicer.families:
            yield FALSE_POSITIVES, self._false_positive_columns(pattern, targets, units)
        yield AP, dict(zip(_TESTED, ap, strict=True)) | {"items": targets, "units": units}

    def _mean_columns(self, metric: str, pattern: Pattern) -> dict[str, Tensor]:
        rows = where(self.members(metric, pattern)[1])
        label, values = self.label[rows], self.means[metric].values[:, rows].double()
        count = with_total(totals(label, self.slicer.classes))
        tested = count >= self.slicer.settings.min_targets
        sums = self._test_items(metric, label, self.image[rows], values[-1] - values[self.typical], tested)
        sums |= {run_column(run): with_total(totals(label, self.slicer.classes, own)) for run, own in enumerate(values)}
        scatter = with_total(totals(label, self.slicer.classes, self._scatter[metric][rows]))
        return {name: summed / count for name, summed in sums.items()} | {"items": count, "scatter": scatter / count**2}

    def _false_positive_columns(self, pattern: Pattern, targets: Tensor, units: Tensor) -> dict[str, Tensor]:
        """The items are the false positives of the two runs that are swapped."""
        classes, runs = self.slicer.classes, len(self.runs)
        rows = where(self.members(FALSE_POSITIVES, pattern)[1])
        label, image = self._false["label"][rows], self._false["image"][rows]
        count = with_total(totals(label, classes))
        tested = torch.maximum(count, targets) >= self.slicer.settings.min_targets
        sums = self._test_items(FALSE_POSITIVES, label, image, self._false_sign[rows], tested)
        key = (self._false["label"] * runs + self._false["run"])[self._false_inside(pattern)]
        per_run = with_total(totals(key, classes * runs).view(classes, runs)).double()
        sums |= {run_column(run): per_run[:, run] for run in range(runs)}
        per_image = {name: summed / len(self.unit) for name, summed in sums.items()}
        return per_image | {"items": count, "units": torch.maximum(units, self._units(label, image))}

    def _units(self, label: Tensor, image: Tensor) -> Tensor:
        """In how many units these rows lie: [1 + classes]."""
        cells = (label * self.test.units + self.unit[image]).unique()
        overall = torch.tensor([len((cells % self.test.units).unique())])
        return torch.cat([overall, totals(cells // self.test.units, self.slicer.classes)])

    def _per_unit(self, label: Tensor, unit: Tensor, values: Tensor | None, tested: Tensor) -> Tensor:
        """The values, or else the rows, summed to [1 + tested classes, units]. All classes together come first."""
        tested_classes, units = int(tested.sum()), self.test.units
        # The classes that are not tested share the first row, until it becomes the sum over all.
        row = tested.cumsum(0) * tested
        dense = totals(row[label] * units + unit, (1 + tested_classes) * units, values).view(-1, units).double()
        dense[0] = dense.sum(0)
        return dense

    def _items_per_unit(self, label: Tensor, image: Tensor, tested: Tensor, rows: slice) -> Tensor | None:
        """Only stretches need them."""
        return self._per_unit(label, self.unit[image], None, tested)[rows] if self.stretches else None

    def _test(self, metric: str, differences: Tensor, items: Tensor | None) -> Tensor:
        """_TESTED for rows [N, units], as [4, N]. Only the metrics that gate spend the budget of false alarms."""
        change, error = self.test.add(differences, budgeted=metric in self.gating)
        if self.stretches and items is not None:
            return torch.stack([change, error, *self.stretches.add(metric, differences, items)])
        return torch.stack([change, error, *torch.zeros(2, len(error))])

    def _test_items(
        self, metric: str, label: Tensor, image: Tensor, difference: Tensor, tested: Tensor
    ) -> dict[str, Tensor]:
        """_TESTED, each [1 + classes], and NaN where not `tested`."""
        rows = slice(0 if tested[0] else 1, None)
        differences = self._per_unit(label, self.unit[image], difference, tested[1:])[rows]
        results = torch.full((len(_TESTED), len(tested)), torch.nan, dtype=torch.float64)
        results[:, tested] = self._test(metric, differences, self._items_per_unit(label, image, tested[1:], rows))
        return dict(zip(_TESTED, results, strict=True))

    def _ap_sums(self) -> dict[Pattern, Tensor]:
        """Per pattern, _TESTED for AP, whose change is of first order: [4, 1 + classes]. NaN where not tested."""
        slicer, min_targets = self.slicer, self.slicer.settings.min_targets
        shape = (len(_TESTED), 1 + slicer.classes)
        sums = {pattern: torch.full(shape, torch.nan, dtype=torch.float64) for pattern in slicer.patterns}
        overall = {pattern: torch.zeros(1, self.test.units, dtype=torch.float64) for pattern in slicer.patterns}
        targets = {pattern: totals(self.label[self.targets(pattern)], slicer.classes) for pattern in slicer.patterns}
        label = torch.arange(slicer.classes)
        for classes in self.pooled.blocks:
            in_block = (label >= classes.start) & (label < classes.stop)
            tested = {pattern: in_block & (count >= min_targets) for pattern, count in targets.items()}
            for pattern, differences in self._ap_differences(classes, tested):
                items = self._targets_per_unit(pattern, tested[pattern], slice(1, None))
                sums[pattern][:, 1:][:, tested[pattern]] = self._test(AP, differences[1:], items)
                overall[pattern] += differences[0]
        for pattern, count in targets.items():
            if count.sum() >= min_targets:
                items = self._targets_per_unit(pattern, count > 0, slice(1))
                sums[pattern][:, :1] = self._test(AP, overall[pattern] / (count > 0).sum(), items)
        return sums

    def _targets_per_unit(self, pattern: Pattern, tested: Tensor, rows: slice) -> Tensor | None:
        if not self.stretches:
            return None
        inside = self.targets(pattern)
        return self._items_per_unit(self.label[inside], self.image[inside], tested, rows)

    def _ap_differences(self, classes: range, tested: dict[Pattern, Tensor]) -> Iterator[tuple[Pattern, Tensor]]:
        """For one block, each pattern with its d as `_per_unit` sums it."""
        weight = level_weights(self.slicer.settings)[0]  # of `ap`, the first metric
        columns = self.slicer.prediction_columns(*BLOCK_COLUMNS, "model")
        rows = on_some_curve(self.pooled.predictions(classes, *columns), self.slicer)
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
                yield pattern, self._per_unit(cells.label, cells.unit // 2, difference, tested[pattern])
