"""A slice key in words, and back: "pedestrian, small, heavy occlusion, weather=rain"."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.settings import Attribute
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
    parts = []
    if key["class_name"] != ALL:
        parts.append(key["class_name"])
    if key["size"] != ALL:
        parts.append("size=unknown" if key["size"] == "unknown" else key["size"])
    if key["occlusion"] in _OCCLUSION_WORDS:
        parts.append(_OCCLUSION_WORDS[key["occlusion"]])
    if key["attribute"] != ALL:
        parts.append(f"{key['attribute']}={key['value']}")
    return ", ".join(parts) or "all objects"


def attribute_values(slice_ap: pl.DataFrame) -> list[tuple[str, str]]:
    """Each attribute with each of its values."""
    return slice_ap.select("attribute", "value").unique().filter(pl.col("attribute") != ALL).rows()


def select_slice(text: str, catalog: Catalog, values: list[tuple[str, str]]) -> dict[str, str]:
    """The key that `text` names. A part may also be spelled out: `class=small`, `size=small`, `occlusion=heavy`."""
    classes, sizes = catalog.classes, catalog.sizes
    meanings = _meanings(classes, sizes, values)
    key: dict[str, str] = {}
    parts = text.split(",")
    while parts:
        meaning, length = _leading_phrase(parts, meanings)
        if meaning is None:
            raise InputError(
                f"'{parts[0].strip()}' names no slice. The classes are {some(classes, 10)}; the sizes "
                f"{some(sizes[:-1])}; or write 'heavy occlusion', or ATTRIBUTE=VALUE."
            )
        if key.keys() & meaning.keys():
            raise InputError(f"'{text}' gives one dimension twice. A slice has one value of each.")
        key |= meaning
        parts = parts[length:]
    key = dict.fromkeys(SLICE_KEY, ALL) | key
    if key["attribute"] != ALL:
        _require_crossed(key, catalog.settings.attributes.get(key["attribute"], Attribute()))
    return key


def _meanings(classes: list[str], sizes: list[str], values: list[tuple[str, str]]) -> dict[str, dict[str, str]]:
    """Each phrase with the columns of the key that it sets. Where a phrase could mean two things, the later wins."""
    meanings: dict[str, dict[str, str]] = {"all": {}, "all objects": {}, "": {}}
    for attribute, value in values:
        meanings[f"{attribute}={value}"] = {"attribute": attribute, "value": value}
    for level, words in _OCCLUSION_WORDS.items():
        meanings |= {phrase: {"occlusion": level} for phrase in (words, f"occlusion={level}", level)}
    for column, prefix, names in (("size", "size", sizes), ("class_name", "class", classes)):
        meanings |= {phrase: {column: name} for name in names for phrase in (name, f"{prefix}={name}")}
    return meanings


def _leading_phrase(parts: list[str], meanings: dict[str, dict[str, str]]) -> tuple[dict[str, str] | None, int]:
    """The meaning and length of the longest first run of parts that has one, since a class name may hold a comma."""
    loose = {phrase.casefold(): meaning for phrase, meaning in meanings.items()}
    for length in range(len(parts), 0, -1):
        phrase = ",".join(parts[:length]).strip()
        meaning = meanings.get(phrase, loose.get(phrase.casefold().replace(" = ", "=")))
        if meaning is not None:
            return meaning, length
    return None, 0


def _require_crossed(key: dict[str, str], attribute: Attribute) -> None:
    for dimension in ("size", "occlusion"):
        if key[dimension] != ALL and dimension not in attribute.cross:
            raise InputError(f"'{key['attribute']}' is not crossed with {dimension}. Ask for it with `cross`.")
