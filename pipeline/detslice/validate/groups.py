"""What a property called `group` is: the video that an image is a frame of, or a kind of image such as `night`."""

import polars as pl

from detslice.model.catalog import FEW_VIDEOS
from detslice.model.reading import PROPERTY
from detslice.model.wording import some
from detslice.read.conform import as_text

_GROUP = PROPERTY + "group"


def with_groups(images: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Many groups are videos, and so are a few whose names are numbered and whose images follow one another."""
    if _GROUP not in images or images["group"].count():
        return images
    groups = as_text(images[_GROUP])
    names = groups.drop_nulls().unique(maintain_order=True)
    in_runs = len(groups.drop_nulls().rle()) == len(names)
    if len(names) >= FEW_VIDEOS or (in_runs and names.str.contains(r"\d").all()):
        return images.with_columns(group=groups).drop(_GROUP)
    notes.append(
        f"Took `group` ({some(names, 3)}) for an attribute. If it names the video that an image is a frame of, "
        "call it `video_id`."
    )
    return images
