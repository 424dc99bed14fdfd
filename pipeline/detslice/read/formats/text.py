"""Plain text, one file per image: `class [score] x1 y1 x2 y2`, or the columns that the user lists."""

from dataclasses import replace

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, flat, lines, names
from detslice.read.guess import columns, fields
from detslice.read.records import BOX
from detslice.read.source import Source

_VOC_PROTOCOLS = ("voc07", "voc12")


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = source.lines()
    images = conform.images_named_after(source.text_files, str(source))
    if isinstance(options.columns, list):
        frame = by_position(rows, options.columns).with_columns(image_id=rows["stem"])
        reading = from_fields(frame, str(source), options, "text", is_plain_text=True)
        (table,) = reading.batches()
        table = table.set_column(0, "file", conform.key(rows["file"]))
        return replace(reading, batches=lambda: [table], images=images, row_name="line")

    flagged = lines.word(-1).str.to_lowercase() == "difficult"
    rows = rows.with_columns(difficult=flagged, words=lines.WORDS.list.head(lines.COUNT - flagged))
    is_scored = options.side == "predictions"
    # A class name may hold spaces, so count from the end.
    start = lines.COUNT - 4 - is_scored
    named = (start == 1) | ((start > 1) & lines.number(lines.word(start - 1)).is_null())
    named &= lines.number(lines.word(start)).is_not_null()
    lines.require(rows, named, "class, score, x1, y1, x2, y2" if is_scored else "class, x1, y1, x2, y2")
    score_is_last = is_scored and fields.score_follows_corners(rows, start)
    written = lines.WORDS.list.head(start).list.join(" ")
    # Among classes such as 0.5, a class 1.0 is a name too.
    has_fractions = rows.select((lines.number(written) % 1 > 0).any()).item()
    frame = rows.select(
        "file",
        "row",
        "difficult",
        *lines.box_at(start if score_is_last else lines.COUNT - 4),
        image="stem",
        label=written if has_fractions else lines.whole(written),
        score=lines.word(-1 if score_is_last else start),
    )
    options, notes = _under_the_protocol(frame[BOX[2]], str(source), options)
    if score_is_last:
        notes.append(f"Read the last field of {source} as the score.")
    return conform.reading(
        "text", frame, str(source), options, "xyxy", images=images, row_name="line", labels_are="either", notes=notes
    )


def by_position(rows: pl.DataFrame, listed: list[str]) -> pl.DataFrame:
    """Lines as named columns. `_` skips a field. A line with nothing but its image says that it has no boxes."""
    starts_with_image = names.find(listed[:1], *names.BOX_FIELDS["image"]) is not None
    is_only_image = (lines.COUNT == 1) & starts_with_image
    lines.require(rows, lines.COUNT.eq(len(listed)) | is_only_image, f"{len(listed)}: {', '.join(listed)}")
    return rows.select("row", **{name: lines.word(position) for position, name in enumerate(listed) if name != "_"})


def from_fields(frame: pl.DataFrame, source: str, options: Options, name: str, *, is_plain_text: bool) -> Reading:
    """A reading of what `by_position` gave."""
    notes: list[str] = []
    box = columns.four_box_columns(frame.columns)
    if is_plain_text and box and box[1] == "xyxy":
        options, notes = _under_the_protocol(frame[box[0][2]], source, options)
    reading = flat.from_frame(frame, source, options, name)
    return replace(reading, notes=reading.notes + notes)


def _under_the_protocol(right_edges: pl.Series, source: str, options: Options) -> tuple[Options, list[str]]:
    """VOC's devkit takes corners for the first and the last pixel, counted from 1, as its XML does."""
    if options.boxes or options.protocol not in _VOC_PROTOCOLS:
        return options, []
    if not (conform.as_number(right_edges) > 1.5).any():  # shares of the image
        return options, []
    note = (
        f"The corners in {source} count pixels inclusively, as in VOC's devkit. "
        f"If they do not, use {options.advice('boxes', 'xyxy')}."
    )
    return replace(options, boxes="xyxy-1based"), [note]
