"""A selection as a file: a table of its objects, or their images' labels for a labelling tool."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.query.subject import Subject
from detslice.report.exports import coco, cvat, label_studio, table
from detslice.report.exports.content import Content, gather
from detslice.report.selections import file_stem


class Format(NamedTuple):
    suffix: str
    write: Callable[[Content], bytes]


class Export(NamedTuple):
    content: bytes
    file_name: str  # unless another is chosen
    objects: int
    images: int


FORMATS = {
    "csv": Format(".csv", table.write),
    "coco": Format(".json", coco.write),
    "cvat": Format(".xml", cvat.write),
    "label-studio": Format(".json", label_studio.write),
}


def format_of(path: Path) -> str:
    """By its ending. A JSON file is taken to be COCO's."""
    suffix = path.suffix.lower()
    return next((name for name, format in FORMATS.items() if format.suffix == suffix), "csv")


def export(subject: Subject, selection: Selection, format: str) -> Export:
    name = format.strip().lower().replace("_", "-")
    if name not in FORMATS:
        raise InputError(f"Unknown format '{format}'. The formats are {', '.join(FORMATS)}.")
    content = gather(subject, selection)
    suffix, write = FORMATS[name]
    file_name = file_stem(subject, selection, *([] if name == "csv" else [name])) + suffix
    return Export(write(content), file_name, len(content.rows), content.rows["image_id"].n_unique())
