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

from detslice.attributes.columns import BOX_INPUTS
from detslice.attributes.expressions import of_predictions
from detslice.model.catalog import Scope
from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.reading import PROPERTY
from detslice.model.rows import properties
from detslice.model.settings import Attribute
from detslice.model.slice_keys import ALL, SLICE_KEY, crossed_key
from detslice.ops import tensors
from detslice.ops.segments import where
from detslice.slices.rows import Rows


class Pattern(NamedTuple):
    """Positions in each dimension's values; None where the dimension is not sliced."""

    size: int | None = None
    occlusion: int | None = None
    conditions: tuple[tuple[str, int], ...] = ()  # an attribute with its value, or two that are crossed


class Property(NamedTuple):
    values: list[str]
    codes: Tensor  # per image if that is its scope, and otherwise per row of the labels
    scope: Scope


class Placed(NamedTuple):
    """All that decides which patterns some boxes fit: one entry for each box."""

    image: Tensor
    size: Tensor
    codes: dict[str, Tensor]  # of each box attribute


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
        self.unit_of_image = tensors.tensor(self.catalog.units())
        self.units = int(self.unit_of_image.max()) + 1
        images = self.catalog.images
        self.properties = {name: _property(images[PROPERTY + name], Scope.IMAGE) for name in properties(images.columns)}
        for values in rows.target_attributes():
            of_boxes = self.catalog.box_attributes.get(values.name)
            self.properties[values.name] = (
                _property(values, Scope.BOX, of_boxes.values) if of_boxes else _property(values, Scope.TARGET)
            )

    @cached_property
    def operating_score(self) -> Tensor:
        return torch.tensor(self.catalog.operating_scores, dtype=torch.float64)

    @cached_property
    def families(self) -> dict[Pattern, list[Pattern]]:
        """Each pattern that false positives can belong to, with itself and the target-only ones inside it."""
        families: dict[Pattern, list[Pattern]] = {}
        for pattern in self._patterns():
            shared = tuple(each for each in pattern.conditions if self.properties[each[0]].scope != Scope.TARGET)
            enclosing = Pattern(pattern.size, None, shared)
            if pattern == enclosing:
                families.setdefault(enclosing, [enclosing])
            elif bool(self.targets(pattern).any()):
                families.setdefault(enclosing, [enclosing]).append(pattern)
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
        for names in self.attribute_sets:
            cross = self.settings.attributes.get(names[0], Attribute()).cross
            for values, size, occlusion in product(
                product(*(range(len(self.properties[name].values)) for name in names)),
                sizes if "size" in cross else [None],
                occlusions if "occlusion" in cross else [None],
            ):
                yield Pattern(size, occlusion, tuple(zip(names, values, strict=True)))

    @property
    def attribute_sets(self) -> list[tuple[str, ...]]:
        """Each attribute alone, then each crossed pair."""
        return [*((name,) for name in self.properties), *self.settings.crossed_pairs]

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
            name: about if about.scope == Scope.IMAGE else about._replace(codes=about.codes[rows])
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
        inside = self.counted & self.predictions(pattern, self.placed_targets)
        if pattern.occlusion is not None:
            inside &= self.occlusion == pattern.occlusion
        return inside

    @property
    def placed_targets(self) -> Placed:
        codes = {name: about.codes for name, about in self.properties.items() if about.scope != Scope.IMAGE}
        return Placed(self.image, self.size, codes)

    def prediction_columns(self, *columns: str) -> list[str]:
        """Those, and the ones that `placed` needs."""
        return list(dict.fromkeys([*columns, *(BOX_INPUTS if self.catalog.box_attributes else ("image", "size"))]))

    def placed(self, predictions: pl.DataFrame) -> Placed:
        """Box attributes are computed here and never stored, so a baseline has those that only its candidate names."""
        codes = {
            name: _codes(of_predictions(self.catalog, name, predictions), self.properties[name].values)
            for name in self.catalog.box_attributes
        }
        return Placed(tensors.tensor(predictions["image"]), tensors.tensor(predictions["size"]).to(torch.int8), codes)

    def predictions(self, pattern: Pattern, boxes: Placed) -> Tensor:
        """Which boxes fit the pattern, its occlusion aside. For predictions, it must be an enclosing one."""
        inside = torch.ones_like(boxes.image, dtype=torch.bool) if pattern.size is None else boxes.size == pattern.size
        for name, value in pattern.conditions:
            if name in boxes.codes:
                inside &= boxes.codes[name] == value
            else:
                inside &= self.properties[name].codes.eq(value).gather(0, boxes.image)
        return inside

    def key(self, pattern: Pattern) -> dict[str, str]:
        size, occlusion, conditions = pattern
        attribute, value = crossed_key([(name, self.properties[name].values[code]) for name, code in conditions])
        return {
            "size": ALL if size is None else self.catalog.sizes[size],
            "occlusion": ALL if occlusion is None else OCCLUSIONS[occlusion],
            "attribute": attribute,
            "value": value,
        }

    def keys(self, patterns: list[Pattern]) -> pl.DataFrame:
        """Slice keys for arrays of shape [patterns, 1 + classes], flattened. Class `all` comes first."""
        names = pl.DataFrame({"class_name": [ALL, *self.catalog.classes]})
        rest = pl.DataFrame([self.key(pattern) for pattern in patterns])
        return rest.join(names, how="cross", maintain_order="left_right").select(SLICE_KEY)


def with_total(per_class: Tensor) -> Tensor:
    """[classes, ...] as [1 + classes, ...], with the pooled count for class `all` in front."""
    return torch.cat([per_class.sum(0, keepdim=True), per_class])


def _property(values: pl.Series, scope: Scope, possible: list[str] | None = None) -> Property:
    distinct = values.unique() if possible is None else pl.Series(possible, dtype=pl.String)
    # Levels of cover in their own order, and bins by their first edge; all else by name.
    first = pl.first()
    edge = first.str.extract(r"^(?:>= )?(\S+?)(?: to \S+)?$").cast(pl.Float64, strict=False)
    level = first.replace_strict({name: n for n, name in enumerate(OCCLUSIONS[:3])}, default=None)
    order = [first == "unknown", ~first.str.starts_with("< "), level, edge, first]
    in_order = distinct.to_frame().sort(order, nulls_last=True).to_series().to_list()
    return Property(in_order, _codes(values, in_order), scope)


def _codes(values: pl.Series, in_order: list[str]) -> Tensor:
    return tensors.tensor(values.cast(pl.Enum(in_order)).to_physical()).to(torch.int16)
