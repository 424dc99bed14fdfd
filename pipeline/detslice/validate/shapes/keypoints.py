"""Keypoints: x, y and a flag for every joint. In labels, the flag is 0 if not labelled, 1 if hidden, 2 if visible."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch

from detslice.model.codes import IGNORED_OBJECT, OCCLUSIONS
from detslice.model.reading import POINTS
from detslice.model.shapes import KEYPOINTS, Shape
from detslice.model.skeleton import VISIBLE_FLAG
from detslice.ops import tensors
from detslice.ops.rings import Lists
from detslice.read.occlusion import of_visibility
from detslice.validate.shapes import kinds
from detslice.validate.shapes.kinds import STATES_BOX, Kind

BODY_IN_BOX = 0.53  # the share of its box that a body fills, as Ultralytics and xtcocotools take it


@dataclass(frozen=True)
class KeypointKind(Kind):
    shape: Shape = KEYPOINTS
    joints: int = 17
    flagged: bool = True  # the labels say which joints are hidden

    def faults(self, rows: pl.DataFrame) -> Mapping[str, pl.Series]:
        points = Lists.of(rows[POINTS])
        with np.errstate(invalid="ignore", over="ignore"):
            is_finite = np.isfinite(points.per_list(np.add, points.numbers))
        found = {kinds.EMPTY: points.lengths == 0, kinds.POINT_COUNT: points.lengths != 3 * self.joints}
        return pl.DataFrame(found | {kinds.POINTS: ~is_finite}).to_dict()

    def remark(self, fault: str, row: Mapping[str, Any]) -> str:
        has_others = fault == kinds.POINT_COUNT
        return f"{len(row[POINTS])} numbers, not the {3 * self.joints} of {self.joints} joints" if has_others else ""

    def coded(self, rows: pl.DataFrame, *, normalized: bool) -> pl.DataFrame:
        """A prediction's area is as in pycocotools: its box's, or else that around all its points, placed or not."""
        points = Lists.of(rows[POINTS]).numbers.reshape(-1, self.joints, 3)
        if normalized:
            points = points * kinds.scales(rows).with_columns(flag=1.0).to_numpy()[:, None]
        in_box = pl.col("w") * pl.col("h")
        if "area" in rows:
            stated = pl.when((pl.col("area") > 0).any()).then("area")  # some exports write 0 for every label
            area = stated.fill_null(pl.when(STATES_BOX).then(BODY_IN_BOX * in_box).otherwise(in_box))
        elif rows[STATES_BOX].all():
            area = in_box
        else:
            around_all = np.ptp(points[..., 0], axis=1) * np.ptp(points[..., 1], axis=1)
            area = pl.when(STATES_BOX).then(in_box).otherwise(pl.Series(around_all))
        as_column = pl.Series(points.ravel()).reshape((len(rows), 3 * self.joints))
        return rows.with_columns(area=area, points=as_column)

    def described(self, targets: pl.DataFrame) -> pl.DataFrame:
        """One without a labelled joint is ignored. Unless it is stated, visibility is the share that is not hidden."""
        flags = tensors.tensor(targets["points"])[:, 2::3]
        counts = tensors.frame(labelled=(flags > 0).sum(1), visible=(flags >= VISIBLE_FLAG).sum(1))
        ignored = pl.when(counts["labelled"] == 0).then(IGNORED_OBJECT)
        targets = targets.with_columns(pl.max_horizontal("kind", ignored).cast(pl.Int8))
        if not self.flagged or not bool(torch.any(flags >= VISIBLE_FLAG)):  # torchvision's flags are only 0 and 1
            return targets
        share = (counts["visible"] / counts["labelled"]).fill_nan(None)
        is_stated = pl.col("occlusion") != OCCLUSIONS.index("unknown")
        return targets.with_columns(
            pl.col("visibility").fill_null(share),
            pl.coalesce(pl.when(is_stated).then("occlusion"), of_visibility(pl.lit(share)), "occlusion"),
        )
