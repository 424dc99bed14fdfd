"""What a search goes through: the items, and the *factors* that cut them into slices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from detslice.attributes import columns
from detslice.explain.contrast import Codes, Mask, joint
from detslice.model.catalog import Scope
from detslice.model.codes import OCCLUSIONS
from detslice.model.pixels import MEASURES
from detslice.model.reasons import AT_EDGE, BUILT_IN, ENDS, End
from detslice.model.rows import OVERLAP
from detslice.model.slice_keys import crossed_key
from detslice.ops import tensors
from detslice.slices.patterns import Placed, Slicer

DIMENSIONS = ("class_name", "size", "occlusion")  # of a slice key, before its attribute
CLASS = 0  # its position there
# The shares of the items at which a reason's values are cut, from either end.
END_SHARES = (0.02, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.225, 0.25, 0.3, 0.35)
EDGE_DIGITS = 3
MOST_BANDS = 100  # in one size
Key = dict[str, str]


class Value(NamedTuple):
    """The items whose codes run from `first` up to `stop`."""

    first: int
    stop: int
    key: Key  # the columns of the slice key that it sets


@dataclass(frozen=True, eq=False)
class Factor:
    depth: int  # how many of DIMENSIONS come before it. Its slices are tested within those, and crossed with them.
    values: list[Value]
    codes: np.ndarray  # [items]
    is_reason: bool = False

    @property
    def first_measured(self) -> int:
        """An item with a lower code, such as one whose image is missing, is neither inside a slice nor outside it."""
        return int(self.is_reason)

    @cached_property
    def has_unmeasured(self) -> bool:
        return bool(self.codes.min() < self.first_measured)


def _narrow(codes: np.ndarray) -> np.ndarray:
    """A search keeps the codes of every factor, so they should be small."""
    return codes.astype(np.min_scalar_type(codes.max()))


class Items:
    """Targets or predictions, of which some have failed. They are ordered by class."""

    def __init__(self, slicer: Slicer, rows: pl.DataFrame, placed: Placed, measures: pl.DataFrame) -> None:
        """`rows` has `label`, `size`, `occlusion`, `area` and `failed`. `measures` has the built-in reasons."""
        self.slicer, self._placed, self._measures = slicer, placed, measures
        self.failed: Mask = rows["failed"].to_numpy()
        self.unit: Codes = slicer.unit_of_image[placed.image].numpy()
        self.dimensions: list[Codes] = [rows[name].cast(pl.Int64).to_numpy() for name in ("label", "size", "occlusion")]
        self.names = [slicer.catalog.classes, slicer.catalog.sizes, list(OCCLUSIONS)]
        label, size, occlusion = self.dimensions
        band = joint(size, _bands(rows))
        in_band, in_size = joint(label, band), joint(label, size)
        # For each depth of a factor, which items are alike. Classes are compared in the same band.
        self.strata = [band, label, in_band, joint(in_band, occlusion)]
        self.coarse_strata = [size, label, in_size, in_size]

    def factors(self) -> Iterator[Factor]:
        for depth, (dimension, codes) in enumerate(zip(DIMENSIONS, self.dimensions, strict=True)):
            present = np.flatnonzero(np.bincount(codes)).tolist()
            values = [Value(code, code + 1, {dimension: self.names[depth][code]}) for code in present]
            yield Factor(depth, values, _narrow(codes))
        for names in self.slicer.attribute_sets:
            if all(name in self._placed.codes or self.slicer.properties[name].scope == Scope.IMAGE for name in names):
                yield self._of_attributes(names)
        for end in ENDS:
            if end.column in self._measures:
                yield _of_reason(end, self._measures[end.column])

    def _of_attributes(self, names: tuple[str, ...]) -> Factor:
        properties, placed = [self.slicer.properties[name] for name in names], self._placed
        shape = [len(about.values) for about in properties]
        values = []
        for code, positions in enumerate(np.ndindex(*shape)):
            given = [(name, about.values[n]) for name, about, n in zip(names, properties, positions, strict=True)]
            if given != [(OVERLAP, "none")]:  # being in plain view is no cause that anyone could act on
                values.append(Value(code, code + 1, dict(zip(("attribute", "value"), crossed_key(given), strict=True))))

        own = [
            placed.codes[name] if name in placed.codes else about.codes[placed.image]
            for name, about in zip(names, properties, strict=True)
        ]
        codes = np.asarray(np.ravel_multi_index(tuple(column.numpy() for column in own), shape))
        return Factor(len(DIMENSIONS), values, _narrow(codes))


def reason_columns(slicer: Slicer, rows: pl.DataFrame, pixels: pl.DataFrame) -> pl.DataFrame:
    """The built-in reasons that every box has, for coded rows with `columns.BOX_INPUTS`."""
    images = columns.image_columns(slicer.catalog, slicer.rows.targets("image", "kind"), pixels)
    names = [name for name in BUILT_IN if columns.SCOPES[name] != Scope.TARGET]
    names = [name for name in names if name not in MEASURES or not pixels.is_empty()]
    return columns.box_columns(slicer.catalog, rows, images, names)


def taken(placed: Placed, positions: pl.Series) -> Placed:
    rows = tensors.tensor(positions)
    return Placed(placed.image[rows], placed.size[rows], {name: codes[rows] for name, codes in placed.codes.items()})


def _bands(rows: pl.DataFrame) -> Codes:
    """Each item's band of area within its size. Of n items there are sqrt(n) / 2 bands, equally filled.

    Three sizes are too coarse: among small objects, the dark ones may still be the smallest. All classes have the same
    bands, since wide ones for each rare class would leave a little bias in each, which adds up.
    """
    bands = (pl.len().sqrt() / 2).ceil().clip(1, MOST_BANDS)
    band = ((pl.col("area").rank("min") - 1) * bands / pl.len()).floor().over("size")
    return rows.select(band.cast(pl.Int64)).to_series().to_numpy()


def _of_reason(end: End, measure: pl.Series) -> Factor:
    """Code 0 is for the items without a value, and code 1 + n for those that lie beyond n edges, towards that end."""
    edges = [1.0] if end.column == AT_EDGE else _edges(measure.drop_nulls().sort(descending=end.is_high))
    reached = np.searchsorted(edges, measure.cast(pl.Float64).to_numpy(), side="right")
    codes = np.where(measure.is_null().to_numpy(), 0, 1 + (reached if end.is_high else len(edges) - reached))

    outwards = edges if end.is_high else edges[::-1]
    values = [
        Value(1 + beyond, len(edges) + 2, {"attribute": end.reason, "value": end.value(edge)})
        for beyond, edge in enumerate(outwards, start=1)
    ]
    return Factor(len(DIMENSIONS), values, _narrow(codes), is_reason=True)


def _edges(from_the_end: pl.Series) -> list[float]:
    """Round and rising. Each lies midway between two values, so that rounding does not move it across a gap."""
    if from_the_end.is_empty():
        return []
    first_outside = pl.Series([int(share * len(from_the_end)) for share in END_SHARES])
    cuts = (from_the_end.gather(first_outside) + from_the_end.gather((first_outside - 1).clip(0))) / 2
    cuts = cuts.ceil() if from_the_end.dtype.is_integer() else cuts
    return sorted({float(f"{cut:.{EDGE_DIGITS}g}") for cut in cuts if np.isfinite(cut)})
