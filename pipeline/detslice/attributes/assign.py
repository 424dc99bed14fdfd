"""Apply an evaluation's settings to its images and objects."""

import polars as pl
import torch

from detslice.attributes.bins import bin_names
from detslice.attributes.overlap import LEVELS, overlap_columns
from detslice.attributes.properties import sliced_images, sliced_properties
from detslice.attributes.sizes import require_measurable, size_of
from detslice.model.catalog import Catalog, Facts
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.rows import OVERLAP, Attributes, Matches, ValidRows, pieces, properties
from detslice.model.settings import Attribute, Settings
from detslice.model.wording import some


def make_catalog(valid_rows: ValidRows, settings: Settings) -> Catalog:
    """Raises `InputError` if a setting asks for something that the inputs do not have."""
    inventory = valid_rows.inventory
    if strange := [name for name in settings.deployed if name not in inventory.classes]:
        raise InputError(f"A deployed threshold is for {some(strange)}; the classes are {some(inventory.classes, 20)}.")
    require_measurable(inventory, settings.sizes)
    images, remarks = sliced_images(inventory, valid_rows.targets.collect(), settings.attributes)
    return Catalog(images, inventory.classes, _with_remarks(inventory.facts, remarks), settings)


def _with_remarks(facts: Facts, remarks: list[str]) -> Facts:
    if facts.account is None:
        return facts
    account = facts.account.model_copy(update={"remarks": [*facts.account.remarks, *remarks]})
    return facts.model_copy(update={"account": account})


def possible_values(catalog: Catalog, targets: pl.DataFrame) -> list[tuple[str, str]]:
    """Each attribute with each value that it can have, as far as that is known before matching."""
    asked, images = catalog.settings.attributes, catalog.images
    columns = [*(images[PROPERTY + name] for name in properties(images.columns)), *sliced_properties(targets, asked)]
    edges = asked.get(OVERLAP, Attribute()).bins
    return [
        *((column.name.removeprefix(PROPERTY), value) for column in columns for value in column.unique()),
        *((OVERLAP, value) for value in (bin_names(edges) if edges else LEVELS)),
    ]


def object_attributes(valid_rows: ValidRows, matches: Matches, device: torch.device, settings: Settings) -> Attributes:
    inventory, targets = valid_rows.inventory, valid_rows.targets.collect().rechunk()
    require_measurable(inventory, settings.sizes)
    share, overlap = overlap_columns(targets, settings.attributes.get(OVERLAP, Attribute()), device)
    own = sliced_properties(targets, settings.attributes)
    of_targets = pl.DataFrame([size_of(targets, inventory, settings.sizes), share, *own, overlap])
    prediction_sizes = [
        size_of(matches.predictions(positions, "image", "w", "h"), inventory, settings.sizes)
        for positions in pieces(matches.size)
    ]
    return Attributes(of_targets.lazy(), pl.concat(prediction_sizes, rechunk=True).to_frame().lazy())
