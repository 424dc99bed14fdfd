"""What `show`, `export` and `report` share: which night, against which baseline, and which of its objects."""

from typing import TYPE_CHECKING, Annotated, Any

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.model.errors import InputError

if TYPE_CHECKING:
    from detslice.model.selection import Selection
    from detslice.project.night import Night
    from detslice.query.subject import Subject

WHICH_OBJECTS = "Which objects"
LATEST = f"{o.WHICH} Default: the latest of all."
WHAT = "A slice such as 'car, small', a finding's name, a confusion such as 'cat as dog', or mistakes."
_OUTCOMES = (
    "missed (default), found, false, predicted, or a type such as duplicate. "
    "Against the baseline: lost, gained, new_false, looser, less_sure."
)

Evaluation = Annotated[Text, option(LATEST, "NAME")]
Baseline = Annotated[Text, option("Default: its own, or else the one it was last compared with.", "NAME")]
ImageFolder = Annotated[Text, option("Where the image files are. Default: the evaluation's.", "DIR")]
Outcome = Annotated[Text, option(_OUTCOMES, "WHAT", WHICH_OBJECTS)]
Iou = Annotated[float | None, option("The IoU threshold. Default: the primary one.", "X", WHICH_OBJECTS)]
Score = Annotated[Text, option("The least score, or any. Default: the operating score.", "X", WHICH_OBJECTS)]
Below = Annotated[float | None, option("Only predictions that score less.", "X", WHICH_OBJECTS)]
Error = Annotated[Text, option("Only these types of error.", "A,B", WHICH_OBJECTS)]
Cause = Annotated[
    Text, option("Of a miss: classification, localization, low_score or no_prediction.", "WHAT", WHICH_OBJECTS)
]
File = Annotated[Text, option("Only images with this in their name.", "TEXT", WHICH_OBJECTS)]
Sort = Annotated[Text, option("score, area, iou or image; -score for the highest first.", "BY", WHICH_OBJECTS)]
_CONDITIONS = ("iou", "score", "below", "error", "cause", "file", "sort")


def chosen(what: str, parameters: dict[str, Any]) -> tuple["Subject", "Selection"]:
    """`parameters` are a command's, which has all of the options above."""
    from detslice.model.selection import AGAINST_THE_BASELINE
    from detslice.query.choosing import from_words

    night = o.stored_night(parameters["results"], parameters["evaluation"], parameters["dataset"])
    conditions = {name: parameters[name] for name in _CONDITIONS}
    selection = from_words(night.tables, what, parameters["outcome"], **conditions)
    if selection.needs_baseline:
        return compared(night, parameters["baseline"], parameters["image_folder"]), selection
    if parameters["baseline"]:
        raise InputError(f"--baseline goes with the outcomes {', '.join(AGAINST_THE_BASELINE)}.")
    return alone(night, parameters["image_folder"]), selection


def compared(night: "Night", baseline: str | None, image_folder: str | None) -> "Subject":
    from detslice.project.pairs import chosen_verdict

    folder = checked_folder(image_folder)
    return night.subject(chosen_verdict(night, baseline), folder)


def alone(night: "Night", image_folder: str | None) -> "Subject":
    from detslice.model.verdict import NoBaseline, Verdict

    return night.subject(Verdict.without_baseline(NoBaseline("")), checked_folder(image_folder))


def checked_folder(image_folder: str | None) -> str | None:
    from detslice.model.paths import locate

    if image_folder and not locate(image_folder).is_dir():
        raise InputError(f"--image-folder {image_folder} is not a folder.")
    return image_folder
