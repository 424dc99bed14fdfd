"""YOLO text: one file per image, with `class cx cy w h [score]` or a polygon, normalized."""

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines, names
from detslice.read.formats import yolo_layout
from detslice.read.records import BOX
from detslice.read.source import Source

_NUMBERS = lines.WORDS.list.eval(lines.number(pl.element()))


def recognises(source: Source, options: Options) -> bool:
    return yolo_layout.find(source, options) is not None


def files(source: Source, options: Options) -> list[Location]:
    return _layout(source, options).files()


def _layout(source: Source, options: Options) -> yolo_layout.YoloDataset:
    return yolo_layout.find(source, options) or yolo_layout.around(source, options)


def read(source: Source, options: Options) -> Reading:
    dataset = _layout(source, options)
    rows = lines.boxes_in(dataset.labels)
    notes: list[str] = []
    if options.side == "predictions":
        rows = _with_score(rows, str(source), options, notes)
    if dataset.keypoints or _has_keypoints(rows, str(source), options):
        rows = rows.with_columns(lines.WORDS.list.head(5))
    shapes = "a class and cx, cy, w, h, or a class and a polygon's points"
    if "score" in rows:
        shapes += ", then the score"
    lines.require(rows, (lines.COUNT >= 5) & (lines.COUNT % 2 == 1), shapes)
    frame = rows.select(
        "file",
        "row",
        *(["score"] if "score" in rows else []),
        *(_boxes() if (rows["words"].list.len() > 5).any() else lines.box_at(1)),
        image=pl.col("file").replace_strict(dataset.ids(), return_dtype=pl.String),
        label=lines.whole(lines.word(0)),
    )
    table = conform.boxes(frame, str(source), options, "cxcywh-normalized")
    return Reading(
        "yolo",
        str(source),
        lambda: [table],
        options.layout("cxcywh-normalized"),
        images=conform.images(dataset.images(), str(source)),
        classes=conform.indexed_classes(dataset.names, str(source)),
        # An image without objects needs no label file, so only a list of the images is complete.
        lists_every_image=bool(dataset.listed),
        lists_every_class=bool(dataset.names),
        row_name="line",
        notes=notes,
    )


def _has_keypoints(rows: pl.DataFrame, source: str, options: Options) -> bool:
    """A box with keypoints looks like a polygon. But polygons differ in length, and skeletons do not."""
    lengths = rows["words"].list.len().unique()
    if len(lengths) != 1 or lengths[0] == 5 or options.columns == ["polygon"]:
        return False
    if options.boxes:
        return True
    words = lengths[0]
    # After the class and the box, a keypoint is x, y, and a visibility of 0, 1 or 2.
    visibilities = _NUMBERS.list.gather_every(3, 7).list.eval(pl.element().is_in([0.0, 1.0, 2.0])).list.all()
    if words % 3 == 2 and words > 8 and rows.select(visibilities.all()).item():
        return True
    if len(rows) >= 8 and words > 9:
        raise InputError(
            f"{source}: every line has {words - 1} coordinates. For a box with keypoints, pass "
            f"{options.flag('boxes')} cxcywh-normalized; for polygons, {options.flag('columns')} polygon."
        )
    return False


def _boxes() -> list[pl.Expr]:
    """A box as it stands, and a polygon's extent."""
    xs, ys = (_NUMBERS.list.gather_every(2, offset) for offset in (1, 2))
    sound = _NUMBERS.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    centres = [(axis.list.min() + axis.list.max()) / 2 for axis in (xs, ys)]
    extent = [*centres, *(axis.list.max() - axis.list.min() for axis in (xs, ys))]
    return [
        pl.when(lines.COUNT == 5).then(lines.number(lines.word(1 + index))).when(sound).then(extent[index]).alias(name)
        for index, name in enumerate(BOX)
    ]


def _with_score(rows: pl.DataFrame, source: str, options: Options, notes: list[str]) -> pl.DataFrame:
    """Take the score out of the words."""

    def on_all_lines(condition: pl.Expr) -> bool:
        return bool(len(rows) and rows.select(condition.all()).item())

    last = lines.number(lines.word(-1))
    if on_all_lines((last == last.round()) & (lines.COUNT > 5)) and rows.select((last > 1).any()).item():
        rows = rows.with_columns(lines.WORDS.list.head(lines.COUNT - 1))  # a tracker's id
    if options.boxes and not options.columns and on_all_lines(lines.COUNT > 7):
        return rows.with_columns(score=lines.word(-1), words=lines.WORDS.list.head(5))  # keypoints lie between
    if on_all_lines(lines.COUNT % 2 == 1):
        message = f"{source} has no scores. Save predictions with save_conf=True. Or are these the labels?"
        if len(rows["words"][0]) > 7:
            message += f" For boxes with keypoints, pass {options.flag('boxes')} cxcywh-normalized."
        raise InputError(message)
    if _score_is_second(rows, source, options, notes):
        return rows.with_columns(score=lines.word(1), words=pl.concat_list(lines.word(0), lines.WORDS.list.slice(2)))
    lines.require(rows, lines.COUNT % 2 == 0, "a class, a box or polygon, and the score")
    position = lines.COUNT - 1
    return rows.with_columns(score=lines.word(position), words=lines.WORDS.list.head(position))


def _score_is_second(rows: pl.DataFrame, source: str, options: Options, notes: list[str]) -> bool:
    if isinstance(options.columns, list):
        stated = names.find(options.columns, *names.BOX_FIELDS["score"])
        return stated is not None and options.columns.index(stated) == 1
    if len(rows) < 8:
        return False
    leaving = _leaving(rows, 1)
    if leaving > 0.2 and _leaving(rows, 2) < 0.25 * leaving:
        notes.append(f"Read the second field of {source} as the score: with the last, many boxes leave the image.")
        return True
    return False


def _leaving(rows: pl.DataFrame, start: int) -> float:
    """The share of boxes that leave the image, if they start at that word."""
    x, y, w, h = (lines.number(lines.word(start + offset)) for offset in range(4))
    outside = ((x - 0.5).abs() + w / 2 > 0.55) | ((y - 0.5).abs() + h / 2 > 0.55)
    return float(rows.head(10_000).select((outside & (lines.COUNT == 6)).mean()).item() or 0)
