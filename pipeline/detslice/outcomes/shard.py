"""Match the rows of some images. Each group of columns is computed when one of them is first asked for."""

from functools import cached_property

import polars as pl
import torch
from torch import Tensor

from detslice.match.cover import CELLS, NONE_UP_TO, PARTIAL_UP_TO, covered_cells
from detslice.match.diagnose import Diagnosis, diagnose
from detslice.match.greedy import Claims, claim
from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.model.catalog import Catalog
from detslice.model.codes import IGNORE_REGION, NOTHING, TARGET
from detslice.model.reading import PROPERTY
from detslice.ops import tensors
from detslice.ops.ranking import ranking
from detslice.ops.segments import unpack, where
from detslice.outcomes.rows import Rows, scene_of
from detslice.validate.attributes import OVERLAP, binned, properties

_MATCHED = ("correct_at", "correct_for", "ignored_at")
_DIAGNOSED = ("outcome", "target", "iou")
_TARGET_OUTCOME = (
    "found",
    "found_at",
    "prediction",
    "prediction_outcome",
    "prediction_score",
    "iou",
    "under_neighbour",
)


class Shard(Rows):
    """With all images in one shard, this is also the in-memory form of an evaluation."""

    def __init__(
        self, catalog: Catalog, targets: pl.DataFrame, predictions: pl.DataFrame, device: torch.device
    ) -> None:
        """`predictions` of one image are in file order."""
        super().__init__(catalog, device)
        self._targets, self._unranked = targets, predictions
        self._ranked: dict[str, pl.Series] = {}

    def targets(self, *columns: str) -> pl.DataFrame:
        def holder(name: str) -> pl.DataFrame:
            return (
                self._target_outcomes
                if name in _TARGET_OUTCOME
                else self._overlap
                if name == OVERLAP
                else self._targets
            )

        return pl.DataFrame([holder(name)[name] for name in columns])

    def target_attributes(self) -> pl.DataFrame:
        own = (self._targets[PROPERTY + name].alias(name) for name in properties(self._targets))
        return pl.DataFrame([*own, self._overlap[PROPERTY + OVERLAP].alias(OVERLAP)])

    def predictions(self, classes: range, *columns: str) -> pl.DataFrame:
        return self.all_predictions(*columns).slice(*self._span(classes))

    def all_predictions(self, *columns: str) -> pl.DataFrame:
        if fresh := [name for name in columns if name in self._unranked and name not in self._ranked]:
            self._ranked |= self._unranked.select(fresh)[self._order].to_dict()

        def holder(name: str) -> pl.DataFrame | dict[str, pl.Series]:
            return self._matched if name in _MATCHED else self._diagnosed if name in _DIAGNOSED else self._ranked

        return pl.DataFrame([holder(name)[name] for name in columns])

    @cached_property
    def _order(self) -> pl.Series:
        keys = (tensors.tensor(self._unranked[name]).to(self.device) for name in ("image", "label", "score"))
        return tensors.frame(row=ranking(*keys))["row"].cast(pl.UInt32)

    @cached_property
    def _scene(self) -> Scene:
        return scene_of(self._targets, self.all_predictions(*tensors.BOX_COLUMNS, "score"), self.classes, self.device)

    @cached_property
    def _claims(self) -> Claims:
        scene, thresholds = self._scene, self.settings.exact_ious
        region = scene.kind == IGNORE_REGION
        pairs = same_class_pairs(scene, region, thresholds[0])
        return claim(pairs, thresholds, (scene.kind != TARGET)[None], region)

    def _events(self, *, ignored: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Prediction, level and target of every match, ordered by prediction and level."""
        claims, levels = self._claims.take(where(self._claims.ignored == ignored)), len(self.settings.ious)
        row, level = unpack(claims.lanes, levels).T.nonzero().unbind(1)
        prediction = claims.prediction.gather(0, row)
        order = (prediction * levels + level).argsort(stable=True)
        return (
            prediction.gather(0, order),
            level.gather(0, order),
            claims.target.gather(0, row.gather(0, order)),
        )

    def _target_ids(self, rows: Tensor) -> Tensor:
        ids = tensors.tensor(self._targets["target"]).to(self.device)
        return torch.cat([ids, ids.new_tensor([NOTHING])])[rows]

    @cached_property
    def _matched(self) -> pl.DataFrame:
        size = len(self._unranked)
        prediction, level, target = self._events(ignored=False)
        spared, spared_level, _ = self._events(ignored=True)
        return pl.DataFrame(
            [
                tensors.lists("correct_at", prediction, level.to(torch.int8), size),
                tensors.lists("correct_for", prediction, self._target_ids(target), size),
                tensors.lists("ignored_at", spared, spared_level.to(torch.int8), size),
            ]
        )

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        level = self.settings.primary_level
        primary = self._claims.take(where(self._claims.lanes & (1 << level) != 0))
        return diagnose(self._scene, primary, self.settings.exact_ious[level])

    @cached_property
    def _diagnosed(self) -> pl.DataFrame:
        found = self._diagnosis
        return tensors.frame(outcome=found.outcome.to(torch.int8), target=self._target_ids(found.target), iou=found.iou)

    @cached_property
    def _target_outcomes(self) -> pl.DataFrame:
        found = self._diagnosis
        _, level, target = self._events(ignored=False)
        order = (target * len(self.settings.ious) + level).argsort(stable=True)
        best = tensors.frame(row=found.prediction)["row"].replace(NOTHING, None)
        return tensors.frame(found=found.found, under_neighbour=found.under_neighbour).with_columns(
            tensors.lists("found_at", target[order], level[order].to(torch.int8), len(self._targets)),
            prediction=self.all_predictions("prediction").to_series().gather(best),
            prediction_score=self.all_predictions("score").to_series().gather(best),
            prediction_outcome=self._diagnosed["outcome"].gather(best),
            iou=self._diagnosed["iou"].gather(best),
        )

    @cached_property
    def _overlap(self) -> pl.DataFrame:
        boxes = tensors.boxes(self._targets, self.device)
        rows = where(tensors.tensor(self._targets["kind"]).to(self.device) == TARGET)
        covered = torch.full_like(boxes.image, NOTHING, dtype=torch.int32)
        covered[rows] = covered_cells(boxes.take(rows))
        cells = tensors.frame(cells=covered)["cells"].replace(NOTHING, None)
        overlap = pl.Series(OVERLAP, [count / CELLS for count in range(CELLS + 1)]).gather(cells)
        asked = self.settings.attributes.get(OVERLAP)
        if asked and asked.bins:
            levels = binned(overlap, asked.bins)
        else:
            level = (cells > NONE_UP_TO).cast(pl.Int8) + (cells > PARTIAL_UP_TO).cast(pl.Int8)
            levels = pl.Series(["none", "partial", "heavy"]).gather(level).fill_null("unknown")
        return pl.DataFrame([overlap, levels.alias(PROPERTY + OVERLAP)])
