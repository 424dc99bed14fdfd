"""What is measured of an image's pixels, and how it is remembered from one evaluation to the next."""

from typing import Protocol

import polars as pl

from detslice.model.wording import count

MEASURES = ("brightness", "contrast", "sharpness")
OF_OBJECT = "object_"  # before a measure's name, for that of a target's own box
PIXEL_COLUMNS = (*MEASURES, *(OF_OBJECT + name for name in MEASURES))
READ, MISSING, BROKEN = "read", "missing", "broken"  # what became of an image's file
IS_WHOLE_IMAGE = pl.col("target").is_null()  # of a row of the table `pixels`

# A region is a box in one version of one file. The box is in shares of the image if `in_shares`, or else in pixels.
REGION = pl.Schema(
    {"path": pl.String(), "version": pl.String(), **dict.fromkeys("xywh", pl.Float64()), "in_shares": pl.Boolean()}
)
MEASURED = pl.Schema({**dict.fromkeys(MEASURES, pl.Float64()), "image_hash": pl.Int64()})
MEASURED_REGIONS = pl.Schema({**REGION, **MEASURED})


class PixelMemory(Protocol):
    """The regions that have been measured in an image folder. Losing it only costs time."""

    def recall(self, folder: str) -> pl.DataFrame: ...

    def keep(self, folder: str, regions: pl.DataFrame) -> None: ...


class ProcessMemory:
    """The last folder's, for as long as the process lives."""

    _last: dict[str, pl.DataFrame] = {}

    def recall(self, folder: str) -> pl.DataFrame:
        return ProcessMemory._last.get(folder, MEASURED_REGIONS.to_frame())

    def keep(self, folder: str, regions: pl.DataFrame) -> None:
        ProcessMemory._last = {folder: regions}


def pixel_notes(pixels: pl.LazyFrame) -> list[str]:
    """On the images that the table `pixels` could not measure."""
    files = pixels.filter(IS_WHOLE_IMAGE).select("file", name=pl.coalesce("file_name", "image_id")).collect()
    missing, broken = (files.filter(file=state)["name"] for state in (MISSING, BROKEN))
    if len(missing) and len(missing) == len(files):
        return ["No image of the labels is in the image folder, so no pixels were measured. Check `image_folder`."]
    return [
        f"Of {count(len(files), 'image')}, {len(names):,} {trouble} (the first is {names[0]!r:.100}), so "
        "their pixels were not measured. The table `pixels` lists them."
        for names, trouble in ((missing, "had no file"), (broken, "could not be decoded"))
        if len(names)
    ]
