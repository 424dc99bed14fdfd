"""Look at a sample of both files, to settle units and to catch a wrong convention before any row is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import SHAPE_COLUMNS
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
PER_CLASS, CANDIDATES = 12, 5000  # best-scoring predictions of each class, among so many of all classes
_OF_SEQUENCES = ("mot", "kitti-tracking", "visdrone-vid")  # formats whose frame numbers take an offset
_USED = [*KEYS, *"xywh"]


@dataclass(frozen=True)
class Findings:
    pixels: bool
    votes: Votes = ()  # of the best-scoring predictions, and then of each class's best
    confident: int = 0  # how many are of the first kind
    suspicions: Sequence[str] = ()


def inspect(target_coder: Coder, target_rows: pa.Table, prediction_coder: Coder, prediction_rows: pa.Table) -> Findings:
    """`target_rows` are all of the labels, and `prediction_rows` the first batch of the predictions."""
    target_rows, prediction_rows = _as_needed(target_rows), _as_needed(prediction_rows)
    targets = Sample(_spread(target_coder, target_rows), target_coder.reading, target_coder.options)
    predictions = Sample(_spread(prediction_coder, prediction_rows), prediction_coder.reading, prediction_coder.options)
    for sample, other_side in ((targets, predictions), (predictions, targets)):
        conventions.check_units(sample, other_side)
        conventions.check_layout(sample)
    pixels = _in_pixels([targets, predictions], target_coder.images)

    best = most_confident(prediction_rows, min(CONFIDENT, len(target_rows)))
    confident = _usable(prediction_coder, prediction_rows.take(best))
    of_classes = _usable(prediction_coder, prediction_rows.take(np.setdiff1d(_best_of_classes(prediction_rows), best)))
    # Also on the neighbours of their images, in case the images are numbered one off.
    images = pl.concat([*(confident["image"] + step for step in (-1, 0, 1)), of_classes["image"]])
    nearby = _usable(target_coder, on_images(target_coder, target_rows, images))
    if confident.is_empty() or nearby.is_empty():
        return Findings(pixels)
    both, nearby = prediction_coder.in_pixels(pl.concat([confident, of_classes])), target_coder.in_pixels(nearby)
    iou, target = conventions.nearest(both, nearby)
    suspicions = conventions.check_fit(
        predictions._replace(rows=both.head(len(confident))),
        targets._replace(rows=nearby),
        float(iou[: len(confident)].mean()),
        numbered=_is_numbered(prediction_coder),
    )

    on_target = iou >= 0.5
    predicted = both["key"].filter(on_target.numpy())
    labelled = nearby["key"].gather(target[on_target].numpy())
    votes = list(zip(predicted, labelled, strict=True))
    return Findings(pixels, votes, int(on_target[: len(confident)].sum()), suspicions)


def _spread(coder: Coder, batch: pa.Table) -> pl.DataFrame:
    return _usable(coder, spread_rows(batch))


def spread_rows(batch: pa.Table) -> pa.Table:
    """At most SPREAD rows, evenly spaced."""
    return batch.take(pa.arange(0, len(batch), len(batch) // SPREAD + 1))


def most_confident(batch: pa.Table, most: int) -> NDArray[np.int64]:
    """Positions from the start of a large file, so that they lie on few images, and few targets are looked at."""
    score = tensors.tensor(pl.Series(batch["score"][:HEAD])).nan_to_num(-float("inf"))
    return score.topk(min(len(score), most)).indices.numpy()


def _best_of_classes(batch: pa.Table) -> NDArray[np.int64]:
    """Positions of each class's best predictions, among HEAD from across the batch."""
    step = len(batch) // HEAD + 1
    label = pl.Series(batch["label"].combine_chunks().indices).gather_every(step)
    rows = pl.DataFrame({"label": label, "score": pl.Series(batch["score"]).gather_every(step)}).with_row_index()
    ranked = rows.drop_nans().top_k(CANDIDATES, by=["score", "index"]).sort("score", "index", descending=True)
    return ranked.group_by("label").head(PER_CLASS)["index"].to_numpy().astype(np.int64) * step


def _is_numbered(coder: Coder) -> bool:
    if coder.reading.format in _OF_SEQUENCES:
        return True
    codes = coder.image_codes.filter(pl.col("code") >= 0)
    distance = codes["key"].cast(pl.Int64, strict=False) - codes["code"]
    return not distance.has_nulls() and distance.n_unique() == 1


def on_images(coder: Coder, batch: pa.Table, images: pl.Series) -> pa.Table:
    codes = coder.image_codes.filter(pl.col("code").is_in(images.implode()))
    is_wanted = coded(batch["image"], codes) >= 0
    return batch.filter(is_wanted.to_arrow())


def _as_needed(batch: pa.Table) -> pa.Table:
    """Without the columns that no check here looks at. A shape is needed only for a box that is not stated."""
    shaped = [name for name in SHAPE_COLUMNS if name in batch.column_names and batch["x"].null_count]
    return batch.select([*_USED, *shaped, *(["score"] if "score" in batch.column_names else [])])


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
                f"Use {advice.setting('images', 'PATH')} with the folder of images, or a table of id, width and height."
            )
    return True


def _is_normalized(sample: Sample) -> bool:
    return sample.reading.normalized or conventions.looks_normalized(sample)
