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
        self._maps = [
            {
                "image": _positions(side.catalog.images["id"], self.catalog.images["id"]),
                # The last entry is for EVERY_CLASS, which is -1.
                "label": _positions(side.catalog.classes, self.catalog.classes).append(pl.Series([-1])),
            }
            for side in self.sides
        ]
        ours, theirs = (self._recoded(n, side.targets("image", "label", *_SAME)) for n, side in enumerate(self.sides))
        self.size = len(ours)
        if len(ours) != len(theirs):
            raise _refusal(f"their targets differ ({len(ours):,} and {len(theirs):,} rows)")
        if not ours.equals(theirs):
            raise _refusal("their targets differ")
        self._attributes = baseline.target_attributes()
        if not self._attributes.equals(candidate.target_attributes()):
            raise _refusal("their targets' attributes differ")

    def _recoded(self, side: int, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            codes.gather(rows[name]).alias(name) for name, codes in self._maps[side].items() if name in rows
        )

    def targets(self, *columns: str) -> pl.DataFrame:
        parts = (self._recoded(n, side.targets(*columns)) for n, side in enumerate(self.sides))
        return pl.concat(parts, how="vertical_relaxed", rechunk=True)

    def target_attributes(self) -> pl.DataFrame:
        return pl.concat([self._attributes] * 2, rechunk=True)

    def predictions(self, classes: range, *columns: str, ranked: bool = True) -> pl.DataFrame:
        parts, needed = [], dict.fromkeys(["image", "label", "score", *(name for name in columns if name != "model")])
        for n, side in enumerate(self.sides):
            own = self._maps[n]["label"].is_between(classes.start, classes.stop - 1).arg_true().to_list()
            rows = self._recoded(n, side.predictions(range(own[0], own[-1] + 1) if own else range(0), *needed))
            rows = rows.filter(pl.col("label").is_between(classes.start, classes.stop - 1))
            if "correct_for" in needed:
                rows = rows.with_columns(pl.col("correct_for") + n * self.size)
            parts.append(rows.with_columns(model=pl.lit(n, pl.Int64)))
        rows = pl.concat(parts, how="vertical_relaxed", rechunk=True)
        if not ranked:
            return rows.select(columns)
        image, label, score, model = (tensors.tensor(rows[name]) for name in ("image", "label", "score", "model"))
        return rows.select(columns)[ranking(2 * image + (model ^ self._first_on_ties()[image]), label, score).numpy()]

    def _first_on_ties(self) -> Tensor:
        """A coin per unit, so that swapping the models within a unit changes nothing about the pool."""
        unit = tensors.tensor(self.catalog.units())
        return torch.randint(2, (len(unit),), generator=torch.Generator().manual_seed(SEED + 1))[unit]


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
    images = candidate.images
    described = [side.images.drop("file_name", "width", "height") for side in (baseline, candidate)]
    if not described[0].equals(described[1]):
        # With flat labels, each model's predictions may have brought in images that have no targets.
        if (
            baseline.facts.closed_image_set
            or candidate.facts.closed_image_set
            or baseline.images.schema != images.schema
        ):
            raise _refusal("their images, or the images' attributes, differ")
        images = pl.concat([images, baseline.images]).unique("id", keep="first")
        images = images[natural_order(images["id"])]
    classes = list(dict.fromkeys([*candidate.classes, *baseline.classes]))
    counts = dict.fromkeys(classes, 0)
    for side in (baseline, candidate):
        for name, predictions in zip(side.classes, side.facts.predictions, strict=True):
            counts[name] += predictions
    facts = candidate.facts.model_copy(update={"predictions": list(counts.values())})
    return Catalog(images, classes, facts, candidate.settings)
