"""The report's pictures: the worst cases of each regression and finding, and likely label mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.query import cases
from detslice.query.evaluation import Evaluation
from detslice.read.image_files import ImageFolder
from detslice.report import findings, words
from detslice.report.drawing import Painter

MOST_SLICES, MOST_POCKETS, PER_SLICE, MOST_MISTAKES = 8, 4, 6, 12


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
    mistakes: pl.DataFrame,
    folder: ImageFolder | None,
) -> tuple[list[Gallery], int]:
    """The galleries, and how many of their pictures have no image file behind the boxes."""
    found = [*_of_regressions(evaluation, baseline, comparisons, lost), *_of_weak_slices(evaluation)]
    everything = dict.fromkeys(SLICE_KEY, ALL)
    if not found:
        misses = cases.missed(evaluation, everything, PER_SLICE)
        found.append(Gallery("misses", "The largest misses", "", everything, misses))
    found += _of_false_pockets(evaluation)
    shown = cases.of_mistakes(mistakes.head(MOST_MISTAKES))
    about = "Sure predictions that contradict the labels."
    if len(mistakes) > len(shown):
        about += f" These are the first {len(shown)} of {len(mistakes):,} in the table label_mistakes."
    found.append(Gallery("mistakes", "Likely label mistakes", about, {}, shown))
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
    for finding in findings.weak_slices(evaluation, MOST_SLICES):
        yield Gallery(
            anchor=f"weak-{finding.row['rank']}",
            title=f"Weak: {finding.name}",
            about=f"{finding.claim} ({finding.cost}). These are its largest misses.",
            key=dict(finding.row),
            cases=cases.missed(evaluation, finding.row, PER_SLICE),
        )


def _of_false_pockets(evaluation: Evaluation) -> Iterator[Gallery]:
    for finding in findings.false_pockets(evaluation, MOST_POCKETS):
        yield Gallery(
            anchor=f"false-{finding.row['rank']}",
            title=f"False positives: {finding.name}",
            about=f"{finding.claim} ({finding.cost}). These are its surest false positives.",
            key=dict(finding.row),
            cases=cases.confident_false_positives(evaluation, finding.row, PER_SLICE),
        )


def _paint(
    found: list[Gallery], evaluation: Evaluation, baseline: Evaluation | None, folder: ImageFolder | None
) -> int:
    """Fill in each gallery's pictures. Returns how many have no image file."""
    ours = Painter(evaluation, (case for gallery in found for case in gallery.cases), folder)
    paired = [case for gallery in found if gallery.paired for case in gallery.cases]
    theirs = Painter(baseline, paired, folder) if baseline and paired else None
    for gallery in found:
        for case in gallery.cases:
            before = theirs.jpeg(theirs.as_own(case)) if theirs and gallery.paired else None
            gallery.pictures.append(Picture(case, ours.jpeg(case), before))
    return ours.blanks
