"""From two readings to the coded rows that matching takes."""

from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
import torch

from detslice.model.catalog import Facts, Inventory
from detslice.model.codes import EVERY_CLASS, TARGET
from detslice.model.errors import InputError, InvalidRowsError
from detslice.model.reading import CLASS_LISTS, Options, Reading
from detslice.model.rows import IMAGES, VALID_PREDICTIONS, VALID_TARGETS, Spool, ValidRows
from detslice.model.settings import Settings
from detslice.model.shapes import KEYPOINTS, WORDS, Shape
from detslice.model.wording import count
from detslice.ops import tensors
from detslice.ops.segments import totals
from detslice.read import read
from detslice.read.image_list import read_image_list
from detslice.validate import accounting, rules, sample
from detslice.validate.classes import ClassJoin, join_classes
from detslice.validate.coding import Coder, code_targets, oddities
from detslice.validate.images import join_images
from detslice.validate.keys import coded, used_keys
from detslice.validate.numbering import UsedKeys
from detslice.validate.regions import Eraser
from detslice.validate.scores import ScoreCensus
from detslice.validate.shapes import choice, fit
from detslice.validate.shapes.setup import shape_setup, with_mask_sizes
from detslice.validate.sieve import Sieve


class _Census:
    """What is counted while predictions stream by."""

    def __init__(self, classes: int, images: int) -> None:
        self.per_image = torch.zeros(images, dtype=torch.int64)
        self.per_image_of_any_class = torch.zeros_like(self.per_image)
        self.per_class = torch.zeros(classes, dtype=torch.int64)
        self.flat = self.outside = 0
        self.scores = ScoreCensus()
        self.on_one_score = 0

    def add(self, rows: pl.DataFrame, written: pl.Series, images: pl.DataFrame) -> None:
        """`written` has the image of each row in the file, also of those that were taken out."""
        per_image = totals(tensors.tensor(rows["image"]), len(images))
        self.per_image += per_image
        if len(written) > len(rows):
            per_image = totals(tensors.tensor(written.filter(written >= 0)), len(images))
        self.per_image_of_any_class += per_image
        if rows.is_empty():
            return
        self.per_class += totals(tensors.tensor(rows["label"]), len(self.per_class))
        flat, outside = oddities(rows, images)
        self.flat += flat
        self.outside += outside
        score = rows["score"]
        self.scores.add(tensors.tensor(score))
        commonest = score.gather_every(len(score) // 1000 + 1).mode().min()
        self.on_one_score += int((score == commonest).sum())


def with_their_shape(
    raw_targets: Reading, raw_predictions: Reading, given_targets: Any, given_predictions: Any, settings: Settings
) -> choice.Chosen:
    """The files are needed only where a side must be read again, for a shape that it did not know would be scored."""
    given = {"targets": given_targets, "predictions": given_predictions}
    return choice.choose(raw_targets, raw_predictions, lambda options: read(given[options.side], options), settings)


def valid_rows(
    raw_targets: Reading,
    raw_predictions: Reading,
    given_targets: Any,
    given_predictions: Any,
    given_images: Any,
    given_image_attributes: Any,
    spool: Spool,
    settings: Settings,
) -> ValidRows:
    """Raises `InvalidRowsError` if any row fails a rule, unless the settings say to drop such rows."""
    sides = with_their_shape(raw_targets, raw_predictions, given_targets, given_predictions, settings)
    rows, refusal = validate(sides, given_images, given_image_attributes, spool, settings)
    if refusal:
        raise InvalidRowsError(refusal, rows.rejected)
    return rows


def validate(
    sides: choice.Chosen, given_images: Any, given_attributes: Any, spool: Spool, settings: Settings
) -> tuple[ValidRows, str | None]:
    """The rows that pass, and why the evaluation must not go on with them, if there is a reason."""
    labels, predictions = sides.labels, sides.predictions
    chosen, more = read_image_list(given_images), read_image_list(given_attributes)
    label_rows = pa.concat_tables(labels.batches()).unify_dictionaries()
    labelled_images, labelled_classes = used_keys([label_rows])
    predicted_images, predicted_classes = used_keys(predictions.batches())
    joined = join_images(labels, predictions, labelled_images, predicted_images, chosen, more, settings.join)
    if joined.images.is_empty():
        raise InputError(f"{labels.source} holds no images and no boxes.")
    joined = with_mask_sizes(joined, sides)

    target_coder = Coder(Options.of_targets(settings), labels, joined.images, joined.targets)
    prediction_coder = Coder(Options.of_predictions(settings), predictions, joined.images, joined.predictions)
    first_batch = next(iter(predictions.batches()))
    sampled = sample.inspect(target_coder, label_rows, prediction_coder, first_batch)
    used_classes = UsedKeys(labelled_classes.to_list(), predicted_classes.to_list())
    classes = join_classes(labels, predictions, used_classes, sampled, settings, by_stem=joined.by_name)
    images = _declared_first(_with_class_lists(joined.images, classes), IMAGES)

    kind, skeleton = shape_setup(sides, joined, label_rows, classes, settings, pixels=sampled.pixels)
    target_coder, prediction_coder = (replace(coder, kind=kind) for coder in (target_coder, prediction_coder))
    of_shapes = fit.suspicions(target_coder, label_rows, prediction_coder, first_batch)
    drops_duplicates = settings.duplicates == "drop"
    target_sieve, prediction_sieve = (Sieve(side, drops_duplicates=drops_duplicates) for side in (labels, predictions))
    targets, rejected_targets = code_targets(
        target_coder, target_sieve, label_rows, classes.targets, classes.lookalikes
    )
    eraser = Eraser(targets.filter(label=EVERY_CLASS)) if labels.regions_erase else None
    targets = target_sieve.distinct(target_sieve.outside(eraser, targets))
    targets = _declared_first(targets.with_columns(target=pl.int_range(pl.len())), VALID_TARGETS)
    census, rejected_predictions = _code_predictions(prediction_coder, prediction_sieve, eraser, classes, spool)
    rejected = pl.concat([rejected_targets, rejected_predictions])

    counted = targets.select("image", "label").filter(targets["kind"] == TARGET)
    targets_per_image = totals(tensors.tensor(counted["image"]), len(images))
    targets_per_class = totals(tensors.tensor(counted["label"]), len(classes.names))
    account = accounting.draw_up(
        accounting.SideCounts(
            target_sieve.ledger(len(counted), _ignored(targets)), targets_per_image.numpy(), targets_per_class.numpy()
        ),
        accounting.SideCounts(
            prediction_sieve.ledger(int(census.per_class.sum())),
            census.per_image_of_any_class.numpy(),
            census.per_class.numpy(),
        ),
        joined,
        classes,
        [*labels.suspicions, *predictions.suspicions, *sampled.suspicions, *of_shapes],
        settings,
    )

    notes = [*sides.notes, *labels.notes, *predictions.notes, *classes.notes, *joined.notes]
    if joined.by_name:
        notes.append("Joined the predictions to the labels by file name or stem.")
    if not sampled.pixels:
        notes.append("The boxes are normalized and no image sizes are known, so `size` is unknown.")
    scale = census.scores.scale()
    facts = Facts(
        shape=sides.shape,
        other_shapes=sides.others,
        skeleton=skeleton,
        boundary_iou=settings.boundary_iou,
        protocol=sides.protocol,
        target_format=labels.format,
        prediction_format=predictions.format,
        pixels=sampled.pixels,
        closed_image_set=labels.lists_every_image or chosen is not None,
        targets=len(counted),
        predictions=census.per_class.tolist(),
        rejected=len(rejected),
        score_grid=scale.grid,
        unit_scores=scale.is_unit,
        frequencies={
            name: labels.frequencies[key] for key, name in classes.named().items() if key in labels.frequencies
        },
        given_attributes=joined.given_attributes,
        account=account,
        notes=notes + scale.notes + _notes(census, oddities(targets, images), len(rejected), sides.shape),
    )
    boxes_per_image = tensors.frame(boxes=targets_per_image + census.per_image).to_series()
    rows = ValidRows(
        Inventory(images, classes.names, facts),
        targets.lazy(),
        spool.rows(),
        rejected.drop(rules.REMARK),
        boxes_per_image,
    )
    if rejected.is_empty() or settings.on_invalid == "drop":
        return rows, None
    return rows, rules.refusal(rejected, classes.notes)


def _code_predictions(
    coder: Coder, sieve: Sieve, eraser: Eraser | None, classes: ClassJoin, spool: Spool
) -> tuple[_Census, pl.DataFrame]:
    """Send the valid predictions to the spool. Returns their census, and the rejected ones."""
    census = _Census(len(classes.names), len(coder.images))
    rejected = []
    read = 0
    for batch in coder.reading.batches():
        rows = coder.place(batch.drop_columns("row")).with_columns(
            label=coded(batch["label"], classes.predictions), prediction=pl.int_range(pl.len()) + read
        )
        read += len(batch)
        valid, invalid = coder.check(batch, rows)
        kept = sieve.distinct(sieve.outside(eraser, coder.finished(sieve.valid(rows, valid))))
        census.add(kept, rows["image"], coder.images)
        spool.add(_declared_first(kept, VALID_PREDICTIONS))
        rejected.append(invalid)
    return census, pl.concat(rejected)


def _ignored(targets: pl.DataFrame) -> int:
    """The ignored objects and regions, without the second rows of lookalikes."""
    is_own_row = targets["labelled_as"].is_null() | (targets["label"] == EVERY_CLASS)
    return int(((targets["kind"] != TARGET) & is_own_row).sum())


def _declared_first(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The schema's columns in its order, then the properties."""
    return pl.DataFrame([*(rows[name] for name in schema), *(column for column in rows if column.name not in schema)])


def _with_class_lists(images: pl.DataFrame, classes: ClassJoin) -> pl.DataFrame:
    """The lists by class name, or null where the format has none."""
    named = pl.element().replace_strict(classes.named(), default=None, return_dtype=pl.String).drop_nulls()
    return images.with_columns(
        pl.col(name).list.eval(named) if name in images else pl.lit(None, pl.List(pl.String)).alias(name)
        for name in CLASS_LISTS
    )


def _notes(census: _Census, of_targets: tuple[int, int], rejected: int, shape: Shape) -> list[str]:
    flat_targets, outside_targets = of_targets
    notes = []
    if rejected:
        notes.append(f"Set aside {count(rejected, 'invalid row')}; see the table `rejected`.")
    for what, targets, predictions in (
        ("with no area, which can never match", flat_targets, census.flat),
        ("partly outside the image, kept as they are", outside_targets, census.outside),
    ):
        counts = [count(n, noun) for n, noun in ((targets, "target"), (predictions, "prediction")) if n]
        if counts and shape != KEYPOINTS:  # whose boxes are not scored
            notes.append(f"{WORDS[shape].many.capitalize()} {what}: {' and '.join(counts)}.")
    total = int(census.per_class.sum())
    if census.on_one_score > max(1, total / 2):
        notes.append(
            f"{census.on_one_score / total:.0%} of the predictions are tied on one score, "
            "so AP depends on the order of the images and of the file."
        )
    return notes
