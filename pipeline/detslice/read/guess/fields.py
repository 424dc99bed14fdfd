"""What the fields on a line of text mean, where no header says."""

import polars as pl

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.read import lines
from detslice.read.lines import COUNT, NUMBERS
from detslice.read.source import as_float, is_number

ENOUGH_LINES = 8  # fewer can fit another reading by chance
SAMPLE_LINES = 10_000
_LAST = lines.number(lines.word(-1))


def on_all(rows: pl.DataFrame, condition: pl.Expr) -> bool:
    """Whether there are lines, and all meet the condition."""
    return bool(len(rows) and rows.select(condition.fill_null(False).all()).item())


def _share(rows: pl.DataFrame, condition: pl.Expr) -> float:
    return float(rows.head(SAMPLE_LINES).select(condition.mean()).item() or 0)


def _leaves_the_image(start: int) -> pl.Expr:
    """Of a normalized centre and size that start at that word."""
    x, y, w, h = (lines.number(lines.word(start + offset)) for offset in range(4))
    return ((x - 0.5).abs() + w / 2 > 0.55) | ((y - 0.5).abs() + h / 2 > 0.55)


def yolo_score_is_second(rows: pl.DataFrame) -> bool:
    boxes = rows.filter(COUNT == 6)
    if len(boxes) < max(ENOUGH_LINES, len(rows) / 2):
        return False
    leaving = _share(boxes, _leaves_the_image(1))
    return leaving > 0.2 and _share(boxes, _leaves_the_image(2)) < 0.25 * leaving


def end_with_track_ids(rows: pl.DataFrame, *, above: int) -> bool:
    """Whether every line ends with a whole number, and some are above that."""
    return on_all(rows, _LAST.round() == _LAST) and rows.select((above < _LAST).any()).item()


def yolo_keypoint_numbers(rows: pl.DataFrame, source: str, options: Options) -> int | None:
    """How many numbers follow the box, if lines are boxes with keypoints and no polygons.

    Polygons differ in length, and skeletons do not. A polygon's first two points, taken for a centre and a size,
    mostly leave the image.
    """
    lengths = rows["words"].list.len().unique()
    is_scored = options.side == "predictions"
    if len(lengths) != 1 or lengths[0] < 7 + is_scored:  # too short for a box and one keypoint
        return None
    numbers: int = lengths[0] - 5 - is_scored - end_with_track_ids(rows, above=1 if is_scored else 2)
    if options.boxes:
        return numbers
    # In labels, a keypoint is x, y, and a visibility of 0, 1 or 2.
    visibilities = NUMBERS.list.slice(5, numbers).list.gather_every(3, 2).list.eval(pl.element().is_in([0.0, 1.0, 2.0]))
    if numbers % 3 == 0 and numbers > 3 and on_all(rows, visibilities.list.all()):
        return numbers
    is_even = numbers % 2 == 0
    could_be_boxes = _share(rows, _leaves_the_image(1)) < 0.05 and not (numbers == 4 and _are_rectangles(rows))
    if could_be_boxes and (len(rows) >= ENOUGH_LINES or not is_even):
        scores = " If they have no scores, save them with save_conf=True." if is_scored else ""
        raise InputError(
            f"{source}: every line has {lengths[0]} fields, and no data.yaml has a kpt_shape. For a box with "
            f"keypoints, use {options.advice('boxes', 'cxcywh-normalized')}; for polygons, "
            f"{options.advice('columns', ['polygon'])}.{scores}"
        )
    return None


def _are_rectangles(rows: pl.DataFrame) -> bool:
    """The diagonals of an oriented box halve each other, however the image is scaled."""
    x1, y1, x2, y2, x3, y3, x4, y4 = (lines.number(lines.word(position)) for position in range(1, 9))
    return _share(rows, (x1 + x3 - x2 - x4).abs() + (y1 + y3 - y2 - y4).abs() < 0.01) > 0.8


def score_follows_corners(rows: pl.DataFrame, start: pl.Expr) -> bool:
    """For lines that end with five numbers, from `start` on: whether the score is the last, and not the first."""
    first, last = (on_all(rows, lines.number(lines.word(at)).is_between(0, 1)) for at in (start, -1))
    if first or last:
        return not first
    return _share(rows, _upright(start)) > max(0.9, _share(rows, _upright(start + 1)) + 0.2)


def _upright(start: pl.Expr) -> pl.Expr:
    """Whether a top left and a bottom right corner start at that word."""
    left, top, right, bottom = (lines.number(lines.word(start + offset)) for offset in range(4))
    return (right >= left) & (bottom >= top)


def likely_columns(first_lines: list[list[str]], options: Options) -> list[str] | None:
    """Names for the fields of a table without a header, to suggest. None unless one reading stands out."""
    width = max(map(len, first_lines), default=0)
    fields = list(zip(*(words for words in first_lines if len(words) == width), strict=True))
    named = ["_"] * width
    if options.side == "predictions":
        scores = [n for n, values in enumerate(fields) if all(is_number(v, 0, 1) for v in values) and "." in values[0]]
        if len(scores) != 1:
            return None
        named[scores[0]] = "score"
    free = [n > 0 and named[n] == "_" and all(map(is_number, values)) for n, values in enumerate(fields)]
    starts = [n for n in range(width - 3) if all(free[n : n + 4])]
    if len(starts) != 1:
        return None
    start = starts[0]
    x, y, third, fourth = (list(map(as_float, values)) for values in fields[start : start + 4])
    are_corners = all(low <= high for low, high in zip(x + y, third + fourth, strict=True))
    named[start : start + 4] = ["x1", "y1", "x2", "y2"] if are_corners else ["x", "y", "w", "h"]
    named[0] = "image"
    if "_" in named:
        named[named.index("_")] = "class"
    return named
