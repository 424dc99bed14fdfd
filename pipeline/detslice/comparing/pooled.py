"""Two evaluations of the same labels, as one set of rows."""

import polars as pl
import torch
from torch import Tensor

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.ops import tensors
from detslice.ops.ranking import ranking
from detslice.slices.rows import Rows
from detslice.validate.keys import natural_order

SEED = 0
_SAME = ("x", "y", "w", "h", "kind", "size", "occlusion")


class Pooled(Rows):
    """The baseline's targets, then the candidate's copy of them; and both models' predictions, ranked together.

    Predictions have one more column, `model`: 0 for the baseline and 1 for the candidate.
    """

    def __init__(self, baseline: Rows, candidate: Rows) -> None:
        self.sides = (baseline, candidate)
        super().__init__(_common_catalog(baseline.catalog, candidate.catalog))
        self._maps = [_code_maps(side.catalog, self.catalog) for side in self.sides]
        ours, theirs = self._targets_of_each("image", "label", *_SAME)
        self.size = len(ours)  # of one copy
        if len(ours) != len(theirs):
            raise _refusal(f"their targets differ ({len(ours):,} and {len(theirs):,} rows)")
        if not ours.equals(theirs):
            raise _refusal("their targets differ")
        self._attributes = baseline.target_attributes()
        if not self._attributes.equals(candidate.target_attributes()):
            raise _refusal("their targets' attributes differ")

    def _recoded(self, model: int, rows: pl.DataFrame) -> pl.DataFrame:
        """One model's rows, with the images and labels of the common catalog."""
        return rows.with_columns(
            codes.gather(rows[name]).alias(name) for name, codes in self._maps[model].items() if name in rows
        )

    def _targets_of_each(self, *columns: str) -> list[pl.DataFrame]:
        return [self._recoded(model, side.targets(*columns)) for model, side in enumerate(self.sides)]

    def targets(self, *columns: str) -> pl.DataFrame:
        return pl.concat(self._targets_of_each(*columns), how="vertical_relaxed", rechunk=True)

    def target_attributes(self) -> pl.DataFrame:
        return pl.concat([self._attributes, self._attributes], rechunk=True)

    def predictions(self, classes: range, *columns: str, ranked: bool = True) -> pl.DataFrame:
        needed = [name for name in dict.fromkeys(["image", "label", "score", *columns]) if name != "model"]
        parts = [self._predictions_of(model, classes, needed) for model in range(len(self.sides))]
        rows = pl.concat(parts, how="vertical_relaxed", rechunk=True)
        if not ranked:
            return rows.select(columns)
        image, label, score, model = (tensors.tensor(rows[name]) for name in ("image", "label", "score", "model"))
        order = ranking(2 * image + (model ^ self._first_on_ties()[image]), label, score)
        return rows.select(columns)[order.numpy()]

    def _predictions_of(self, model: int, classes: range, columns: list[str]) -> pl.DataFrame:
        first, last = classes.start, classes.stop - 1
        # The model may order its classes differently, so read a run that holds these, and drop the others.
        own_labels = self._maps[model]["label"].is_between(first, last).arg_true().to_list()
        own_classes = range(own_labels[0], own_labels[-1] + 1) if own_labels else range(0)
        rows = self._recoded(model, self.sides[model].predictions(own_classes, *columns))
        rows = rows.filter(pl.col("label").is_between(first, last))
        if "correct_for" in columns:
            rows = rows.with_columns(pl.col("correct_for") + model * self.size)
        return rows.with_columns(model=pl.lit(model, pl.Int64))

    def _first_on_ties(self) -> Tensor:
        """A coin per unit, so that swapping the models within a unit changes nothing about the pool."""
        unit = tensors.tensor(self.catalog.units())
        return torch.randint(2, (len(unit),), generator=torch.Generator().manual_seed(SEED + 1))[unit]


def _code_maps(own: Catalog, common: Catalog) -> dict[str, pl.Series]:
    """The position in `common` of each image and class of `own`."""
    return {
        "image": _positions(own.images["id"], common.images["id"]),
        # The last entry is for EVERY_CLASS, which is -1.
        "label": _positions(own.classes, common.classes).append(pl.Series([-1])),
    }


def _positions(names: pl.Series | list[str], among: pl.Series | list[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.String).cast(pl.Enum(among)).to_physical().cast(pl.Int64)


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The two evaluations are not of the same labels: {reason}. A paired test needs the same images and "
        "targets. Evaluate both models with the same labels, image list and settings."
    )


def _common_catalog(baseline: Catalog, candidate: Catalog) -> Catalog:
    for name in ("iou", "sizes", "attributes"):
        if getattr(baseline.settings, name) != getattr(candidate.settings, name):
            raise _refusal(f"their setting `{name}` differs")
    images = _common_images(baseline, candidate)
    classes = list(dict.fromkeys([*candidate.classes, *baseline.classes]))
    counts = dict.fromkeys(classes, 0)
    for side in (baseline, candidate):
        for name, predictions in zip(side.classes, side.facts.predictions, strict=True):
            counts[name] += predictions
    facts = candidate.facts.model_copy(update={"predictions": list(counts.values())})
    return Catalog(images, classes, facts, candidate.settings)


def _common_images(baseline: Catalog, candidate: Catalog) -> pl.DataFrame:
    may_differ = ("file_name", "width", "height")
    if baseline.images.drop(may_differ).equals(candidate.images.drop(may_differ)):
        return candidate.images
    # With flat labels, each model's predictions may have brought in images that have no targets.
    closed = baseline.facts.closed_image_set or candidate.facts.closed_image_set
    if closed or baseline.images.schema != candidate.images.schema:
        raise _refusal("their images, or the images' attributes, differ")
    images = pl.concat([candidate.images, baseline.images]).unique("id", keep="first")
    return images[natural_order(images["id"])]
