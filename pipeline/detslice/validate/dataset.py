"""From two readings to the coded rows that matching takes."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import torch

from detslice.model.catalog import Catalog, Facts, score_grid
from detslice.model.codes import TARGET
from detslice.model.errors import InputError
from detslice.model.reading import CLASS_LISTS, Reading
from detslice.model.settings import Settings
from detslice.model.wording import count, some
from detslice.ops import tensors
from detslice.ops.segments import totals
from detslice.validate import attributes, conventions, rules, sample
from detslice.validate.classes import ClassJoin, join_classes
from detslice.validate.coding import Coder, code_targets, oddities, with_size
from detslice.validate.images import join_images
from detslice.validate.keys import coded, used_keys


@dataclass(frozen=True)
class Dataset:
    catalog: Catalog
    targets: pl.DataFrame
    rejected: pl.DataFrame
    hints: list[str]
    boxes_per_image: torch.Tensor

    def refusal(self) -> str | None:
        """Why the evaluation must not go on, if there is a reason."""
        if self.rejected.is_empty() or self.catalog.settings.on_invalid == "drop":
            return None
        return rules.refusal(self.rejected, self.hints)


class _Tally:
    """What is counted while predictions stream by."""

    def __init__(self, classes: int, images: int) -> None:
        self.per_image = torch.zeros(images, dtype=torch.int64)
        self.per_class = torch.zeros(classes, dtype=torch.int64)
        self.read = self.flat = self.outside = 0
        self.extremes: list[float] = []
        self.one_score = 0

    def add(self, rows: pl.DataFrame, images: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        self.per_class += totals(tensors.tensor(rows["label"]), len(self.per_class))
        self.per_image += totals(tensors.tensor(rows["image"]), len(images))
        flat, outside = oddities(rows, images)
        self.flat, self.outside = self.flat + flat, self.outside + outside
        score = rows["score"]
        self.extremes += map(float, tensors.tensor(score).aminmax())
        self.one_score += int((score == score.gather_every(len(score) // 1000 + 1).mode().min()).sum())


def validate(
    labels: Reading,
    predictions: Reading,
    images: pa.Table | None,
    image_attributes: pa.Table | None,
    settings: Settings,
    keep: Callable[[pl.DataFrame], object],
) -> Dataset:
    """Valid predictions go to `keep` batch by batch, so they need never be in memory together."""
    label_rows = pa.concat_tables(labels.batches()).unify_dictionaries()
    (label_images, label_classes), (used_images, used_classes) = map(used_keys, ([label_rows], predictions.batches()))
    joined = join_images(labels, predictions, (label_images, used_images), images, image_attributes, settings.join)
    if joined.images.is_empty():
        raise InputError(f"{labels.source} holds no images and no boxes.")
    coders = (
        Coder("targets", labels, joined.images, joined.targets),
        Coder("predictions", predictions, joined.images, joined.predictions),
    )
    found = sample.inspect(coders, (label_rows, next(iter(predictions.batches()))), settings)
    used = (label_classes.to_list(), used_classes.to_list())
    classes = join_classes(labels, predictions, used, found.votes, settings, by_stem=joined.by_name)
    if strange := [name for name in settings.deployed if name not in classes.names]:
        raise InputError(f"A deployed threshold is for {some(strange)}; the classes are {some(classes.names, 20)}.")

    targets, rejected = code_targets(coders[0], label_rows, classes.targets, classes.lookalikes)
    targets = with_size(targets, joined.images, settings.sizes, pixels=found.pixels)
    image_rows, targets = attributes.sliceable(joined.images, targets, settings.attributes)
    image_rows = _with_class_lists(image_rows, classes)
    targets = targets.with_columns(target=pl.int_range(pl.len()))

    tally, set_aside = _Tally(len(classes.names), len(image_rows)), [rejected]
    for batch in predictions.batches():
        rows = (
            coders[1]
            .place(batch.drop_columns("row"))
            .with_columns(
                label=coded(batch["label"], classes.predictions),
                prediction=pl.int_range(pl.len()) + tally.read,
            )
        )
        tally.read += len(batch)
        valid, rejected = coders[1].check(batch, rows)
        rows = coders[1].in_pixels(rows if valid.all() else rows.filter(valid))
        tally.add(rows, image_rows)
        keep(with_size(rows, image_rows, settings.sizes, pixels=found.pixels))
        set_aside.append(rejected)

    rejected = pl.concat(set_aside)
    targets_per_image = totals(tensors.tensor(targets["image"].filter(targets["kind"] == TARGET)), len(image_rows))
    if images is None and rejected.is_empty() and not settings.sparse_predictions:
        conventions.check_split(targets_per_image, tally.per_image, labels, predictions)
    lowest, highest = float(min(tally.extremes, default=0)), float(max(tally.extremes, default=0))
    notes = [*labels.notes, *predictions.notes, *classes.notes]
    notes += ["Joined the predictions to the labels by file name or stem."] * joined.by_name
    notes += ["The boxes are normalized and no image sizes are known, so `size` is unknown."] * (not found.pixels)
    facts = Facts(
        settings=settings,
        protocol=settings.protocol or labels.protocol,
        target_format=labels.format,
        prediction_format=predictions.format,
        pixels=found.pixels,
        closed_image_set=labels.lists_every_image or images is not None,
        targets=int((targets["kind"] == TARGET).sum()),
        predictions=tally.per_class.tolist(),
        rejected=len(rejected),
        score_thresholds=settings.score_thresholds or score_grid(lowest, highest),
        frequencies={
            name: labels.frequencies[key] for key, name in classes.named().items() if key in labels.frequencies
        },
        unit_scores=lowest >= 0 and highest <= 1,
        notes=notes + _notes(tally, oddities(targets, image_rows), len(rejected)),
    )
    return Dataset(
        Catalog(image_rows, classes.names, facts), targets, rejected, classes.notes, targets_per_image + tally.per_image
    )


def _with_class_lists(images: pl.DataFrame, classes: ClassJoin) -> pl.DataFrame:
    """The lists by class name, or null where the format has none."""
    named = pl.element().replace_strict(classes.named(), default=None, return_dtype=pl.String).drop_nulls()
    return images.with_columns(
        pl.col(name).list.eval(named) if name in images else pl.lit(None, pl.List(pl.String)).alias(name)
        for name in CLASS_LISTS
    )


def _notes(tally: _Tally, of_targets: tuple[int, int], rejected: int) -> list[str]:
    notes = [f"Set aside {count(rejected, 'invalid row')}; see the table `rejected`."] if rejected else []
    for what, targets, predictions in (
        ("with no area, which can never match", of_targets[0], tally.flat),
        ("partly outside the image, kept as they are", of_targets[1], tally.outside),
    ):
        counts = [count(n, noun) for n, noun in ((targets, "target"), (predictions, "prediction")) if n]
        notes += [f"Boxes {what}: {' and '.join(counts)}."] if counts else []
    total = int(tally.per_class.sum())
    if tally.one_score > max(1, total / 2):
        notes.append(
            f"{tally.one_score / total:.0%} of the predictions are tied on one score, "
            "so AP depends on the order of the images and of the file."
        )
    return notes
