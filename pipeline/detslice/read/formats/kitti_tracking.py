"""KITTI tracking: one file per sequence, with the frame and track in front of the object's fields."""

from dataclasses import replace

import polars as pl

from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform, video
from detslice.read.formats import kitti
from detslice.read.source import Source


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = source.lines()
    frames = video.frames_of(rows, pl.col("stem"), options)
    # Truncation is a level here, not a share, so the object benchmark's difficulties do not apply.
    frame = kitti.columns(rows, 2, options).drop("stem").rename({"truncation": "truncated"})
    sequences = [video.Sequence(stem(path), first=0, pattern="{sequence}/{frame}.png") for path in source.text_files]
    return conform.reading(
        "kitti-tracking",
        frame.with_columns(image=frames["image"]),
        str(source),
        replace(options, offset=0),
        "xyxy",
        images=video.images(sequences, frames, str(source), options),
        row_name="line",
        every_class=kitti.EVERY_CLASS,
        lookalikes={**kitti.LOOKALIKES, "Pedestrian": ["Person_sitting", "Person"]},
    )
