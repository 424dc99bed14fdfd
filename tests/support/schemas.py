"""The record of what a format version stores. `python -m tests.support.schemas` writes the current version's."""

import json
from pathlib import Path

import polars as pl

from detslice.model import figures, reading, rows
from detslice.model.catalog import Facts
from detslice.model.request import Request
from detslice.model.tables import FORMAT_VERSION, TABLES
from detslice.store.receipts import Receipt

RECORD = Path(__file__).parents[1] / "fixtures" / f"format-{FORMAT_VERSION}.json"


def declared():
    schemas = {f"table {name}": table.stored_schema for name, table in TABLES.items()}
    for module in (rows, figures):
        schemas |= {f"coded {name}": value for name, value in vars(module).items() if isinstance(value, pl.Schema)}
    for name in ("TARGETS", "PREDICTIONS", "IMAGES", "CLASSES"):
        schemas[f"reading {name}"] = {field.name: field.type for field in getattr(reading, name)}
    columns = {
        name: ", ".join(f"{column}: {dtype}" for column, dtype in schema.items()) for name, schema in schemas.items()
    }
    return columns | {f"json {model.__name__}": ", ".join(model.model_fields) for model in (Request, Facts, Receipt)}


if __name__ == "__main__":
    RECORD.write_text(json.dumps(declared(), indent=2) + "\n")
