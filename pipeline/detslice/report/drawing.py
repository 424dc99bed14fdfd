"""Draw a picture with Pillow: targets dashed, predictions solid, each in the colour of its tone."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from detslice.model.wording import printable
from detslice.read.image_files import ImageFolder
from detslice.report import crops
from detslice.report.crops import Corners
from detslice.report.pictures import Look, Outline, Picture
from detslice.report.tracing import Line, Trace

COLOURS = {"right": "#56b4e9", "missed": "#ffb000", "false": "#ff6fb5", "ignored": "#c8c8c8"}
BLANK = "#4a4f57"
CROP, WHOLE = 256, 1280  # the longer side, in pixels
GAP = 4  # between the two sides, in pixels
MOST_OUTLINES = 300
MOST_LETTERS = 48  # in a label
DASH, FARTHEST = 6, 20_000  # in pixels of the canvas

Point = tuple[float, float]


class Drawn(NamedTuple):
    jpeg: bytes
    is_paired: bool  # the baseline's boxes are on a copy, to the left
    is_blank: bool  # there is no image file behind the boxes


class _Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: str


def draw(picture: Picture, folder: ImageFolder | None, threshold: float | None, *, whole: bool) -> Drawn:
    """A crop around the case, or its whole image."""
    if whole:
        picture = picture._replace(view=picture.extent)
    picture = picture.cropped(threshold, MOST_OUTLINES)
    canvas, is_blank = _canvas(picture, folder, WHOLE if whole else CROP)
    name_errors = whole and not picture.case.doubts_the_labels

    def with_boxes(outlines: list[Outline], heading: str = "") -> Image.Image:
        copy = canvas.copy()
        pen = _Pen(copy, picture.view)
        for outline in outlines:
            if look := outline.look(threshold):
                pen.outline(outline, look, named=outline.is_own or (name_errors and look.tone in ("missed", "false")))
        pen.write_labels(heading)
        return copy

    if picture.baseline is None:
        return Drawn(crops.jpeg(with_boxes(picture.outlines)), False, is_blank)
    pair = Image.new("RGB", (2 * canvas.width + GAP, canvas.height), "white")
    pair.paste(with_boxes(picture.baseline, "Baseline"))
    pair.paste(with_boxes(picture.outlines, "Candidate"), (canvas.width + GAP, 0))
    return Drawn(crops.jpeg(pair), True, is_blank)


def _canvas(picture: Picture, folder: ImageFolder | None, longer_side: int) -> tuple[Image.Image, bool]:
    """It shows the picture's view, blank where that lies outside the image. Also whether the file is missing."""
    view = picture.view
    scale = longer_side / max(view.width, view.height)
    canvas = Image.new("RGB", (max(1, round(view.width * scale)), max(1, round(view.height * scale))), BLANK)
    part = crops.covered(view, picture.extent)
    if part is None:
        return canvas, False
    pixels = crops.cut(folder, picture.image, part, longer_side) if folder else None
    if pixels is None:
        return canvas, True
    place = part.scaled((picture.extent.width, picture.extent.height)).within(view).scaled(canvas.size)
    left, top, right, bottom = map(round, place)
    size = max(1, right - left), max(1, bottom - top)
    canvas.paste(pixels.resize(size, Image.Resampling.BICUBIC), (left, top))
    return canvas, False


class _Pen:
    def __init__(self, canvas: Image.Image, view: Corners) -> None:
        self._canvas, self._view = canvas, view
        self._draw = ImageDraw.Draw(canvas)
        self._font = ImageFont.load_default(13 if max(canvas.size) <= CROP else 16)
        self._line_height = self._font.getbbox("Ag")[3] + 3
        self._labels: list[_Label] = []

    def outline(self, outline: Outline, look: Look, *, named: bool) -> None:
        """A target is named above its box, and a prediction below, so that the two can share a place."""
        colour = COLOURS[look.tone]
        left, top, right, bottom = corners = self._on_canvas(outline.corners)
        if traced := outline.traced(max(self._canvas.size)):
            self._trace(traced, outline, colour)
        elif outline.is_target:
            for start, end in pairwise([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]):
                self._dashes(start, end, colour, 3 if outline.is_own else 1)
        else:
            self._draw.rectangle(corners, outline=colour, width=2 if outline.is_own else 1)
        if named:
            y = top - self._line_height - 1 if outline.is_target else bottom + 2
            self._labels.append(_Label(look.label[-MOST_LETTERS:], left, y, colour))

    def _trace(self, traced: Trace, outline: Outline, colour: str) -> None:
        """A target's dots are square."""
        width = 2 if outline.is_own else 1
        for line in (*([*ring, *ring[:2]] for ring in traced.rings), *traced.links):
            points = self._points(line)
            for stroke in _dashed(points) if outline.is_target else [points]:
                self._draw.line(stroke, colour, width, joint="curve")
        for ((x, y),) in map(self._points, traced.dots):
            dot = self._draw.rectangle if outline.is_target else self._draw.ellipse
            dot((x - width - 1, y - width - 1, x + width + 1, y + width + 1), fill=colour)

    def _points(self, line: Line) -> list[Point]:
        """On the canvas. One that lies far outside it is brought nearer."""
        view, size = self._view, self._canvas.size
        points = (np.reshape(line, (-1, 2)) - (view.left, view.top)) / (view.width, view.height) * size
        return [(x, y) for x, y in points.clip(-FARTHEST, FARTHEST).tolist()]

    def write_labels(self, heading: str) -> None:
        """Call this last, so that no box crosses a label."""
        width, height = self._canvas.size
        for label in [*self._labels, *([_Label(heading, 0, 0, "white")] if heading else [])]:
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

    def _on_canvas(self, corners: Corners) -> Corners:
        """Kept near the canvas, however far outside it the box reaches."""
        width, height = self._canvas.size
        edges = zip(corners.within(self._view).scaled((width, height)), (width, height, width, height), strict=True)
        return Corners(*(min(max(edge, -5), limit + 5) for edge, limit in edges))


def _dashed(points: list[Point]) -> list[list[Point]]:
    """The dashes along a line with any number of bends."""
    xs, ys = np.transpose(points)
    reached = np.concatenate([[0], np.hypot(np.diff(xs), np.diff(ys)).cumsum()])
    along = np.arange(0, reached[-1], 2 * DASH)[:, None] + (0, DASH / 2, DASH)  # [dashes, 3]
    dashes = np.dstack([np.interp(along, reached, xs), np.interp(along, reached, ys)])
    return [[(x, y) for x, y in dash] for dash in dashes.tolist()]
