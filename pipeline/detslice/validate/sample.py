"""Look at a sample of both files, to settle units and to catch a wrong convention before any row is judged."""

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.settings import Settings
from detslice.model.wording import some
from detslice.ops import tensors
from detslice.validate import conventions
from detslice.validate.coding import KEYS, Coder
from detslice.validate.conventions import Sample
from detslice.validate.keys import coded
from detslice.validate.numbering import Votes
from detslice.validate.rules import RULES

SPREAD, CONFIDENT = 2000, 400  # rows from across each file, and best-scoring predictions
HEAD = 50_000  # the predictions among which the best-scoring are sought
_USED = [*KEYS, *"xywh"]


@dataclass(frozen=True)
class Findings:
    pixels: bool
    votes: Votes


def inspect(
    target_coder: Coder, target_rows: pa.Table, prediction_coder: Coder, prediction_rows: pa.Table, settings: Settings
) -> Findings:
    """`target_rows` are all of the labels, and `prediction_rows` the first batch of the predictions."""
    targets = Sample(_spread(target_coder, target_rows), target_coder.reading, Options.of(settings, "targets"))
    predictions = Sample(
        _spread(prediction_coder, prediction_rows), prediction_coder.reading, Options.of(settings, "predictions")
    )
    for sample, other_side in ((targets, predictions), (predictions, targets)):
        conventions.check_units(sample, other_side)
        conventions.check_layout(sample)
    pixels = _in_pixels([targets, predictions], target_coder.images)

    confident = _most_confident(prediction_coder, prediction_rows, min(CONFIDENT, len(target_rows)))
    nearby = _on_or_beside(target_coder, target_rows, confident["image"])
    if confident.is_empty() or nearby.is_empty():
        return Findings(pixels, [])
    confident = prediction_coder.in_pixels(confident)
    nearby = target_coder.in_pixels(nearby)
    iou, target = conventions.nearest(confident, nearby)
    conventions.check_fit(predictions._replace(rows=confident), targets._replace(rows=nearby), float(iou.mean()))

    on_target = iou >= 0.5
    predicted = confident["key"].filter(on_target.numpy())
    labelled = nearby["key"].gather(target[on_target].numpy())
    return Findings(pixels, votes=list(zip(predicted, labelled, strict=True)))


def _spread(coder: Coder, batch: pa.Table) -> pl.DataFrame:
    """At most SPREAD rows, evenly spaced."""
    step = len(batch) // SPREAD + 1
    return _usable(coder, batch.take(pa.arange(0, len(batch), step)))


def _most_confident(coder: Coder, batch: pa.Table, most: int) -> pl.DataFrame:
    # From the start of a large file, so that they lie on few images, and few targets are looked at.
    score = tensors.tensor(pl.Series(batch["score"][:HEAD])).nan_to_num(-float("inf"))
    best = score.topk(min(len(score), most)).indices
    return _usable(coder, batch.take(best.numpy()))


def _on_or_beside(coder: Coder, batch: pa.Table, images: pl.Series) -> pl.DataFrame:
    """The rows on those images, and on their neighbours in case the images are numbered one off."""
    wanted = pl.concat([images + step for step in (-1, 0, 1)])
    codes = coder.image_codes.filter(pl.col("code").is_in(wanted.implode()))
    is_wanted = coded(batch["image"], codes) >= 0
    return _usable(coder, batch.select(_USED).filter(is_wanted.to_arrow()))


def _usable(coder: Coder, batch: pa.Table) -> pl.DataFrame:
    rows = coder.place(batch).with_columns(key=pl.Series(batch["label"].cast(pa.string())))
    rows = rows.filter(RULES["not_finite"].passes, pl.col("image") >= 0, pl.col("key").is_not_null())
    return coder.with_image_size(rows.select("image", "key", *"xywh"))


def _in_pixels(samples: list[Sample], images: pl.DataFrame) -> bool:
    """IoU does not depend on units, so two normalized sides need no image sizes. A mix of units does."""
    samples = [sample for sample in samples if len(sample.rows)]
    no_size_is_known = not images["width"].count()
    if samples and no_size_is_known and all(map(_is_normalized, samples)):
        return False
    unsized = images.filter(pl.col("width").is_null())["id"]
    for sample in samples:
        if sample.reading.normalized and len(unsized):
            raise InputError(
                f"{sample.reading.source} has normalized boxes, but the size of image {some(unsized, 3)} is unknown. "
                "Pass --images with the folder of images, or with a table of id, width and height."
            )
    return True


def _is_normalized(sample: Sample) -> bool:
    return sample.reading.normalized or conventions.looks_normalized(sample)
