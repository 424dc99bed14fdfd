"""Two aligned runs as one set of rows."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.aligned import Aligned
from detslice.ops import tensors
from detslice.ops.ranking import ranking
from detslice.slices.rows import Rows

SEED = 0


class Pooled(Rows):
    """The baseline's targets, then the candidate's copy of them; and both models' predictions, ranked together.

    Predictions have one more column, `model`: 0 for the baseline and 1 for the candidate.
    """

    def __init__(self, baseline: Aligned, candidate: Aligned, unit: Tensor, *, same_scale: bool) -> None:
        """`unit` is each image's. Without the `same_scale`, predictions rank by their place in their own model."""
        self.sides, self._same_scale = (baseline, candidate), same_scale
        counts = zip(*(side.catalog.facts.predictions for side in self.sides), strict=True)
        facts = candidate.catalog.facts.model_copy(update={"predictions": [sum(both) for both in counts]})
        super().__init__(replace(candidate.catalog, facts=facts))
        self.size = len(candidate.labels.targets)  # of one copy
        # A coin per unit, so that swapping the models within a unit changes nothing about the pool.
        coins = torch.randint(2, (len(unit),), generator=torch.Generator().manual_seed(SEED + 1))
        self._first_on_ties = coins[unit]

    def targets(self, *columns: str) -> pl.DataFrame:
        return pl.concat((side.targets(*columns) for side in self.sides), rechunk=True)

    def target_attributes(self) -> pl.DataFrame:
        return pl.concat((side.target_attributes() for side in self.sides), rechunk=True)

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        needed = [name for name in dict.fromkeys(["image", "label", "score", *columns]) if name != "model"]
        parts = [self._predictions_of(model, classes, needed) for model in range(len(self.sides))]
        rows = pl.concat(parts, how="vertical_relaxed", rechunk=True)
        image, label, score, model = (tensors.tensor(rows[name]) for name in ("image", "label", "score", "model"))
        order = ranking(2 * image + (model ^ self._first_on_ties[image]), label, score)
        return rows.select(columns)[order.numpy()]

    def _predictions_of(self, model: int, classes: range, columns: list[str]) -> pl.DataFrame:
        side = self.sides[model]
        rows = side.predictions(classes, *columns)
        if not self._same_scale:
            rows = rows.with_columns(tensors.frame(score=-side.places(tensors.tensor(rows["score"])).double()))
        if "correct_for" in columns:
            rows = rows.with_columns(pl.col("correct_for") + model * self.size)
        return rows.with_columns(model=pl.lit(model, pl.Int64))
