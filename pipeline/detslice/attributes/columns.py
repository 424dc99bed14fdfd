"""The columns that expressions and built-in reasons are made of, for coded targets and predictions alike."""

from collections.abc import Collection

import polars as pl

from detslice.model.catalog import Catalog, Inventory, Scope
from detslice.model.codes import TARGET
from detslice.model.pixels import IS_WHOLE_IMAGE, MEASURES, OF_OBJECT
from detslice.model.reasons import AT_EDGE
from detslice.model.rows import name_of

EDGE = 0.01  # of the image's width or height. A box that comes this near to a side is at the edge.
BOX_INPUTS = ("image", "label", "size", *"xywh")  # the coded columns that the columns of a box come from

_OF_IMAGES = ("image_id", "file_name", "group", "image_width", "image_height", "crowding", *MEASURES)
_OF_BOXES = (*"xywh", "area", "aspect", AT_EDGE, "class_name", "size")
_OF_TARGETS = ("occlusion", "visibility", "truncation", "overlap", *(OF_OBJECT + name for name in MEASURES))
SCOPES = {
    **dict.fromkeys(_OF_BOXES, Scope.BOX),
    **dict.fromkeys(_OF_TARGETS, Scope.TARGET),
    **dict.fromkeys(_OF_IMAGES, Scope.IMAGE),
}


def image_columns(inventory: Inventory, targets: pl.DataFrame, pixels: pl.DataFrame) -> pl.DataFrame:
    """One row for each image. `targets` has `image` and `kind`, and `pixels` is that table, which may be empty."""
    images = inventory.images.select("file_name", "group", image_id="id").with_row_index("image")
    counts = targets.filter(kind=TARGET).group_by("image").len("crowding").cast(pl.Int64)
    measures = pixels.filter(IS_WHOLE_IMAGE).select("image_id", *MEASURES)
    images = images.cast({"image": pl.Int64}).join(counts, on="image", how="left", maintain_order="left")
    images = images.join(measures, on="image_id", how="left", maintain_order="left").drop("image")
    return images.hstack(image_sides(inventory)).with_columns(pl.col("crowding").fill_null(0))


def image_sides(inventory: Inventory) -> pl.DataFrame:
    """In the boxes' units."""
    sides = inventory.images.select(image_width="width", image_height="height")
    return sides if inventory.facts.pixels else sides.with_columns(image_width=1.0, image_height=1.0)


def object_measures(targets: pl.DataFrame, pixels: pl.DataFrame) -> pl.DataFrame:
    """One row for each of `targets`, which has the column `target`."""
    measures = pixels.select("target", pl.col(MEASURES).name.prefix(OF_OBJECT))
    return targets.select("target").join(measures, on="target", how="left", maintain_order="left").drop("target")


def box_columns(catalog: Catalog, rows: pl.DataFrame, images: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """The named columns for coded rows with BOX_INPUTS. Those of `images` come before the built-in ones."""

    def of_image(column: pl.Series) -> pl.Expr:
        return pl.lit(column).gather(pl.col("image"))

    x, y, w, h = map(pl.col, "xywh")
    width, height = map(of_image, image_sides(catalog))
    gap = pl.min_horizontal(x / width, y / height, 1 - (x + w) / width, 1 - (y + h) / height)
    built_in = {
        "x": x,
        "y": y,
        "w": w,
        "h": h,
        "area": w * h,  # not the labels' own, which a prediction would lack
        # A box in shares of an image of unknown size has no known shape.
        "aspect": pl.when(h > 0, catalog.facts.pixels).then(w / h),
        AT_EDGE: pl.when(width > 0, height > 0).then(gap <= EDGE),
        "class_name": name_of("label", catalog.classes),
        "size": name_of("size", catalog.sizes),
    }
    return rows.select((of_image(images[name]) if name in images else built_in[name]).alias(name) for name in names)
