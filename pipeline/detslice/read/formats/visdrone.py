"""VisDrone DET: one file per image, with `left,top,width,height,score,category,truncation,occlusion`."""

from typing import Any

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.source import Source

CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van", "truck"),
    *("tricycle", "awning-tricycle", "bus", "motor", "others"),
)
FIELDS = "left, top, width, height, score, category, truncation, occlusion"
_REGION_ID, _OTHERS_ID = "0", "11"
_REGION = "ignored region"


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = source.lines()
    lines.require(rows, lines.COUNT == 8, f"8: {FIELDS}")
    frame = columns(rows, 0, options).with_columns(image=rows["stem"])
    images = conform.images_named_after(source.text_files, str(source))
    return conform.reading(
        "visdrone", frame, str(source), options, "xywh", images=images, lists_every_image=True, **facts(str(source))
    )


def columns(rows: pl.DataFrame, first: int, options: Options) -> pl.DataFrame:
    """The object's fields, which start at word `first`. The toolkit scores no `others`."""
    label, score = lines.whole(lines.word(first + 5)), lines.word(first + 4)
    return rows.select(
        "file",
        "row",
        *lines.box_at(first),
        score=score,
        ignore=(lines.number(score) == 0) | (label == _OTHERS_ID),
        label=label.replace(_REGION_ID, _REGION) if options.side == "targets" else label,
        truncated=lines.number(lines.word(first + 6)) > 0,
        occlusion=lines.word(first + 7),
    )


def facts(source: str) -> dict[str, Any]:
    """The fields of a reading that both of VisDrone's formats have."""
    return {
        "classes": conform.indexed_classes(CLASSES, source, first=1),
        "lists_every_class": True,
        "row_name": "line",
        "every_class": [_REGION],
        "regions_erase": True,
    }
