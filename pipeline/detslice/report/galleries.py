"""The report's pictures: the worst cases of each regressed or weak slice, and likely label mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from detslice.model.paths import Location
from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.query import cases
from detslice.query.evaluation import Evaluation
from detslice.report import words
from detslice.report.drawing import Painter

MOST_SLICES, PER_SLICE, MOST_MISTAKES = 8, 6, 12


class Picture(NamedTuple):
    case: cases.Case
    candidate: bytes  # JPEG
    baseline: bytes | None


@dataclass
class Gallery:
    anchor: str
    title: str
    about: str
    key: dict[str, Any]
    cases: list[cases.Case]
    paired: bool = False
    pictures: list[Picture] = field(default_factory=list)


def galleries(
    evaluation: Evaluation,
    baseline: Evaluation | None,
    comparisons: pl.DataFrame,
    lost: pl.DataFrame,
    folder: Location | None,
) -> tuple[list[Gallery], int]:
    """The galleries, and how many of their pictures have no image file behind the boxes."""
    found = [*_of_regressions(evaluation, baseline, comparisons, lost), *_of_weak_slices(evaluation)]
    everything = dict.fromkeys(SLICE_KEY, ALL)
    if not found:
        misses = cases.missed(evaluation, everything, PER_SLICE)
        found.append(Gallery("misses", "The largest misses", "", everything, misses))
    about = "Confident predictions with no target near them. Where the model is right, a label is missing."
    mistakes = cases.label_mistakes(evaluation, everything, MOST_MISTAKES)
    found.append(Gallery("mistakes", "Likely label mistakes", about, {}, mistakes))
    blanks = _paint(found, evaluation, baseline, folder)
    return found, blanks


def _of_regressions(
    evaluation: Evaluation, baseline: Evaluation | None, comparisons: pl.DataFrame, lost: pl.DataFrame
) -> Iterator[Gallery]:
    for lead in words.findings(comparisons, "regressed")[:MOST_SLICES]:
        yield Gallery(
            anchor=f"worse-{lead['finding']}",
            title=f"Worse: {slice_name(lead)}",
            about=f"{words.sentence(words.change(lead))} ({words.evidence(lead)}).",
            key=lead,
            cases=cases.of_regression(evaluation, baseline, lead, lost, PER_SLICE),
            paired=baseline is not None,
        )


def _of_weak_slices(evaluation: Evaluation) -> Iterator[Gallery]:
    for row in evaluation.weak_slices.head(MOST_SLICES).iter_rows(named=True):
        yield Gallery(
            anchor=f"weak-{row['rank']}",
            title=f"Weak: {slice_name(row)}",
            about=f"{words.sentence(words.weakness(row))}. These are its largest misses.",
            key=row,
            cases=cases.missed(evaluation, row, PER_SLICE),
        )


def _paint(found: list[Gallery], evaluation: Evaluation, baseline: Evaluation | None, folder: Location | None) -> int:
    """Fill in each gallery's pictures. Returns how many have no image file."""
    ours = Painter(evaluation, (case for gallery in found for case in gallery.cases), folder)
    paired = [case for gallery in found if gallery.paired for case in gallery.cases]
    theirs = Painter(baseline, paired, folder) if baseline and paired else None
    for gallery in found:
        for case in gallery.cases:
            before = theirs.jpeg(theirs.as_own(case)) if theirs and gallery.paired else None
            gallery.pictures.append(Picture(case, ours.jpeg(case), before))
    return ours.blanks
