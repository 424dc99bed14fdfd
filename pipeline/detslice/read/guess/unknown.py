"""What to say of a file that detslice cannot read: what was seen in it, and the way out."""

import zipfile
from collections import Counter
from contextlib import suppress

from detslice.model.paths import suffix
from detslice.model.reading import Options
from detslice.model.wording import count, some
from detslice.read.guess.fields import likely_columns
from detslice.read.pictures import IMAGE_SUFFIXES
from detslice.read.source import Source

_UNPACK = "Unpack it, and give the file or folder inside."
_SAVE_AS_CSV = "Save the sheet of boxes as CSV."
_WRITE_A_TABLE = "Load it with the tool that wrote it, and save the boxes as CSV, Parquet or COCO JSON."
_BY_ENDING = {
    (".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar"): f"an archive. {_UNPACK}",
    (".xls", ".xlsx", ".xlsm", ".ods", ".numbers"): f"a workbook. {_SAVE_AS_CSV}",
    (".pkl", ".pickle", ".pt", ".pth"): f"a pickle, which is never opened because it can run code. {_WRITE_A_TABLE}",
    (".npy", ".npz", ".h5", ".hdf5", ".mat"): f"a file of arrays. {_WRITE_A_TABLE}",
    (".tfrecord", ".tfrecords", ".record"): f"a TFRecord file. {_WRITE_A_TABLE}",
    IMAGE_SUFFIXES: "an image. Give the file or folder that holds the boxes.",
}


def binary_kind(source: Source) -> str | None:
    """A message, if the file is of a kind that no reader takes. A zip file is known whatever it is called."""
    for endings, kind in _BY_ENDING.items():
        if source.suffix in endings:
            return f"{source} is {kind}"
    with suppress(OSError, zipfile.BadZipFile), source.path.open("rb") as file:
        if file.read(4) == b"PK\x03\x04":
            inside = zipfile.ZipFile(file).namelist()
            if any(name.startswith("xl/") for name in inside):
                return f"{source} is a workbook. {_SAVE_AS_CSV}"
            return f"{source} is a zip archive that holds {some(inside, 3)}. {_UNPACK}"
    return None


def describe(source: Source, options: Options, formats: list[str]) -> str:
    if source.first_lines:
        return without_a_header(source, options)
    seen = _in_folder(source) if source.path.is_dir() else _in_file(source, options)
    return f"{seen} If it is in one of the formats {', '.join(formats)}, use {options.advice('format', 'NAME')}."


def without_a_header(source: Source, options: Options, first_lines: list[list[str]] | None = None) -> str:
    first_lines = first_lines or source.first_lines
    fullest: list[str] = max(first_lines[:5], key=len)
    seen = f"{source} has no header, and lines such as {' '.join(fullest)!r:.120}."
    if source.suffix and (likely := likely_columns(first_lines, options)):
        return f"{seen} If its fields are as they look, use {options.advice('columns', likely)}."
    example = ["image", "class", "score", "x1", "y1", "x2", "y2"]
    if options.side == "targets":
        example.remove("score")
    if not source.suffix:  # each file is named after its image
        example.remove("image")
    return f"{seen} List its fields in their order, in the way of {options.advice('columns', example)}."


def _in_file(source: Source, options: Options) -> str:
    if not source.first_records:
        return f"{source} holds nothing that detslice can read."
    first = source.first_records[0]
    if isinstance(source.json, dict):
        return (
            f"{source} is a JSON object with the keys {some(first, 10)}, and COCO's would have 'annotations'. "
            "Save the boxes as a list, with one object each."
        )
    mapping = dict.fromkeys(["image", "class", "bbox", *(["score"] if options.side == "predictions" else [])], "KEY")
    return (
        f"{source} has records with the keys {some(first, 10)}, and none is a box. "
        f"If each record is one box, name its keys with {options.advice('columns', mapping)}."
    )


def _in_folder(source: Source) -> str:
    folders = [folder.name for folder in source.folders]
    files = [path for path in source.path.iterdir() if path.name not in folders and not path.name.startswith(".")]
    endings = Counter(suffix(path) or "other" for path in files)
    parts = [count(number, f"{ending} file") for ending, number in endings.most_common(4)]
    if folders:
        parts.append(f"the folders {some(folders)}")
    if not parts:
        return f"{source} is empty."
    keys = f" The first JSON file has the keys {some(source.first_records[0], 10)}." if source.first_records else ""
    return f"{source} holds {', '.join(parts)}.{keys} Give the file or folder that holds the boxes."
