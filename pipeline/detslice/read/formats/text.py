"""Plain text, one file per image: `class [score] x1 y1 x2 y2`, or the columns that the user lists."""

from dataclasses import replace

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, flat, lines
from detslice.read.formats import csv
from detslice.read.source import Source, is_number


def recognises(source: Source, options: Options) -> bool:
    if source.suffix or not source.text_files:
        return False
    # A folder of empty files is a detector that found nothing.
    return not source.first_lines or source.mostly(lambda w: len(w) >= 5 and all(map(is_number, w[-4:-1])))


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    source.require_flat()
    rows = lines.boxes_in(source.text_files)
    images = conform.images_named_after(source.text_files, str(source))
    if isinstance(options.columns, list):
        frame = csv.by_position(rows, options.columns).with_columns(image_id=rows["stem"])
        reading = flat.from_frame(frame, str(source), options)
        (table,) = reading.batches()
        table = table.set_column(0, "file", conform.key(rows["file"]))
        return replace(reading, format="text", batches=lambda: [table], images=images, row_name="line")

    flagged = lines.word(-1).str.to_lowercase() == "difficult"
    rows = rows.with_columns(difficult=flagged, words=lines.WORDS.list.head(lines.COUNT - flagged))
    numbers = 5 if options.side == "predictions" else 4
    # A class name may hold spaces, so count from the end.
    start = lines.COUNT - numbers
    named = (start == 1) | ((start > 1) & lines.number(lines.word(start - 1)).is_null())
    named &= lines.number(lines.word(start)).is_not_null()
    lines.require(rows, named, "class, score, x1, y1, x2, y2" if numbers == 5 else "class, x1, y1, x2, y2")
    first, last = (rows.select(lines.number(lines.word(at)).is_between(0, 1).all()).item() for at in (start, -1))
    score_last = (
        numbers == 5 and not first and (last or _upright(rows, start) > max(0.9, _upright(rows, start + 1) + 0.2))
    )
    frame = rows.select(
        "file",
        "row",
        "difficult",
        *lines.box_at(start if score_last else lines.COUNT - 4),
        image="stem",
        label=lines.whole(lines.WORDS.list.head(start).list.join(" ")),
        score=lines.word(-1 if score_last else start),
    )
    table = conform.boxes(frame, str(source), options, "xyxy")
    return Reading(
        "text",
        str(source),
        lambda: [table],
        options.layout("xyxy"),
        images=images,
        row_name="line",
        notes=[f"Read the last field of {source} as the score."] if score_last else [],
    )


def _upright(rows: pl.DataFrame, start: pl.Expr) -> float:
    """The share of lines that hold a top left and a bottom right corner from that word on."""
    left, top, right, bottom = (lines.number(lines.word(start + offset)) for offset in range(4))
    return float(rows.select(((right >= left) & (bottom >= top)).mean()).item() or 0)
