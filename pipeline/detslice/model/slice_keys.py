"""A slice key in words, and back: "pedestrian, small, heavy occlusion, weather=rain"."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from detslice.model import advice, reasons
from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.settings import Attribute, Settings
from detslice.model.wording import some

ALL, UNKNOWN = "all", "unknown"
AND = " & "  # between the names of two crossed attributes, and between their values
SLICE_KEY = ["class_name", "size", "occlusion", "attribute", "value"]
_OCCLUSION_WORDS = {
    "none": "no occlusion",
    "partial": "partial occlusion",
    "heavy": "heavy occlusion",
    "occluded": "occluded",
    "unknown": "unknown occlusion",
}

Condition = tuple[str, str]  # an attribute, and one of its values


def slice_name(key: Mapping[str, Any]) -> str:
    parts = []
    if key["class_name"] != ALL:
        parts.append(key["class_name"])
    if key["size"] != ALL:
        parts.append("size=unknown" if key["size"] == "unknown" else key["size"])
    if key["occlusion"] in _OCCLUSION_WORDS:
        parts.append(_OCCLUSION_WORDS[key["occlusion"]])
    if reasons.expression_in(key["value"]):
        has_a_noun = key["class_name"] != ALL or key["occlusion"] != ALL
        return f"{', '.join(parts) if has_a_noun else ' '.join([*parts, 'objects'])} in {key['value']}"
    return ", ".join(filter(None, [*parts, conditions_name(key)])) or "all objects"


def conditions_name(key: Mapping[str, Any]) -> str:
    return ", ".join(f"{attribute}={value}" for attribute, value in conditions(key))


def conditions(key: Mapping[str, Any]) -> list[Condition]:
    """None, one, or two for crossed attributes."""
    attribute, value = key["attribute"], key["value"]
    if attribute == ALL:
        return []
    if AND in attribute and AND in value:
        return list(zip(attribute.split(AND, 1), value.split(AND, 1), strict=True))
    return [(attribute, value)]


def crossed_key(given: Sequence[Condition]) -> Condition:
    """The reverse of `conditions`: the columns `attribute` and `value`."""
    if not given:
        return ALL, ALL
    return AND.join(attribute for attribute, _ in given), AND.join(value for _, value in given)


def enclosure(key: Mapping[str, Any], catalog: Catalog) -> dict[str, str]:
    """The key without all that a false positive does not have."""
    kept = [
        (name, value)
        for name, value in conditions(key)
        if PROPERTY + name in catalog.images or name in catalog.box_attributes
    ]
    attribute, value = crossed_key(kept)
    return {**key, "occlusion": ALL, "attribute": attribute, "value": value}


def attribute_values(slice_ap: pl.DataFrame) -> list[tuple[str, str]]:
    """Each attribute with each of its values."""
    return slice_ap.select("attribute", "value").unique().filter(pl.col("attribute") != ALL).rows()


def select_slice(text: str, catalog: Catalog, values: list[tuple[str, str]]) -> dict[str, str]:
    """The key that `text` names. A part may also be spelled out: `class=small`, `size=small`, `occlusion=heavy`."""
    classes, sizes = catalog.classes, catalog.sizes
    meanings = _meanings(classes, sizes, values)
    key: dict[str, str] = {}
    named: dict[str, str] = {}  # the attributes, with their values
    parts = text.split(",")
    while parts:
        meaning, length = _leading_phrase(parts, meanings)
        if meaning is None:
            raise InputError(_unknown_part(parts[0].strip(), catalog, values))
        chosen, meaning = (
            (named, {meaning["attribute"]: meaning["value"]}) if "attribute" in meaning else (key, meaning)
        )
        if chosen.keys() & meaning.keys():
            raise InputError(f"'{text}' gives one dimension twice. A slice has one value of each.")
        chosen |= meaning
        parts = parts[length:]
    in_order = _in_crossed_order(named, catalog.settings)
    attribute, value = crossed_key([(name, named[name]) for name in in_order])
    key = dict.fromkeys(SLICE_KEY, ALL) | key | {"attribute": attribute, "value": value}
    if in_order:
        _require_crossed(key, catalog.settings.attributes.get(in_order[0], Attribute()))
    return key


def _unknown_part(part: str, catalog: Catalog, values: list[Condition]) -> str:
    attribute = re.split("[<>=]", part)[0].strip()
    if own := sorted(value for name, value in values if name == attribute):
        return f"'{part}' is misspelt, or holds no object. The values of {attribute} are {some(own, 12)}."
    if attribute in reasons.BUILT_IN:
        way = advice.setting(attribute, {}, under="attributes")
        return f"'{part}' names no slice yet. Make one with {way}, or with an expression."
    attributes = sorted({name for name, _ in values if AND not in name})
    return (
        f"'{part}' names no slice. The classes are {some(catalog.classes, 10)}; the sizes "
        f"{some(catalog.sizes[:-1])}; or write 'heavy occlusion', or ATTRIBUTE=VALUE for {some(attributes, 10)}."
    )


def _in_crossed_order(named: dict[str, str], settings: Settings) -> Sequence[str]:
    names = list(named)
    if len(names) > 2:
        raise InputError(f"A slice has at most two attributes, not {some(names)}. An expression can combine more.")
    if len(names) < 2:
        return names
    for pair in settings.crossed_pairs:
        if set(pair) == set(names):
            return pair
    first, second = names
    how = settings.attributes.get(first, Attribute())
    crossed = how.model_dump(mode="json", exclude_defaults=True) | {"cross": [*how.cross, second]}
    way = advice.setting(first, crossed, under="attributes")
    raise InputError(f"'{first}' is not crossed with '{second}'. Ask for it with {way}.")


def _meanings(classes: list[str], sizes: list[str], values: list[tuple[str, str]]) -> dict[str, dict[str, str]]:
    """Each phrase with the columns of the key that it sets. Where a phrase could mean two things, the later wins."""
    meanings: dict[str, dict[str, str]] = {"all": {}, "all objects": {}, "": {}}
    for attribute, value in values:
        spellings = [f"{attribute}={value}"]
        if value == "true":
            spellings.append(attribute)
        elif value.startswith(("< ", ">= ")):
            spellings.append(f"{attribute} {value}")
        meanings |= {phrase: {"attribute": attribute, "value": value} for phrase in spellings}
    for level, words in _OCCLUSION_WORDS.items():
        meanings |= {phrase: {"occlusion": level} for phrase in (words, f"occlusion={level}", level)}
    for column, prefix, names in (("size", "size", sizes), ("class_name", "class", classes)):
        meanings |= {phrase: {column: name} for name in names for phrase in (name, f"{prefix}={name}")}
    return meanings


def _leading_phrase(parts: list[str], meanings: dict[str, dict[str, str]]) -> tuple[dict[str, str] | None, int]:
    """The meaning and length of the longest first run of parts that has one, since a class name may hold a comma."""
    loose = {phrase.casefold().replace(" ", ""): meaning for phrase, meaning in meanings.items()}
    for length in range(len(parts), 0, -1):
        phrase = ",".join(parts[:length]).strip()
        meaning = meanings.get(phrase, loose.get(phrase.casefold().replace(" ", "")))
        if meaning is not None:
            return meaning, length
    return None, 0


def _require_crossed(key: dict[str, str], attribute: Attribute) -> None:
    for dimension in ("size", "occlusion"):
        if key[dimension] != ALL and dimension not in attribute.cross:
            raise InputError(f"'{key['attribute']}' is not crossed with {dimension}. Ask for it with `cross`.")
