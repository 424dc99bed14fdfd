"""Turn a reading's rows into *coded* rows: pixels, and positions in the catalog in place of names."""

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from detslice.match.boxes import EVERY_CLASS, IGNORE_REGION, IGNORED_OBJECT, TARGET
from detslice.problems import InputError
from detslice.read.reading import Reading, Side
from detslice.settings import Sizes
from detslice.validate import rules
from detslice.validate.keys import LEFT_OUT, coded

KEYS = ["file", "image", "label"]


@dataclass(frozen=True)
class Coder:
    """One side's way from the file's rows to coded ones."""

    side: Side
    reading: Reading
    images: pl.DataFrame
    image_codes: pl.DataFrame

    def place(self, batch: pa.Table) -> pl.DataFrame:
        """The rows with their image's position, in the file's units."""
        return pl.DataFrame(batch.drop_columns(KEYS)).with_columns(image=coded(batch["image"], self.image_codes))

    def with_image_size(self, rows: pl.DataFrame) -> pl.DataFrame:
        known = rows.select(pl.when(pl.col("image") >= 0).then("image")).to_series()
        return rows.with_columns(self.images[name].gather(known) for name in ("width", "height"))

    def in_pixels(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.reading.normalized:
            return rows
        sized = self.with_image_size(rows).fill_null(1)
        return rows.with_columns(pl.col("x", "w") * sized["width"], pl.col("y", "h") * sized["height"])

    def check(self, batch: pa.Table, rows: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
        """Which of the batch's rows are valid and not left out, and the rejected ones."""
        wanted = (rows["image"] != LEFT_OUT) & (rows["label"] != LEFT_OUT)
        rule = rules.broken_rule(rows)
        if rule is None:
            return wanted, rules.REJECTED.to_frame()
        rule = pl.select(pl.when(wanted).then(rule)).to_series()
        return wanted & rule.is_null(), rules.rejected_rows(batch, rule, self.side, self.reading.row_name)


def code_targets(
    coder: Coder, batch: pa.Table, class_codes: pl.DataFrame, lookalikes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Valid rows in file order, and rejected ones. A lookalike stands again as an ignored object."""
    general = pl.col("label") == EVERY_CLASS
    rows = coder.place(batch).with_columns(label=coded(batch["label"], class_codes))
    own_name = pl.Series(batch["label"].cast(pa.string())) if rows.select(general.any()).item() else None
    rows = rows.with_columns(
        kind=pl.when(general).then(IGNORE_REGION).otherwise("kind"),
        labelled_as=pl.when(general).then(own_name).cast(pl.String),
    ).with_row_index("position")
    valid, rejected = coder.check(batch, rows)
    parts = [rows.filter(valid)]
    for key, name, code in lookalikes.iter_rows():
        again = rows.with_columns(
            label=coded(batch["label"], pl.DataFrame({"key": [key], "code": [code]})).clip(lower_bound=LEFT_OUT),
            kind=pl.col("kind").clip(lower_bound=IGNORED_OBJECT),
            labelled_as=pl.lit(name),
        )
        valid, also = coder.check(batch, again)
        parts.append(again.filter(valid))
        rejected = pl.concat([rejected, also]).unique(maintain_order=True)
    rows = pl.concat(parts).sort("position", maintain_order=True).drop("position")
    return coder.in_pixels(rows), rejected


def with_size(rows: pl.DataFrame, images: pl.DataFrame, sizes: Sizes, *, pixels: bool) -> pl.DataFrame:
    """Add `size`, a position in the catalog's sizes."""
    box = pl.col("w") * pl.col("h")
    if "area" in rows:
        rows = rows.with_columns(area=pl.col("area").fill_null(box))
    area = pl.col("area") if "area" in rows else box
    if sizes.by == "share" and pixels:
        if images["width"].has_nulls():
            raise InputError("Sizes by share need every image's width and height. Give them with --images.")
        measure = area / (images["width"] * images["height"]).gather(rows["image"])
    elif pixels or sizes.by == "share":
        measure = pl.col("h") if sizes.by == "height" else area
    else:
        return rows.with_columns(size=pl.lit(len(sizes.names), pl.Int8))
    return rows.with_columns(size=pl.sum_horizontal((measure >= edge).cast(pl.Int8) for edge in sizes.edges))


def oddities(rows: pl.DataFrame, images: pl.DataFrame) -> tuple[int, int]:
    """How many boxes have no area, and how many leave their image by more than a pixel."""
    if "kind" in rows:
        rows = rows.filter(pl.col("kind") == TARGET)
    x, y, w, h = map(pl.col, "xywh")
    outside = pl.lit(False)
    if images["width"].count():
        width, height = (images[name].gather(rows["image"]) for name in ("width", "height"))
        outside = (x < -1) | (y < -1) | (x + w > width + 1) | (y + h > height + 1)
    flat, leaving = rows.select(flat=((w == 0) | (h == 0)).sum(), leaving=outside.sum()).row(0)
    return flat, leaving
