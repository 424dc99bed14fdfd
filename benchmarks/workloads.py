"""Synthetic labels and a simulated detector, in the shapes of real benchmarks. They say nothing of real models."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

FRAME = np.array([640.0, 480.0])
LEVELS = {"none": (0.60, 0.0), "partial": (0.28, 0.25), "heavy": (0.12, 0.55)}  # share, difficulty
SKIES = {"clear": 0.6, "rain": 0.2, "snow": 0.1, "fog": 0.1}
RUN_NOISE = 0.025  # the spread of a class's handicap between the runs of one recipe


class Shape(NamedTuple):
    images: int
    classes: int
    objects: float  # mean per image
    detections: int  # exactly, per image
    side: float  # median, in pixels
    side_spread: float
    echoes: float  # loose extra boxes per found object


COCO = Shape(5000, 80, 7.4, 100, 58, 0.95, 4)
CROWDED = Shape(1000, 3, 150, 500, 30, 0.45, 1.5)
SHAPES = {"coco": COCO, "crowded": CROWDED}


class World:
    """Images and their targets. Any number of models can then be run on them."""

    def __init__(self, shape: Shape, scale: float = 1, seed: int = 0) -> None:
        self.shape, self.seed, self.size = shape, seed, round(shape.images * scale)
        rng = np.random.default_rng(seed)
        ids = np.arange(1, self.size + 1)
        weather = rng.choice(list(SKIES), self.size, p=list(SKIES.values()))
        self.images = pl.DataFrame({"id": ids, "width": FRAME[0], "height": FRAME[1], "weather": weather})

        per_image = np.minimum(rng.negative_binomial(1, 1 / (1 + shape.objects), self.size), 4 * shape.detections)
        image = np.repeat(ids, per_image)
        # An image is mostly about a few classes, and some of its objects stand shoulder to shoulder.
        theme = self._classes(rng, 4 * self.size).reshape(-1, 4)
        label = theme[image - 1, np.searchsorted([0.5, 0.75, 0.9], rng.random(len(image)))]
        boxes = self._anywhere(rng, len(image))
        (paired,) = np.nonzero((np.diff(image, prepend=0) == 0) & (rng.integers(6, size=len(image)) == 0))
        boxes[paired], label[paired] = self._shaken(rng, boxes[paired - 1], 0.3), label[paired - 1]
        self.targets = _rows(image, label, boxes).with_columns(
            id=pl.int_range(1, pl.len() + 1),
            area=pl.col("w") * pl.col("h"),
            iscrowd=pl.Series(rng.binomial(1, 0.012, len(image))),
            occlusion=pl.Series(list(LEVELS)).gather(rng.choice(3, len(image), p=[p for p, _ in LEVELS.values()])),
        )

    def predictions(
        self, model: int = 0, *, blind_to: pl.Expr | None = None, handicap: float | np.ndarray = 0
    ) -> pl.DataFrame:
        """All models are equally good, and differ in luck. `blind_to` picks targets of which half go unseen.

        A `handicap`, for all classes or for each, makes targets that much harder: they are found less often, more
        loosely and with lower scores. Heavy occlusion is a handicap of 0.55.
        """
        rng = np.random.default_rng([self.seed, model, 1])
        level = pl.col("occlusion").replace_strict({name: hard for name, (_, hard) in LEVELS.items()})
        own = pl.Series(np.zeros(self.shape.classes) + handicap).gather(self.targets["category_id"] - 1)
        rows = self.targets.with_columns(
            hard=level + 0.35 * (pl.col("area") < 1024) + own, blind=False if blind_to is None else blind_to
        )
        chance = (0.96 - 0.35 * rows["hard"]) * (1 - 0.5 * rows["blind"].cast(pl.Float64))
        seen = rows.filter(rng.random(len(rows)) < chance.to_numpy())
        hard = seen["hard"].to_numpy()
        echoed = seen[np.repeat(np.arange(len(seen)), rng.poisson(self.shape.echoes, len(seen)))]
        parts = [
            self._around(rng, seen, 0.04 + 0.07 * hard[:, None], 0.05, rng.beta((5 - 3.5 * hard).clip(0.2), 2)),
            self._around(rng, echoed, 0.22, 0.3, rng.beta(1, 6, len(echoed))),
        ]
        used = np.bincount(pl.concat(parts)["image_id"], minlength=self.size + 1)[1:]
        image = np.repeat(self.images["id"].to_numpy(), (self.shape.detections - used).clip(0))
        parts.append(self.clutter(rng, image, self._classes(rng, len(image)), rng.beta(0.8, 16, len(image))))
        ranked = (
            pl.concat(parts)
            .with_columns(pl.col("score").round(5))
            .sort("image_id", -pl.col("score"), maintain_order=True)
        )
        return ranked.filter(pl.col("score").cum_count().over("image_id") <= self.shape.detections)

    def retrained(self, run: int, handicap: float | np.ndarray = 0) -> pl.DataFrame:
        """One run of a recipe. Each class has luck of its own in it, which all its images share."""
        luck = np.random.default_rng([self.seed, run, 2]).normal(0, RUN_NOISE, self.shape.classes)
        return self.predictions(run, handicap=handicap + luck)

    def clutter(
        self, rng: np.random.Generator, image: np.ndarray, label: np.ndarray, score: np.ndarray
    ) -> pl.DataFrame:
        return _rows(image, label, self._anywhere(rng, len(image))).with_columns(score=pl.Series(score))

    def _around(self, rng, objects, looseness, confusion, score) -> pl.DataFrame:
        wrong = rng.integers(1, self.shape.classes + 1, len(objects))
        label = np.where(rng.random(len(objects)) < confusion, wrong, objects["category_id"])
        boxes = self._shaken(rng, objects.select(*"xywh").to_numpy(), looseness)
        return _rows(objects["image_id"], label, boxes).with_columns(score=pl.Series(score))

    def _classes(self, rng: np.random.Generator, count: int) -> np.ndarray:
        weight = np.cumsum(np.arange(1, self.shape.classes + 1) ** -1.1)
        return 1 + np.searchsorted(weight / weight[-1], rng.random(count))

    def _anywhere(self, rng: np.random.Generator, count: int) -> np.ndarray:
        log_side = rng.normal(np.log(self.shape.side), self.shape.side_spread, (count, 1))
        extent = np.exp(log_side + rng.normal(0, 0.35, (count, 1)) * [1, -1]).clip(2, FRAME)
        return np.hstack([rng.random((count, 2)) * (FRAME - extent), extent])

    @staticmethod
    def _shaken(rng: np.random.Generator, boxes: np.ndarray, looseness: np.ndarray | float) -> np.ndarray:
        corner, extent = np.hsplit(boxes, 2)
        shift, stretch = rng.standard_normal((2, len(boxes), 2)) * looseness
        new = (extent * np.exp(stretch)).clip(1, FRAME)
        return np.hstack([(corner + extent * shift + (extent - new) / 2).clip(0, FRAME - new), new])

    def coco_labels(self) -> dict:
        categories = [{"id": n, "name": f"c{n:03}"} for n in range(1, self.shape.classes + 1)]
        images = self.images.cast({"width": pl.Int64, "height": pl.Int64}).to_dicts()
        return {
            "info": {},
            "images": images,
            "annotations": with_bbox(self.targets).to_dicts(),
            "categories": categories,
        }

    def save_json(self, folder: Path, predictions: pl.DataFrame) -> tuple[Path, Path]:
        (folder / "targets.json").write_text(json.dumps(self.coco_labels()))
        with_bbox(predictions).write_json(folder / "predictions.json")
        return folder / "targets.json", folder / "predictions.json"


def with_bbox(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.exclude(*"xywh"), bbox=pl.concat_list(*"xywh"))


def _rows(image, label, boxes: np.ndarray) -> pl.DataFrame:
    sides = pl.DataFrame(boxes.round(2), schema=list("xywh"), orient="row")
    return pl.DataFrame({"image_id": image, "category_id": label}).hstack(sides)
