"""Which rows a slice holds.

A *pattern* is a slice key without its class. All classes of a pattern are computed together, so loops
run over a few dozen patterns, however many classes there are.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import product
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.reading import PROPERTY
from detslice.model.rows import properties
from detslice.model.settings import Attribute
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.ops import tensors
from detslice.ops.segments import where
from detslice.slices.rows import Rows


class Pattern(NamedTuple):
    """Positions in each dimension's values; None where the dimension is not sliced."""

    size: int | None = None
    occlusion: int | None = None
    attribute: str | None = None
    value: int | None = None


class Property(NamedTuple):
    values: list[str]
    codes: Tensor  # per image or per row of the labels
    of_image: bool


class Slicer:
    """The labels as tensors, one entry per row, and the patterns that they are sliced by."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.catalog = rows.catalog
        self.settings = rows.settings
        self.classes = rows.classes
        targets = rows.targets("image", "label", "kind", "size", "occlusion")
        self.ids = torch.arange(len(targets))
        self.image = tensors.tensor(targets["image"])
        self.label = tensors.tensor(targets["label"]).clamp(min=0)
        self.counted = tensors.tensor(targets["kind"] == TARGET)
        self.size, self.occlusion = (tensors.tensor(targets[name]).to(torch.int8) for name in ("size", "occlusion"))
        images = self.catalog.images
        self.properties = {
            name: _property(images[PROPERTY + name], of_image=True) for name in properties(images.columns)
        }
        self.unit_of_image = tensors.tensor(self.catalog.units())
        self.units = int(self.unit_of_image.max()) + 1
        self.properties |= {values.name: _property(values, of_image=False) for values in rows.target_attributes()}

    @cached_property
    def operating_score(self) -> Tensor:
        return torch.tensor(self.catalog.operating_scores, dtype=torch.float64)

    @cached_property
    def families(self) -> dict[Pattern, list[Pattern]]:
        """Each pattern that false positives can belong to, with itself and the target-only ones inside it."""
        families: dict[Pattern, list[Pattern]] = {}
        for pattern in self._patterns():
            enclosing = pattern._replace(occlusion=None) if self._is_of_image(pattern) else Pattern(pattern.size)
            if pattern == enclosing or bool(self.targets(pattern).any()):
                families.setdefault(enclosing, []).append(pattern)
        return families

    @property
    def patterns(self) -> list[Pattern]:
        return [pattern for family in self.families.values() for pattern in family]

    def _patterns(self) -> Iterator[Pattern]:
        known = len(self.settings.sizes.names)
        measurable = self.catalog.facts.pixels or self.settings.sizes.by == "share"
        sizes = [None, *(range(known) if measurable else [known])]
        occlusions = [None, *self.occlusion[self.counted].unique().tolist()]
        yield from (Pattern(size, occlusion) for size, occlusion in product(sizes, occlusions))
        for name, about in self.properties.items():
            cross = self.settings.attributes.get(name, Attribute()).cross
            for value, size, occlusion in product(
                range(len(about.values)),
                sizes if "size" in cross else [None],
                occlusions if "occlusion" in cross else [None],
            ):
                yield Pattern(size, occlusion, name, value)

    def within(self, classes: range) -> "Slicer":
        """The same slices on the targets of a block alone, so that a block's cost does not grow with the others."""
        if len(classes) == self.classes:
            return self
        rows = where(self.counted & (self.label >= classes.start) & (self.label < classes.stop))
        part = copy(self)
        part.families = self.families  # those of all targets, not only of this block's
        part.ids = rows
        for name in ("image", "label", "counted", "size", "occlusion"):
            setattr(part, name, getattr(self, name)[rows])
        part.properties = {
            name: about if about.of_image else about._replace(codes=about.codes[rows])
            for name, about in self.properties.items()
        }
        return part

    def positions(self, targets: Tensor) -> Tensor:
        """Where the targets with those numbers stand in this slicer's tensors."""
        if not len(targets) or len(self.ids) == self.ids[-1] + 1:
            return targets
        position = torch.empty(int(self.ids[-1]) + 1, dtype=torch.int64)
        position.index_copy_(0, self.ids, torch.arange(len(self.ids)))
        return position[targets]

    def targets(self, pattern: Pattern) -> Tensor:
        """Which rows of the labels are targets of the pattern."""
        inside = self.counted & self.predictions(pattern, self.image, self.size)
        if pattern.occlusion is not None:
            inside &= self.occlusion == pattern.occlusion
        if pattern.attribute is not None and not self._is_of_image(pattern):
            inside &= self.properties[pattern.attribute].codes == pattern.value
        return inside

    def predictions(self, pattern: Pattern, image: Tensor, size: Tensor) -> Tensor:
        """Which boxes fit the parts of the pattern that a false positive has."""
        inside = torch.ones_like(image, dtype=torch.bool) if pattern.size is None else size == pattern.size
        if pattern.attribute is not None and self._is_of_image(pattern):
            inside &= self.properties[pattern.attribute].codes.eq(pattern.value or 0).gather(0, image)
        return inside

    def _is_of_image(self, pattern: Pattern) -> bool:
        """Whether the pattern has an attribute of the images, which false positives then have too."""
        return pattern.attribute is not None and self.properties[pattern.attribute].of_image

    def key(self, pattern: Pattern) -> dict[str, str]:
        size, occlusion, attribute, value = pattern
        return {
            "size": ALL if size is None else self.catalog.sizes[size],
            "occlusion": ALL if occlusion is None else OCCLUSIONS[occlusion],
            "attribute": attribute or ALL,
            "value": ALL if attribute is None or value is None else self.properties[attribute].values[value],
        }

    def keys(self, patterns: list[Pattern]) -> pl.DataFrame:
        """Slice keys for arrays of shape [patterns, 1 + classes], flattened. Class `all` comes first."""
        names = pl.DataFrame({"class_name": [ALL, *self.catalog.classes]})
        rest = pl.DataFrame([self.key(pattern) for pattern in patterns])
        return rest.join(names, how="cross", maintain_order="left_right").select(SLICE_KEY)


def with_total(per_class: Tensor) -> Tensor:
    """[classes, ...] as [1 + classes, ...], with the pooled count for class `all` in front."""
    return torch.cat([per_class.sum(0, keepdim=True), per_class])


def _property(values: pl.Series, *, of_image: bool) -> Property:
    distinct = values.unique()
    # Levels of cover in their own order, and bins by their first edge; all else by name.
    first = pl.first()
    edge = first.str.extract(r"^(?:>= )?(\S+?)(?: to \S+)?$").cast(pl.Float64, strict=False)
    level = first.replace_strict({name: n for n, name in enumerate(OCCLUSIONS[:3])}, default=None)
    order = [first == "unknown", ~first.str.starts_with("< "), level, edge, first]
    distinct = distinct.to_frame().sort(order, nulls_last=True).to_series()
    codes = tensors.tensor(values.cast(pl.Enum(distinct)).to_physical()).to(torch.int16)
    return Property(distinct.to_list(), codes, of_image)
