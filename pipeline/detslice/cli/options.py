"""Options that several commands share, and how they become settings."""

import re
import tomllib
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from detslice.model.errors import InputError

if TYPE_CHECKING:
    from detslice.model.settings import Settings
    from detslice.model.verdict import CompareOptions
    from detslice.project.night import Night
    from detslice.store.folder import Store

READING, COUNTING, VERDICT = "Reading and joining", "Counting", "Verdict"


opened_folders: list["Store"] = []  # by the command that is running


def option(text: str, metavar: str | None = None, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Text = str | None
_LAYOUTS = "xywh, xyxy or cxcywh; add -normalized for shares of the image."
ResultsFolder = Annotated[Text, option("The results folder. Default: detslice.toml's, or ./results.", "DIR")]
ConfigFile = Annotated[Text, option("Default: $DETSLICE_CONFIG, or ./detslice.toml.", "FILE")]
OfDataset = Annotated[Text, option("Needed only if the model ran on several datasets.", "NAME")]
AsJson = Annotated[bool, option("Print JSON.", None, None, "--json")]
Shape = Annotated[
    Text, option("box, mask, oriented or keypoints. Default: box, if the predictions state one.", "NAME", READING)
]
Angles = Annotated[Text, option("Of oriented boxes: radians or degrees; add -anticlockwise if so.", "UNIT", READING)]
Sigmas = Annotated[Text, option("For OKS: one for each keypoint, or one for all. Default: COCO's.", "X,Y", COUNTING)]
Images = Annotated[Text, option("Only these images: a list, a folder, a table or COCO labels.", "PATH", READING)]
ImageAttributes = Annotated[Text, option("A table of the images' properties, to slice by.", "TABLE", READING)]
Split = Annotated[Text, option("The split of a YOLO or Hugging Face dataset. Default: val.", "NAME", READING)]
Columns = Annotated[Text, option("The fields in order, or pairs such as image=frame,score=p.", "A,B", READING)]
Classes = Annotated[Text, option("Only these classes.", "A,B", READING)]
OnInvalid = Annotated[Text, option("fail (default) stops on invalid rows; drop sets them aside.", "WHAT", READING)]
Duplicates = Annotated[Text, option("count (default) keeps exact duplicates; drop counts each once.", "WHAT", READING)]
TargetFormat = Annotated[Text, option("Default: recognised from the files.", "NAME", READING)]
PredictionFormat = TargetFormat
TargetBoxes = Annotated[Text, option(_LAYOUTS, "LAYOUT", READING)]
PredictionBoxes = TargetBoxes
Join = Annotated[Text, option("Join images by id or by name, where both fit.", "HOW", READING)]
ClassIds = Annotated[
    Text, option("From the predictions' ids to the labels': same, +1, -1, 80-to-91, 91-to-80.", "HOW", READING)
]
ClassNames = Annotated[
    Text, option("Names for class ids: A,B, or 1=A,2=B, or a file of names or with id2label.", "NAMES", READING)
]
ClassMap = Annotated[Text, option("Rename or merge classes; an empty name drops one.", "A=B,C=", READING)]
ImageFolder = Annotated[Text, option("Where the image files are. Default: their usual place.", "DIR")]
Slices = Annotated[
    list[str] | None,
    option(
        "Also slice by an attribute, a built-in reason or an expression: brightness, or 'tall: h > 2 * w'.",
        "TEXT",
        COUNTING,
        "--slice",
    ),
]
More = Annotated[list[str] | None, option("Any setting of docs/settings.md, as TOML.", "KEY=VALUE", COUNTING, "--set")]
Floors = Annotated[
    list[str] | None,
    option(
        "Exit with 3 unless, say, 'person, heavy occlusion: recall >= 0.4 at score 0.5'.", "TEXT", VERDICT, "--floor"
    ),
]
MinDrop = Annotated[float | None, option("The smallest change worth reporting. Default: 0.01.", "X", VERDICT)]
FalseAlarms = Annotated[float | None, option("The chance of any false alarm. Default: 0.05.", "X", VERDICT)]
Metrics = Annotated[
    Text,
    option("Those that gate. Default: ap,recall,recall_at_score,iou,false_positives. Also: score.", "A,B", VERDICT),
]
Margin = Annotated[float | None, option("Pass only if no harm beyond this is shown.", "X", VERDICT)]
MarginOn = Annotated[Text, option("Where: overall, classes (default; overall too) or slices.", "WHAT", VERDICT)]
EqualFalsePositives = Annotated[
    bool | None,
    option(
        "Compare at equal false positives. Default: only different models whose files were cut at different scores.",
        None,
        VERDICT,
        "--equal-fp/--own-scores",
    ),
]
WHICH = "A model's name (its latest), MODEL@DATE, or an evaluation id."


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def advising_flags() -> AbstractContextManager[None]:
    from detslice.model import advice

    return advice.spelled(advice.as_flags)


def results_folder(results: str | None) -> "Store":
    from detslice.project.config import Project
    from detslice.store.folder import Store

    return watched(Store(results or Project.load_if_any().results))


def watched(store: "Store") -> "Store":
    """The folder in which to look for damaged files, should the command fail as if it had met one."""
    opened_folders.append(store)
    return store


def stored_night(results: str | None, name: str | None, dataset: str | None) -> "Night":
    """What it lacks is made when it is needed, and is also stored unless the folder is read-only."""
    from detslice.project.night import Night
    from detslice.project.state import NightState
    from detslice.store.history import History

    store = results_folder(results)
    history = History(store)
    return Night(NightState.open(store, history.find(name, dataset), history), writable=store.is_writable())


def compare_options(parameters: dict[str, Any]) -> "CompareOptions":
    """Every parameter that has the name of a comparison's option is that option."""
    from detslice.model.verdict import CompareOptions

    values = given({name: value for name, value in parameters.items() if name in CompareOptions.model_fields})
    if "metrics" in values:
        values["metrics"] = [name.strip().lower() for name in values["metrics"].split(",")]
    return CompareOptions.parse(values, "options")


def settings_from(parameters: dict[str, Any]) -> "Settings":
    """Every parameter that has a setting's name is that setting."""
    from detslice.model.paths import locate
    from detslice.model.settings import Settings
    from detslice.read.class_names import read_class_names

    values = given({name: value for name, value in parameters.items() if name in Settings.model_fields})
    for name, text in values.items():
        if name.endswith("_classes") and "," not in text and locate(text).exists():
            values[name] = read_class_names(locate(text))
        elif name == "sigmas":
            values[name] = text.strip("[]").split(",")
        elif name.endswith(("classes", "_columns")) and "=" not in text:
            values[name] = [part.strip() for part in text.split(",")]
        elif name.endswith(("_columns", "_classes")) or name in ("class_map", "deployed"):
            values[name] = _pairs(name, text)
    try:
        more = tomllib.loads("\n".join(parameters.get("more") or []))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'--set takes TOML, such as sizes.by="height" or min_targets=50: {error}') from None
    if slices := parameters.get("slices"):
        more["attributes"] = _with_slices(more.get("attributes", {}), slices)
    return Settings.parse(values | more, "options")


def _with_slices(attributes: Any, slices: list[str]) -> Any:
    """Each is NAME, NAME: EXPRESSION, or an expression that is its own name. `--set` may give a name bins."""
    if not isinstance(attributes, dict):
        return attributes
    merged = dict(attributes)
    for text in slices:
        named = re.fullmatch(r"\s*([\w -]+?)\s*:(.*)", text, re.DOTALL)
        # `tall = h > 2 * w` can mean nothing else, since comparisons cannot be chained.
        named = named or re.fullmatch(r"\s*(\w+)\s*=((?:(?!\b(?:and|or)\b)[^<>='])+[<>].*)", text, re.IGNORECASE)
        name = named[1] if named else text.strip()
        is_a_name = not named and re.fullmatch(r"[\w.-]+( [\w.-]+)?", name)
        own = {} if is_a_name else {"expr": named[2].strip() if named else name}
        earlier = merged.get(name, {})
        if not isinstance(earlier, dict) or own.keys() & earlier.keys():
            raise InputError(f"Two slices are called '{name}'.")
        merged[name] = earlier | own
    return merged


def _pairs(name: str, text: str) -> dict[str, str]:
    pairs = [part.rpartition("=") for part in text.split(",")]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"--{name.replace('_', '-')} takes pairs such as A=B,C=D, not '{text}'.")
    return {key.strip(): value.strip() for key, _, value in pairs}
