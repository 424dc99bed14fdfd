"""The questions that the page asks, and how the viewer answers each. Their parameters are text, as in an address."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.model.settings import Strict
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.model.wording import some
from detslice.query import objects
from detslice.query.levels import known_iou
from detslice.query.subject import Subject
from detslice.report import galleries
from detslice.report.page import classes, slices
from detslice.report.page.objects import PAGE, STRIP, ImageQuestion, gallery_answer, image_answer

Parameters = Mapping[str, str]
ADDRESS = "the address"  # where a message says that a parameter is
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class _Thresholds(Strict):
    iou: float | None = None
    score: float | None = None


class _Part(Strict):
    page: Annotated[int, Field(ge=1, le=10**7)] = 1
    few: bool = False  # a strip: the first few, one per image
    pair: bool = False  # with the baseline's boxes, which take a pass over its tables too


def _key(asked: Parameters) -> slices.Key:
    return tuple(asked.get(name, ALL) for name in SLICE_KEY)


def _only(asked: Parameters, group: type[Strict]) -> dict[str, str]:
    return {name: text for name, text in asked.items() if name in group.model_fields}


def _counts(subject: Subject, asked: Parameters) -> Any:
    at = _Thresholds.parse(asked, ADDRESS)
    grid = subject.catalog.score_thresholds
    if at.score is not None and at.score not in grid:
        raise InputError(f"Slices are not counted at the score {at.score:g}, but at {some(grid, 101)}.")
    iou = known_iou(subject.catalog, at.iou)
    return slices.counts(subject, [iou], [at.score])[iou, at.score]


def _curve(subject: Subject, asked: Parameters) -> Any:
    at = _Thresholds.parse(_only(asked, _Thresholds), ADDRESS)
    return slices.curves(subject, [_key(asked)], known_iou(subject.catalog, at.iou))[0]


def _objects(subject: Subject, asked: Parameters) -> Any:
    part = _Part.parse(_only(asked, _Part), ADDRESS)
    selection = Selection.parse({name: asked[name] for name in asked.keys() - _Part.model_fields.keys()}, ADDRESS)
    if part.few:
        chosen = galleries.worst(subject, selection, STRIP)
    else:
        chosen = galleries.Chosen(selection, *objects.page(subject, selection, (part.page - 1) * PAGE, PAGE))
    return gallery_answer(subject, galleries.gallery(subject, chosen, paired=part.pair))


QUESTIONS: dict[str, Callable[[Subject, Parameters], Any]] = {
    "slices": lambda subject, _: slices.slice_list(subject),
    "counts": _counts,
    "details": lambda subject, asked: slices.details(subject, [_key(asked)])[0],
    "curve": _curve,
    "confusions": lambda subject, _: classes.confusions(subject),
    "calibration": lambda subject, _: classes.calibration(subject),
    "objects": _objects,
    "image": lambda subject, asked: image_answer(subject, ImageQuestion.parse(asked, ADDRESS)),
}


def as_json(answer: Any) -> bytes:
    return _ANYTHING.dump_json(answer)
