"""Attributes that an expression gives. A built-in reason that is named is the expression of that one column."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from detslice.attributes import columns
from detslice.attributes.bins import bin_names, binned, quartile_edges
from detslice.attributes.pixels import ImageFiles
from detslice.attributes.properties import FEW_NUMBERS, MAX_VALUES, as_typed, renamed_properties
from detslice.model.catalog import KEPT, BoxAttribute, Catalog, Scope
from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.errors import InputError
from detslice.model.expression import Expression
from detslice.model.pixels import PIXEL_COLUMNS
from detslice.model.reading import PROPERTY
from detslice.model.reasons import AT_EDGE, BUILT_IN
from detslice.model.rows import OVERLAP, name_of, properties
from detslice.model.settings import Attribute
from detslice.model.slice_keys import ALL, UNKNOWN
from detslice.model.tables import TABLES
from detslice.model.wording import nearest, some
from detslice.read.conform import as_text

_NEED_SIZES = ("image_width", "image_height", "aspect", AT_EDGE)


@dataclass
class Derived:
    """The attributes that expressions give. Their columns are text with no nulls, named as properties are."""

    of_images: list[pl.Series] = field(default_factory=list)
    of_targets: list[pl.Series] = field(default_factory=list)
    of_boxes: dict[str, BoxAttribute] = field(default_factory=dict)  # those of the targets that predictions have too
    kept: dict[str, pl.Series] = field(default_factory=dict)  # the images' columns that those need, named with KEPT
    remarks: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return properties([column.name for column in (*self.of_images, *self.of_targets)])


class Labels:
    """An evaluation's images and targets, with every column that an expression can use."""

    def __init__(self, catalog: Catalog, targets: pl.DataFrame, image_files: ImageFiles) -> None:
        """The catalog's images still have all their properties. The coded targets also have `size` and `overlap`."""
        images, self.targets = renamed_properties(catalog.images, targets)
        self.catalog, self.image_files = replace(catalog, images=images), image_files
        self.own = {
            **dict.fromkeys(properties(images.columns), Scope.IMAGE),
            **dict.fromkeys(properties(self.targets.columns), Scope.TARGET),
        }
        self.scopes = columns.SCOPES | self.own

    def of_images(self, names: list[str]) -> pl.DataFrame:
        built_in = columns.image_columns(self.catalog, self.targets, self._pixels_for(names))
        return pl.DataFrame([self._own(name) if name in self.own else built_in[name] for name in names])

    def of_targets(self, names: list[str]) -> pl.DataFrame:
        of_images = self.of_images([name for name in names if self.scopes[name] == Scope.IMAGE])
        of_boxes = [name for name in names if self.scopes[name] != Scope.TARGET]
        found = {
            **self.targets.select(
                "visibility", "truncation", OVERLAP, occlusion=name_of("occlusion", OCCLUSIONS)
            ).to_dict(),
            **columns.object_measures(self.targets, self._pixels_for(names)).to_dict(),
            **{name: self._own(name) for name in names if self.own.get(name) == Scope.TARGET},
            **columns.box_columns(self.catalog, self.targets, of_images, of_boxes).to_dict(),
        }
        return pl.DataFrame([found[name] for name in names])

    def _own(self, name: str) -> pl.Series:
        rows = self.catalog.images if self.own[name] == Scope.IMAGE else self.targets
        return as_typed(rows[PROPERTY + name]).alias(name)

    def _pixels_for(self, names: list[str]) -> pl.DataFrame:
        is_needed = any(name in PIXEL_COLUMNS and name not in self.own for name in names)
        return self._pixels if is_needed else TABLES["pixels"].schema.to_frame()

    @cached_property
    def _pixels(self) -> pl.DataFrame:
        return self.image_files.pixels(self.catalog, self.targets)


def derive(labels: Labels) -> Derived:
    """Raises `InputError` for an expression that cannot be sliced by."""
    derived = Derived()
    for name, how in labels.catalog.settings.asked_attributes.items():
        if how.expr is not None and name in (*labels.own, OVERLAP, ALL, "class", "size", "occlusion"):
            raise InputError(f"There is a slice by {some([name])} already. Give the expression another name.")
        if how.expr is not None or (name in BUILT_IN and name not in labels.own):
            _add(derived, labels, name, how)
    return derived


def _add(derived: Derived, labels: Labels, name: str, how: Attribute) -> None:
    expression = how.expr or Expression(name)
    used = {written: _column(written, name, labels) for written in expression.columns}
    names = list(dict.fromkeys(used.values()))
    scope = max(labels.scopes[column] for column in names)
    rows = labels.of_images(names) if scope == Scope.IMAGE else labels.of_targets(names)
    counted = pl.repeat(True, len(rows), eager=True) if scope == Scope.IMAGE else labels.targets["kind"] == TARGET
    _require_values(name, rows.filter(counted), labels)

    # Ignored rows have no say in a median, or in the bins.
    results = evaluated(name, expression, used, rows.filter(counted))
    schema = {written: rows.schema[column] for written, column in used.items()}
    if scope == Scope.BOX and not expression.is_row_by_row(schema):  # it would mean something else on predictions
        scope = Scope.TARGET
    bins = _bins(name, results, how)
    values = _spread(as_values(results, bins), counted).alias(PROPERTY + name)
    distinct = values.filter(counted).unique().sort().to_list()
    if len(distinct) > MAX_VALUES:
        raise InputError(f"The attribute {some([name])} has {len(distinct):,} values; {MAX_VALUES} is the most.")
    if len(distinct) == 1:
        items = "image" if scope == Scope.IMAGE else "target"
        derived.remarks.append(f"{some([name])} is {some(distinct)} for every {items}, so it sets none apart.")

    (derived.of_images if scope == Scope.IMAGE else derived.of_targets).append(values)
    if scope == Scope.BOX:
        possible = bin_names(bins) if bins else ["false", "true"] if results.dtype == pl.Boolean else distinct
        derived.of_boxes[name] = BoxAttribute(columns=used, bins=bins, values=list(dict.fromkeys([*possible, UNKNOWN])))
        of_images = labels.of_images([column for column in names if labels.scopes[column] == Scope.IMAGE])
        derived.kept |= {column.name: column.alias(KEPT + column.name) for column in of_images}


def of_predictions(catalog: Catalog, name: str, predictions: pl.DataFrame) -> pl.Series:
    """A box attribute's values for coded predictions with `columns.BOX_INPUTS`. One that no target has is unknown."""
    about = catalog.box_attributes[name]
    expression = catalog.settings.asked_attributes[name].expr or Expression(name)
    kept = [column.alias(column.name.removeprefix(KEPT)) for column in catalog.images if column.name.startswith(KEPT)]
    rows = columns.box_columns(catalog, predictions, pl.DataFrame(kept), dict.fromkeys(about.columns.values()))
    values = as_values(evaluated(name, expression, about.columns, rows), about.bins)
    return values.cast(pl.Enum(about.values), strict=False).fill_null(UNKNOWN)


def evaluated(name: str, expression: Expression, used: dict[str, str], rows: pl.DataFrame) -> pl.Series:
    """`used` leads from the expression's spelling of each column to that of `rows`."""
    inputs = pl.DataFrame([rows[column].alias(written) for written, column in used.items()])
    try:
        results = inputs.select(expression.parsed).to_series()
    except pl.exceptions.PolarsError as error:
        kinds = "; ".join(f"{column.name} holds {_kind(column)}" for column in inputs)
        raise InputError(f"Cannot compute {some([name])}: {str(error).splitlines()[0]}. Here {kinds}.") from None
    if len(results) != len(rows) or results.dtype.is_nested() or results.dtype.is_object():
        raise InputError(f"The expression of {some([name])} must give one truth value, number or word for each row.")
    return results


def as_values(results: pl.Series, bins: list[float] | None) -> pl.Series:
    if bins:
        return binned(results.cast(pl.Float64), bins)
    return as_text(results.fill_nan(None) if results.dtype.is_float() else results).replace("", None).fill_null(UNKNOWN)


def _column(written: str, attribute: str, labels: Labels) -> str:
    """The column that an expression means, whatever its letter case."""
    alike = {name.casefold(): name for name in labels.scopes}
    if found := written if written in labels.scopes else alike.get(written.casefold()):
        return found
    if written == "score":
        hint = "A missed target has no score; every slice is already counted at each score threshold."
    elif side := nearest(written, ("width", "height"), likeness=0.8):
        hint = f"The box's is '{side[0]}', and the image's is 'image_{side}'."
    elif close := nearest(written, labels.scopes):
        hint = f"Did you mean {some([close])}?"
    else:
        hint = f"Text goes in single quotes. The columns are {', '.join(labels.scopes)[:600]}."
    raise InputError(f"The expression of {some([attribute])} uses {some([written])}, which is no column. {hint}")


def _require_values(attribute: str, rows: pl.DataFrame, labels: Labels) -> None:
    for column in rows:
        if len(column) and not column.count():
            is_built_in = column.name not in labels.own
            if is_built_in and column.name in PIXEL_COLUMNS:
                named = labels.image_files.places.named
                cause = "no image could be read" + (
                    f" in {named}" if named else ". Name their folder with `image_folder`"
                )
            elif is_built_in and column.name in _NEED_SIZES:
                cause = "the images' sizes are unknown. Give them with `images`"
            else:
                cause = "the labels do not give it"
            raise InputError(f"The attribute {some([attribute])} needs {some([column.name])}, but {cause}.")


def _kind(column: pl.Series) -> str:
    """For text, with a value that is no number: one stray cell makes a column of numbers text."""
    if column.dtype != pl.String:
        return (
            "numbers" if column.dtype.is_numeric() else "true or false" if column.dtype == pl.Boolean else "no numbers"
        )
    words = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    return f"text, such as {some(words[:1])}" if len(words) else "text"


def _bins(name: str, results: pl.Series, how: Attribute) -> list[float] | None:
    """Those that are given, or else the quartiles, unless there are only a few whole numbers."""
    if not results.dtype.is_numeric():
        if how.bins:
            raise InputError(f"The attribute {some([name])} has bins, but its expression gives {_kind(results)}.")
        return None
    numbers = results.cast(pl.Float64).fill_nan(None).drop_nulls()
    are_few = numbers.n_unique() <= FEW_NUMBERS and bool((numbers == numbers.round()).all())
    return how.bins or (None if are_few else quartile_edges(numbers) or None)


def _spread(values: pl.Series, where: pl.Series) -> pl.Series:
    """The values at the positions where that is true, and unknown at the others."""
    positions = (where.cum_sum().cast(pl.Int64) - 1).set(~where, None)
    return values.gather(positions).fill_null(UNKNOWN)
