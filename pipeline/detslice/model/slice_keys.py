"""A slice key in words, and back: "pedestrian, small, heavy occlusion, weather=rain"."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from detslice.model.errors import InputError
from detslice.model.wording import some

ALL = "all"
SLICE_KEY = ["class_name", "size", "occlusion", "attribute", "value"]
_OCCLUSION_WORDS = {
    "none": "no occlusion",
    "partial": "partial occlusion",
    "heavy": "heavy occlusion",
    "occluded": "occluded",
    "unknown": "unknown occlusion",
}


def slice_name(key: Mapping[str, Any]) -> str:
    parts = [
        key["class_name"] if key["class_name"] != ALL else None,
        {ALL: None, "unknown": "size=unknown"}.get(key["size"], key["size"]),
        _OCCLUSION_WORDS.get(key["occlusion"]),
        f"{key['attribute']}={key['value']}" if key["attribute"] != ALL else None,
    ]
    return ", ".join(part for part in parts if part is not None) or "all objects"


def select_slice(text: str, classes: list[str], sizes: list[str], slice_ap: pl.DataFrame) -> dict[str, str]:
    """The key that `text` names. A part may also be spelled out: `class=small`, `size=small`, `occlusion=heavy`."""
    meanings: dict[str, dict[str, str]] = {"all": {}, "all objects": {}, "": {}}
    for attribute, value in slice_ap.select("attribute", "value").unique().filter(pl.col("attribute") != ALL).rows():
        meanings[f"{attribute}={value}"] = {"attribute": attribute, "value": value}
    for level, words in _OCCLUSION_WORDS.items():
        meanings |= {word: {"occlusion": level} for word in (words, f"occlusion={level}", level)}
    for column, prefix, names in (("size", "size", sizes), ("class_name", "class", classes)):
        meanings |= {word: {column: name} for name in names for word in (name, f"{prefix}={name}")}
    loose = {word.casefold(): meaning for word, meaning in meanings.items()}

    key: dict[str, str] = {}
    parts = text.split(",")
    while parts:  # the longest run of parts that means something, since a class name may hold a comma
        for length in range(len(parts), 0, -1):
            word = ",".join(parts[:length]).strip()
            if (meaning := meanings.get(word, loose.get(word.casefold().replace(" = ", "=")))) is not None:
                break
        else:
            raise InputError(
                f"'{parts[0].strip()}' names no slice. The classes are {some(classes, 10)}; the sizes "
                f"{some(sizes[:-1])}; or write 'heavy occlusion', or ATTRIBUTE=VALUE."
            )
        if key.keys() & meaning.keys():
            raise InputError(f"'{text}' gives one dimension twice. A slice has one value of each.")
        key, parts = key | meaning, parts[length:]
    key = dict.fromkeys(SLICE_KEY, ALL) | key
    crossed = slice_ap.filter(attribute=key["attribute"])
    for dimension in ("size", "occlusion"):
        if key["attribute"] != ALL and key[dimension] != ALL and (crossed[dimension] == ALL).all():
            raise InputError(f"'{key['attribute']}' is not crossed with {dimension}. Ask for it with `cross`.")
    return key
