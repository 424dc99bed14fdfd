"""KITTI object labels and results: a folder with one text file per image."""

import polars as pl

from detslice.problems import InputError
from detslice.read import conform, lines
from detslice.read.files import stem
from detslice.read.reading import Options, Reading
from detslice.read.records import BOX
from detslice.read.source import Source

LOOKALIKES = {"Car": ["Van"], "Pedestrian": ["Person_sitting"]}
LABEL_FIELDS = 15  # results add the score


def recognises(source: Source, options: Options) -> bool:
    if not source.first_lines:  # only empty files: a detector that found nothing
        return bool(source.text_files)
    return any(len(words) in (LABEL_FIELDS, LABEL_FIELDS + 1) and words[0][0].isalpha() for words in source.first_lines)


def read(source: Source, options: Options) -> Reading:
    rows = lines.lines_of(source.text_files).with_columns(words=lines.fields(pl.col("text")))
    _check_lengths(rows, options)
    word = [pl.col("words").list.get(index, null_on_oob=True) for index in range(LABEL_FIELDS + 1)]
    frame = rows.select(
        "file",
        "row",
        *(word[4 + index].alias(name) for index, name in enumerate(BOX)),
        image="stem",
        label=word[0],
        truncation=word[1],
        occlusion=word[2],
        score=word[LABEL_FIELDS],
    )
    table = conform.boxes(frame, str(source), options, "xyxy")
    ids = pl.DataFrame({"id": [stem(path) for path in source.text_files]}, schema={"id": pl.String})
    return Reading(
        "kitti",
        str(source),
        lambda: [table],
        options.layout("xyxy"),
        images=conform.images(ids, str(source)),
        lists_every_image=True,
        row_name="line",
        every_class=["DontCare"],
        lookalikes=LOOKALIKES,
    )


def _check_lengths(rows: pl.DataFrame, options: Options) -> None:
    """A short line among whole ones is an invalid row. A file of short lines is the wrong file."""
    longest = rows.select(pl.col("words").list.len().max()).item()
    if options.side == "predictions" and longest == LABEL_FIELDS:
        raise InputError(
            f"{rows['file'][0]} has no score, which is the 16th field of a KITTI result. "
            "Are the targets and predictions swapped?"
        )
