"""MOTChallenge: `SEQUENCE/gt/gt.txt` for labels, and `SEQUENCE.txt` or `SEQUENCE/det/det.txt` for detections."""

import re
from dataclasses import replace

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines, video
from detslice.read.files import read_names, read_text
from detslice.read.source import Source

CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorized vehicle", "static person"),
    *("distractor", "occluder", "ground occluder", "full occluder", "reflection", "crowd"),
)
PEDESTRIAN = "1"
DISTRACTORS, DISTRACTOR_OF_MOT20 = ("2", "7", "8", "12"), "6"
_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")  # MOT17 ships each sequence three times


def in_sequence_folders(source: Source, options: Options) -> list[Location]:
    if not source.path.is_dir():
        return []
    kind = "gt" if options.side == "targets" else "det"
    return [path for folder in (source.path, *source.folders) if (path := folder / kind / f"{kind}.txt").is_file()]


def _box_files(source: Source, options: Options) -> list[Location]:
    return in_sequence_folders(source, options) or source.text_files


def _home(path: Location) -> Location | None:
    """The sequence's folder, if the file lies in one."""
    return path.parent.parent if stem(path) in ("gt", "det") and path.parent.name == stem(path) else None


def files(source: Source, options: Options) -> list[Location]:
    found = _box_files(source, options)
    beside = [
        extra
        for path in found
        if (home := _home(path))
        for extra in (home / "seqinfo.ini", path.with_name("labels.txt"))
    ]
    return [*found, *(path for path in beside if path.is_file())]


def read(source: Source, options: Options) -> Reading:
    paths = _box_files(source, options)
    names = [home.name if (home := _home(path.absolute())) else stem(path) for path in paths]
    if len({_DETECTOR.sub("", name) for name in names}) == len(names):
        names = [_DETECTOR.sub("", name) for name in names]
    rows = lines.boxes_in(paths)
    lines.require(rows, lines.COUNT.is_between(7, 10), "7 to 10: frame, id, left, top, width, height, confidence, ...")
    frames = video.frames_of(rows, pl.col("file").replace(list(map(str, paths)), names), options)
    own = next((read_names(p) for p in files(source, options) if p.name == "labels.txt"), None)
    # With ten fields, the last three are world coordinates, unless two are -1.
    stated = lines.COUNT.is_between(8, 9) | ((lines.number(lines.word(8)) == -1) & (lines.number(lines.word(9)) == -1))
    label = pl.when(stated, lines.number(lines.word(7)) >= 0).then(lines.whole(lines.word(7)))
    label = pl.when((label != "0").any()).then(label)  # a one-class detector's index
    frame = rows.select(
        "file", "row", *lines.box_at(2), image=frames["image"], score=lines.word(6), label=label.fill_null(PEDESTRIAN)
    )
    if options.side == "targets":
        visibility = rows.select(pl.when(lines.COUNT == 9).then(lines.word(8))).to_series()
        frame = frame.with_columns(visibility=visibility, ignored_object=lines.number(pl.col("score")) == 0)
        frame = frame if own else _as_the_benchmark_counts(frame)
    classes = conform.indexed_classes(own or CLASSES, str(source), first=1)
    if not own and classes is not None:
        classes = classes.filter(pl.Series(classes["id"]).is_in([PEDESTRIAN, *frame["label"].unique()]).to_arrow())
    sequences = [_sequence(name, path) for name, path in zip(names, paths, strict=True)]
    return conform.reading(
        "mot",
        frame,
        str(source),
        replace(options, offset=0),
        "xywh-1based",
        images=video.images(sequences, frames, str(source), options),
        classes=classes if options.side == "targets" else None,
        lists_every_image=all(sequence.length for sequence in sequences),
        row_name="line",
        skipped={"marked 0, which MOT neither scores nor excuses": len(rows) - len(frame)},
    )


def _as_the_benchmark_counts(labels: pl.DataFrame) -> pl.DataFrame:
    """As in TrackEval, a distractor absorbs one pedestrian detection. Any other row that is marked 0 does not exist."""
    label, is_mot20 = pl.col("label"), pl.col("image").str.contains("(?i)^MOT20")
    is_distractor = label.is_in(DISTRACTORS) | (is_mot20 & (label == DISTRACTOR_OF_MOT20))
    kept = labels.filter(is_distractor | ~pl.col("ignored_object").fill_null(False))
    return kept.with_columns(
        ignored_object=is_distractor, label=pl.when(is_distractor).then(pl.lit(PEDESTRIAN)).otherwise(label)
    )


def _sequence(name: str, path: Location) -> video.Sequence:
    home = _home(path.absolute())
    if home is None or not (home / "seqinfo.ini").is_file():
        return video.Sequence(name, first=1, pattern="{sequence}/img1/{frame}.jpg")
    about = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*?)\s*$", read_text(home / "seqinfo.ini")))
    try:
        length, width, height = (
            int(about[key]) if key in about else None for key in ("seqLength", "imWidth", "imHeight")
        )
    except ValueError as error:
        raise InputError(f"{home / 'seqinfo.ini'}: {error}") from None
    pattern = f"{home.name}/{about.get('imDir', 'img1')}/{{frame}}{about.get('imExt', '.jpg')}"
    return video.Sequence(name, 1, pattern, length, width, height)
