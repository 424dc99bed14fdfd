"""Pascal VOC results: one file per class, such as comp4_det_test_dog.txt, with `image score x1 y1 x2 y2`."""

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.source import Source

PREFIX = r"(?i)^(?:comp\d.*?_)?det_[^_]+_"


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = source.lines()
    lines.require(rows, lines.COUNT == 6, "6: image, score, xmin, ymin, xmax, ymax")
    frame = rows.select(
        "file",
        "row",
        *lines.box_at(2),
        image=lines.word(0),
        score=lines.word(1),
        label=pl.col("stem").str.replace(PREFIX, ""),
    )
    return conform.reading(
        "voc-results", frame, str(source), options, "xyxy-1based", row_name="line", labels_are="either"
    )
