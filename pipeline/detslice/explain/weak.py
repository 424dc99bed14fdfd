"""The `weak_slices` table: where recall is lower than in every slice that encloses it, beyond chance."""

from functools import cache
from itertools import combinations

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
CLASS, SIZE, OCCLUSION = range(3)  # attributes follow

Dimensions = tuple[int, ...]


class _Targets:
    """Targets that agree in every dimension are one *kind*. Slices are sets of kinds."""

    def __init__(self, slicer: Slicer) -> None:
        rows = where(slicer.counted)
        about = slicer.rows.targets("found", "prediction_score")
        reached = tensors.tensor(about["prediction_score"]) >= slicer.operating_score[slicer.label]
        missed = ~(tensors.tensor(about["found"]) & reached)[rows]
        properties = [p.codes[slicer.image] if p.of_image else p.codes for p in slicer.properties.values()]
        codes = [column[rows] for column in (slicer.label, slicer.size, slicer.occlusion, *properties)]
        kind, kinds = _number(codes)
        example = extreme(kind, kinds, torch.arange(len(kind)), "amax", 0)
        self.codes = [column[example].long() for column in codes]
        self.targets, self.misses = totals(kind, kinds).double(), totals(kind, kinds, missed.double())
        self.kind, self.missed, self.unit = kind, missed, slicer.unit_of_image[slicer.image[rows]]
        self.grouping = cache(lambda dimensions: _number([0 * self.codes[0], *(self.codes[d] for d in dimensions)]))


def _number(columns: list[Tensor]) -> tuple[Tensor, int]:
    """Each row's position among the distinct rows, and how many those are."""
    key, size = torch.zeros(len(columns[0]), dtype=torch.int64), 1
    for column in columns:
        values = int(column.max()) + 1
        if size * values > 1 << 62:
            distinct, key = key.unique(return_inverse=True)
            size = len(distinct)
        key, size = key * values + column, size * values
    distinct, key = key.unique(return_inverse=True)
    return key, len(distinct)


def weak_slices_table(slicer: Slicer) -> pl.DataFrame:
    if not bool(slicer.counted.any()):
        return TABLES["weak_slices"].schema.to_frame()
    data = _Targets(slicer)
    base = [chosen for size in range(4) for chosen in combinations((CLASS, SIZE, OCCLUSION), size)]
    searched = [*base[1:], *((*chosen, extra) for extra in range(3, len(data.codes)) for chosen in base)]
    tested = pl.concat(_test(data, dimensions).with_columns(search=n) for n, dimensions in enumerate(searched))
    tested = tested.filter(pl.col("targets") >= slicer.settings.min_targets, pl.col("z").is_finite())
    # Benjamini and Hochberg's procedure.
    tested = tested.sort("z", descending=True, maintain_order=True)
    p_value = tensors.frame(p=torch.special.ndtr(-tensors.tensor(tested["z"])))["p"]
    q_value = (p_value * pl.len() / pl.int_range(1, pl.len() + 1)).cum_min(reverse=True)
    found = tested.with_columns(q_value=q_value).filter(pl.col("q_value") <= FALSE_DISCOVERIES).head(MOST_EXAMINED)

    listed: list[dict[str, object]] = []
    masks = [torch.ones_like(data.targets, dtype=torch.bool)]
    chance = _fit(data, masks)
    for row in found.iter_rows(named=True):
        dimensions = searched[row["search"]]
        group = data.grouping(dimensions)[0]
        mask = group == group[row["kind"]]
        # List a slice only if the ones above it do not already predict its misses.
        excess = (data.misses - data.targets * chance)[mask].sum()
        variance = row["clustering"] * (data.targets * chance * (1 - chance))[mask].sum()
        if len(listed) < MOST_LISTED and (not listed or excess > normal_quantile(0.995) * variance.sqrt()):
            masks.append(mask)
            chance = _fit(data, masks)
            listed.append({**row, **_key(slicer, data, dimensions, row["kind"]), "rank": len(listed) + 1})
    return pl.DataFrame(listed) if listed else TABLES["weak_slices"].schema.to_frame()


def _test(data: _Targets, dimensions: Dimensions) -> pl.DataFrame:
    """Every slice of these dimensions against each slice that has one dimension fewer. The weakest case counts."""
    group, groups = data.grouping(dimensions)
    targets, misses = (totals(group, groups, values) for values in (data.targets, data.misses))
    cell, cells = _number([group[data.kind], data.unit])
    cell_group = extreme(cell, cells, group[data.kind], "amax", 0)
    cell_misses = totals(cell, cells, data.missed.double())
    cases = []
    for dropped in dimensions:
        # Always within the class, so that a slice is not blamed for holding the hard classes.
        stratum = {*dimensions, CLASS} - {dropped}
        (parent, parents), (part, parts) = (
            data.grouping(tuple(sorted(stratum))),
            data.grouping(tuple(sorted({*stratum, dropped}))),
        )
        around = totals(parent, parents, data.targets)[parent]
        chance = totals(parent, parents, data.misses)[parent] / around
        elsewhere = 1 - totals(part, parts, data.targets)[part] / around
        expected = totals(group, groups, data.targets * chance)
        independent = totals(group, groups, data.targets * chance * (1 - chance))
        by_unit = totals(cell_group, groups, (cell_misses - totals(cell, cells, chance[data.kind])) ** 2)
        clustering = (by_unit / independent).clamp(min=1)
        variance = clustering * totals(group, groups, data.targets * chance * (1 - chance) * elsewhere)
        z = torch.where(variance > 1e-9, (misses - expected) / variance.sqrt(), -torch.inf)
        cases.append(torch.stack([z, expected, clustering]))
    every = torch.stack(cases)  # [parents, 3, groups]
    z, expected, clustering = every.gather(0, every[:, 0].argmin(0).expand(1, 3, -1))[0]
    return tensors.frame(
        kind=extreme(group, groups, torch.arange(len(group)), "amax", 0),
        targets=targets.long(),
        recall=1 - misses / targets,
        enclosing_recall=1 - expected / targets,
        excess_misses=misses - expected,
        z=z,
        clustering=clustering,
    )


def _fit(data: _Targets, masks: list[Tensor]) -> Tensor:
    """Each kind's chance of a miss, when each mask multiplies the odds by a factor of its own."""
    design = torch.stack(masks, 1).double()
    weights, ridge = torch.zeros(len(masks), dtype=torch.float64), 0.01 * torch.eye(len(masks), dtype=torch.float64)
    for _ in range(12):  # Newton's method; the ridge keeps a slice with no finds at all finite
        chance = torch.sigmoid(design @ weights)
        slope = design.T @ (data.misses - data.targets * chance) - ridge @ weights
        curvature = design.T @ (design * (data.targets * chance * (1 - chance))[:, None]) + ridge
        weights += torch.linalg.solve(curvature, slope).clamp(-2, 2)
    return torch.sigmoid(design @ weights)


def _key(slicer: Slicer, data: _Targets, dimensions: Dimensions, kind: int) -> dict[str, str]:
    code = {dimension: int(data.codes[dimension][kind]) for dimension in dimensions}
    pattern = Pattern(code.get(SIZE), code.get(OCCLUSION))
    if dimensions[-1] > OCCLUSION:
        pattern = pattern._replace(attribute=list(slicer.properties)[dimensions[-1] - 3], value=code[dimensions[-1]])
    return {"class_name": slicer.catalog.classes[code[CLASS]] if CLASS in code else ALL, **slicer.key(pattern)}
