"""A gallery: some of a selection's objects, as pictures."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from detslice.model.selection import Selection
from detslice.query import objects
from detslice.query.cases import cases
from detslice.query.subject import Subject
from detslice.report.pictures import Album, Picture


class Chosen(NamedTuple):
    selection: Selection
    rows: pl.DataFrame
    total: int  # of the whole selection


class Gallery(NamedTuple):
    selection: Selection
    pictures: list[Picture]
    total: int


def worst(subject: Subject, selection: Selection, most: int) -> Chosen:
    """The first objects in the selection's order, one per image."""
    return Chosen(selection, *objects.few(subject, selection, most))


def gallery(subject: Subject, chosen: Chosen, *, paired: bool = False) -> Gallery:
    return galleries(subject, [chosen], paired=paired)[0]


def galleries(subject: Subject, chosen: Sequence[Chosen], *, paired: bool) -> list[Gallery]:
    """Those at one IoU threshold share one pass over the per-object tables. `paired` adds the baseline's boxes."""
    image_ids: dict[float | None, set[str]] = defaultdict(set)
    for selection, rows, _ in chosen:
        image_ids[selection.iou].update(rows["image_id"])
    albums = {iou: Album(subject, wanted, iou, paired=paired) for iou, wanted in image_ids.items()}
    made = []
    for selection, rows, total in chosen:
        album = albums[selection.iou]
        pictures = [album.picture(case) for case in cases(album.evaluation, selection, rows)]
        made.append(Gallery(selection, pictures, total))
    return made
