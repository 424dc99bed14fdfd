"""The named rules that every row must pass."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from detslice.model import advice
from detslice.model.tables import TABLES
from detslice.model.wording import count
from detslice.validate.keys import UNKNOWN
from detslice.validate.shapes import kinds

MAX_COORDINATE = 1e9  # far beyond any image, and areas still cannot overflow


class Rule(NamedTuple):
    column: str  # the rule applies to the tables that have this column
    passes: pl.Expr  # null counts as failing
    problem: str
    way_out: str


def _of_shapes(name: str, problem: str, way_out: str) -> dict[str, Rule]:
    return {name: Rule(kinds.FAULT, pl.col(kinds.FAULT).ne_missing(kinds.FAULTS.index(name)), problem, way_out)}


# A row is reported under the first rule that it fails, so one mistake makes one complaint.
RULES = {
    **_of_shapes(
        kinds.EMPTY,
        "it lacks the shape that is scored, or its polygon has under three points",
        f"Give it one, leave its class out with `classes`, or use {advice.setting('shape', 'box')}.",
    ),
    **_of_shapes(
        kinds.POINT_COUNT,
        "it has the wrong number of points",
        "A polygon has an x and a y for each point, an oriented box has four corners, and keypoints have an x, a y "
        "and a flag for each of the labels' joints.",
    ),
    **_of_shapes(
        kinds.POINTS, "a point is not a finite number, or is far beyond any image", "Fix the code that wrote it."
    ),
    **_of_shapes(kinds.CROSSING, "two sides of the oriented box cross", "List its corners in order round the outline."),
    **_of_shapes(
        kinds.MASK_SIZE,
        "the mask has another size than its image",
        "Resize masks to their image before they are saved. `size` is the height, and then the width.",
    ),
    **_of_shapes(
        kinds.RUN_LENGTHS,
        "the mask's `counts` are not run lengths that add up to its `size`",
        "Save what pycocotools' `encode` gives, with `counts` decoded as text.",
    ),
    "not_finite": Rule(
        "x",
        pl.all_horizontal(pl.col("x", "y", "w", "h").is_between(-MAX_COORDINATE, MAX_COORDINATE)),
        "the box is not four finite numbers",
        "Fix the code that wrote it.",
    ),
    "negative_size": Rule(
        "x",
        (pl.col("w") >= 0) & (pl.col("h") >= 0),
        "the box has a negative width or height",
        "Are its corners swapped?",
    ),
    "invalid_score": Rule(
        "score",
        pl.col("score").is_finite(),
        "the score is missing or not a finite number",
        "Fix the code that wrote it.",
    ),
    "invalid_area": Rule(
        "area",
        pl.col("area").is_null() | (pl.col("area").is_finite() & (pl.col("area") >= 0)),
        "the area is negative or not finite",
        "Correct it, or leave the field out.",
    ),
    "unknown_image": Rule(
        "image",
        pl.col("image") != UNKNOWN,
        "the labels do not list this image",
        "To evaluate only some images, name them with `images` (a COCO labels file will do).",
    ),
    "unknown_class": Rule(
        "label",
        pl.col("label") != UNKNOWN,
        "the labels do not declare this class",
        "Map it with `class_ids` or `class_map`, or choose the classes with `classes`.",
    ),
}
REJECTED = TABLES["rejected"].schema
REMARK = "remark"  # a further column of rejected rows, for the message alone
SHOWN = 3  # rows for each rule


def broken_rule(rows: pl.DataFrame) -> pl.Series | None:
    """The first rule that each coded row fails, or None where all rows pass."""
    fails = {name: ~rule.passes.fill_null(False) for name, rule in RULES.items() if rule.column in rows}
    if not any(rows.select(failed.any().alias(name) for name, failed in fails.items()).row(0)):
        return None
    return rows.select(pl.coalesce(pl.when(failed).then(pl.lit(name)) for name, failed in fails.items()))[:, 0]


def rejected_rows(batch: pa.Table, rule: pl.Series, side: str, row_name: str) -> pl.DataFrame:
    """The rows that have a rule, with their ids as the file spells them."""
    shown = [name for name in batch.column_names if name in REJECTED or name == "image"]
    rows = pl.DataFrame(batch.select(shown).filter(rule.is_not_null().to_arrow())).rename({"image": "image_id"})
    rows = rows.with_columns(side=pl.lit(side), row_name=pl.lit(row_name), rule=rule.drop_nulls())
    return pl.concat([REJECTED.to_frame(), rows.cast({n: REJECTED[n] for n in rows.columns})], how="diagonal")


def describe(rejected: pl.DataFrame, rule: str) -> str:
    """One rule's failures: how many, where the first ones are, and what to do."""
    rows = rejected.filter(rule=rule)
    lines = [f"{rule}, {count(len(rows), 'row')}: {RULES[rule].problem}."]
    for row in rows.head(SHOWN).iter_rows(named=True):
        box = ", ".join("missing" if row[name] is None else f"{row[name]:g}" for name in "xywh")
        score = "" if row["score"] is None else f", score {row['score']:g}"
        box = "" if row["x"] is None and rule in kinds.FAULTS else f", xywh [{box}]"
        values = f"image {row['image_id']!r:.80}, class {row['label']!r:.80}{box}{score}"
        values += f", {row[REMARK]}" if row.get(REMARK) else ""
        lines.append(f"  {row['file']}, {row['row_name']} {row['row']}: {values}")
    return "\n".join([*lines, f"  {RULES[rule].way_out}"])


def refusal(rejected: pl.DataFrame, hints: Sequence[str]) -> str:
    parts = [describe(rejected, rule) for rule in RULES if rule in rejected["rule"]]
    closing = (
        f"To set these rows aside and go on, use {advice.setting('on_invalid', 'drop')}. That can flatter the model."
    )
    return "\n".join([f"{count(len(rejected), 'invalid row')}.", *parts, *hints, closing])
