"""Apply an evaluation's settings to its images and objects."""

import math

import polars as pl
import torch

from detslice.attributes.bins import bin_names
from detslice.attributes.expressions import Derived, Labels, derive
from detslice.attributes.overlap import LEVELS, overlap_columns
from detslice.attributes.pixels import ImageFiles
from detslice.attributes.properties import MAX_VALUES, sliced_images, sliced_properties
from detslice.attributes.sizes import require_measurable, size_of
from detslice.model.catalog import Catalog, Facts, Inventory
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.rows import OVERLAP, Attributes, Matches, ValidRows, outline_text, pieces, properties
from detslice.model.settings import Attribute, Settings
from detslice.model.shapes import ANGLE, ANGLE_BINS, BOX, ORIENTED
from detslice.model.slice_keys import AND, crossed_key
from detslice.model.wording import some

MOST_PAIRS = 2 * MAX_VALUES  # of values, for two attributes that are crossed


def make_catalog(valid_rows: ValidRows, image_files: ImageFiles, settings: Settings) -> Catalog:
    """Raises `InputError` if a setting asks for something that the inputs do not have."""
    inventory, targets = valid_rows.inventory, valid_rows.targets.collect()
    if strange := [name for name in settings.deployed if name not in inventory.classes]:
        raise InputError(f"A deployed threshold is for {some(strange)}; the classes are {some(inventory.classes, 20)}.")
    require_measurable(inventory, settings.sizes)
    derived = _derived(valid_rows, image_files, settings)
    images, remarks = sliced_images(inventory, targets, _of_the_labels(inventory, settings, derived))
    images = images.with_columns(*derived.of_images, *derived.kept.values())
    facts = _with_remarks(inventory.facts, [*remarks, *derived.remarks])
    catalog = Catalog(images, inventory.classes, facts, settings, derived.of_boxes)
    if settings.crossed_pairs:
        _require_crossable(settings, _values(catalog, targets, derived))
    return catalog


def object_attributes(
    valid_rows: ValidRows, matches: Matches, device: torch.device, image_files: ImageFiles, settings: Settings
) -> Attributes:
    inventory, targets = valid_rows.inventory, valid_rows.targets.collect().rechunk()
    require_measurable(inventory, settings.sizes)
    by_overlap = settings.attributes.get(OVERLAP, Attribute())
    share, overlap = overlap_columns(targets, inventory.facts.shape, by_overlap, device)
    derived = _derived(valid_rows, image_files, settings)
    own = [*sliced_properties(targets, _of_the_labels(inventory, settings, derived)), *derived.of_targets]
    of_targets = pl.DataFrame([size_of(targets, inventory, settings.sizes), share, *own, overlap])
    if inventory.facts.shape != BOX:
        of_targets = of_targets.with_columns(outline_text(targets, inventory.facts.shape))
    return Attributes(of_targets.lazy(), _prediction_sizes(valid_rows, matches, settings).to_frame().lazy())


def _prediction_sizes(valid_rows: ValidRows, matches: Matches, settings: Settings) -> pl.Series:
    """In rank order. The areas of any shape but boxes are only among the valid rows."""
    inventory = valid_rows.inventory
    if inventory.facts.shape == BOX:
        ranked = (matches.predictions(positions, "image", "w", "h") for positions in pieces(matches.size))
        return pl.concat((size_of(rows, inventory, settings.sizes) for rows in ranked), rechunk=True)
    valid = valid_rows.predictions.select("prediction", "image", "h", "area").collect().sort("prediction").rechunk()
    in_rank_order = matches.predictions(range(matches.size), "prediction").to_series()
    return size_of(valid, inventory, settings.sizes).gather(valid["prediction"].search_sorted(in_rank_order))


def possible_values(catalog: Catalog, valid_rows: ValidRows, image_files: ImageFiles) -> list[tuple[str, str]]:
    """Each attribute, or crossed pair, with each value that it can have, as far as that is known before matching."""
    derived = _derived(valid_rows, image_files, catalog.settings)
    values = _values(catalog, valid_rows.targets.collect(), derived)
    keys = [(name, value) for name, own in values.items() for value in own]
    for first, second in catalog.settings.crossed_pairs:
        keys += [crossed_key([(first, a), (second, b)]) for a in values[first] for b in values[second]]
    return keys


def _derived(valid_rows: ValidRows, image_files: ImageFiles, settings: Settings) -> Derived:
    if not settings.expression_columns:
        return Derived()
    inventory, targets = valid_rows.inventory, valid_rows.targets.collect().rechunk()
    share = pl.lit(None, pl.Float64).alias(OVERLAP)
    if OVERLAP in settings.expression_columns:
        share = pl.lit(overlap_columns(targets, inventory.facts.shape, Attribute(), torch.device("cpu"))[0])
    targets = targets.with_columns(size_of(targets, inventory, settings.sizes), share)
    return derive(Labels(Catalog(inventory.images, inventory.classes, inventory.facts, settings), targets, image_files))


def _of_the_labels(inventory: Inventory, settings: Settings, derived: Derived) -> dict[str, Attribute]:
    """The attributes that are asked for, without those that an expression gives. Oriented boxes go by angle unasked."""
    asked = {name: how for name, how in settings.asked_attributes.items() if name not in derived.names}
    if inventory.facts.shape == ORIENTED and inventory.facts.pixels:
        by_angle = asked.get(ANGLE, Attribute())
        asked[ANGLE] = by_angle.model_copy(update={"bins": by_angle.bins or ANGLE_BINS})
    return asked


def _with_remarks(facts: Facts, remarks: list[str]) -> Facts:
    if facts.account is None:
        return facts
    account = facts.account.model_copy(update={"remarks": [*facts.account.remarks, *remarks]})
    return facts.model_copy(update={"account": account})


def _values(catalog: Catalog, targets: pl.DataFrame, derived: Derived) -> dict[str, list[str]]:
    settings, images = catalog.settings, catalog.images
    columns = [
        *(images[PROPERTY + name] for name in properties(images.columns)),
        *sliced_properties(targets, _of_the_labels(catalog, settings, derived)),
        *derived.of_targets,
    ]
    edges = settings.attributes.get(OVERLAP, Attribute()).bins
    return {
        **{column.name.removeprefix(PROPERTY): column.unique().sort().to_list() for column in columns},
        **{name: about.values for name, about in catalog.box_attributes.items()},
        OVERLAP: bin_names(edges) if edges else LEVELS,
    }


def _require_crossable(settings: Settings, values: dict[str, list[str]]) -> None:
    for pair in settings.crossed_pairs:
        first, second = pair
        if (pairs := math.prod(len(values[name]) for name in pair)) > MOST_PAIRS:
            raise InputError(f"Crossing {some(pair)} gives {pairs:,} pairs of values; {MOST_PAIRS} is the most.")
        if unclear := [text for text in (first, second, *values[first]) if AND in text]:
            raise InputError(
                f"Cannot cross {some(pair)}: '{AND}' parts their names and values, but is in {some(unclear)}."
            )
