"""Oriented boxes: one ring of four corners."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor

from detslice.model.reading import PROPERTY, RINGS
from detslice.model.shapes import ANGLE, LEAST_ANGLE, ORIENTED, Shape
from detslice.ops import quadrilaterals, rings, tensors
from detslice.validate.rules import MAX_COORDINATE
from detslice.validate.shapes import kinds
from detslice.validate.shapes.kinds import Kind


@dataclass(frozen=True)
class OrientedKind(Kind):
    shape: Shape = ORIENTED
    pixels: bool = True  # if not, the image's proportions are unknown, and so is every angle

    def faults(self, rows: pl.DataFrame) -> Mapping[str, pl.Series]:
        polygons = _opened(rows[RINGS])
        counts = polygons.list.len().fill_null(0)
        has_four = ((counts == 1) & (polygons.list.first().list.len() == 8)).fill_null(False)
        corners = torch.zeros(len(rows), 4, 2, dtype=torch.float64)
        corners[tensors.tensor(has_four)] = _corners(polygons.filter(has_four))
        is_bounded = (corners.abs() <= MAX_COORDINATE).flatten(1).all(1)
        found = tensors.frame(**{kinds.POINTS: ~is_bounded, kinds.CROSSING: quadrilaterals.crosses_itself(corners)})
        return {kinds.EMPTY: counts == 0, kinds.POINT_COUNT: ~has_four, **found.to_dict()}

    def coded(self, rows: pl.DataFrame, *, normalized: bool) -> pl.DataFrame:
        corners = _corners(_opened(rows[RINGS]))
        if normalized:
            corners = corners * torch.tensor(kinds.scales(rows).to_numpy())[:, None]
        low, high = corners.aminmax(dim=1)
        (x, y), (w, h) = low.T, (high - low).T
        own = tensors.frame(
            x=x, y=y, w=w, h=h, area=quadrilaterals.signed_area(corners).abs(), points=corners.flatten(1)
        )
        area = rows["area"].fill_null(own["area"]) if "area" in rows else own["area"]
        return rows.with_columns(own).with_columns(area)

    def described(self, targets: pl.DataFrame) -> pl.DataFrame:
        """The property `angle`, which takes the place of any that the file has."""
        direction = quadrilaterals.direction(tensors.tensor(targets["points"]).view(-1, 4, 2))
        # Rounded, so that a box that was drawn at 45 degrees lies on that edge, and not on either side of it by chance.
        angle = (direction.round(decimals=6) - LEAST_ANGLE) % 180 + LEAST_ANGLE
        return targets.with_columns(pl.when(self.pixels).then(tensors.frame(**{PROPERTY + ANGLE: angle}).to_series()))


def _opened(polygons: pl.Series) -> pl.Series:
    """Without a fifth point that only repeats the first."""
    if 10 not in rings.each_ring(polygons)[0].lengths:
        return polygons
    ring = pl.element().list
    is_closed = (ring.len() == 10) & (ring.head(2) == ring.tail(2))
    return polygons.list.eval(pl.when(is_closed).then(ring.head(8)).otherwise(pl.element()))


def _corners(polygons: pl.Series) -> Tensor:
    return tensors.tensor(pl.Series(rings.each_ring(polygons)[0].numbers)).view(-1, 4, 2)
