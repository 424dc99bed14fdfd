"""Draw a case: targets dashed, predictions solid, blue where they are right and orange or pink where not."""

import io
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl
from PIL import Image, ImageDraw, ImageFont

from detslice.model.wording import printable
from detslice.query.cases import FALSE, Case
from detslice.query.evaluation import Evaluation
from detslice.query.misses import operating_score
from detslice.read.image_files import ImageFolder

RIGHT, MISSED, WRONG, IGNORED, BLANK = "#56b4e9", "#ffb000", "#ff6fb5", "#c8c8c8", "#4a4f57"
CROP, WHOLE = 256, 1280  # the longer side, in pixels
CONTEXT = 2.4  # a crop's side over its box's
MOST_BOXES = 150

Row = Mapping[str, Any]
Box = tuple[float, float, float, float]  # x, y, w, h
Point = tuple[float, float]


class Corners(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


class _Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: str


class Painter:
    """One evaluation's boxes on the images of some cases."""

    def __init__(self, evaluation: Evaluation, cases: Iterable[Case], folder: ImageFolder | None) -> None:
        wanted = pl.Series([case.image_id for case in cases], dtype=pl.String).implode()
        images = evaluation.catalog.images.filter(pl.col("id").is_in(wanted))
        self._images = {row["id"]: row for row in images.to_dicts()}
        self._pixels = evaluation.catalog.facts.pixels
        kept = (pl.col("score") >= operating_score(evaluation)).fill_null(False)

        def on_those_images(table: str) -> pl.DataFrame:
            return evaluation.scan(table).filter(pl.col("image_id").is_in(wanted)).with_columns(kept=kept).collect()

        self._targets = on_those_images("targets")
        self._predictions = on_those_images("predictions")
        self._load = lru_cache(maxsize=2)(partial(self._picture, folder))
        self.blanks = 0  # pictures drawn without an image file

    def _picture(self, folder: ImageFolder | None, image_id: str) -> Image.Image | None:
        return folder.load(self._images[image_id]) if folder and image_id in self._images else None

    def as_own(self, case: Case) -> Case:
        """Another evaluation's case. Its numbers mean nothing here, so its target is looked up by its box."""
        same_box = self._targets.filter(image_id=case.image_id, **dict(zip("xywh", case.box, strict=True)))["target"]
        target = same_box[0] if case.target is not None and len(same_box) else None
        return case._replace(target=target, prediction=None)

    def jpeg(self, case: Case, *, whole: bool = False) -> bytes:
        """A crop around the case, or its whole image."""
        targets = self._targets.filter(image_id=case.image_id)
        predictions = self._predictions.filter(image_id=case.image_id)
        picture = self._load(case.image_id)
        if picture is None:
            self.blanks += 1
        width, height = self._extent(case, picture, targets)
        # How much longer a unit is down than across. It is not 1 where the boxes are normalized.
        aspect = 1.0 if self._pixels or picture is None else picture.height / picture.width
        extent = Corners(0.0, 0.0, width, height)
        view = extent if whole else _around(case.box, width, height, aspect)
        canvas = _cut(picture, view, extent, _canvas_size(view, aspect, WHOLE if whole else CROP))
        pen = _Pen(canvas, view, names_outcomes=not case.doubts_the_labels)
        _draw_boxes(pen, case, targets, predictions, name_errors=whole and not case.doubts_the_labels)
        buffer = io.BytesIO()
        canvas.save(buffer, "JPEG", quality=82, subsampling=0)
        return buffer.getvalue()

    def _extent(self, case: Case, picture: Image.Image | None, targets: pl.DataFrame) -> tuple[float, float]:
        """The image's size in the boxes' units."""
        about = self._images.get(case.image_id, {})
        if not self._pixels:
            return 1.0, 1.0
        if about.get("width"):
            return about["width"], about["height"]
        if picture:
            return picture.size
        boxes = [case.box, *targets.select(*"xywh").rows()]
        right = max(x + w for x, _, w, _ in boxes)
        bottom = max(y + h for _, y, _, h in boxes)
        return max(1.0, 1.1 * right), max(1.0, 1.1 * bottom)


def _around(box: Box, width: float, height: float, aspect: float) -> Corners:
    """A square on the box, moved into the image where it fits."""
    x, y, w, h = box
    longest = max(w, h * aspect)
    with_context = min(CONTEXT * longest, max(width, height * aspect))
    side = max(with_context, 1.1 * longest, width / 16)
    left = _start(x + w / 2, side, width)
    top = _start(y + h / 2, side / aspect, height)
    return Corners(left, top, left + side, top + side / aspect)


def _start(centre: float, length: float, limit: float) -> float:
    """Where a crop of that length starts along one axis of an image, which runs from 0 to `limit`."""
    centred = centre - length / 2
    if not 0 <= centre <= limit:
        return centred
    if length > limit:
        return (limit - length) / 2
    return min(max(centred, 0), limit - length)


def _canvas_size(view: Corners, aspect: float, longer_side: int) -> tuple[int, int]:
    width, height = view.width, view.height * aspect
    longest = max(width, height)
    return max(1, round(width * longer_side / longest)), max(1, round(height * longer_side / longest))


def _cut(picture: Image.Image | None, view: Corners, extent: Corners, size: tuple[int, int]) -> Image.Image:
    """A canvas that shows `view`, blank where that lies outside the picture's `extent`."""
    canvas = Image.new("RGB", size, BLANK)
    seen = Corners(max(view.left, 0), max(view.top, 0), min(view.right, extent.right), min(view.bottom, extent.bottom))
    left, top, right, bottom = (round(edge) for edge in _project(seen, view, size))
    if picture and right > left and bottom > top:
        source = _project(seen, extent, picture.size)
        canvas.paste(picture.resize((right - left, bottom - top), Image.Resampling.BICUBIC, source), (left, top))
    return canvas


def _project(corners: Corners, view: Corners, size: tuple[int, int]) -> Corners:
    """From the boxes' units to the pixels of a picture of that size, which shows `view`."""
    width, height = size
    return Corners(
        (corners.left - view.left) / view.width * width,
        (corners.top - view.top) / view.height * height,
        (corners.right - view.left) / view.width * width,
        (corners.bottom - view.top) / view.height * height,
    )


class _Pen:
    def __init__(self, canvas: Image.Image, view: Corners, *, names_outcomes: bool) -> None:
        self.view, self._names_outcomes = view, names_outcomes
        self._size = canvas.size
        self._draw = ImageDraw.Draw(canvas)
        self._font = ImageFont.load_default(13 if max(canvas.size) <= CROP else 16)
        self._line_height = self._font.getbbox("Ag")[3] + 3
        self._labels: list[_Label] = []

    def target(self, row: Row, *, bold: bool, named: bool) -> None:
        colour = _target_colour(row)
        left, top, right, bottom = self._corners(row)
        for start, end in pairwise([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]):
            self._dashes(start, end, colour, 3 if bold else 1)
        if named:
            outcome = "low score" if row["outcome"] == "found" and not row["kept"] else row["outcome"]
            name = row["class_name"][:24]
            text = f"{name}: {outcome}" if self._names_outcomes else f"label: {name}"
            self._labels.append(_Label(text, left, top - self._line_height - 1, colour))

    def prediction(self, row: Row, *, bold: bool, named: bool) -> None:
        colour = {"correct": RIGHT, "ignored": IGNORED}.get(row["outcome"], WRONG)
        corners = self._corners(row)
        self._draw.rectangle(corners, outline=colour, width=2 if bold else 1)
        if named:
            name = f"{row['class_name'][:16]} {row['score']:.2f}"
            text = f"{name}: {row['outcome']}" if self._names_outcomes else f"model: {name}"
            self._labels.append(_Label(text, corners.left, corners.bottom + 2, colour))

    def write_labels(self) -> None:
        """Call this last, so that no box crosses a label."""
        width, height = self._size
        for label in self._labels:
            text = printable(" ".join(label.text.split()))
            length = self._draw.textlength(text, self._font) + 6
            x = max(0, min(label.x, width - length))
            y = max(0, min(label.y, height - self._line_height))
            self._draw.rectangle((x, y, x + length, y + self._line_height), fill=label.colour)
            self._draw.text((x + 3, y), text, "black", self._font)

    def _dashes(self, start: Point, end: Point, colour: str, width: int) -> None:
        (x, y), (end_x, end_y) = start, end
        across, down = end_x - x, end_y - y
        steps = 2 * math.ceil(max(abs(across), abs(down)) / 12) + 1  # odd, so that both ends have a dash
        for step in range(0, steps, 2):
            dash = [(x + across * n / steps, y + down * n / steps) for n in (step, step + 1)]
            self._draw.line(dash, colour, width)

    def _corners(self, row: Row) -> Corners:
        """Kept near the canvas, however far outside it the box reaches."""
        box = Corners(row["x"], row["y"], row["x"] + row["w"], row["y"] + row["h"])
        width, height = self._size
        edges = zip(_project(box, self.view, self._size), (width, height, width, height), strict=True)
        return Corners(*(min(max(edge, -5), limit + 5) for edge, limit in edges))


def _target_colour(row: Row) -> str:
    if row["outcome"] == "ignored":
        return IGNORED
    return RIGHT if row["kept"] else MISSED


def _draw_boxes(pen: _Pen, case: Case, targets: pl.DataFrame, predictions: pl.DataFrame, *, name_errors: bool) -> None:
    """The boxes in view, and over them the case's own, bold and named."""
    is_own_target = pl.col("target").eq_missing(case.target)
    of_own_target = targets.filter(is_own_target)["prediction"].first()
    own_prediction = of_own_target if case.prediction is None else case.prediction
    is_own_prediction = pl.col("prediction").eq_missing(own_prediction)
    x, y, w, h = map(pl.col, "xywh")
    visible = (x < pen.view.right) & (y < pen.view.bottom) & (x + w > pen.view.left) & (y + h > pen.view.top)

    def shown(rows: pl.DataFrame, *conditions: pl.Expr) -> list[dict[str, Any]]:
        return rows.filter(visible, *conditions).head(MOST_BOXES).to_dicts()

    for row in shown(targets, ~is_own_target):
        pen.target(row, bold=False, named=name_errors and row["outcome"] == "missed")
    for row in shown(predictions, ~is_own_prediction, pl.col("kept")):
        pen.prediction(row, bold=False, named=name_errors and row["outcome"] in FALSE)
    for row in shown(targets, is_own_target):
        pen.target(row, bold=True, named=True)
    # A near miss below the operating score is not what happened to a target, so it is not drawn as its cause.
    is_telling = pl.col("kept") | (pl.col("outcome") == "correct") | pl.lit(case.prediction is not None)
    for row in shown(predictions, is_own_prediction, is_telling):
        pen.prediction(row, bold=True, named=True)
    if case.target is None and own_prediction not in predictions["prediction"]:
        # The case is another evaluation's prediction, so only mark its place.
        pen.target(dict(zip("xywh", case.box, strict=True)) | {"outcome": "ignored"}, bold=False, named=False)
    pen.write_labels()
