"""The `shapes` table: each object's mask, corners or keypoints, for which `targets` and `predictions` have no place."""

from collections.abc import Iterator

import polars as pl

from detslice.model.rows import ValidRows, name_of, pieces
from detslice.model.shapes import BOX
from detslice.model.tables import TABLES


def shapes_table(valid_rows: ValidRows) -> Iterator[pl.DataFrame]:
    inventory, empty = valid_rows.inventory, TABLES["shapes"].schema.to_frame()
    if inventory.facts.shape == BOX:
        yield empty
        return
    targets = valid_rows.targets.rename({"rings": "polygons"}, strict=False)
    predictions = (
        valid_rows.predictions.slice(own.start, len(own)) for own in pieces(sum(inventory.facts.predictions))
    )
    for side in (targets, *predictions):
        rows = side.with_columns(image_id=name_of("image", inventory.images["id"])).collect()
        own = rows.select(pl.col(name).cast(dtype) for name, dtype in empty.schema.items() if name in rows)
        yield pl.concat([empty, own], how="diagonal")
