"""CSV with a header, or any one text file whose columns the user lists in order."""

import polars as pl

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import delimited, flat, lines, names
from detslice.read.files import read_text
from detslice.read.source import Source


def recognises(source: Source, options: Options) -> bool:
    if source.suffix == ".txt":
        return bool(options.columns) or delimited.header_of(read_text(source.path), flat.has_box) is not None
    return source.suffix in delimited.SUFFIXES


def files(source: Source, options: Options) -> list[Location]:
    return [source.path]


def read(source: Source, options: Options) -> Reading:
    if isinstance(options.columns, list):
        return flat.from_frame(by_position(lines.boxes_in([source.path]), options.columns), str(source), options, "csv")
    stated = list((options.columns or {}).values())

    def is_header(cells: list[str]) -> bool:
        return all(names.find(cells, column) for column in stated) if stated else flat.has_box(cells)

    expected = (
        "the mapped columns" if stated else f"box columns such as x1, y1, x2, y2 (or pass {options.flag('columns')})"
    )
    return flat.from_frame(delimited.read_csv(source.path, is_header, expected), str(source), options, "csv")


def by_position(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Lines as named columns. `_` skips a field."""
    lines.require(rows, lines.COUNT.eq(len(columns)), f"{len(columns)}: {', '.join(columns)}")
    return rows.select("row", **{name: lines.word(position) for position, name in enumerate(columns) if name != "_"})
