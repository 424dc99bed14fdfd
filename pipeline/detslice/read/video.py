"""The frames of video formats, as images: `SEQUENCE_000123`, in the group `SEQUENCE`."""

from typing import NamedTuple

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.wording import some
from detslice.read import conform, lines

MAX_FRAMES = 5_000_000  # in one sequence: two days at 30 frames a second


class Sequence(NamedTuple):
    name: str
    first: int  # the number of its first frame
    pattern: str  # of its frames' file names
    length: int | None = None
    width: int | None = None
    height: int | None = None
    digits: int = 6  # of the frame's number in its file name


def image_id(sequence: pl.Expr, frame: pl.Expr) -> pl.Expr:
    return pl.format("{}_{}", sequence, frame.cast(pl.String).str.zfill(6))


def frames_of(rows: pl.DataFrame, sequence: pl.Expr, options: Options) -> pl.DataFrame:
    """`group`, `frame` and `image` of each line, whose first word is the frame."""
    frame = lines.whole(lines.word(0)).cast(pl.Int64, strict=False)
    lines.require(rows, frame.is_between(0, MAX_FRAMES), f"a frame number first, from 0 to {MAX_FRAMES:,}")
    frames = rows.select(group=sequence, frame=frame)
    if isinstance(options.offset, int):
        shift = pl.lit(options.offset)
    else:
        sequences = frames["group"].unique()
        strange = options.offset.keys() - set(sequences)
        if strange:
            raise InputError(f"An offset is for {some(strange)}, but the sequences are {some(sequences.sort())}.")
        shift = pl.col("group").replace_strict(options.offset, default=0)
    return frames.with_columns(pl.col("frame") + shift).with_columns(image=image_id(pl.col("group"), pl.col("frame")))


def images(sequences: list[Sequence], frames: pl.DataFrame, source: str, options: Options) -> pa.Table:
    """For labels, every frame up to the sequence's stated length, or else to its last box."""
    if options.side == "predictions":
        return conform.images(frames.select(id="image", video="group").unique(maintain_order=True), source)
    last = dict(frames.group_by("group").agg(pl.max("frame")).rows())
    parts = [pl.DataFrame(schema={"id": pl.String})]
    for name, first, pattern, length, width, height, digits in sequences:
        if (length or 0) > MAX_FRAMES:
            raise InputError(f"{source}: the sequence {name} declares more than {MAX_FRAMES:,} frames.")
        frame = pl.int_range(first, first + length if length else last.get(name, first - 1) + 1)
        before, _, after = pattern.replace("{sequence}", name).rpartition("{frame}")
        file_name = pl.concat_str(pl.lit(before), frame.cast(pl.String).str.zfill(digits), pl.lit(after))
        parts.append(
            pl.select(
                id=image_id(pl.lit(name), frame), file_name=file_name, video=pl.lit(name), width=width, height=height
            )
        )
    return conform.images(pl.concat(parts, how="diagonal_relaxed"), source)
