"""YOLO text, one file per image. A line is a class and a shape, then perhaps a score, then perhaps a track's id.

The shape is normalized: `cx cy w h`, that box with keypoints, or the points of a polygon.
"""

from collections import Counter

import polars as pl

from detslice.model.account import REPEATED
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.shapes import BOX as UPRIGHT
from detslice.model.shapes import KEYPOINTS, MASK, ORIENTED
from detslice.read import conform, lines, names, outlines, shapes
from detslice.read.formats import yolo_layout
from detslice.read.guess import fields
from detslice.read.lines import COUNT, NUMBERS, WORDS
from detslice.read.records import BOX
from detslice.read.source import Source

BOX_WORDS, FEWEST_POLYGON_WORDS = 5, 7  # with the class
_TRAILING = pl.col("trailing")  # how many words follow the shape


def files(source: Source, options: Options) -> list[Location]:
    return _dataset(source, options).files()


def _dataset(source: Source, options: Options) -> yolo_layout.YoloDataset:
    return yolo_layout.find(source, options) or yolo_layout.around(source, options)


def read(source: Source, options: Options) -> Reading:
    dataset = _dataset(source, options)
    written = lines.boxes_in(dataset.labels)
    notes: list[str] = []
    if options.side == "targets":  # as Ultralytics does
        rows = written.filter(pl.struct("file", numbers=NUMBERS).is_first_distinct())
    else:
        rows = _with_score_last(written, str(source), options, notes)
    keypoint_numbers = _keypoint_numbers(rows, dataset, str(source), options)
    rows = rows.with_columns(trailing=_trailing(rows, keypoint_numbers, options))
    if options.side == "targets":
        _require_no_scores(rows)
    else:
        rows = _with_scores(rows, str(source), options)

    rows = rows.with_columns(WORDS.list.head(COUNT - _TRAILING))
    if keypoint_numbers:
        found = _keypoints(rows, keypoint_numbers, dataset, options)
        rows = rows.with_columns(WORDS.list.head(BOX_WORDS))
    else:
        found = _polygons(rows, dataset, options)
    polygons = rows.select((COUNT > BOX_WORDS).sum()).item()
    # Labels may mix boxes and polygons. A model writes one kind, so among its polygons four numbers are two points.
    has_boxes = options.side == "targets" or polygons <= len(rows) / 2
    frame = rows.select(
        "file",
        "row",
        *found.columns,
        pl.col("^score$"),
        *(_extents(has_boxes) if polygons else lines.box_at(1)),
        image=pl.col("file").replace_strict(dataset.ids(), return_dtype=pl.String),
        label=lines.whole(lines.word(0)),
    )
    return conform.reading(
        "yolo",
        frame,
        str(source),
        options,
        "cxcywh-normalized",
        images=conform.images(dataset.images(), str(source)),
        classes=conform.named_classes(dataset.names, str(source)),
        # An image without objects needs no label file, so only a list of the images is complete.
        lists_every_image=bool(dataset.listed),
        lists_every_class=bool(dataset.names),
        keypoint_numbers=keypoint_numbers,
        skipped={REPEATED: len(written) - len(rows)},
        row_name="line",
        notes=notes,
        suspicions=dataset.suspicions,
        skeleton=dataset.skeleton,
        **found.facts,
    )


def _keypoints(rows: pl.DataFrame, numbers: int, dataset: yolo_layout.YoloDataset, options: Options) -> shapes.Found:
    """A keypoint has three numbers, unless a declared count of joints leaves two for each."""
    if not rows.select((COUNT > BOX_WORDS).any()).item():
        return shapes.Found([UPRIGHT], UPRIGHT, [])
    if options.shape != KEYPOINTS:
        return shapes.Found([UPRIGHT, KEYPOINTS], UPRIGHT, [])
    joints = len(dataset.skeleton.get("names", ())) or options.labelled_joints
    flagged = numbers != 2 * joints if joints else numbers % 3 == 0
    points = rows.select(NUMBERS.list.slice(BOX_WORDS)).to_series()
    return shapes.Found([UPRIGHT, KEYPOINTS], KEYPOINTS, outlines.of_keypoints(points, flagged=flagged), flagged)


def _polygons(rows: pl.DataFrame, dataset: yolo_layout.YoloDataset, options: Options) -> shapes.Found:
    if not rows.select((COUNT >= FEWEST_POLYGON_WORDS).any()).item():
        return shapes.Found([UPRIGHT], UPRIGHT, [])
    is_closed = (COUNT == 11) & (WORDS.list.slice(1, 2) == WORDS.list.tail(2))
    kinds = {UPRIGHT: COUNT == BOX_WORDS, MASK: COUNT != BOX_WORDS, shapes.FOUR_POINTS: (COUNT == 9) | is_closed}
    counted = rows.select(is_of_it.sum().alias(kind) for kind, is_of_it in kinds.items())
    has = shapes.had(Counter(counted.row(0, named=True)), len(rows), options)
    if dataset.polygons_are and not options.shape and MASK in has and ORIENTED in has:
        has.remove(MASK if dataset.polygons_are == ORIENTED else ORIENTED)
    read = options.shape or has[0]
    if read == UPRIGHT or read not in has:
        return shapes.Found(has, UPRIGHT, [])
    return shapes.Found(has, read, outlines.of_one_ring(rows.select(NUMBERS.list.slice(1)).to_series()))


def _score_position(options: Options) -> int | None:
    """Where the user has said that the score is."""
    listed = options.columns if isinstance(options.columns, list) else []
    stated = names.find(listed, *names.BOX_FIELDS["score"])
    return listed.index(stated) if stated else None


def _with_score_last(rows: pl.DataFrame, source: str, options: Options, notes: list[str]) -> pl.DataFrame:
    position = _score_position(options)
    if options.columns is None and fields.yolo_score_is_second(rows):
        notes.append(f"Read the second field of {source} as the score: with the last, many boxes leave the image.")
        position = 1
    if position == 1:
        return rows.with_columns(words=pl.concat_list(lines.word(0), WORDS.list.slice(2), lines.word(1)))
    if position is not None and position >= BOX_WORDS:
        return rows.with_columns(words=pl.concat_list(WORDS.list.head(BOX_WORDS), lines.word(position)))
    return rows


def _keypoint_numbers(
    rows: pl.DataFrame, dataset: yolo_layout.YoloDataset, source: str, options: Options
) -> int | None:
    """As in `Reading`. What the user says comes first, then what either side declares, and only then a guess."""
    if isinstance(options.columns, list) and "polygon" in options.columns:
        return 0
    declared = options.keypoint_numbers if dataset.keypoint_numbers is None else dataset.keypoint_numbers
    if declared is not None and not options.boxes:
        return declared
    return fields.yolo_keypoint_numbers(rows, source, options) or declared


def _trailing(rows: pl.DataFrame, keypoint_numbers: int | None, options: Options) -> pl.Expr:
    """How many words follow each line's shape: none, a score or a track's id, or both."""
    if keypoint_numbers:
        # A model without keypoints writes plain boxes, also for a dataset that has them.
        with_keypoints = BOX_WORDS + keypoint_numbers
        trailing = COUNT - pl.when(with_keypoints <= COUNT).then(with_keypoints).otherwise(BOX_WORDS)
        lines.require(
            rows, trailing.is_between(0, 2), f"a class, a box and the {keypoint_numbers} numbers of kpt_shape"
        )
        return trailing
    # A class and any shape are an odd number of words, so a line with both a score and an id is odd again.
    is_odd = (COUNT % 2 == 1) & (COUNT != BOX_WORDS)
    has_ids = options.side == "predictions" and fields.end_with_track_ids(rows.filter(is_odd), above=0)
    return pl.when(is_odd & has_ids).then(2).otherwise(1 - COUNT % 2)


def _require_no_scores(labels: pl.DataFrame) -> None:
    are_tracks = fields.on_all(labels, _TRAILING == 1) and fields.end_with_track_ids(labels, above=-1)
    expected = "a class and cx, cy, w, h, or a class and a polygon's points. Only predictions have a score"
    lines.require(labels, (_TRAILING == 0) | are_tracks, expected)


def _with_scores(rows: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    """A line without a score gets none, and validation reports it."""
    alone = rows.filter(_TRAILING == 1)
    only_ids = _score_position(options) is None and fields.end_with_track_ids(alone, above=1)
    has_score = (_TRAILING == 2) | ((_TRAILING == 1) & (not only_ids))
    rows = rows.with_columns(score=pl.when(has_score).then(lines.word(COUNT - _TRAILING)))
    if len(rows) and not rows["score"].count():
        raise InputError(f"{source} has no scores. Save predictions with save_conf=True. Or are these the labels?")
    return rows


def _extents(has_boxes: bool) -> list[pl.Expr]:
    """A box as it stands, and a polygon's extent. Fewer than three points give nulls, which validation reports."""
    xs, ys = (NUMBERS.list.gather_every(2, offset) for offset in (1, 2))
    is_box = (COUNT == BOX_WORDS) & has_boxes
    is_polygon = (COUNT >= FEWEST_POLYGON_WORDS) & NUMBERS.list.eval(
        pl.element().is_finite().fill_null(False)
    ).list.all()
    centres = [(axis.list.min() + axis.list.max()) / 2 for axis in (xs, ys)]
    extent = [*centres, *(axis.list.max() - axis.list.min() for axis in (xs, ys))]
    return [
        pl.when(is_box).then(lines.number(lines.word(1 + index))).when(is_polygon).then(extent[index]).alias(name)
        for index, name in enumerate(BOX)
    ]
