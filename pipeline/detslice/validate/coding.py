"""Turn a reading's rows into *coded* rows: pixels, and positions in the catalog in place of names."""

from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa
import torch

from detslice.model.codes import EVERY_CLASS, IGNORE_REGION, IGNORED_OBJECT, TARGET
from detslice.model.reading import SHAPE_COLUMNS, Options, Reading
from detslice.model.shapes import BOX
from detslice.ops.tensors import tensor
from detslice.validate import rules
from detslice.validate.keys import LEFT_OUT, coded
from detslice.validate.shapes import bounds, kinds
from detslice.validate.shapes.kinds import Kind
from detslice.validate.sieve import Sieve

KEYS = ["file", "image", "label"]


@dataclass(frozen=True)
class Coder:
    """One side's way from the file's rows to coded ones."""

    options: Options
    reading: Reading
    images: pl.DataFrame
    image_codes: pl.DataFrame
    kind: Kind = field(default_factory=Kind)  # of the shape that is scored

    def place(self, batch: pa.Table) -> pl.DataFrame:
        """The rows with their image's position, in the file's units. One that states no box has its shape's bounds."""
        rows = pl.DataFrame(batch.drop_columns(KEYS)).with_columns(image=coded(batch["image"], self.image_codes))
        if self.kind.shape != BOX:
            states_box = pl.col("x").is_not_null() & (BOX in self.reading.shapes)
            return bounds.with_boxes(bounds.with_measures(rows.with_columns(states_box.alias(kinds.STATES_BOX))))
        if self.reading.shape != BOX and rows["x"].has_nulls():
            rows = bounds.with_boxes(bounds.with_measures(rows))
        return _without_shape_columns(rows)

    def with_image_size(self, rows: pl.DataFrame) -> pl.DataFrame:
        known = rows.select(pl.when(pl.col("image") >= 0).then("image")).to_series()
        return rows.with_columns(self.images[name].gather(known) for name in ("width", "height"))

    def in_pixels(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.reading.normalized:
            return rows
        sized = self.with_image_size(rows).fill_null(1)
        return rows.with_columns(pl.col("x", "w") * sized["width"], pl.col("y", "h") * sized["height"])

    def finished(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Valid rows in pixels, with the coded columns of their shape."""
        rows = self.in_pixels(rows)
        if self.kind.shape == BOX:
            return rows
        shaped = self.kind.coded(self.with_image_size(rows), normalized=self.reading.normalized)
        return _without_shape_columns(shaped).drop("width", "height")

    def check(self, batch: pa.Table, rows: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
        """Which of the batch's rows are valid and not left out, and the rejected ones."""
        wanted = (rows["image"] != LEFT_OUT) & (rows["label"] != LEFT_OUT)
        if self.kind.shape != BOX:
            faults = self.kind.faults(self.with_image_size(rows))
            first = pl.coalesce(pl.when(has_it).then(kinds.FAULTS.index(name)) for name, has_it in faults.items())
            rows = rows.with_columns(first.alias(kinds.FAULT))
        rule = rules.broken_rule(rows)
        if rule is None:
            return wanted, rules.REJECTED.to_frame().with_columns(pl.lit(None, pl.String).alias(rules.REMARK))
        rule = pl.select(pl.when(wanted).then(rule)).to_series()
        rejected = rules.rejected_rows(batch, rule, self.options.side, self.reading.row_name)
        return wanted & rule.is_null(), rejected.with_columns(self._remarks(rows, rule))

    def _remarks(self, rows: pl.DataFrame, rule: pl.Series) -> pl.Series:
        """One for each rejected row. Only the first few of each rule are ever shown, so the others have none."""
        failed = rule.is_not_null().arg_true().to_frame("row").with_columns(rule=rule.drop_nulls())
        remarks = pl.repeat(None, len(failed), dtype=pl.String, eager=True).alias(rules.REMARK)
        shown = failed.with_row_index("position").group_by("rule").head(rules.SHOWN)
        for position, row, name in shown.select("position", "row", "rule").rows():
            remarks[position] = self.kind.remark(name, self.with_image_size(rows[row]).row(0, named=True))
        return remarks


def _without_shape_columns(rows: pl.DataFrame) -> pl.DataFrame:
    passing = {*SHAPE_COLUMNS, bounds.MEASURED, kinds.STATES_BOX}
    return rows if passing.isdisjoint(rows.columns) else rows.drop(passing, strict=False)


def code_targets(
    coder: Coder, sieve: Sieve, batch: pa.Table, class_codes: pl.DataFrame, lookalikes: pl.DataFrame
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
    parts = [sieve.valid(rows, valid)]
    for key, name, code in lookalikes.iter_rows():
        again = rows.with_columns(
            label=coded(batch["label"], pl.DataFrame({"key": [key], "code": [code]})).clip(lower_bound=LEFT_OUT),
            kind=pl.col("kind").clip(lower_bound=IGNORED_OBJECT),
            labelled_as=pl.lit(name),
        )
        valid, also = coder.check(batch, again)
        parts.append(again.filter(valid))
        rejected = pl.concat([rejected, also]).unique(maintain_order=True)
    rows = pl.concat(parts).sort("position", maintain_order=True) if len(parts) > 1 else parts[0]
    rows = coder.kind.described(coder.finished(rows.drop("position")))
    return rows.with_columns(pl.col("area").fill_null(pl.col("w") * pl.col("h"))), rejected


def oddities(rows: pl.DataFrame, images: pl.DataFrame) -> tuple[int, int]:
    """How many targets or predictions have no area, and how many leave their image by more than a pixel."""
    x, y, w, h = (tensor(rows[name]) for name in "xywh")
    flat = torch.minimum(w, h) == 0
    outside = torch.zeros_like(flat)
    if images["width"].count():
        for start, length, limit in ((x, w, images["width"]), (y, h, images["height"])):
            edge = tensor(limit + 1)
            edge = edge[0] if limit.n_unique() == 1 else edge[tensor(rows["image"])]
            outside |= (start < -1) | (start + length > edge)
    if "kind" in rows:
        counted = tensor(rows["kind"] == TARGET)
        flat &= counted
        outside &= counted
    return int(flat.count_nonzero()), int(outside.count_nonzero())
