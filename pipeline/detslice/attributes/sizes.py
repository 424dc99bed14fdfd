"""Which size an object has."""

import polars as pl
import torch

from detslice.model.catalog import Inventory
from detslice.model.errors import InputError
from detslice.model.settings import Sizes
from detslice.ops.tensors import frame, tensor


def require_measurable(inventory: Inventory, sizes: Sizes) -> None:
    if sizes.by == "share" and inventory.facts.pixels and inventory.images["width"].has_nulls():
        raise InputError("Sizes by share need every image's width and height. Give them with `images`.")


def size_of(rows: pl.DataFrame, inventory: Inventory, sizes: Sizes) -> pl.Series:
    """Each coded row's position in the catalog's sizes. Rows that have no `area` go by their box."""
    images, pixels = inventory.images, inventory.facts.pixels
    if not pixels and sizes.by != "share":
        return pl.repeat(len(sizes.names), len(rows), dtype=pl.Int8, eager=True).alias("size")  # `unknown`
    if sizes.by == "height":
        measure = tensor(rows["h"])
    elif "area" in rows:
        measure = tensor(rows["area"])
    else:
        measure = tensor(rows["w"]) * tensor(rows["h"])
    if sizes.by == "share" and pixels:
        measure = measure / tensor(images["width"] * images["height"])[tensor(rows["image"])]
    size = torch.zeros_like(measure, dtype=torch.int8)
    for edge in sizes.edges:
        size += (measure >= edge).view(torch.int8)
    return frame(size=size).to_series()
