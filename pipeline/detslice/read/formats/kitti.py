"""KITTI object labels and results: a folder with one text file per image."""

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.source import Source

EVERY_CLASS = ["DontCare"]
LOOKALIKES = {"Car": ["Van"], "Pedestrian": ["Person_sitting"]}
FIELDS = 15  # results add the score


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    frame = columns(source.lines(), 0, options).with_columns(image="stem").drop("stem")
    return conform.reading(
        "kitti",
        frame,
        str(source),
        options,
        "xyxy",
        images=conform.images_named_after(source.text_files, str(source)),
        lists_every_image=True,
        row_name="line",
        protocol="kitti",
        every_class=EVERY_CLASS,
        lookalikes=LOOKALIKES,
    )


def columns(rows: pl.DataFrame, first: int, options: Options) -> pl.DataFrame:
    """The object's fields, which start at word `first`."""
    count = first + FIELDS
    if options.side == "predictions":
        lines.require(rows, lines.COUNT.eq(count + 1), f"{count + 1}, the last being the score")
    else:
        lines.require(rows, lines.COUNT.is_in([count, count + 1]), str(count))
    lines.require(rows, lines.number(lines.word(first + 1)).is_not_null(), "a class without spaces, then numbers")
    return rows.select(
        "file",
        "stem",
        "row",
        *lines.box_at(first + 4),
        label=lines.word(first),
        truncation=lines.word(first + 1),
        occlusion=lines.word(first + 2),
        score=lines.word(count),
    )
