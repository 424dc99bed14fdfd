"""The `joint_errors` table: what became of each labelled joint, after Ronchi and Perona (ICCV 2017).

A joint's similarity is its own term of the OKS. From GOOD on it is good, and from NEAR on it jitters. Below that, the
point may be NEAR the joint's twin on the other side of the body, or NEAR either of the two on another object of its
class. If not, it is a miss.
"""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.keypoints import joint_reach, joint_similarity
from detslice.model.codes import CORRECT, LOCALIZATION, TARGET
from detslice.model.rows import is_confident, name_of
from detslice.model.skeleton import Skeleton
from detslice.model.slice_keys import ALL
from detslice.model.tables import JOINT_OUTCOMES, TABLES
from detslice.ops import tensors
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import overlapping
from detslice.ops.segments import where
from detslice.slices.rows import Rows

GOOD, NEAR = 0.85, 0.5
_GOOD, _JITTER, _LEFT_FOR_RIGHT, _OTHER_OBJECT, _MISS = range(len(JOINT_OUTCOMES))
_POINT = 1e-3  # the side of the box that stands for a point


class _Joints(NamedTuple):
    """Every labelled joint. All are [J]."""

    target: Tensor
    image: Tensor
    label: Tensor
    joint: Tensor
    x: Tensor
    y: Tensor
    sigma: Tensor
    area: Tensor  # of its target

    def take(self, rows: Tensor) -> "_Joints":
        return _Joints(*(column[rows] for column in self))

    def similarity(self, x: Tensor, y: Tensor) -> Tensor:
        return joint_similarity(x - self.x, y - self.y, self.sigma, self.area)


def joint_errors_table(rows: Rows, shapes: pl.LazyFrame) -> pl.DataFrame:
    skeleton = rows.catalog.facts.skeleton
    if skeleton is None:
        return TABLES["joint_errors"].schema.to_frame()
    targets = rows.targets("image", "label", "kind", "area", "prediction", "prediction_score", "prediction_outcome")
    is_answered = pl.col("prediction_outcome").is_in([CORRECT, LOCALIZATION]) & is_confident(
        rows.catalog, "prediction_score"
    )
    answers = targets.select(pl.when(is_answered & (pl.col("kind") == TARGET)).then("prediction")).to_series()
    labelled = _labelled(targets, _points(shapes, "target", pl.int_range(len(targets), eager=True), skeleton), skeleton)

    has_answer = tensors.tensor(answers.is_not_null())
    judged = labelled.take(where(has_answer[labelled.target]))
    predicted = _points(shapes, "prediction", answers.drop_nulls(), skeleton)
    x, y, _ = predicted[(has_answer.cumsum(0) - 1)[judged.target], judged.joint].unbind(1)
    similarity = judged.similarity(x, y)
    outcome = torch.where(similarity >= GOOD, _GOOD, _JITTER)
    far = where(similarity < NEAR)
    outcome[far] = _where_else(judged.take(far)._replace(x=x[far], y=y[far]), labelled, skeleton, rows.classes)
    each = tensors.frame(label=judged.label, joint=judged.joint, outcome=outcome, similarity=similarity)
    return _counted(each, rows.catalog.classes, skeleton.names)


def _points(shapes: pl.LazyFrame, side: str, numbers: pl.Series, skeleton: Skeleton) -> Tensor:
    """[N, K, 3], of the targets or the predictions with those numbers."""
    own = numbers.to_frame(side).lazy().join(shapes.select(side, "points"), on=side, maintain_order="left")
    return tensors.flat(own.collect()["points"])[1].view(-1, len(skeleton.names), 3)


def _labelled(targets: pl.DataFrame, points: Tensor, skeleton: Skeleton) -> _Joints:
    target, joint = (points[..., 2] > 0).nonzero().unbind(1)
    image, label, area = (tensors.tensor(targets[name])[target] for name in ("image", "label", "area"))
    x, y, _ = points[target, joint].unbind(1)
    return _Joints(target, image, label, joint, x, y, torch.tensor(skeleton.sigmas, dtype=torch.float64)[joint], area)


def _where_else(points: _Joints, labelled: _Joints, skeleton: Skeleton, classes: int) -> Tensor:
    """The outcome of predicted points that are far from their own joints."""
    mirrors, count = torch.tensor(skeleton.mirrors), len(skeleton.names)

    def around(joints: _Joints, reach: Tensor) -> Boxes:
        twins = joints.label * count + torch.minimum(joints.joint, mirrors[joints.joint])
        return Boxes(joints.image, twins, joints.x - reach, joints.y - reach, 2 * reach, 2 * reach)

    reach = joint_reach(NEAR, labelled.sigma, labelled.area) + _POINT
    outcome = torch.full_like(points.joint, _MISS)
    as_boxes = around(points, torch.full_like(points.x, _POINT))
    for point, joint, _ in overlapping(as_boxes, around(labelled, reach), 0.0, classes=classes * count):
        is_near = labelled.take(joint).similarity(points.x[point], points.y[point]) >= NEAR
        kind = torch.where(labelled.target[joint] == points.target[point], _LEFT_FOR_RIGHT, _OTHER_OBJECT)
        outcome.scatter_reduce_(0, point[is_near], kind[is_near], "amin")
    return outcome


def _counted(each: pl.DataFrame, classes: list[str], names: list[str]) -> pl.DataFrame:
    """For all classes and for each, over all joints and for each."""
    counts = {name: (pl.col("outcome") == code).sum() for code, name in enumerate(JOINT_OUTCOMES)}
    every = pl.lit(-1, pl.Int64)
    pooled = [each, each.with_columns(label=every)]
    pooled += [rows.with_columns(joint=every) for rows in pooled]
    table = pl.concat(pooled).group_by("label", "joint").agg(pl.mean("similarity"), joints=pl.len(), **counts)
    return table.sort("label", "joint").with_columns(
        class_name=name_of("label", classes).fill_null(ALL), joint=name_of("joint", names).fill_null(ALL)
    )
