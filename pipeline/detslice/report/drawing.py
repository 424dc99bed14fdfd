"""Draw a case: targets dashed, predictions solid, blue where they are right and orange or pink where not."""

import io
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import polars as pl
from PIL import Image, ImageDraw, ImageFont

from detslice.model.paths import Location
from detslice.model.wording import printable
from detslice.query.cases import FALSE, Case, operating_score
from detslice.query.evaluation import Evaluation
from detslice.report import image_files

RIGHT, MISSED, WRONG, IGNORED, BLANK = "#56b4e9", "#ffb000", "#ff6fb5", "#c8c8c8", "#4a4f57"
CROP, WHOLE = 256, 1280  # the longer side, in pixels
CONTEXT = 2.4  # a crop's side over its box's
MOST_BOXES = 150

Row = Mapping[str, Any]
Corners = tuple[float, float, float, float]


class Painter:
    """One evaluation's boxes on the images of some cases."""

    def __init__(self, evaluation: Evaluation, cases: Iterable[Case], folder: Location | None) -> None:
        wanted = pl.Series([case.image_id for case in cases], dtype=pl.String).implode()
        self._images = {
            row["id"]: row for row in evaluation.catalog.images.filter(pl.col("id").is_in(wanted)).to_dicts()
        }
        self._pixels = evaluation.catalog.facts.pixels
        kept = (pl.col("score") >= operating_score(evaluation)).fill_null(False)
        self._targets, self._predictions = (
            evaluation.scan(table).filter(pl.col("image_id").is_in(wanted)).with_columns(kept=kept).collect()
            for table in ("targets", "predictions")
        )
        self._load = lru_cache(maxsize=2)(partial(self._picture, folder))
        self.blanks = 0  # pictures drawn without an image file

    def _picture(self, folder: Location | None, image_id: str) -> Image.Image | None:
        return image_files.load(folder, self._images[image_id]) if image_id in self._images else None

    def jpeg(self, case: Case, *, whole: bool = False) -> bytes:
        targets, predictions = (rows.filter(image_id=case.image_id) for rows in (self._targets, self._predictions))
        picture = self._load(case.image_id)
        self.blanks += picture is None
        width, height = self._extent(case, picture, targets)
        aspect = 1.0 if self._pixels or picture is None else picture.height / picture.width
        view = (0.0, 0.0, width, height) if whole else _around(case.box, width, height, aspect)
        w, h = view[2] - view[0], (view[3] - view[1]) * aspect
        size = tuple(max(1, round(side * (WHOLE if whole else CROP) / max(w, h))) for side in (w, h))
        canvas = _cut(picture, view, (width, height), (size[0], size[1]))
        pen = _Pen(canvas, view)

        # Its own prediction is shown whatever its score.
        own = targets.filter(pl.col("target").eq_missing(case.target))
        focus = case.prediction if case.target is None else own["prediction"].first()
        visible = (
            (pl.col("x") < view[2])
            & (pl.col("y") < view[3])
            & (pl.col("x") + pl.col("w") > view[0])
            & (pl.col("y") + pl.col("h") > view[1])
        )
        chosen = [pl.col("target").eq_missing(case.target), pl.col("prediction").eq_missing(focus)]
        for is_focus in (False, True):
            for row in targets.filter(visible, chosen[0] == is_focus).head(MOST_BOXES).iter_rows(named=True):
                pen.target(row, bold=is_focus, named=is_focus or (whole and row["outcome"] == "missed"))
            shown = predictions.filter(visible, chosen[1] == is_focus, pl.col("kept") | is_focus)
            for row in shown.head(MOST_BOXES).iter_rows(named=True):
                pen.prediction(row, bold=is_focus, named=is_focus or (whole and row["outcome"] in FALSE))
        if case.target is None and focus not in predictions["prediction"]:
            pen.target(dict(zip("xywh", case.box, strict=True)) | {"outcome": "ignored"}, bold=False, named=False)
        for label in pen.labels:
            pen.label(*label)
        canvas.save(buffer := io.BytesIO(), "JPEG", quality=82, subsampling=0)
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
        return max(1.0, *(1.1 * (x + w) for x, _, w, _ in boxes)), max(1.0, *(1.1 * (y + h) for _, y, _, h in boxes))


def _around(box: Corners, width: float, height: float, aspect: float) -> Corners:
    """A square on the box, moved into the image where it fits."""
    x, y, w, h = box
    longest = max(w, h * aspect)
    side = max(min(CONTEXT * longest, max(width, height * aspect)), 1.1 * longest, width / 16)

    def start(centre: float, length: float, limit: float) -> float:
        inside = min(max(centre - length / 2, 0), limit - length) if length <= limit else (limit - length) / 2
        return inside if 0 <= centre <= limit else centre - length / 2

    left, top = start(x + w / 2, side, width), start(y + h / 2, side / aspect, height)
    return left, top, left + side, top + side / aspect


def _cut(picture: Image.Image | None, view: Corners, extent: tuple[float, float], size: tuple[int, int]) -> Image.Image:
    canvas = Image.new("RGB", size, BLANK)
    seen = (max(view[0], 0), max(view[1], 0), min(view[2], extent[0]), min(view[3], extent[1]))
    left, top, right, bottom = (round(edge) for edge in _project(seen, view, size))
    if picture and right > left and bottom > top:
        source = _project(seen, (0, 0, *extent), picture.size)
        canvas.paste(picture.resize((right - left, bottom - top), Image.Resampling.BICUBIC, source), (left, top))
    return canvas


def _project(corners: Corners, view: Corners, size: tuple[int, int]) -> Corners:
    left, right = ((corners[n] - view[0]) / (view[2] - view[0]) * size[0] for n in (0, 2))
    top, bottom = ((corners[n] - view[1]) / (view[3] - view[1]) * size[1] for n in (1, 3))
    return left, top, right, bottom


class _Pen:
    def __init__(self, canvas: Image.Image, view: Corners) -> None:
        self.size, self.view, self.draw = canvas.size, view, ImageDraw.Draw(canvas)
        self.labels: list[tuple[str, float, float, str]] = []  # drawn last, so that no box crosses one
        self.font = ImageFont.load_default(13 if max(canvas.size) <= CROP else 16)

    def target(self, row: Row, *, bold: bool, named: bool) -> None:
        colour = IGNORED if row["outcome"] == "ignored" else RIGHT if row["kept"] else MISSED
        left, top, right, bottom = self._corners(row)
        for (x0, y0), (x1, y1) in zip(
            corners := [(left, top), (right, top), (right, bottom), (left, bottom)],
            [*corners[1:], corners[0]],
            strict=True,
        ):
            steps = 2 * math.ceil(max(abs(x1 - x0), abs(y1 - y0)) / 12) + 1
            for step in range(0, steps, 2):
                ends = [(x0 + (x1 - x0) * n / steps, y0 + (y1 - y0) * n / steps) for n in (step, step + 1)]
                self.draw.line(ends, colour, 3 if bold else 1)
        if named:
            outcome = "low score" if row["outcome"] == "found" and not row["kept"] else row["outcome"]
            self.labels.append((f"{row['class_name'][:24]}: {outcome}", left, top - self._line - 1, colour))

    def prediction(self, row: Row, *, bold: bool, named: bool) -> None:
        colour = {"correct": RIGHT, "ignored": IGNORED}.get(row["outcome"], WRONG)
        left, top, right, bottom = self._corners(row)
        self.draw.rectangle((left, top, right, bottom), outline=colour, width=2 if bold else 1)
        if named:
            self.labels.append(
                (f"{row['class_name'][:16]} {row['score']:.2f}: {row['outcome']}", left, bottom + 2, colour)
            )

    @property
    def _line(self) -> float:
        return self.font.getbbox("Ag")[3] + 3

    def _corners(self, row: Row) -> Corners:
        """Kept near the canvas, however far outside it the box reaches."""
        corners = _project((row["x"], row["y"], row["x"] + row["w"], row["y"] + row["h"]), self.view, self.size)
        left, top, right, bottom = (min(max(edge, -5), self.size[n % 2] + 5) for n, edge in enumerate(corners))
        return left, top, right, bottom

    def label(self, text: str, x: float, y: float, colour: str) -> None:
        text = printable(" ".join(text.split()))
        length = self.draw.textlength(text, self.font) + 6
        x, y = max(0, min(x, self.size[0] - length)), max(0, min(y, self.size[1] - self._line))
        self.draw.rectangle((x, y, x + length, y + self._line), fill=colour)
        self.draw.text((x + 3, y), text, "black", self.font)
