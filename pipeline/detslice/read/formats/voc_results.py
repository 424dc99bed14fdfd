"""Pascal VOC results: one file per class, such as comp4_det_test_dog.txt, with `image score x1 y1 x2 y2`."""

import re

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.source import Source

_PREFIX = r"(?i)^(?:comp\d.*?_)?det_[^_]+_"


def recognises(source: Source, options: Options) -> bool:
    found = source.text_files
    return options.side == "predictions" and bool(found) and all(re.match(_PREFIX, path.name) for path in found)


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = lines.boxes_in(source.text_files)
    lines.require(rows, lines.COUNT == 6, "6: image, score, xmin, ymin, xmax, ymax")
    frame = rows.select(
        "file",
        "row",
        *lines.box_at(2),
        image=lines.word(0),
        score=lines.word(1),
        label=pl.col("stem").str.replace(_PREFIX, ""),
    )
    table = conform.boxes(frame, str(source), options, "xyxy-1based")
    return Reading("voc-results", str(source), lambda: [table], options.layout("xyxy-1based"), row_name="line")
