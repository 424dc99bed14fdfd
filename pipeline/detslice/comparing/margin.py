"""Proof of no harm: the candidate passes only if every row in scope is shown to be within a margin of the baseline.

All rows must be shown, so a wrong pass needs the one harmed row to be wrong, and each may use the whole budget
(an intersection-union test). With the loss of a row measured in the direction that is worse:

    unseen = ln(1 / false_alarms) / targets
    reach  = sqrt(one_sided² + unseen²)
    room   = margin - loss

A row is proven if reach <= room. `unseen` is the "rule of three": two models that agree on n targets may still
differ on 3 in n.
"""

import math

import polars as pl

from detslice.comparing.metrics import FALSE_POSITIVES
from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.model.verdict import CompareOptions
from detslice.model.wording import METRIC_NAMES, count

_SCOPES = {"overall": SLICE_KEY, "classes": SLICE_KEY[1:], "slices": []}  # the columns that must be `all`


def with_proofs(table: pl.DataFrame, margin: float, options: CompareOptions) -> pl.DataFrame:
    """Rows in scope that are neither shown within the margin nor `regressed` become `unproven`. No other row gates."""
    verdict, scale = pl.col("verdict"), pl.col("scale")
    whole = pl.all_horizontal(pl.lit(True), *(pl.col(name) == ALL for name in _SCOPES[options.margin_on]))
    # A thin class must not pass unseen, but no test set could fill every combination of dimensions.
    thin_part = (verdict == "too_few") & pl.any_horizontal(pl.col(SLICE_KEY[1:]) != ALL)
    in_scope = whole & ~thin_part & pl.col("metric").is_in(options.metrics) & (pl.col("targets") > 0)
    loss = pl.when(pl.col("metric") == FALSE_POSITIVES).then("delta").otherwise(-pl.col("delta"))
    unseen = math.log(1 / options.false_alarms) / pl.col("targets") * scale
    table = table.with_columns(
        in_scope=in_scope,
        unseen=unseen,
        room=margin * scale - loss,
        reach=pl.when(verdict != "too_few").then((pl.col("one_sided") ** 2 + unseen**2).sqrt()),
    )
    room, reach = pl.col("room"), pl.col("reach")
    shown_worse = pl.col("in_scope") & (verdict == "regressed") & (room < 0)
    # More false positives that come with more finds are no harm, whatever their number.
    is_settled = (reach <= room).fill_null(False) | (verdict == "shifted")
    return table.with_columns(
        verdict=pl.when(shown_worse)
        .then(verdict)
        .when("in_scope", ~is_settled)
        .then(pl.lit("unproven"))
        .otherwise(verdict.replace("regressed", "shifted")),
        delta_low=pl.when("in_scope").then(pl.col("delta") - reach).otherwise("delta_low"),
        delta_high=pl.when("in_scope").then(pl.col("delta") + reach).otherwise("delta_high"),
    )


def what_is_unproven(table: pl.DataFrame, margin: float, images: int, min_targets: int) -> str:
    """With g times the images, reach² = one_sided² / g + unseen² / g². Solving reach = room gives g."""
    to_be_tested = pl.max_horizontal(min_targets / pl.col("items").clip(lower_bound=1), 2)
    noise, unseen, room = (pl.col(name) ** 2 for name in ("one_sided", "unseen", "room"))
    root = (noise + (noise**2 + 4 * room * unseen).sqrt()) / (2 * room)
    to_be_proven = pl.when(pl.col("room") > 0).then(root).otherwise(math.inf)
    growth = pl.when(pl.col("reach").is_null()).then(to_be_tested).otherwise(to_be_proven)
    rows = table.filter(verdict="unproven").with_columns(growth=growth).sort("growth", descending=True)
    if rows.is_empty():
        return "" if table["in_scope"].any() else "There are no targets on which the margin could be shown."
    hardest = rows.row(0, named=True)
    figure = f"{METRIC_NAMES[hardest['metric']]} of {slice_name(hardest)}"
    text = f"{count(len(rows), 'figure')} could not be shown to be within {margin:g}."
    if math.isinf(hardest["growth"]):
        return f"{text} The {figure} is already measured beyond it, so more images would probably show it to be worse."
    more = math.ceil(images * (hardest["growth"] - 1))
    rounded = int(float(f"{more:.2g}"))
    amount = "at least" if hardest["reach"] is None else "about"
    return f"{text} The hardest, the {figure}, would take {amount} {count(rounded, 'more image')} like these."
