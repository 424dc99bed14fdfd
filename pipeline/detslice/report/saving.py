"""A gallery as files: each case on its whole image."""

from pathlib import Path
from typing import NamedTuple

from detslice.model import progress
from detslice.query.subject import Subject
from detslice.report import selections
from detslice.report.drawing import draw
from detslice.report.galleries import Gallery


class Saved(NamedTuple):
    files: list[Path]  # one for each picture
    blanks: int  # how many have no image behind their boxes


def save_pictures(subject: Subject, gallery: Gallery, folder: Path) -> Saved:
    """Their names start with the evaluation's id, so that two models' files can share a folder."""
    files, blanks = [], 0
    for rank, picture in enumerate(progress.counted(gallery.pictures, "Drawing"), 1):
        stem = selections.file_stem(subject, gallery.selection, f"{rank:03}", picture.case.image_id)
        drawn = draw(picture, subject.image_folder, gallery.selection.drawn_from, whole=True)
        folder.mkdir(parents=True, exist_ok=True)
        files.append(folder / f"{stem}.jpg")
        files[-1].write_bytes(drawn.jpeg)
        blanks += drawn.is_blank
    return Saved(files, blanks)
