"""What a picture of a case shows: its boxes, with how each looks on either side of a score threshold.

The page draws this as SVG, and `drawing` as a JPEG. Neither decides anything about a box.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import polars as pl

from detslice.explain.agreement import SAME_OBJECT, iou_with
from detslice.model.catalog import Catalog
from detslice.model.tables import OBJECT_TABLES
from detslice.query.cases import PREDICTION_WORDS, Case, Row, box_of
from detslice.query.evaluation import Evaluation
from detslice.query.levels import at_iou
from detslice.query.misses import operating_score
from detslice.query.objects import without_lists
from detslice.query.subject import Subject
from detslice.read.image_files import ImageFolder
from detslice.report.crops import Corners, around, corners_of
from detslice.report.tracing import Trace, trace

NO_SIZE = (1000, 1000)  # stands in for the size of an image whose boxes are normalized, and which has no file

Tone = Literal["right", "missed", "false", "ignored"]


class Look(NamedTuple):
    tone: Tone
    label: str


class Outline(NamedTuple):
    """The page's `pictures.js` reads these fields in this order."""

    corners: Corners  # in the image's pixels
    is_target: bool
    is_own: bool  # it belongs to the case, and is drawn bold and named
    score: float | None  # of the prediction, or of the one that found the target
    operating: float  # its class's operating score
    kept: Look  # where its score reaches the threshold
    cut: Look | None  # where not. None hides it.
    trace: Callable[[int], Trace] | None  # for a level of detail, unless it is a box. Few are ever drawn.

    def traced(self, detail: int) -> Trace | None:
        """None for a box, and for a shape with nothing to draw, whose box stands in."""
        traced = self.trace(detail) if self.trace else None
        return None if traced is None or traced.is_empty() else traced

    def look(self, threshold: float | None) -> Look | None:
        least = self.operating if threshold is None else threshold
        return self.kept if self.score is not None and self.score >= least else self.cut


class Picture(NamedTuple):
    case: Case
    image: dict[str, Any]  # its row in the catalog
    extent: Corners  # of the image
    view: Corners  # around the case
    outlines: list[Outline]  # the case's own come last
    baseline: list[Outline] | None  # None unless it is paired with a baseline that has this image

    def cropped(self, threshold: float | None, most: int) -> "Picture":
        """With only what is drawn in its view at that threshold, and of that no more than the last so many."""

        def in_view(outlines: list[Outline]) -> list[Outline]:
            drawn = [each for each in outlines if each.look(threshold) and each.corners.overlaps(self.view)]
            return drawn[-most:]

        return self._replace(
            outlines=in_view(self.outlines), baseline=None if self.baseline is None else in_view(self.baseline)
        )


class _Objects(NamedTuple):
    """One evaluation's rows on one image."""

    targets: pl.DataFrame
    predictions: pl.DataFrame
    shapes: pl.DataFrame | None = None


class _OnImages:
    """One evaluation's objects on a few images, read in one pass over each table."""

    def __init__(self, evaluation: Evaluation, image_ids: pl.Series, iou: float | None) -> None:
        evaluation = at_iou(evaluation, iou)
        is_wanted = pl.col("image_id").is_in(image_ids.implode())
        scans = {table: without_lists(evaluation.scan(table).filter(is_wanted)) for table in evaluation.object_tables}
        scans |= {table: scans[table].with_columns(operating=operating_score(evaluation)) for table in OBJECT_TABLES}
        self._tables = dict(zip(scans, pl.collect_all(scans.values()), strict=True))
        self.evaluation = evaluation.with_tables({table: rows.lazy() for table, rows in self._tables.items()})

    @cached_property
    def _by_image(self) -> dict[str, dict[tuple[Any, ...], pl.DataFrame]]:
        return {table: rows.partition_by("image_id", as_dict=True) for table, rows in self._tables.items()}

    def on(self, image_id: str) -> _Objects:
        return _Objects(*(self._by_image[table].get((image_id,), rows.clear()) for table, rows in self._tables.items()))


class Album:
    """The pictures of any cases on some images."""

    def __init__(self, subject: Subject, image_ids: Iterable[str], iou: float | None, *, paired: bool) -> None:
        wanted = pl.Series(list(image_ids), dtype=pl.String)
        images = subject.catalog.images.filter(pl.col("id").is_in(wanted.implode()))
        self._images = {row["id"]: row for row in images.select("id", "file_name", "width", "height").to_dicts()}
        self._subject = subject
        self._candidate = _OnImages(subject.evaluation, wanted, iou)
        self._baseline, self._shared, self._their_target = None, set[str](), dict[int, int | None]()
        if paired and subject.baseline_objects is not None:
            self._baseline = _OnImages(subject.baseline_objects, wanted, iou)
            self._shared = set(wanted.to_frame("image_id").filter(subject.pairing.has_image).to_series())
            numbers = self.evaluation.targets.select("target", theirs=subject.pairing.baseline_target)
            self._their_target = dict(numbers.rows())

    @property
    def evaluation(self) -> Evaluation:
        """The candidate, with the objects on these images alone."""
        return self._candidate.evaluation

    def picture(self, case: Case) -> Picture:
        image, catalog = self._images[case.image_id], self._subject.catalog
        ours = self._candidate.on(case.image_id)
        size = image_size(image, self._subject.image_folder)
        if catalog.facts.pixels:
            scale = (1.0, 1.0)
            size = size or _size_that_holds([case.box, *ours.targets.select(*"xywh").rows()])
        else:
            size = scale = size or NO_SIZE
        extent = Corners(0, 0, *size)
        baseline = None
        if self._baseline and case.image_id in self._shared:
            theirs = self._baseline.on(case.image_id)
            baseline = _outlines(_counterpart(case, ours, theirs, self._their_target), theirs, catalog, scale)
        outlines = _outlines(case, ours, catalog, scale)
        return Picture(case, image, extent, around(corners_of(case.box).scaled(scale), extent), outlines, baseline)


def image_size(image: Row, folder: ImageFolder | None) -> tuple[float, float] | None:
    """As the labels state it, or else as its file has it."""
    if image["width"] and image["height"]:
        return image["width"], image["height"]
    return folder.size(image) if folder else None


def _size_that_holds(boxes: list[tuple[float, ...]]) -> tuple[float, float]:
    right = max(x + w for x, _, w, _ in boxes)
    bottom = max(y + h for _, y, _, h in boxes)
    return max(1.0, 1.1 * right), max(1.0, 1.1 * bottom)


def _counterpart(case: Case, ours: _Objects, theirs: _Objects, their_target: dict[int, int | None]) -> Case:
    """The case with the baseline's numbers: of the same target, and of its like prediction there."""
    target, prediction = None if case.target is None else their_target.get(case.target), None
    if case.prediction is not None:
        own = ours.predictions.filter(prediction=case.prediction).select("class_name", *"xywh")
        alike = theirs.predictions.join(own, on="class_name", suffix="_own").filter(iou_with("_own") >= SAME_OBJECT)
        prediction = next(iter(alike.sort(-pl.col("score"), "prediction")["prediction"]), None)
    return case._replace(target=target, prediction=prediction)


class _Placer:
    """Puts one image's rows on its picture."""

    def __init__(self, objects: _Objects, catalog: Catalog, scale: tuple[float, float]) -> None:
        self.catalog, self._scale = catalog, scale
        rows = [] if objects.shapes is None else objects.shapes.drop("polygons").to_dicts()
        self._shapes = {(row["target"], row["prediction"]): row for row in rows}

    def corners(self, row: Row) -> Corners:
        return corners_of(box_of(row)).scaled(self._scale)

    def trace(self, target: int | None, prediction: int | None) -> Callable[[int], Trace] | None:
        shape = self._shapes.get((target, prediction))
        return None if shape is None else partial(trace, shape, self.catalog.facts, self._scale)


def _outlines(case: Case, objects: _Objects, catalog: Catalog, scale: tuple[float, float]) -> list[Outline]:
    placer = _Placer(objects, catalog, scale)
    targets = objects.targets.to_dicts()
    of_own_target = next((row["prediction"] for row in targets if row["target"] == case.target), None)
    own_prediction = of_own_target if case.prediction is None else case.prediction
    outlines = []
    for row in objects.predictions.sort("score", "prediction").iter_rows(named=True):
        is_own = row["prediction"] == own_prediction
        # A near miss under the threshold is not what happened to a target, so it is not drawn as its cause.
        is_telling = is_own and (case.prediction is not None or row["outcome"] == "correct")
        outlines.append(_of_prediction(row, case, placer, is_own=is_own, is_telling=is_telling))
    outlines += [_of_target(row, case, placer) for row in targets]
    return sorted(outlines, key=lambda outline: outline.is_own)


def _of_target(row: Row, case: Case, placer: _Placer) -> Outline:
    def look(tone: Tone, outcome: str) -> Look:
        name = row["class_name"]
        return Look(tone, f"label: {name}" if case.doubts_the_labels else f"{name}: {outcome}")

    if row["outcome"] == "ignored":
        kept = cut = look("ignored", "ignored")
    else:
        kept, cut = look("right", "found"), look("missed", "missed")
    is_own, traced = row["target"] == case.target, placer.trace(row["target"], None)
    return Outline(placer.corners(row), True, is_own, row["score"], row["operating"], kept, cut, traced)


def _of_prediction(row: Row, case: Case, placer: _Placer, *, is_own: bool, is_telling: bool) -> Outline:
    def look(tone: Tone, outcome: str) -> Look:
        name = f"{row['class_name']} {row['score']:.2f}"
        return Look(tone, f"model: {name}" if case.doubts_the_labels else f"{name}: {outcome}")

    tones: dict[str, Tone] = {"correct": "right", "ignored": "ignored"}
    kept = look(tones.get(row["outcome"], "false"), placer.catalog.words.fitted(PREDICTION_WORDS[row["outcome"]]))
    cut = None
    if is_telling:
        cut = look("ignored", "score too low") if row["outcome"] == "correct" else kept
    traced = placer.trace(None, row["prediction"])
    return Outline(placer.corners(row), False, is_own, row["score"], row["operating"], kept, cut, traced)
