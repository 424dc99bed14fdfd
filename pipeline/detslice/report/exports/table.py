"""CSV: one row for each selected object."""

import io
import json

import polars as pl

from detslice.read.delimited import as_spreadsheet_text
from detslice.report.exports.content import NOTE, Content

_PLACE = ("image_id", "file_name", "class_name", *"xywh")
_MORE = {
    "targets": ("size", "occlusion", "score", "iou", "baseline_score", "target"),
    "predictions": ("size", "score", "outcome", "iou", "prediction", "target"),
    "label_mistakes": ("rank", "mistake", "suspicion", "runs", "score", "^predicted_.*$", "target", "prediction"),
}


def write(content: Content) -> bytes:
    names = content.subject.catalog.images.select("file_name", image_id="id")
    rows = content.rows.join(names, on="image_id", how="left", maintain_order="left")
    columns = [name for name in (*_PLACE, *_MORE[content.selection.table]) if name in rows or name.startswith("^")]
    notes = pl.Series(NOTE, [case.caption for case in content.cases], pl.String)
    rows = rows.select(*columns, notes, *_shapes(content)).with_columns(as_spreadsheet_text(pl.col(pl.String)))
    buffer = io.BytesIO()
    rows.write_csv(buffer, include_bom=True)  # without the mark, Excel takes UTF-8 for its own code page
    return buffer.getvalue()


def _shapes(content: Content) -> list[pl.Series]:
    """One column of JSON, unless boxes were scored. A label mistake has its label's shape, if there is a label."""
    of_predictions = content.selection.table == "predictions"
    found = [
        content.shape(None, case.prediction)
        if of_predictions or case.target is None
        else content.shape(case.target, None)
        for case in content.cases
    ]
    fields = [shape.as_field() for shape in found if shape]
    return [pl.Series(fields[0][0], [json.dumps(value) for _, value in fields])] if fields else []
