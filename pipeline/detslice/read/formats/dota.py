"""DOTA: one file per image with `x1 y1 ... x4 y4 class difficult`, or results in one `Task1_CLASS.txt` per class.

Predictions may also come in the labels' layout, with the score in place of `difficult`.
"""

import re

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.shapes import ORIENTED
from detslice.read import conform, lines, outlines
from detslice.read.lines import COUNT, NUMBERS, WORDS
from detslice.read.records import BOX
from detslice.read.source import Source, is_number

FOLDER = "labelTxt"
_OF_RESULTS = r"(?i)^task1_"
_HEADER = r"(?i)^(imagesource|gsd|acquisition)\b"


def is_dota(source: Source, options: Options) -> bool:
    home = _home(source)
    if _are_results(home, options):
        return True
    boxes = [words for words in home.first_lines if not re.match(_HEADER, words[0])]
    fitting = sum(len(words) > 8 and all(map(is_number, words[:8])) and not is_number(words[8]) for words in boxes)
    return bool(boxes) and 2 * fitting >= len(boxes)


def _home(source: Source) -> Source:
    return Source(source.path / FOLDER) if not source.suffix and (source.path / FOLDER).is_dir() else source


def _are_results(source: Source, options: Options) -> bool:
    found = source.text_files
    return options.side == "predictions" and bool(found) and all(re.match(_OF_RESULTS, path.name) for path in found)


def files(source: Source, options: Options) -> list[Location]:
    return _home(source).text_files


def read(source: Source, options: Options) -> Reading:
    home = _home(source)
    are_results = _are_results(home, options)
    frame = _results(home.lines()) if are_results else _per_image(home.lines(), options)
    return conform.reading(
        "dota",
        frame.drop("corners").with_columns(*outlines.of_one_ring(frame["corners"]), **dict.fromkeys(BOX)),
        str(source),
        options,
        "xyxy",
        images=None if are_results else conform.images_named_after(home.text_files, str(source)),
        lists_every_image=options.side == "targets",  # an image without objects has a file with only its header
        row_name="line",
        labels_are="names",
        protocol="dota",
        shapes=[ORIENTED],
        shape=ORIENTED,
    )


def _results(rows: pl.DataFrame) -> pl.DataFrame:
    lines.require(rows, COUNT == 10, "10: image, score, and x and y of four corners")
    label = pl.col("stem").str.replace(_OF_RESULTS, "")
    return rows.select(
        "file", "row", image=lines.word(0), score=lines.word(1), label=label, corners=NUMBERS.list.tail(8)
    )


def _per_image(rows: pl.DataFrame, options: Options) -> pl.DataFrame:
    rows = rows.filter(~lines.word(0).str.contains(_HEADER))
    is_scored = options.side == "predictions"
    has_last = (COUNT > 9) & lines.number(lines.word(-1)).is_not_null()
    expected = f"x and y of four corners, the class, and {'the score' if is_scored else 'perhaps `difficult`'}"
    lines.require(rows, has_last if is_scored else COUNT > 8, expected)
    last = pl.when(has_last).then(lines.number(lines.word(-1)))
    if not is_scored:
        lines.require(rows, last.fill_null(0) % 1 == 0, f"{expected}. Only predictions have a score")
    return rows.select(
        "file",
        "row",
        last.alias("score") if is_scored else (last != 0).alias("difficult"),  # tiling marks cut objects with 2
        image="stem",
        label=WORDS.list.slice(8, COUNT - 8 - has_last).list.join(" "),
        corners=NUMBERS.list.head(8),
    )
