"""Refuse a whole file in the wrong convention: it would be scored without complaint, and wrongly.

Every check needs evidence that a right file cannot give, however poor its model. None runs on a
side whose layout the user has stated.
"""

from collections.abc import Iterator

import polars as pl
import torch

from detslice.model.errors import InputError
from detslice.model.reading import Options, Reading
from detslice.ops import tensors
from detslice.ops.boxes import Boxes
from detslice.ops.pairs import overlapping
from detslice.ops.segments import extreme

X, Y, W, H, WIDTH, HEIGHT = map(pl.col, ("x", "y", "w", "h", "width", "height"))
MIN_BOXES = 8  # fewer can match another reading by chance
_LAYOUTS = {"xywh": "a corner and a size", "xyxy": "two corners", "cxcywh": "a centre and a size"}


def _as_written(layout: str) -> list[pl.Expr]:
    """The file's four numbers, from the xywh that `layout` made of them."""
    if layout.startswith("xyxy"):
        return [X, Y, X + W, Y + H]
    return [X + W / 2, Y + H / 2, W, H] if layout.startswith("cxcywh") else [X, Y, W, H]


def _reread(rows: pl.DataFrame, layout: str, other: str) -> pl.DataFrame:
    a, b, c, d = _as_written(layout)
    if other == "xyxy":
        c, d = c - a, d - b
    elif other == "cxcywh":
        a, b = a - c / 2, b - d / 2
    return rows.with_columns(x=a, y=b, w=c, h=d)


def _wrong_layout(reading: Reading, options: Options, other: str, evidence: str) -> InputError:
    layout, unit = reading.layout.partition("-")[0], "normalized" * reading.normalized
    flag = options.flag("boxes")
    return InputError(
        f"{reading.source}: the boxes look like {_LAYOUTS[other]} ({other}), but were read as "
        f"{_LAYOUTS[layout]} ({layout}). {evidence} Pass {flag} {other}{'-' * bool(unit)}{unit}, "
        f"or {flag} {reading.layout} if they are right."
    )


def looks_normalized(rows: pl.DataFrame, layout: str) -> bool:
    numbers = pl.concat([rows.select(number=part) for part in _as_written(layout)])["number"]
    return bool(len(rows) and (numbers.abs() <= 1.05).all() and (numbers != numbers.round()).any())


def check_units(rows: pl.DataFrame, other_side: pl.DataFrame, reading: Reading, options: Options) -> None:
    """`rows` and `other_side` are samples in the files' own units, with their images' width and height."""
    if options.boxes or rows.is_empty():
        return
    flag = options.flag("boxes")
    if reading.normalized:
        if rows.select((pl.max_horizontal(_as_written(reading.layout)) > 2).mean()).item() > 0.5:
            raise InputError(
                f"{reading.source}: the boxes are in pixels, but this format is normalized to 0..1. "
                f"Pass {flag} xywh, xyxy or cxcywh."
            )
    elif looks_normalized(rows, reading.layout) and (
        (rows["width"] > 16).any() or other_side.select(((X + W) > 16).any()).item()
    ):
        raise InputError(
            f"{reading.source}: every coordinate is within 0..1, so the boxes look normalized, but pixels "
            f"are expected. Pass {flag} xywh-normalized, xyxy-normalized or cxcywh-normalized."
        )


def check_layout(rows: pl.DataFrame, reading: Reading, options: Options) -> None:
    """Corners for sizes and the reverse, as far as one file shows it."""
    if options.boxes or rows.is_empty():
        return
    if reading.layout.startswith("xyxy"):
        inverted = rows.select(((W < 0) | (H < 0)).sum()).item()
        if inverted >= max(MIN_BOXES, 0.3 * len(rows)):
            raise _wrong_layout(reading, options, "xywh", f"{inverted / len(rows):.0%} end before they start.")
    elif reading.layout in ("xywh", "xywh-1based") and rows.select(((W >= X) & (H >= Y)).all()).item():
        outside = rows.select(((X + W > 1.05 * WIDTH) | (Y + H > 1.05 * HEIGHT)).sum()).item()
        fit = rows.select(((W <= 1.05 * WIDTH) & (H <= 1.05 * HEIGHT)).all()).item()
        if fit and outside >= max(3, 0.2 * len(rows)):
            evidence = f"As sizes, {outside / len(rows):.0%} leave the image; as corners, none does."
            raise _wrong_layout(reading, options, "xyxy", evidence)
        # Real widths that come this close to the left edge would sometimes fall below it.
        if rows.select(pl.struct(X, Y, W, H).filter((W < 1.5 * X) & (H < 1.5 * Y)).n_unique()).item() >= 30:
            evidence = "No box's third and fourth numbers are below its first and second."
            raise _wrong_layout(reading, options, "xyxy", evidence)


def check_split(targets: torch.Tensor, predictions: torch.Tensor, labels: Reading, detections: Reading) -> None:
    """Refuse predictions that are plentiful on some images and absent on most others. Both count per image."""
    counts = predictions[targets > 0]
    empty = int((counts == 0).sum())
    if max(100, 0.45 * len(counts)) <= empty < len(counts) and counts[counts > 0].median() >= 5:
        raise InputError(
            f"{detections.source} has nothing for {empty:,} of the {len(counts):,} images that have targets in "
            f"{labels.source}, and many boxes for each of the rest. Is it for one split? Name that split's images "
            "with --images. If the model really found nothing there, pass --set sparse_predictions=true."
        )


def nearest(predictions: pl.DataFrame, targets: pl.DataFrame) -> tuple[torch.Tensor, torch.Tensor]:
    """Each prediction's best IoU with a target of any class, and that target (-1 for none)."""
    best = torch.zeros(len(predictions), dtype=torch.float64)
    target = torch.full((len(predictions),), -1)
    for a, b, iou in overlapping(_boxes(predictions), _boxes(targets), 0.1):
        best = torch.maximum(best, extreme(a, len(best), iou, "amax", 0))
        top = iou == best[a]
        target.scatter_reduce_(0, a[top], b[top], "amax")
    return best, target


def _boxes(rows: pl.DataFrame) -> Boxes:
    return tensors.boxes(rows.with_columns(pl.col("w", "h").clip(lower_bound=0), label="image"))


def check_fit(
    confident: pl.DataFrame,
    targets: pl.DataFrame,
    fit: float,
    readings: tuple[Reading, Reading],
    options: tuple[Options, Options],
) -> None:
    """Refuse if another reading puts the confident predictions on the targets, and this one does not.

    `fit` is their mean best IoU as read. Both frames are in the same units.
    """
    if fit >= 0.6 or confident.select(pl.struct(X, Y, W, H).n_unique()).item() < MIN_BOXES:
        return
    best, refusal = max(0.5, 1.5 * fit), None
    for side in (0, 1):
        layout = readings[side].layout
        for other in () if options[side].boxes else _LAYOUTS.keys() - {layout.partition("-")[0]}:
            both = [targets, confident]
            both[side] = _reread(both[side], layout, other)
            if (better := float(nearest(both[1], both[0])[0].mean())) > best:
                evidence = f"Confident predictions' mean IoU would be {better:.2f}, not {fit:.2f}."
                best, refusal = better, _wrong_layout(readings[side], options[side], other, evidence)
    for name, rescaled in () if options[1].boxes else _rescalings(confident, targets):
        if (better := float(nearest(rescaled.drop_nulls(["x", "y"]), targets)[0].mean())) > best:
            best = better
            refusal = InputError(
                f"{readings[1].source}: the predictions look as if they are for resized images ({name}). Scaled "
                f"back, the confident ones' mean IoU would be {better:.2f}, not {fit:.2f}. Write them in the "
                f"original images' pixels, or pass {options[1].flag('boxes')} {readings[1].layout} if they are."
            )
    for step in () if options[1].offset else (-1, 1):
        if (
            better := float(
                nearest(confident.with_columns(pl.col("image") + step).filter(pl.col("image") >= 0), targets)[0].mean()
            )
        ) > best:
            best = better
            refusal = InputError(
                f"{readings[1].source}: the images seem to be numbered from another start than the labels'. One image "
                f"over, the confident predictions' mean IoU would be {better:.2f}, not {fit:.2f}. "
                f"Pass --set prediction_offset={step}."
            )
    if refusal:
        raise refusal


def _rescalings(confident: pl.DataFrame, targets: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    def scaled(sx: pl.Expr | float, sy: pl.Expr | float, dx: pl.Expr, dy: pl.Expr) -> pl.DataFrame:
        return confident.with_columns(x=X * sx - dx, y=Y * sy - dy, w=W * sx, h=H * sy)

    none = pl.lit(0)
    centre = ((X + W / 2).median(), (Y + H / 2).median())
    ours, theirs = confident.select(x=centre[0], y=centre[1]), targets.select(x=centre[0], y=centre[1])
    if len(targets) and min(ours.row(0)) > 0 and min(theirs.row(0)) > 0:
        sx, sy = (theirs[axis].item() / ours[axis].item() for axis in "xy")
        for step in range(-6, 7):  # the medians are only near the true factors
            fx, fy = sx * 1.03**step, sy * 1.03**step
            yield f"by about {1 / fx:.2f}", scaled(fx, fx, none, none)
            yield f"by about {1 / fx:.2f} x {1 / fy:.2f}", scaled(fx, fy, none, none)
    if confident["width"].has_nulls():
        return
    reach = confident.select(pl.max_horizontal(X + W, Y + H).max()).item()
    for side in (
        224,
        256,
        300,
        320,
        384,
        416,
        448,
        512,
        608,
        640,
        768,
        800,
        896,
        960,
        1024,
        1280,
        1333,
        1536,
    ):
        if 0.9 * reach <= side <= 2 * reach:
            longest = pl.max_horizontal(WIDTH, HEIGHT)
            yield f"stretched to {side} x {side}", scaled(WIDTH / side, HEIGHT / side, none, none)
            yield f"longest side {side}", scaled(longest / side, longest / side, none, none)
            padding = ((longest - WIDTH) / 2, (longest - HEIGHT) / 2)
            yield f"letterboxed to {side} x {side}", scaled(longest / side, longest / side, *padding)
