"""KITTI tracking: one file per sequence, with the frame and track in front of the object's fields."""

from dataclasses import replace

import polars as pl

from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines, video
from detslice.read.formats import kitti
from detslice.read.source import Source, is_number


def recognises(source: Source, options: Options) -> bool:
    return source.mostly(
        lambda words: len(words) - kitti.FIELDS in (2, 3) and is_number(words[0]) and not is_number(words[2])
    )


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = lines.boxes_in(source.text_files)
    frames = video.frames_of(rows, pl.col("stem"), options)
    # Truncation is a level here, not a share, so the object benchmark's difficulties do not apply.
    frame = kitti.columns(rows, 2, options).drop("stem").rename({"truncation": "truncated"})
    table = conform.boxes(frame.with_columns(image=frames["image"]), str(source), replace(options, offset=0), "xyxy")
    sequences = [video.Sequence(stem(path), first=0, pattern="{sequence}/{frame}.png") for path in source.text_files]
    return Reading(
        "kitti-tracking",
        str(source),
        lambda: [table],
        options.layout("xyxy"),
        images=video.images(sequences, frames, str(source), options),
        row_name="line",
        every_class=["DontCare"],
        lookalikes={**kitti.LOOKALIKES, "Pedestrian": ["Person_sitting", "Person"]},
    )
