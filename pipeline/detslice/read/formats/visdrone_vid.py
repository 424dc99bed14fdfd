"""VisDrone VID and MOT: one file per sequence, with the frame and the track in front of VisDrone's fields."""

from dataclasses import replace

import polars as pl

from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines, video
from detslice.read.formats import visdrone
from detslice.read.source import Source


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = source.lines()
    lines.require(rows, lines.COUNT == 10, f"10: frame, id, {visdrone.FIELDS}")
    frames = video.frames_of(rows, pl.col("stem"), options)
    frame = visdrone.columns(rows, 2, options).with_columns(image=frames["image"])
    sequences = [video.Sequence(stem(path), 1, "{sequence}/{frame}.jpg", digits=7) for path in source.text_files]
    images = video.images(sequences, frames, str(source), options)
    shifted = replace(options, offset=0)
    return conform.reading(
        "visdrone-vid", frame, str(source), shifted, "xywh", images=images, **visdrone.facts(str(source))
    )
