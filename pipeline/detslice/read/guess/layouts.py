"""What a box's four numbers are, as far as one file's numbers show it."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.settings import Layout
from detslice.read import conform
from detslice.read.records import BOX

MEANINGS = {"xywh": "a corner and a size", "xyxy": "two corners", "cxcywh": "a centre and a size"}


def misfits(rows: pl.DataFrame, numbers: Sequence[pl.Expr], *, normalized: bool) -> dict[str, float]:
    """For each layout, the share of the boxes that would end before they start, or leave the image.

    `numbers` gives the file's four numbers. Unless they are normalized, `rows` has each image's `width` and `height`.
    """
    a, b, c, d = numbers
    width, height = (pl.lit(1), pl.lit(1)) if normalized else (pl.col("width"), pl.col("height"))
    corners = {
        "xywh": (a, b, a + c, b + d),
        "xyxy": (a, b, c, d),
        "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
    }
    wrong = {}
    for layout, (left, top, right, bottom) in corners.items():
        inverted = (right < left) | (bottom < top)
        leaving = pl.any_horizontal(
            left < -0.02 * width, top < -0.02 * height, right > 1.02 * width, bottom > 1.02 * height
        )
        wrong[layout] = (inverted | leaving).fill_null(False).mean().fill_null(0)
    return dict(rows.select(**wrong).row(0, named=True))


def unrecorded_layout(boxes: pl.DataFrame, source: str, options: Options) -> Layout:
    """The layout of a format that does not say, where the numbers rule out the others.

    `boxes` has BOX, its image's `width` and `height`, and perhaps `area`.
    """
    a, b, c, d = map(pl.col, BOX)
    if boxes.is_empty():
        return "xywh"
    if boxes.select((pl.max_horizontal(a, b, c, d) <= 1.05).all()).item():
        shares = misfits(boxes, [a, b, c, d], normalized=True)
        fitting = [layout for layout, share in shares.items() if share <= 0.02]
        if len(fitting) == 1:
            return cast(Layout, f"{fitting[0]}-normalized")
        raise _undecided([f"{layout}-normalized" for layout in fitting or shares], source, options)

    outside = (a + c > 1.05 * pl.col("width")) | (b + d > 1.05 * pl.col("height"))
    inverted, leaving = boxes.select(inverted=((c < a) | (d < b)).mean(), leaving=outside.mean()).row(0)
    if (inverted or 0) > 0.02:
        return "xywh"
    if (leaving or 0) > 0.1:
        return "xyxy"
    if "area" in boxes:
        area = conform.as_number(boxes["area"])
        sized: tuple[tuple[Layout, pl.Expr], ...] = (("xywh", c * d), ("xyxy", (c - a) * (d - b)))
        by_area = [name for name, box in sized if boxes.select(((box - area).abs() <= 0.02 * area + 1).all()).item()]
        if len(by_area) == 1:
            return by_area[0]
    raise _undecided(["xyxy", "xywh"], source, options)


def _undecided(layouts: list[str], source: str, options: Options) -> InputError:
    return InputError(
        f"{source} does not say how its boxes are laid out, and several ways fit. {either(layouts, options)}"
    )


def either(layouts: list[str], options: Options) -> str:
    ways = (f"{options.advice('boxes', layout)} for {MEANINGS[layout.partition('-')[0]]}" for layout in layouts)
    return f"Use {', or '.join(ways)}."
