"""What the UI shows of a table: its schema, its row count and a rounded preview."""

import base64
import warnings
from collections.abc import Sequence
from typing import Any

import dagster as dg
import polars as pl

from dagster_detslice.resources import EVALUATIONS
from detslice.model.tables import KEYS, TABLES
from detslice.steps.workspace import Workspace
from detslice.store.folder import metadata

PREVIEW_ROWS = 100


def table_spec(name: str, group: str, deps: Sequence[str]) -> dg.AssetSpec:
    columns = [dg.TableColumn(n, str(dtype), doc) for n, (dtype, doc) in (KEYS | TABLES[name].columns).items()]
    return dg.AssetSpec(
        name,
        deps=deps,
        description=TABLES[name].row,
        group_name=group,
        partitions_def=EVALUATIONS,
        kinds={"parquet"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


def check_spec(name: str, asset: str, description: str) -> dg.AssetCheckSpec:
    # Without partitions, the UI would show only the check of whichever evaluation ran last.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(name, asset=asset, description=description, partitions_def=EVALUATIONS)


def stored(space: Workspace, table: str) -> dict[str, Any]:
    path = space.results.file(table, space.id)
    rows = metadata(path)[0]
    return {"dagster/row_count": rows, "dagster/partition_row_count": rows, "path": dg.MetadataValue.path(str(path))}


def preview(rows: pl.DataFrame) -> dg.TableMetadataValue:
    shown = rows.head(PREVIEW_ROWS).with_columns(pl.col(pl.Float64).fill_nan(None).round(3))
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in shown.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)


def image(content: bytes, kind: str, caption: str) -> str:
    """Markdown for a picture. The UI shows no files, so it goes inline."""
    return f"![{caption}](data:image/{kind};base64,{base64.b64encode(content).decode()})"
