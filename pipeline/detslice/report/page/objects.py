"""The answers with pictures: a page of a selection, and one whole image."""

from typing import Annotated, Any

from pydantic import Field

from detslice.model.errors import InputError
from detslice.model.settings import Strict
from detslice.model.wording import some
from detslice.query.cases import Case, box_of
from detslice.query.subject import Subject
from detslice.report import crops, selections
from detslice.report.galleries import Gallery
from detslice.report.pictures import Album, Outline, Picture

PAGE, STRIP = 24, 6  # pictures
MOST_IN_A_CROP = 60  # outlines
CROP_DETAIL, WHOLE_DETAIL = 80, 600  # the most pixels along a side of a mask that is traced

Number = Annotated[int, Field(ge=0, lt=2**62)]


class ImageQuestion(Strict):
    """A case, with all that decides how its image is drawn. The view's own thresholds may be others."""

    image: str
    target: Number | None = None
    prediction: Number | None = None
    doubt: bool = False  # the case doubts the labels
    at_iou: float | None = None
    as_compared: bool = False  # at the verdict's scores


def gallery_answer(subject: Subject, gallery: Gallery) -> dict[str, Any]:
    selection = gallery.selection
    drawn = {
        "at_iou": selection.parameters().get("iou"),
        "as_compared": selection.needs_baseline,
        "cut": selection.drawn_from,
    }
    cropped = (picture.cropped(selection.drawn_from, MOST_IN_A_CROP) for picture in gallery.pictures)
    return {
        "title": selections.title(selection),
        "about": selections.about(selection, subject.catalog),
        "total": gallery.total,
        "pictures": [_picture(picture, CROP_DETAIL) | drawn for picture in cropped],
    }


def image_answer(subject: Subject, asked: ImageQuestion) -> dict[str, Any]:
    """Every box of the image, at any score."""
    album = Album(subject.as_compared if asked.as_compared else subject, [asked.image], asked.at_iou, paired=True)
    table, number = ("targets", "target") if asked.prediction is None else ("predictions", "prediction")
    rows = album.evaluation.table(table)
    own = rows.filter(rows[number].eq_missing(getattr(asked, number)))
    if own.is_empty():
        raise InputError(f"The image {some([asked.image])} has no such {number}.")
    case = Case(asked.image, box_of(own.row(0, named=True)), "", asked.target, asked.prediction, asked.doubt)
    return _picture(album.picture(case), WHOLE_DETAIL)


def _picture(picture: Picture, detail: int) -> dict[str, Any]:
    case = picture.case
    return {
        "image": case.image_id,
        "target": case.target,
        "prediction": case.prediction,
        "doubt": case.doubts_the_labels,
        "caption": case.caption,
        "file": picture.image["file_name"] or case.image_id,
        "size": (picture.extent.width, picture.extent.height),
        "view": _short(picture.view),
        "part": crops.covered(picture.view, picture.extent),
        "candidate": [_outline(each, detail) for each in picture.outlines],
        "baseline": None if picture.baseline is None else [_outline(each, detail) for each in picture.baseline],
    }


def _outline(outline: Outline, detail: int) -> tuple[Any, ...]:
    """As a list, in the order of its fields, since an image can have thousands."""
    return _short(outline.corners), *outline[1:-1], outline.traced(detail)


def _short(corners: crops.Corners) -> list[float]:
    return [round(edge, 2) for edge in corners]
