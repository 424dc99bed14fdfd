"""Which format a file or folder is in."""

import re
from collections.abc import Callable
from contextlib import suppress

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.read import arrow_files, delimited
from detslice.read.files import JSON_LINES, read_text
from detslice.read.formats import (
    bdd,
    coco,
    dota,
    huggingface,
    kitti,
    lvis,
    mot,
    openimages,
    tensor_shapes,
    voc,
    voc_results,
    wider,
    yolo_layout,
)
from detslice.read.guess.columns import four_box_columns, has_box
from detslice.read.nested import Record
from detslice.read.source import Source, as_float, first_words, is_number


def format_of(source: Source, options: Options) -> str | None:
    """A key of FORMATS. The particular formats are tried before the general ones."""
    if isinstance(options.columns, list) and source.text_files:
        return _with_listed_columns(source, options, options.columns)
    if source.suffix in arrow_files.SUFFIXES or arrow_files.is_a_table(source):
        return _of_tables(source)
    if source.suffix in (".json", *JSON_LINES):
        return _of_json(source, options)
    if source.suffix in (".txt", *delimited.SUFFIXES) and (name := _of_delimited(source, options)):
        return name
    if (source.xml is not None and source.xml.tag == "annotations") or (source.path / "annotations.xml").is_file():
        return "cvat"
    if voc.files(source, options):
        return "voc"
    if name := _of_lines(source, options):
        return name
    return None if source.suffix else _of_other_folder(source)


def _with_listed_columns(source: Source, options: Options, columns: list[str]) -> str:
    if source.suffix:
        return "csv"
    box = four_box_columns(columns)
    has_corners = box is not None and box[1] == "xyxy"
    return "yolo" if yolo_layout.find(source, options) and not (options.boxes or has_corners) else "text"


def _of_tables(source: Source) -> str:
    first = arrow_files.tables_under(source)[0]
    return "huggingface" if "objects" in arrow_files.schema_of(first).names else "table"


def _of_other_folder(source: Source) -> str | None:
    if huggingface.metadata_files(source):
        return "huggingface"
    if (name := _of_records(source)) and name != "torchvision":
        return name
    return _of_tables(source) if arrow_files.tables_under(source) else None


def _is_bdd(record: Record) -> bool:
    frames = record.get("frames")
    first = frames[0] if isinstance(frames, list) and frames and isinstance(frames[0], dict) else record
    return ("name" in first and "labels" in first and "boxes" not in first) or (
        "name" in record and "objects" in first and first is not record
    )


def _is_label_studio(record: Record) -> bool:
    if "data" in record:
        return not {"annotations", "completions", "predictions"}.isdisjoint(record)
    firsts = [value[0] for value in record.values() if isinstance(value, list) and value]
    return any(isinstance(first, dict) and "original_width" in first for first in firsts)


# Formats with one record per image.
_RECORDS: dict[str, Callable[[Record], bool]] = {
    "labelme": lambda record: "shapes" in record,
    "label-studio": _is_label_studio,
    "darknet": lambda record: "frame_id" in record and "objects" in record,
    "crowdhuman": lambda record: "gtboxes" in record or "dtboxes" in record,
    "bdd100k": _is_bdd,
    "huggingface": lambda record: "objects" in record and "file_name" in record,
    "torchvision": lambda record: (
        not record.keys().isdisjoint(tensor_shapes.KEYS) and isinstance(record.get("labels"), list)
    ),
}


def _of_records(source: Source) -> str | None:
    return next((name for name, fits in _RECORDS.items() if any(map(fits, source.first_records))), None)


def _of_json(source: Source, options: Options) -> str | None:
    document, first = source.json, source.first_records
    if lvis.is_lvis(document):
        return "lvis"
    if first and bdd.is_one_box(first[0]) and (options.labels_format == "bdd100k" or "box2d" in first[0]):
        return "bdd100k"
    if isinstance(document, list) and not options.columns and (not document or any(map(coco.is_a_result, first))):
        return "coco"
    if isinstance(document, dict) and "annotations" in document and "data" not in document:
        return "coco"
    if (name := _of_records(source)) or isinstance(document, dict):
        return name
    is_flat = not first or bool(options.columns) or has_box(list(first[0]))
    return "jsonl" if is_flat and (first or source.suffix in JSON_LINES) else None


def _of_delimited(source: Source, options: Options) -> str | None:
    text = read_text(source.path)
    if source.suffix != ".txt":
        return "openimages" if delimited.header_of(text, openimages.is_header) else "csv"
    return "csv" if options.columns or delimited.header_of(text, has_box) else None


def _is_kitti(words: list[str]) -> bool:
    return len(words) - kitti.FIELDS in (0, 1) and not is_number(words[0])


def _is_kitti_tracking(words: list[str]) -> bool:
    return len(words) - kitti.FIELDS in (2, 3) and is_number(words[0]) and not is_number(words[2])


def _is_visdrone(words: list[str]) -> bool:
    return len(words) == 8 and all(map(is_number, words)) and not all(is_number(word, 0, 1) for word in words[1:4])


def _is_mot(words: list[str]) -> bool:
    if len(words) not in (7, 9, 10) or not all(map(is_number, words)):
        return False
    in_pixels = not all(is_number(word, 0, 1.5) for word in words[2:6])
    return in_pixels and as_float(words[0]).is_integer()


def _is_visdrone_video(source: Source, options: Options) -> bool:
    """Where MOT has three world coordinates, it has a category, and in labels two levels. Results look like MOT's."""
    if options.side == "predictions":
        return options.labels_format == "visdrone-vid" and source.mostly(lambda words: len(words) == 10)
    endings = [[as_float(word) for word in words[7:]] for words in source.first_lines if _is_mot(words)]
    has_levels = all(len(own) == 3 and own[0] in range(12) and {*own[1:]} <= {0, 1, 2} for own in endings)
    # Some converters fill MOT's last fields with zeros or ones.
    return has_levels and any(own[0] and own != [1, 1, 1] for own in endings)


def _is_wider(first_lines: list[list[str]]) -> bool:
    """Near the top, a name is followed by a count, and that by a face unless it is 0."""
    for name, number, face in zip(first_lines[:3], first_lines[1:], [*first_lines[2:], []], strict=False):
        has_face = len(face) in (5, 4 + len(wider.ATTRIBUTES)) and all(map(is_number, face))
        is_count = len(number) == 1 and number[0].isdecimal()
        if sum(map(is_number, name)) < 2 and is_count and (has_face or number == ["0"]):
            return True
    return False


def _is_text(words: list[str]) -> bool:
    return len(words) >= 5 and all(map(is_number, words[-4:-1]))


def _of_lines(source: Source, options: Options) -> str | None:
    files = source.text_files
    if options.side == "predictions" and files and all(re.match(voc_results.PREFIX, path.name) for path in files):
        return "voc-results"
    with suppress(InputError):  # the first text file in a subfolder may be anything
        if _is_wider(first_words(wider.text_files(source)[:1], titles=True)):
            return "wider"
    if dota.is_dota(source, options):
        return "dota"
    if source.mostly(_is_kitti):
        return "kitti"
    if source.mostly(_is_kitti_tracking):
        return "kitti-tracking"
    if yolo_layout.find(source, options):
        return "yolo"
    if source.mostly(_is_visdrone):
        return "visdrone"
    if source.mostly(_is_mot):
        return "visdrone-vid" if _is_visdrone_video(source, options) else "mot"
    if mot.in_sequence_folders(source, options):
        return "mot"
    # Empty files are a detector that found nothing.
    is_blank = bool(files) and not source.first_lines and (not source.suffix or options.side == "predictions")
    return "text" if is_blank or (not source.suffix and source.mostly(_is_text)) else None
