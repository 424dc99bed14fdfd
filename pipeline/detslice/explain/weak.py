"""The tables `weak_slices` and `false_pockets`: where targets are missed, and where confident predictions are false."""

import polars as pl

from detslice.attributes import columns
from detslice.explain.contrast import Contrast
from detslice.explain.factors import Items, reason_columns, taken
from detslice.explain.search import Finding, search
from detslice.model.codes import CORRECT, IGNORED, TARGET
from detslice.model.rows import is_confident
from detslice.model.slice_keys import SLICE_KEY
from detslice.model.tables import TABLES
from detslice.slices.patterns import Slicer


def weak_slices_table(slicer: Slicer, pixels: pl.LazyFrame) -> pl.DataFrame:
    """A miss is a target that is not found at its class's operating score."""
    targets = slicer.rows.targets(
        *columns.BOX_INPUTS, "target", "kind", "occlusion", "area", "found", "prediction_score"
    )
    targets = targets.filter(kind=TARGET).sort("label", maintain_order=True)
    if targets.is_empty():
        return TABLES["weak_slices"].schema.to_frame()
    is_found = pl.col("found") & is_confident(slicer.catalog, "prediction_score")
    measured = pixels.collect()
    measures = reason_columns(slicer, targets, measured)
    if not measured.is_empty():
        measures = measures.hstack(columns.object_measures(targets, measured))
    placed = taken(slicer.placed_targets, targets["target"])
    findings = search(Items(slicer, targets.with_columns(failed=~is_found), placed, measures))
    return _table(findings).with_columns(
        targets="items", recall="sound", enclosing_recall="sound_elsewhere", excess_misses="cost"
    )


def false_pockets_table(slicer: Slicer, pixels: pl.LazyFrame) -> pl.DataFrame:
    """Of the predictions that reach their class's operating score. Each goes by its own box, be it true or false."""
    counts = is_confident(slicer.catalog) & (pl.col("outcome") != IGNORED)
    pieces = slicer.rows.prediction_pieces(*columns.BOX_INPUTS, "score", "outcome")
    predictions = pl.concat(piece.filter(counts) for piece in pieces).rechunk()
    if predictions.is_empty():
        return TABLES["false_pockets"].schema.to_frame()
    rows = predictions.with_columns(occlusion=0, area=pl.col("w") * pl.col("h"), failed=pl.col("outcome") != CORRECT)
    findings = search(Items(slicer, rows, slicer.placed(rows), reason_columns(slicer, rows, pixels.collect())))
    return _table(findings).with_columns(
        predictions="items", fp="failures", precision="sound", precision_elsewhere="sound_elsewhere", excess_fp="cost"
    )


def _table(findings: list[Finding]) -> pl.DataFrame:
    """With `sound`, the share of the slice's items that did not fail, and what it would be at the rates outside."""
    rows = [
        each.candidate.key | each.contrast._asdict() | {"z": each.evidence, "q_value": each.q_value}
        for each in findings
    ]
    schema = dict.fromkeys(SLICE_KEY, pl.String()) | dict.fromkeys([*Contrast._fields, "q_value"], pl.Float64())
    sound = pl.col("items") - pl.col("failures")
    return pl.DataFrame(rows, schema).with_columns(
        rank=pl.int_range(1, pl.len() + 1),
        sound=sound / pl.col("items"),
        sound_elsewhere=(sound + pl.col("cost")) / pl.col("items"),
    )
