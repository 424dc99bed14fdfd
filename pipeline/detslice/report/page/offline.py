"""The answers that the report holds. For any other question, the page names the command that answers it."""

import base64
import gzip
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import polars as pl

from detslice.model.selection import Selection, of_slice
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.query.subject import Subject
from detslice.report import crops, galleries
from detslice.report.galleries import Gallery
from detslice.report.page import classes, slices
from detslice.report.page.answers import as_json
from detslice.report.page.objects import STRIP, gallery_answer
from detslice.report.pictures import Picture

# These keep the file small enough to mail, and quick to write.
MOST_COUNTS = 300_000  # rows of `slices`
MOST_DETAILED = 1500  # slices
MOST_FOR_CURVES = 2_000_000  # predictions
MOST_CELLS, MOST_CONFUSIONS, PER_CELL, MISTAKES = 24, 6, 3, 12

Answered = list[tuple[dict[str, str], Any]]  # each question's parameters, with its answer


class Offline(NamedTuple):
    packed: dict[str, str]  # by the kind of question: its `Answered` as JSON, gzipped and in base64
    objects: Answered  # apart, since JPEGs do not shrink
    ious: list[float]  # those at which it has counts
    scores: list[float]
    galleries: list[Gallery]  # starting with those of the findings
    blanks: int  # pictures that have no image file


def offline_answers(subject: Subject, of_findings: list[Selection]) -> Offline:
    ious, scores = _thresholds_that_fit(subject)
    keys = _detailed(subject, of_findings)
    asked = [{name: value for name, value in zip(SLICE_KEY, key, strict=True) if value != ALL} for key in keys]
    answers: dict[str, Answered] = {
        "slices": [({}, slices.slice_list(subject))],
        "counts": list(_counts(subject, ious, scores)),
        "details": list(zip(asked, slices.details(subject, keys), strict=True)),
        "confusions": [({}, classes.confusions(subject))],
        "calibration": [({}, classes.calibration(subject))],
    }
    if sum(subject.catalog.facts.predictions) <= MOST_FOR_CURVES:
        curves = slices.curves(subject, keys, subject.catalog.settings.primary_iou)
        answers["curve"] = list(zip(asked, curves, strict=True))
    shown = galleries.galleries(subject, list(_chosen(subject, of_findings)), paired=True)
    objects, blanks = _with_crops(subject, shown)
    packed = {question: _pack(answered) for question, answered in answers.items()}
    return Offline(packed, objects, ious, scores, shown, blanks)


def _pack(answered: Answered) -> str:
    return base64.b64encode(gzip.compress(as_json(answered), 4, mtime=0)).decode()


def _thresholds_that_fit(subject: Subject) -> tuple[list[float], list[float]]:
    """Every score at the primary IoU comes before any other IoU. The operating score is always there."""
    settings, grid = subject.catalog.settings, subject.catalog.score_thresholds
    room = MOST_COUNTS // max(len(subject.evaluation.slice_ap), 1)
    scores = grid[:: -(-len(grid) // room)] if room > 1 else []
    by_use = sorted(settings.ious, key=lambda iou: (iou != settings.primary_iou, iou not in (0.5, 0.75), iou))
    return sorted(by_use[: max(room // (len(scores) + 1), 1)]), scores


def _counts(subject: Subject, ious: list[float], scores: list[float]) -> Iterator[tuple[dict[str, str], Any]]:
    for (iou, score), answer in slices.counts(subject, ious, [None, *scores]).items():
        at_iou = {} if iou == subject.catalog.settings.primary_iou else {"iou": str(iou)}
        yield at_iou | ({} if score is None else {"score": str(score)}), answer


def _detailed(subject: Subject, of_findings: list[Selection]) -> list[slices.Key]:
    """The findings' slices, and then those with the most targets."""
    largest = subject.evaluation.slice_ap.sort("targets", descending=True, maintain_order=True).head(MOST_DETAILED)
    keys = [*(tuple(selection.key.values()) for selection in of_findings), *largest.select(SLICE_KEY).rows()]
    return list(dict.fromkeys(keys))


def _chosen(subject: Subject, of_findings: list[Selection]) -> Iterator[galleries.Chosen]:
    if not subject.candidate.has_objects:
        return
    sizes = {selection: MISTAKES if selection.outcome == "mistakes" else STRIP for selection in of_findings}
    if subject.image_folder:  # boxes on blank frames are not worth the time
        sizes |= {selection: PER_CELL for selection in _of_cells(subject) if selection not in sizes}
    for selection, most in sizes.items():
        yield galleries.worst(subject, selection, most)


def _of_cells(subject: Subject) -> Iterable[Selection]:
    """The misses of the cells that have the most, all false positives, and the commonest confusions."""
    evaluation = subject.evaluation
    cells = evaluation.scan("slices").filter("deployed", iou_threshold=subject.catalog.settings.primary_iou)
    with_most = cells.filter(pl.col("fn") > 0, attribute=ALL).sort("fn", descending=True, maintain_order=True)
    yield from (of_slice(row, "missed") for row in with_most.head(MOST_CELLS).collect().iter_rows(named=True))
    yield Selection(outcome="false")
    for row in evaluation.confusions.filter(pl.col("confident") > 0).head(MOST_CONFUSIONS).iter_rows(named=True):
        yield Selection(outcome="false", class_name=row["predicted_as"], labelled=row["class_name"])


def _with_crops(subject: Subject, shown: list[Gallery]) -> tuple[Answered, int]:
    """Each picture gets `pixels`: a data URL, or None. Also how many have no image file."""
    folder = subject.image_folder

    def pixels(picture: Picture) -> str | None:
        part = crops.covered(picture.view, picture.extent)
        crop = crops.cut(folder, picture.image, part, crops.CROP_SIDE) if folder and part else None
        return crops.data_url(crops.jpeg(crop)) if crop else None

    answered = [(gallery.selection.parameters(), gallery_answer(subject, gallery)) for gallery in shown]
    described = [picture for _, answer in answered for picture in answer["pictures"]]
    with ThreadPoolExecutor(4) as threads:  # Pillow decodes without the interpreter's lock
        cut = threads.map(pixels, [picture for gallery in shown for picture in gallery.pictures])
        for picture, data in zip(described, cut, strict=True):
            picture["pixels"] = data
    return answered, sum(picture["pixels"] is None and picture["part"] is not None for picture in described)
