"""Parquet and Arrow files with one box a row, or a folder of them. Predictions are streamed."""

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import arrow_files, flat
from detslice.read.source import Source


def recognises(source: Source, options: Options) -> bool:
    return bool(files(source, options))


def files(source: Source, options: Options) -> list[Location]:
    return source.files(*arrow_files.SUFFIXES)


def read(source: Source, options: Options) -> Reading:
    paths = files(source, options) or [source.path]
    if options.side == "targets":  # whole, because what `occluded` means depends on the whole column
        return flat.from_frame(pl.concat(arrow_files.frames(paths), how="diagonal_relaxed"), str(source), options)
    return flat.from_parts(lambda: arrow_files.frames(paths), str(source), options)
