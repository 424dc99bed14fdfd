"""The `weak_slices` table: where recall is lower than in every slice that encloses it, beyond chance.

Every slice is tested (`_test`), those that may be luck are dropped (`_significant`), and of the rest only those are
listed that say something new (`_listed`). A miss is a target that is not found at its class's operating score.
"""

from itertools import combinations
from typing import Any, NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.model.slice_keys import ALL
from detslice.model.tables import TABLES
from detslice.ops import tensors
from detslice.ops.segments import extreme, totals, where
from detslice.slices.intervals import normal_quantile
from detslice.slices.patterns import Pattern, Slicer

FALSE_DISCOVERIES = 0.05
MOST_EXAMINED, MOST_LISTED = 500, 50
CLASS, SIZE, OCCLUSION, FIRST_ATTRIBUTE = range(4)

Dimensions = tuple[int, ...]


class _Grouping(NamedTuple):
    group: Tensor  # of each row, from 0
    size: int  # the number of groups

    def total(self, values: Tensor) -> Tensor:
        """[rows], summed to [groups]."""
        return totals(self.group, self.size, values)

    def example(self) -> Tensor:
        """One row of each group."""
        return extreme(self.group, self.size, torch.arange(len(self.group)), "amax", 0)


class _Targets:
    """Targets that agree in every dimension are one *kind*. Slices are sets of kinds."""

    def __init__(self, slicer: Slicer) -> None:
        rows = where(slicer.counted)
        about = slicer.rows.targets("found", "prediction_score")
        reached = tensors.tensor(about["prediction_score"]) >= slicer.operating_score[slicer.label]
        attributes = [p.codes[slicer.image] if p.of_image else p.codes for p in slicer.properties.values()]
        codes = [column[rows] for column in (slicer.label, slicer.size, slicer.occlusion, *attributes)]
        kinds = _group_by(codes)
        # [targets]
        self.kind = kinds.group
        self.missed = ~(tensors.tensor(about["found"]) & reached)[rows]
        self.unit = slicer.unit_of_image[slicer.image[rows]]
        # [kinds]
        example = kinds.example()
        self.codes = [column[example].long() for column in codes]  # one for each dimension
        self.targets = totals(kinds.group, kinds.size).double()
        self.misses = kinds.total(self.missed.double())
        self._groupings: dict[Dimensions, _Grouping] = {}

    def grouping(self, dimensions: Dimensions) -> _Grouping:
        """The kinds, grouped into the slices of these dimensions. With no dimensions, all are in one."""
        if dimensions not in self._groupings:
            constant = torch.zeros_like(self.codes[CLASS])
            self._groupings[dimensions] = _group_by([constant, *(self.codes[d] for d in dimensions)])
        return self._groupings[dimensions]


def _group_by(columns: list[Tensor]) -> _Grouping:
    """Group the rows that agree in every column."""
    key = torch.zeros(len(columns[0]), dtype=torch.int64)
    size = 1
    for column in columns:
        values = int(column.max()) + 1
        if size * values > 1 << 62:  # renumber, before the key overflows
            distinct, key = key.unique(return_inverse=True)
            size = len(distinct)
        key = key * values + column
        size *= values
    distinct, key = key.unique(return_inverse=True)
    return _Grouping(key, len(distinct))


def weak_slices_table(slicer: Slicer) -> pl.DataFrame:
    empty = TABLES["weak_slices"].schema.to_frame()
    if not bool(slicer.counted.any()):
        return empty
    data = _Targets(slicer)
    searches = _searches(len(data.codes))
    tested = pl.concat(_test(data, dimensions).with_columns(search=n) for n, dimensions in enumerate(searches))
    tested = tested.filter(pl.col("targets") >= slicer.settings.min_targets, pl.col("z").is_finite())
    listed = _listed(data, searches, _significant(tested).head(MOST_EXAMINED))
    rows = [
        {**row, **_key(slicer, data, searches[row["search"]], row["kind"]), "rank": rank}
        for rank, row in enumerate(listed, start=1)
    ]
    return pl.DataFrame(rows) if rows else empty


def _searches(dimensions: int) -> list[Dimensions]:
    """Every combination of class, size and occlusion, with at most one attribute."""
    base = [chosen for size in range(4) for chosen in combinations((CLASS, SIZE, OCCLUSION), size)]
    searches = [chosen for chosen in base if chosen]
    for attribute in range(FIRST_ATTRIBUTE, dimensions):
        searches += [(*chosen, attribute) for chosen in base]
    return searches


def _test(data: _Targets, dimensions: Dimensions) -> pl.DataFrame:
    """Every slice of these dimensions against each slice that has one dimension fewer. The weakest case counts.

    Dropping a dimension gives each target a *parent*: the targets that agree with it in the other dimensions,
    and in class unless that was dropped. With c the share of misses in a target's parent, e the share of that
    parent which lies outside the slice, and sums over the slice's targets:

        expected = sum(c)
        clustering = max(1, sum over units of (the unit's misses - its sum(c))² / sum(c (1 - c)))
        z = (misses - expected) / sqrt(clustering * sum(c (1 - c) e))

    The factor e allows for c being measured partly on the slice itself. A slice that fills its parents cannot
    differ from them, and has z = -inf.
    """
    slices = data.grouping(dimensions)
    targets, misses = slices.total(data.targets), slices.total(data.misses)
    # A cell here is one slice's targets in one unit.
    cells = _group_by([slices.group[data.kind], data.unit])
    slice_of_cell = extreme(cells.group, cells.size, slices.group[data.kind], "amax", 0)
    cell_misses = cells.total(data.missed.double())
    cases = []
    for dropped in dimensions:
        chance, elsewhere = _in_parent(data, dimensions, dropped)
        expected = slices.total(data.targets * chance)
        independent = data.targets * chance * (1 - chance)  # the variance of a kind's misses, without clustering
        by_unit = totals(slice_of_cell, slices.size, (cell_misses - cells.total(chance[data.kind])) ** 2)
        clustering = (by_unit / slices.total(independent)).clamp(min=1)
        variance = clustering * slices.total(independent * elsewhere)
        z = torch.where(variance > 1e-9, (misses - expected) / variance.sqrt(), -torch.inf)
        cases.append(torch.stack([z, expected, clustering]))
    every = torch.stack(cases)  # [dimensions, 3, slices]
    weakest = every[:, 0].argmin(0)
    z, expected, clustering = every.gather(0, weakest.expand(1, 3, -1))[0]
    return tensors.frame(
        kind=slices.example(),
        targets=targets.long(),
        recall=1 - misses / targets,
        enclosing_recall=1 - expected / targets,
        excess_misses=misses - expected,
        z=z,
        clustering=clustering,
    )


def _in_parent(data: _Targets, dimensions: Dimensions, dropped: int) -> tuple[Tensor, Tensor]:
    """c and e of `_test`, each [kinds]."""
    # Always within the class, so that a slice is not blamed for holding the hard classes.
    within_class = {*dimensions, CLASS}
    parents = data.grouping(tuple(sorted(within_class - {dropped})))
    parts = data.grouping(tuple(sorted(within_class)))
    parent_targets = parents.total(data.targets)[parents.group]
    chance = parents.total(data.misses)[parents.group] / parent_targets
    elsewhere = 1 - parts.total(data.targets)[parts.group] / parent_targets
    return chance, elsewhere


def _significant(tested: pl.DataFrame) -> pl.DataFrame:
    """The slices that pass Benjamini and Hochberg's procedure, by falling z.

    Of m one-sided p-values in rising order, the i-th has q = the least p_j m / j for j >= i.
    """
    tested = tested.sort("z", descending=True, maintain_order=True)
    p_value = tensors.frame(p=torch.special.ndtr(-tensors.tensor(tested["z"])))["p"]
    q_value = (p_value * pl.len() / pl.int_range(1, pl.len() + 1)).cum_min(reverse=True)
    return tested.with_columns(q_value=q_value).filter(pl.col("q_value") <= FALSE_DISCOVERIES)


def _listed(data: _Targets, searches: list[Dimensions], significant: pl.DataFrame) -> list[dict[str, Any]]:
    """The first slice, and each later one whose misses the ones listed above it do not already predict."""
    listed: list[dict[str, Any]] = []
    masks = [torch.ones_like(data.targets, dtype=torch.bool)]
    chance = _fit(data, masks)
    for row in significant.iter_rows(named=True):
        if len(listed) == MOST_LISTED:
            break
        group = data.grouping(searches[row["search"]]).group
        mask = group == group[row["kind"]]
        excess = (data.misses - data.targets * chance)[mask].sum()
        variance = row["clustering"] * (data.targets * chance * (1 - chance))[mask].sum()
        if not listed or excess > normal_quantile(0.995) * variance.sqrt():
            listed.append(row)
            masks.append(mask)
            chance = _fit(data, masks)
    return listed


def _fit(data: _Targets, masks: list[Tensor]) -> Tensor:
    """Each kind's chance of a miss, when each mask [kinds] multiplies the odds by a factor of its own.

    This is logistic regression: chance = sigmoid(design @ weights), where the weights maximise the binomial
    log-likelihood of the misses, less weights @ ridge @ weights / 2.
    """
    design = torch.stack(masks, 1).double()  # [kinds, masks]
    weights = torch.zeros(len(masks), dtype=torch.float64)
    ridge = 0.01 * torch.eye(len(masks), dtype=torch.float64)  # keeps a slice with no finds at all finite
    for _ in range(12):  # Newton's method
        chance = torch.sigmoid(design @ weights)
        slope = design.T @ (data.misses - data.targets * chance) - ridge @ weights
        curvature = design.T @ (design * (data.targets * chance * (1 - chance))[:, None]) + ridge
        weights += torch.linalg.solve(curvature, slope).clamp(-2, 2)
    return torch.sigmoid(design @ weights)


def _key(slicer: Slicer, data: _Targets, dimensions: Dimensions, kind: int) -> dict[str, str]:
    """The key of the slice of these dimensions that holds this kind."""
    code = {dimension: int(data.codes[dimension][kind]) for dimension in dimensions}
    pattern = Pattern(code.get(SIZE), code.get(OCCLUSION))
    last = dimensions[-1]
    if last >= FIRST_ATTRIBUTE:
        pattern = pattern._replace(attribute=list(slicer.properties)[last - FIRST_ATTRIBUTE], value=code[last])
    class_name = slicer.catalog.classes[code[CLASS]] if CLASS in code else ALL
    return {"class_name": class_name, **slicer.key(pattern)}
