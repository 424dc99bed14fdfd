"""Choose the properties of images and targets that become slices, and bin the numeric ones."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from detslice.attributes.bins import binned, quartile_edges
from detslice.model import advice
from detslice.model.catalog import FEW_VIDEOS, Inventory, group_count
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.reasons import BUILT_IN
from detslice.model.rows import OVERLAP, properties
from detslice.model.settings import Attribute
from detslice.model.wording import count, some
from detslice.read.conform import as_number, as_text

FEW_WORDS, FEW_NUMBERS = 20, 10  # distinct values, up to which a property of the labels is sliced unasked
MAX_VALUES = 200
MOST_ADVISED = 5  # properties that get a remark of their own
_MISSING = ("", "-", "?", "na", "n/a", "none", "null", "unknown")
_RESERVED = {"all", OVERLAP}
_BOOKKEEPING = re.compile(
    r"(?i:^(.*[_\s-])?(id|ids|uuid|url|path|index)$)|[a-z](Id|ID|Index)$"
    r"|(?i:^(height|width|depth|license|date_captured|timestamp|frame|z_order|rotation|keyframe)$)"
)


class SlicedImages(NamedTuple):
    images: pl.DataFrame  # with only the properties that are sliced, as text with no nulls
    remarks: list[str]  # on the properties, of images and of targets, that are not


def sliced_images(inventory: Inventory, targets: pl.DataFrame, asked: dict[str, Attribute]) -> SlicedImages:
    """Raises `InputError` if any attribute that was asked for, of images or of targets, cannot be sliced."""
    images, targets = renamed_properties(inventory.images, targets)
    given = {spelling for name in inventory.facts.given_attributes for spelling in (name, f"image_{name}")}
    has_few_videos = 1 < group_count(images) < FEW_VIDEOS and PROPERTY + "group" not in targets
    if PROPERTY + "group" not in images and ("group" in asked or has_few_videos):
        images = images.with_columns(pl.col("group").alias(PROPERTY + "group"))
        given.add("group")
    known = [*properties(images.columns), *properties(targets.columns), OVERLAP]
    if strange := [name for name in asked if name not in known]:
        raise InputError(
            f"There is no attribute {some(strange)} to slice. The labels have {some(known, 20)}, "
            f"and the built-in ones are {', '.join(BUILT_IN)}."
        )

    of_images, of_targets = _chosen(images, asked, given), _chosen(targets, asked)
    for name in asked.keys() & of_targets.keys():
        _values(name, targets[PROPERTY + name], of_targets[name])
    unsliced = {
        name: rows[PROPERTY + name]
        for rows, chosen in ((images, of_images), (targets, of_targets))
        for name in properties(rows.columns)
        if name not in chosen and (name in given or not _is_a_row_id(name))
    }
    return SlicedImages(_keep(images, of_images), _remarks(unsliced))


def sliced_properties(targets: pl.DataFrame, asked: dict[str, Attribute]) -> list[pl.Series]:
    """The targets' properties that are sliced, as text with no nulls."""
    targets = _rename(targets, _RESERVED, "target_")
    kept = _keep(targets, _chosen(targets, asked))
    return [kept[PROPERTY + name] for name in properties(kept.columns)]


def renamed_properties(images: pl.DataFrame, targets: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both, with a name of its own for each property."""
    targets = _rename(targets, _RESERVED, "target_")
    return _rename(images, {*_RESERVED, *properties(targets.columns)}, "image_"), targets


def as_typed(values: pl.Series) -> pl.Series:
    """A property as numbers or truth values, if it has only those, or else as text that is spelled one way."""
    if (numbers := _numbers(values)) is not None:
        return numbers.fill_nan(None)  # which polars would take for the highest number
    text = as_text(values).str.strip_chars().replace("", None)
    truths = _folded(text).replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)
    return truths if 0 < truths.count() == text.count() else _spelled_one_way(text)


def _rename(rows: pl.DataFrame, taken: set[str], prefix: str) -> pl.DataFrame:
    """Also names that polars would take for a pattern."""
    return rows.rename(
        {
            PROPERTY + n: PROPERTY + prefix + n
            for n in properties(rows.columns)
            if n in taken or n.startswith(("^", "*"))
        }
    )


def _keep(rows: pl.DataFrame, chosen: dict[str, Attribute]) -> pl.DataFrame:
    kept = [_values(name, rows[PROPERTY + name], how) for name, how in chosen.items()]
    return rows.drop(PROPERTY + name for name in properties(rows.columns)).with_columns(kept)


def _chosen(rows: pl.DataFrame, asked: dict[str, Attribute], given: Collection[str] = ()) -> dict[str, Attribute]:
    """How to slice each property that is sliced. Those that the user has `given` in a table are there to be sliced."""
    chosen = {}
    for name in sorted(properties(rows.columns)):
        values = rows[PROPERTY + name]
        if name in asked:
            chosen[name] = asked[name] if asked[name].bins else _with_default_bins(name, values)
        elif (name in given or not _BOOKKEEPING.search(name)) and _has_few_values(values):
            chosen[name] = Attribute()
        elif name in given and (how := _way_to_slice(name, values)):
            chosen[name] = how
    return chosen


def _with_default_bins(name: str, values: pl.Series) -> Attribute:
    """Quartiles for a measurement. Whole numbers may be codes, and get a slice each as long as they are few enough."""
    numbers = None if _is_a_name(name) else _numbers(values)
    if numbers is None:
        return Attribute()
    most = MAX_VALUES if (numbers == numbers.round()).all() else FEW_NUMBERS
    return Attribute(bins=quartile_edges(numbers) or None) if numbers.drop_nulls().n_unique() > most else Attribute()


def _is_a_name(name: str) -> bool:
    """Whether the property's numbers only tell things apart."""
    return bool(_BOOKKEEPING.search(name)) and name.lower() not in ("timestamp", "height", "width", "depth", "rotation")


def _has_few_values(values: pl.Series) -> bool:
    distinct = values.drop_nulls().unique()
    if not 0 < len(distinct) <= MAX_VALUES:
        return False
    numbers = _numbers(distinct)
    if numbers is None:
        return _folded(as_text(distinct)).n_unique() <= FEW_WORDS
    return len(distinct) <= FEW_NUMBERS and bool((numbers == numbers.round()).all())


def _numbers(values: pl.Series) -> pl.Series | None:
    """None if any value is a word. Words for a missing value are null."""
    if values.dtype == pl.String:
        values = values.set(_folded(values).is_in(_MISSING).fill_null(False), None)
    with suppress(InputError):  # commas that could be read in two ways leave it text
        numbers = as_number(values)
        return numbers if 0 < numbers.count() == values.count() else None
    return None


def _way_to_slice(name: str, values: pl.Series) -> Attribute | None:
    """Quartiles for measurements, and otherwise each value, if values repeat."""
    numbers = None if _BOOKKEEPING.search(name) and name.lower() != "timestamp" else _numbers(values)
    distinct = values.drop_nulls().n_unique()
    is_few_groups = name == "group" and distinct < FEW_VIDEOS
    if numbers is not None and not is_few_groups and (edges := quartile_edges(numbers)):
        return Attribute(bins=edges)
    return Attribute() if is_few_groups or 0 < distinct < min(MAX_VALUES, values.count() / 2) else None


def _is_a_row_id(name: str) -> bool:
    return name.lower() == "id" or name.lower().endswith("url")


def _remarks(unsliced: dict[str, pl.Series]) -> list[str]:
    """One sentence for each property that could well be sliced, and one for all others."""
    remarks: list[str] = []
    others = []
    for name, values in sorted(unsliced.items()):
        how = None if _BOOKKEEPING.search(name) or len(remarks) >= MOST_ADVISED else _way_to_slice(name, values)
        if how is None:
            others.append(name)
            continue
        way = advice.setting(name, how.model_dump(exclude_defaults=True), under="attributes")
        distinct = count(values.drop_nulls().n_unique(), "value")
        remarks.append(f"{some([name])} has {distinct}, so it is not sliced. To slice it, use {way}.")
    if others:
        remarks.append(f"Not sliced, being ids or having many values: {some(others, 12)}. `attributes` can add them.")
    return remarks


def _folded(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def _spelled_one_way(text: pl.Series) -> pl.Series:
    """`Rain` and `rain` are one value, spelled as it is most often."""
    spellings = text.alias("text").value_counts().sort("count", "text", descending=True)
    usual = spellings.with_columns(folded=_folded(spellings["text"])).select(pl.first("text").over("folded"))
    usual_text = usual.to_series().set(_folded(spellings["text"]) == "unknown", "unknown")
    return text if usual_text.equals(spellings["text"]) else text.replace(spellings["text"], usual_text)


def _values(name: str, values: pl.Series, how: Attribute) -> pl.Series:
    if how.bins:
        numbers = _numbers(values)
        if numbers is None and values.count():
            raise InputError(f"The attribute '{name}' has bins, but holds text: {some(values.drop_nulls())}.")
        return binned(as_number(values) if numbers is None else numbers, how.bins)
    text = _spelled_one_way(as_text(values).str.strip_chars().replace("", None).fill_null("unknown"))
    if text.n_unique() > MAX_VALUES:
        raise InputError(f"The attribute '{name}' has {text.n_unique():,} values; give it bins ({MAX_VALUES} at most).")
    return text
