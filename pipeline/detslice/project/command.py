"""A model's `predict` command. It is cut into words before any path is put in, so no file name can add to it."""

import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

DATASET_PLACEHOLDERS = ("targets", "images", "image_folder")  # each stands for the dataset's key of that name
_NEEDED = ("checkpoint", "output")
_KNOWN = (*_NEEDED, "date", *DATASET_PLACEHOLDERS)
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")  # other braces, such as JSON's, stay as they are
_FOR_A_SHELL = re.compile(r"[|;&]+|\d?[<>]+(&\d|\{output\}.*)?")


def placeholders(command: list[str]) -> set[str]:
    return {name for word in command for name in _PLACEHOLDER.findall(word)}


def filled_in(command: list[str], values: Mapping[str, object]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in command]


def _as_words(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    words = shlex.split(given)
    if operator := next(filter(_FOR_A_SHELL.fullmatch, words), None):
        raise ValueError(f"no shell runs this command, so '{operator}' would do nothing; put it in a script")
    return words


def _complete(command: list[str]) -> list[str]:
    used = placeholders(command)
    if unknown := sorted(used.difference(_KNOWN)):
        raise ValueError(f"unknown placeholder {{{unknown[0]}}}; use {', '.join(f'{{{name}}}' for name in _KNOWN)}")
    if lacking := [name for name in _NEEDED if name not in used]:
        raise ValueError(f"the command must have {{{lacking[0]}}}")
    return command


Command = Annotated[list[str], BeforeValidator(_as_words), AfterValidator(_complete)]
