"""WIDER FACE's text, in blocks: an image's name, the number of its faces, and a line for each.

The labels are one file. Predictions are usually one file per image, in a folder per event.
"""

from typing import Any

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.formats import wider_subsets
from detslice.read.lines import COUNT
from detslice.read.records import BOX
from detslice.read.source import Source

# What follows a face's box, and the words for its codes.
ATTRIBUTES = {
    "blur": ("clear", "normal", "heavy"),
    "expression": ("typical", "exaggerated"),
    "illumination": ("normal", "extreme"),
    "invalid": ("false", "true"),
    "occlusion": ("none", "partial", "heavy"),
    "pose": ("typical", "atypical"),
}


def text_files(source: Source) -> list[Location]:
    return source.text_files or [path for folder in source.folders for path in files_in(folder, ".txt")]


def files(source: Source, options: Options) -> list[Location]:
    subsets = wider_subsets.files(source) if options.side == "targets" else {}
    return [*text_files(source), *subsets.values()]


def read(source: Source, options: Options) -> Reading:
    rows = lines.words_of(text_files(source))
    # The line before a count is a name, whatever it looks like.
    is_whole = (COUNT == 1) & lines.word(0).str.contains(r"^\d+$")
    is_count = is_whole & ~is_whole.shift(-1).over("file").fill_null(False) | (is_whole & (lines.word(0) == "0"))
    rows = rows.with_columns(is_count=is_count).with_columns(is_name=pl.col("is_count").shift(-1, fill_value=False))
    rows = rows.with_columns(
        block=pl.col("is_name").cum_sum(),
        image=pl.when("is_name").then(lines.WORDS.list.join(" ")).forward_fill(),
        stated=pl.when("is_count").then(lines.word(0).cast(pl.Int64, strict=False)).forward_fill(),
    )
    is_title = (pl.col("is_name").cum_sum().over("file") == 0) & lines.number(lines.word(0)).is_null()
    faces = rows.filter(~pl.col("is_name"), ~pl.col("is_count"), ~is_title)
    is_labels = options.side == "targets"
    expected = ["x", "y", "w", "h", *(ATTRIBUTES if is_labels else ["score"])]
    lines.require(faces, COUNT.eq(len(expected)) & (pl.col("block") > 0), f"{len(expected)}: {', '.join(expected)}")
    faces = faces.filter((pl.col("stated") > 0) | (lines.number(lines.word(2)) > 0))  # zeros stand in for no faces
    _require_whole_blocks(rows.filter("is_count"), faces)

    frame = faces.select("file", "row", "image", *lines.box_at(0), label=pl.lit("face"), score=lines.word(4))
    images = rows.filter("is_name").select(id="image", file_name="image")
    more: dict[str, Any] = {}
    if is_labels:
        # The published labels have a few negative sizes, on faces that no subset counts.
        sizes = (lines.number(pl.col(name)).clip(lower_bound=0) for name in BOX[2:])
        frame = frame.with_columns(sizes).hstack(_attributes(faces))
        if subsets := wider_subsets.files(source):
            frame = frame.with_columns(wider_subsets.difficulties(subsets, faces["image"]))
            more = {"protocol": "wider"}
    described = conform.images(images, str(source))
    return conform.reading(
        "wider", frame, str(source), options, "xywh", images=described, lists_every_image=True, row_name="line", **more
    )


def _attributes(faces: pl.DataFrame) -> pl.DataFrame:
    """The benchmark counts no face that is marked invalid."""
    named = (
        lines.whole(lines.word(4 + position)).replace({str(code): word for code, word in enumerate(words)}).alias(name)
        for position, (name, words) in enumerate(ATTRIBUTES.items())
    )
    return faces.select(named).with_columns(ignored_object=pl.col("invalid") == "true")


def _require_whole_blocks(counts: pl.DataFrame, faces: pl.DataFrame) -> None:
    found = counts.join(faces.group_by("block").len(), on="block", how="left", maintain_order="left").fill_null(0)
    for wrong in found.filter(pl.col("stated") != pl.col("len")).head(1).to_dicts():
        raise InputError(
            f"{wrong['file']}, line {wrong['row']}: {wrong['image']!r:.100} has {wrong['stated']:,} faces, but "
            f"{wrong['len']:,} lines follow. Is the file cut short?"
        )
