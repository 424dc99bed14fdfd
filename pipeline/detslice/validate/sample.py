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
from detslice.validate.keys import coded
from detslice.validate.numbering import Votes
from detslice.validate.rules import RULES

SPREAD, CONFIDENT = 2000, 400  # rows from across each file, and best-scoring predictions
_USED = [*KEYS, *"xywh"]
HEAD = 50_000


@dataclass(frozen=True)
class Findings:
    pixels: bool
    votes: Votes


def inspect(coders: tuple[Coder, Coder], batches: tuple[pa.Table, pa.Table], settings: Settings) -> Findings:
    """Each pair holds the targets' side, then the predictions'."""
    options = (Options.of(settings, "targets"), Options.of(settings, "predictions"))
    readings = (coders[0].reading, coders[1].reading)
    spread = [
        _usable(coder, batch.take(pa.arange(0, len(batch), len(batch) // SPREAD + 1)))
        for coder, batch in zip(coders, batches, strict=True)
    ]
    for side in (0, 1):
        conventions.check_units(spread[side], spread[1 - side], readings[side], options[side])
        conventions.check_layout(spread[side], readings[side], options[side])
    pixels = _in_pixels(coders, spread)

    # From the start of a large file, so that the confident ones lie on few images, and few targets are looked at.
    score = tensors.tensor(pl.Series(batches[1]["score"][:HEAD])).nan_to_num(-float("inf"))
    best = score.topk(min(len(score), CONFIDENT, len(batches[0]))).indices
    confident = _usable(coders[1], batches[1].take(best.numpy()))
    beside = pl.concat([confident["image"] + step for step in (-1, 0, 1)])
    near = coders[0].image_codes.filter(pl.col("code").is_in(beside.implode()))
    on_those_images = coded(batches[0]["image"], near) >= 0
    targets = _usable(coders[0], batches[0].select(_USED).filter(on_those_images.to_arrow()))
    if confident.is_empty() or targets.is_empty():
        return Findings(pixels, [])
    targets, confident = coders[0].in_pixels(targets), coders[1].in_pixels(confident)
    iou, target = conventions.nearest(confident, targets)
    conventions.check_fit(confident, targets, float(iou.mean()), readings, options)
    on_target = iou >= 0.5
    ours, theirs = (
        confident["key"].filter(on_target.numpy()),
        targets["key"].gather(target[on_target].numpy()),
    )
    return Findings(pixels, list(zip(ours, theirs, strict=True)))


def _usable(coder: Coder, batch: pa.Table) -> pl.DataFrame:
    rows = coder.place(batch).with_columns(key=pl.Series(batch["label"].cast(pa.string())))
    rows = rows.filter(RULES["not_finite"].passes, pl.col("image") >= 0, pl.col("key").is_not_null())
    return coder.with_image_size(rows.select("image", "key", *"xywh"))


def _in_pixels(coders: tuple[Coder, Coder], spread: list[pl.DataFrame]) -> bool:
    """IoU does not depend on units, so two normalized sides need no image sizes. A mix of units does."""
    images = coders[0].images
    sides = [(coder.reading, rows) for coder, rows in zip(coders, spread, strict=True) if len(rows)]
    normalized = (r.normalized or conventions.looks_normalized(rows, r.layout) for r, rows in sides)
    if sides and not images["width"].count() and all(normalized):
        return False
    unsized = images.filter(pl.col("width").is_null())["id"]
    for reading, _ in sides:
        if reading.normalized and len(unsized):
            raise InputError(
                f"{reading.source} has normalized boxes, but the size of image {some(unsized, 3)} is unknown. "
                "Pass --images with the folder of images, or with a table of id, width and height."
            )
    return True
