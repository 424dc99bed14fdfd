"""Advice on a setting, which each front end spells in its own way.

Messages pass through Dagster and are stored, so they are plain text. In that text a setting stands between backticks
as detslice.toml has it. `as_flags` respells it for the command line, and `as_keywords` for Python.
"""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from detslice.model.errors import InputError
from detslice.model.settings import Settings

# The keys that have a flag of their own. The command line takes any other after --set.
WITH_A_FLAG = (
    *("images", "image_attributes", "image_folder", "split", "classes", "on_invalid", "duplicates", "join"),
    *(f"{side}_{name}" for side in ("target", "prediction") for name in ("format", "boxes", "columns", "classes")),
    *("shape", "target_angles", "prediction_angles", "sigmas", "boundary_iou"),
    *("class_ids", "class_map", "protocol", "iou", "score", "deployed", "max_detections"),
)
_KEYS = "|".join(dict.fromkeys([*WITH_A_FLAG, *Settings.model_fields]))
_ADVICE = re.compile(rf"`({_KEYS})([. ][^`]*)?`")

MOST_CLASSES = 100  # that advice spells out

Spelling = Callable[[str], str]


def setting(key: str, value: object, *, under: str | None = None) -> str:
    """`key = value`, or `under.key = value` for an entry of a table."""
    name = f"{under}.{_toml_key(key)}" if under else key
    return f"`{name} = {_toml(value)}`"


def classes_of_predictions(names: dict[str, str]) -> str:
    """Advice that gives each of the predictions' class ids its name, as a plain list if the ids run from 0."""
    if len(names) > MOST_CLASSES:
        return "`prediction_classes` with the model's own list"
    in_order = [names.get(str(position)) for position in range(len(names))]
    return setting("prediction_classes", names if None in in_order else in_order)


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        entries = ", ".join(f"{_toml_key(key)} = {_toml(inner)}" for key, inner in value.items())
        return f"{{ {entries} }}" if entries else "{}"
    return json.dumps(value, ensure_ascii=False).replace("`", r"\u0060")


def as_keys(text: str) -> str:
    return text


def as_flags(text: str) -> str:
    return _respelled(text, _flag)


def as_keywords(text: str) -> str:
    return _respelled(text, lambda key, value, toml: f"`{key}`" if value is None else f"`{key}={value!r}`")


def _respelled(text: str, spell: Callable[[str, Any, str], str]) -> str:
    def respell(found: re.Match[str]) -> str:
        key, toml = found[1], found[0].strip("`")
        try:
            return spell(key, tomllib.loads(toml)[key] if found[2] else None, toml)
        except (tomllib.TOMLDecodeError, RecursionError):  # a name from a file that only looks like advice
            return found[0]

    return _ADVICE.sub(respell, text)


def _flag(key: str, value: Any, toml: str) -> str:
    flag = "--" + key.replace("_", "-")
    if value is None:
        return flag if key in WITH_A_FLAG else f"--set {key}"
    words = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    if key not in WITH_A_FLAG or any({",", "="} & set(str(word)) for word in words):
        return "--set " + shlex.quote(toml.replace(f"{key} = ", f"{key}=", 1))
    if isinstance(value, dict):
        value = [f"{name}={inner}" for name, inner in value.items()]
    text = ",".join(value) if isinstance(value, list) else str(value)
    return flag + ("=" if key == "class_ids" else " ") + shlex.quote(text)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Respell the advice of any `InputError` that passes through."""
    try:
        yield
    except InputError as error:
        error.args = (spelling(error.args[0]),)
        raise
