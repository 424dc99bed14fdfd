"""Choose the properties of images and targets that become slices, and bin the numeric ones."""

import re

import polars as pl

from detslice.attributes.bins import binned
from detslice.model.catalog import FEW_VIDEOS, group_count
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.rows import OVERLAP, properties
from detslice.model.settings import Attribute
from detslice.model.wording import some
from detslice.read.conform import as_number, as_text

FEW_WORDS, FEW_NUMBERS = 20, 10  # distinct values, up to which a property is sliced unasked
MAX_VALUES = 200
_RESERVED = {"all", OVERLAP}
_NEVER_UNASKED = re.compile(
    r"(?i:^(.*[_\s-])?(id|ids|uuid|url|path|index)$)|[a-z](Id|ID|Index)$"
    r"|(?i:^(height|width|depth|license|date_captured|timestamp|frame|z_order|rotation|keyframe|source)$)"
)


def sliced_images(images: pl.DataFrame, targets: pl.DataFrame, asked: dict[str, Attribute]) -> pl.DataFrame:
    """The images with only the properties that are sliced, as text with no nulls.

    Raises `InputError` if any attribute that was asked for, of images or of targets, cannot be sliced.
    """
    targets = _rename(targets, _RESERVED, "target_")
    images = _rename(images, {*_RESERVED, *properties(targets.columns)}, "image_")
    if "group" in asked or (1 < group_count(images) < FEW_VIDEOS and PROPERTY + "group" not in targets):
        images = images.with_columns(pl.col("group").alias(PROPERTY + "group"))
    known = [*properties(images.columns), *properties(targets.columns), OVERLAP]
    if strange := [name for name in asked if name not in known]:
        raise InputError(f"There is no attribute {some(strange)} to slice. The labels have {some(known, 20)}.")
    for name in asked.keys() & properties(targets.columns):
        _values(name, targets[PROPERTY + name], asked[name])
    return _keep(images, asked)


def sliced_properties(targets: pl.DataFrame, asked: dict[str, Attribute]) -> list[pl.Series]:
    """The targets' properties that are sliced, as text with no nulls."""
    kept = _keep(_rename(targets, _RESERVED, "target_"), asked)
    return [kept[PROPERTY + name] for name in properties(kept.columns)]


def _rename(rows: pl.DataFrame, taken: set[str], prefix: str) -> pl.DataFrame:
    """Also names that polars would take for a pattern."""
    return rows.rename(
        {
            PROPERTY + n: PROPERTY + prefix + n
            for n in properties(rows.columns)
            if n in taken or n.startswith(("^", "*"))
        }
    )


def _keep(rows: pl.DataFrame, asked: dict[str, Attribute]) -> pl.DataFrame:
    names = sorted(properties(rows.columns))
    kept = [
        _values(name, rows[PROPERTY + name], asked.get(name, Attribute()))
        for name in names
        if name in asked or _has_few_values(name, rows[PROPERTY + name])
    ]
    return rows.drop(PROPERTY + name for name in names).with_columns(kept)


def _has_few_values(name: str, values: pl.Series) -> bool:
    if name == "group":  # videos may have any numbers for names
        return values.n_unique() <= FEW_WORDS
    if _NEVER_UNASKED.search(name):
        return False
    distinct = values.drop_nulls().unique()
    if not 0 < len(distinct) <= FEW_WORDS:
        return False
    numbers = as_number(distinct)
    return numbers.has_nulls() or (len(distinct) <= FEW_NUMBERS and bool((numbers == numbers.round()).all()))


def _values(name: str, values: pl.Series, how: Attribute) -> pl.Series:
    if how.bins:
        if as_number(values).count() < values.count():
            raise InputError(f"The attribute '{name}' has bins, but holds text: {some(values.drop_nulls())}.")
        return binned(as_number(values), how.bins)
    text = as_text(values).str.strip_chars().replace("", None).fill_null("unknown")
    if text.n_unique() > MAX_VALUES:
        raise InputError(f"The attribute '{name}' has {text.n_unique():,} values; give it bins ({MAX_VALUES} at most).")
    return text
