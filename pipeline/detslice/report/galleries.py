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
    """Those that are drawn alike share one pass over the per-object tables. `paired` adds the baseline's boxes."""

    def drawn_as(selection: Selection) -> tuple[float | None, bool]:
        return selection.iou, subject.for_selection(selection) is not subject

    image_ids: dict[tuple[float | None, bool], set[str]] = defaultdict(set)
    for selection, rows, _ in chosen:
        image_ids[drawn_as(selection)].update(rows["image_id"])
    albums = {
        (iou, is_moved): Album(subject.as_compared if is_moved else subject, wanted, iou, paired=paired)
        for (iou, is_moved), wanted in image_ids.items()
    }
    made = []
    for selection, rows, total in chosen:
        album = albums[drawn_as(selection)]
        pictures = [album.picture(case) for case in cases(album.evaluation, selection, rows)]
        made.append(Gallery(selection, pictures, total))
    return made
