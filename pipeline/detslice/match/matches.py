"""One shard's matches, by the rule that slices are counted on. Columns are computed when first asked for."""

from functools import cached_property
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.match import federated
from detslice.match.diagnose import Diagnosis, diagnose
from detslice.match.greedy import Claims, claim
from detslice.match.pairs import same_class_pairs
from detslice.match.shard import Shard
from detslice.model.codes import IGNORE_REGION, NOTHING, TARGET
from detslice.model.rows import PREDICTION_CLAIMS, PREDICTION_OUTCOMES, TARGET_OUTCOMES, VALID_PREDICTIONS, Matches
from detslice.model.settings import Settings
from detslice.ops import tensors
from detslice.ops.segments import unpack, where


class _Events(NamedTuple):
    """One row per claim and IoU level, ordered by prediction and then level."""

    prediction: Tensor
    level: Tensor
    target: Tensor


class ShardMatches(Matches):
    def __init__(self, shard: Shard, settings: Settings) -> None:
        self._shard, self._thresholds, self._primary_level = shard, settings.exact_ious, settings.primary_level

    @property
    def size(self) -> int:
        return self._shard.size

    def targets(self, *columns: str) -> pl.DataFrame:
        return pl.DataFrame([self._target_column(name) for name in columns])

    def predictions(self, positions: range, *columns: str) -> pl.DataFrame:
        self._shard.predictions(*(name for name in columns if name in VALID_PREDICTIONS))  # ranks them side by side
        return pl.DataFrame([self._prediction_column(name) for name in columns]).slice(positions.start, len(positions))

    def _target_column(self, name: str) -> pl.Series:
        return self._target_outcomes[name] if name in TARGET_OUTCOMES else self._shard.targets[name]

    def _prediction_column(self, name: str) -> pl.Series:
        if name in PREDICTION_CLAIMS:
            return self._prediction_claims[name]
        if name in PREDICTION_OUTCOMES:
            return self._prediction_outcomes[name]
        return self._shard.predictions(name).to_series()

    @cached_property
    def _claims(self) -> Claims:
        """Each IoU level is a lane."""
        scene = self._shard.scene
        region = scene.kind == IGNORE_REGION
        pairs = same_class_pairs(scene, region, self._thresholds[0])
        return claim(pairs, self._thresholds, (scene.kind != TARGET)[None], region)

    @cached_property
    def _excused(self) -> Tensor:
        return federated.excused(self._shard)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        primary = self._claims.take(where(self._claims.lanes & (1 << self._primary_level) != 0))
        return diagnose(self._shard.scene, primary, self._thresholds[self._primary_level], self._excused)

    @cached_property
    def _hits(self) -> _Events:
        return self._events(ignored=False)

    def _events(self, *, ignored: bool) -> _Events:
        claims, levels = self._claims.take(where(self._claims.ignored == ignored)), len(self._thresholds)
        row, level = unpack(claims.lanes, levels).T.nonzero().unbind(1)
        prediction = claims.prediction.gather(0, row)
        order = (prediction * levels + level).argsort(stable=True)
        target = claims.target.gather(0, row.gather(0, order))
        return _Events(prediction.gather(0, order), level.gather(0, order), target)

    def _ignored(self) -> tuple[Tensor, Tensor]:
        """Predictions and levels: where one claims an ignored row, or is excused and no hit."""
        by_claim, hits = self._events(ignored=True), self._hits
        if not bool(self._excused.any()):
            return by_claim.prediction, by_claim.level.to(torch.int8)
        is_ignored = self._excused[:, None].repeat(1, len(self._thresholds))  # [predictions, levels]
        is_ignored[by_claim.prediction, by_claim.level] = True
        is_ignored[hits.prediction, hits.level] = False
        prediction, level = is_ignored.nonzero().unbind(1)
        return prediction, level.to(torch.int8)

    def _target_numbers(self, rows: Tensor) -> Tensor:
        """From positions in this shard to `target`. NOTHING is -1, so it takes the entry at the end."""
        numbers = self._shard.on_device(self._shard.targets["target"])
        return torch.cat([numbers, numbers.new_tensor([NOTHING])])[rows]

    @cached_property
    def _prediction_claims(self) -> pl.DataFrame:
        hits = self._hits
        return pl.DataFrame(
            [
                tensors.lists("correct_at", hits.prediction, hits.level.to(torch.int8), self.size),
                tensors.lists("correct_for", hits.prediction, self._target_numbers(hits.target), self.size),
                tensors.lists("ignored_at", *self._ignored(), self.size),
            ]
        )

    @cached_property
    def _prediction_outcomes(self) -> pl.DataFrame:
        diagnosis = self._diagnosis
        return tensors.frame(
            outcome=diagnosis.outcome.to(torch.int8), target=self._target_numbers(diagnosis.target), iou=diagnosis.iou
        )

    @cached_property
    def _target_outcomes(self) -> pl.DataFrame:
        diagnosis, hits = self._diagnosis, self._hits
        order = (hits.target * len(self._thresholds) + hits.level).argsort(stable=True)
        best = tensors.frame(row=diagnosis.prediction)["row"].replace(NOTHING, None)
        return tensors.frame(found=diagnosis.found, under_neighbour=diagnosis.under_neighbour).with_columns(
            tensors.lists("found_at", hits.target[order], hits.level[order].to(torch.int8), len(self._shard.targets)),
            prediction=self._prediction_column("prediction").gather(best),
            prediction_score=self._prediction_column("score").gather(best),
            prediction_outcome=self._prediction_column("outcome").gather(best),
            iou=self._prediction_column("iou").gather(best),
        )
