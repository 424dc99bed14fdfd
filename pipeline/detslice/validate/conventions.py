"""Refuse a whole file in the wrong convention: it would be scored without complaint, and wrongly.

Every check needs evidence that a right file cannot give, however poor its model. A layout that the user has stated
is refused only if the file's own numbers rule it out. If it merely fits the other side badly, it is suspected.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl
import torch

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import Options, Reading
from detslice.ops import tensors
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import overlapping
from detslice.ops.segments import extreme
from detslice.read.guess.layouts import MEANINGS, either, misfits

X, Y, W, H, WIDTH, HEIGHT = map(pl.col, ("x", "y", "w", "h", "width", "height"))
MIN_BOXES = 8  # fewer can match another reading by chance
# The sides that detectors commonly resize their input to.
_INPUT_SIDES = (224, 256, 300, 320, 384, 416, 448, 512, 608, 640, 768, 800, 896, 960, 1024, 1280, 1333, 1536)


class Sample(NamedTuple):
    """Some rows of one side, with their images' width and height, and how they were read."""

    rows: pl.DataFrame
    reading: Reading
    options: Options


class _Alternative(NamedTuple):
    """Another way to read the files: the fit that it gives, and the message that would recommend it."""

    fit: float
    message: str
    refuses: bool  # or else it is only a suspicion


def _as_written(layout: str) -> list[pl.Expr]:
    """The file's four numbers, from the xywh that `layout` made of them."""
    if layout.startswith("xyxy"):
        return [X, Y, X + W, Y + H]
    if layout.startswith("cxcywh"):
        return [X + W / 2, Y + H / 2, W, H]
    return [X, Y, W, H]


def _reread(sample: Sample, other: str) -> pl.DataFrame:
    """The rows as they would be if the file's four numbers were in the `other` layout."""
    x, y, w, h = _as_written(sample.reading.layout)
    if other == "xyxy":
        w, h = w - x, h - y
    elif other == "cxcywh":
        x, y = x - w / 2, y - h / 2
    return sample.rows.with_columns(x=x, y=y, w=w, h=h)


def _plain_layout(reading: Reading) -> str:
    """'xywh' for 'xywh-normalized'."""
    return reading.layout.partition("-")[0]


def _wrong_layout(sample: Sample, other: str, evidence: str, *, ruled_out: bool = False) -> str:
    reading, options = sample.reading, sample.options
    layout = _plain_layout(reading)
    suggested = options.advice("boxes", f"{other}-normalized" if reading.normalized else other)
    otherwise = (
        "" if ruled_out or options.boxes else f", or {options.advice('boxes', reading.layout)} if they are right"
    )
    return (
        f"{reading.source}: the boxes look like {MEANINGS[other]} ({other}), but were read as "
        f"{MEANINGS[layout]} ({layout}). {evidence} Use {suggested}{otherwise}."
    )


def _refuse_layout(sample: Sample, other: str, evidence: str, *, ruled_out: bool) -> None:
    if ruled_out or not sample.options.boxes:
        raise InputError(_wrong_layout(sample, other, evidence, ruled_out=ruled_out))


def looks_normalized(sample: Sample) -> bool:
    """All numbers are within about 0..1, and not all are whole."""
    numbers = pl.concat([sample.rows.select(number=part) for part in _as_written(sample.reading.layout)])["number"]
    return bool(len(numbers) and (numbers.abs() <= 1.05).all() and (numbers != numbers.round()).any())


def check_units(sample: Sample, other_side: Sample) -> None:
    """Pixels for normalized boxes and the reverse. Both samples are in their files' own units."""
    rows, reading, _ = sample
    if rows.is_empty():
        return
    if reading.normalized:
        share_too_large = rows.select((pl.max_horizontal(_as_written(reading.layout)) > 2).mean()).item()
        if share_too_large > 0.5:
            raise InputError(
                f"{reading.source}: the boxes are in pixels, but {reading.layout} means shares of the image, from 0 "
                f"to 1. {_in_other_units(sample, '')}"
            )
    elif looks_normalized(sample):
        images_are_larger = (rows["width"] > 16).any() or other_side.rows.select(((X + W) > 16).any()).item()
        if images_are_larger:
            raise InputError(
                f"{reading.source}: every coordinate is within 0..1, so the boxes look normalized, but "
                f"{reading.layout} means pixels. {_in_other_units(sample, '-normalized')}"
            )


def _by_likelihood(sample: Sample, *, normalized: bool) -> list[str]:
    """The three layouts, by how few boxes each would turn inside out or push off the image."""
    shares = misfits(sample.rows, _as_written(sample.reading.layout), normalized=normalized)
    own = _plain_layout(sample.reading)
    # Sizes are seldom above their corners for every box, so among equals corners come first.
    has_many = len(sample.rows) >= MIN_BOXES
    return sorted(shares, key=lambda name: (round(shares[name], 2), not (has_many and name == "xyxy"), name != own))


def _in_other_units(sample: Sample, ending: str) -> str:
    return either([name + ending for name in _by_likelihood(sample, normalized=bool(ending))], sample.options)


def check_layout(sample: Sample) -> None:
    """Corners for sizes and the reverse, as far as one file shows it."""
    if sample.rows.is_empty():
        return
    if sample.reading.layout.startswith("xyxy"):
        _check_corners(sample)
    elif sample.reading.layout in ("xywh", "xywh-1based"):
        _check_sizes(sample)


def _check_corners(sample: Sample) -> None:
    rows = sample.rows
    inverted = rows.select(((W < 0) | (H < 0)).sum()).item()
    if inverted >= max(MIN_BOXES, 0.3 * len(rows)):
        share = inverted / len(rows)
        other = next(name for name in _by_likelihood(sample, normalized=sample.reading.normalized) if name != "xyxy")
        _refuse_layout(sample, other, f"{share:.0%} end before they start.", ruled_out=share >= 0.5)


def _check_sizes(sample: Sample) -> None:
    rows = sample.rows
    could_be_corners = rows.select(((W >= X) & (H >= Y)).all()).item()
    if not could_be_corners:
        return
    outside = rows.select(((X + W > 1.05 * WIDTH) | (Y + H > 1.05 * HEIGHT)).sum()).item()
    inside_as_corners = rows.select(((W <= 1.05 * WIDTH) & (H <= 1.05 * HEIGHT)).all()).item()
    if inside_as_corners and outside >= max(3, 0.2 * len(rows)):
        evidence = f"As sizes, {outside / len(rows):.0%} leave the image; as corners, none does."
        _refuse_layout(sample, "xyxy", evidence, ruled_out=outside >= max(MIN_BOXES, 0.4 * len(rows)))
    # Real widths that come this close to the left edge would sometimes fall below it.
    close_calls = rows.select(pl.struct(X, Y, W, H).filter((W < 1.5 * X) & (H < 1.5 * Y)).n_unique()).item()
    if close_calls >= 30:
        evidence = "No box's third and fourth numbers are below its first and second."
        _refuse_layout(sample, "xyxy", evidence, ruled_out=False)


def nearest(predictions: pl.DataFrame, targets: pl.DataFrame) -> tuple[torch.Tensor, torch.Tensor]:
    """Each prediction's best IoU with a target of any class, and that target (-1 for none)."""
    best = torch.zeros(len(predictions), dtype=torch.float64)
    target = torch.full((len(predictions),), -1)
    for of_prediction, of_target, iou in overlapping(_boxes(predictions), _boxes(targets), 0.1):
        best = torch.maximum(best, extreme(of_prediction, len(best), iou, "amax", 0))
        is_best = iou == best[of_prediction]
        target.scatter_reduce_(0, of_prediction[is_best], of_target[is_best], "amax")
    return best, target


def _boxes(rows: pl.DataFrame) -> Boxes:
    return tensors.boxes(rows.with_columns(pl.col("w", "h").clip(lower_bound=0), label="image"))


def check_fit(confident: Sample, targets: Sample, fit: float, *, numbered: bool) -> list[str]:
    """Refuse or suspect the files if another reading puts the confident predictions on the targets, and this does not.

    `fit` is their mean best IoU as read. Both samples are in the same units. `numbered` says whether adding 1 to the
    number of a prediction's image leads to the next image.
    """
    if fit >= 0.6 or confident.rows.select(pl.struct(X, Y, W, H).n_unique()).item() < MIN_BOXES:
        return []
    alternatives = [
        *_other_layouts(confident, targets, fit),
        *_other_scales(confident, targets, fit),
        *_other_offsets(confident, targets, fit, numbered=numbered),
    ]
    best = max(alternatives, key=lambda alternative: alternative.fit)
    if not best.fit > max(0.5, 1.5 * fit):
        return []
    if best.refuses:
        raise InputError(best.message)
    return [best.message]


def _fit(predictions: pl.DataFrame, targets: pl.DataFrame) -> float:
    iou, _ = nearest(predictions, targets)
    return float(iou.mean().nan_to_num())


def _other_layouts(confident: Sample, targets: Sample, fit: float) -> Iterator[_Alternative]:
    def alternative(sample: Sample, other: str, better: float) -> _Alternative:
        evidence = f"Confident predictions' mean IoU would be {better:.2f}, not {fit:.2f}."
        return _Alternative(better, _wrong_layout(sample, other, evidence), refuses=not sample.options.boxes)

    for other in _layouts_to_try(targets):
        yield alternative(targets, other, _fit(confident.rows, _reread(targets, other)))
    for other in _layouts_to_try(confident):
        yield alternative(confident, other, _fit(_reread(confident, other), targets.rows))


def _layouts_to_try(sample: Sample) -> list[str]:
    return [layout for layout in MEANINGS if layout != _plain_layout(sample.reading)]


def _other_scales(confident: Sample, targets: Sample, fit: float) -> Iterator[_Alternative]:
    rows, reading, options = confident
    otherwise = "" if options.boxes else f", or use {options.advice('boxes', reading.layout)} if they are"
    for name, rescaled in chain(_scaled_by_medians(rows, targets.rows), _scaled_from_input_sides(rows)):
        better = _fit(rescaled.drop_nulls(["x", "y"]), targets.rows)
        message = (
            f"{reading.source}: the predictions look as if they are for resized images ({name}). Scaled "
            f"back, the confident ones' mean IoU would be {better:.2f}, not {fit:.2f}. Write them in the "
            f"original images' pixels{otherwise}."
        )
        yield _Alternative(better, message, refuses=not options.boxes)


def _other_offsets(confident: Sample, targets: Sample, fit: float, *, numbered: bool) -> Iterator[_Alternative]:
    offset = confident.options.offset
    for step in (-1, 1):
        moved = confident.rows.with_columns(pl.col("image") + step).filter(pl.col("image") >= 0)
        better = _fit(moved, targets.rows)
        way_out = "Check the code that names their images."
        if numbered and isinstance(offset, int):
            way_out = f"Use {advice.setting('prediction_offset', offset + step)}."
        message = (
            f"{confident.reading.source}: the images seem to be numbered from another start than the labels'. One "
            f"image over, the confident predictions' mean IoU would be {better:.2f}, not {fit:.2f}. {way_out}"
        )
        yield _Alternative(better, message, refuses=numbered and not offset)


def _scaled(rows: pl.DataFrame, across: pl.Expr | float, down: pl.Expr | float) -> pl.DataFrame:
    return rows.with_columns(x=X * across, y=Y * down, w=W * across, h=H * down)


def _median_centre(rows: pl.DataFrame) -> tuple[float, float]:
    x, y = rows.select(x=(X + W / 2).median(), y=(Y + H / 2).median()).row(0)
    return x, y


def _scaled_by_medians(confident: pl.DataFrame, targets: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The predictions, scaled so that their median centre comes near the targets'. Each comes with a description."""
    if targets.is_empty():
        return
    predicted_x, predicted_y = _median_centre(confident)
    target_x, target_y = _median_centre(targets)
    if min(predicted_x, predicted_y, target_x, target_y) <= 0:
        return
    for step in range(-6, 7):  # the medians are only near the true factors
        across = target_x / predicted_x * 1.03**step
        down = target_y / predicted_y * 1.03**step
        yield f"by about {1 / across:.2f}", _scaled(confident, across, across)
        yield f"by about {1 / across:.2f} x {1 / down:.2f}", _scaled(confident, across, down)


def _scaled_from_input_sides(confident: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The predictions, scaled back from each input size that they could be for. Each comes with a description."""
    if confident["width"].has_nulls():
        return
    reach = confident.select(pl.max_horizontal(X + W, Y + H).max()).item()
    longest = pl.max_horizontal(WIDTH, HEIGHT)
    for side in _INPUT_SIDES:
        if 0.9 * reach <= side <= 2 * reach:
            yield f"stretched to {side} x {side}", _scaled(confident, WIDTH / side, HEIGHT / side)
            in_proportion = _scaled(confident, longest / side, longest / side)
            yield f"longest side {side}", in_proportion
            unpadded = in_proportion.with_columns(x=X - (longest - WIDTH) / 2, y=Y - (longest - HEIGHT) / 2)
            yield f"letterboxed to {side} x {side}", unpadded
