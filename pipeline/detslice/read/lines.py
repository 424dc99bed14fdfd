"""Text files with one box a line, read many at a time."""

from collections.abc import Sequence

import polars as pl

from detslice import progress
from detslice.read.files import Location, read_text, stem


def lines_of(files: Sequence[Location]) -> pl.DataFrame:
    """One row per line that is not blank: `file`, `stem`, `row` (from 1) and `text`."""
    whole = {
        "file": [str(path) for path in files],
        "stem": [stem(path) for path in files],
        "text": [read_text(path) for path in progress.counted(files, "Reading files")],
    }
    return (
        pl.DataFrame(whole, schema=dict.fromkeys(whole, pl.String))
        .with_columns(pl.col("text").str.replace_all(r"\r\n?", "\n").str.split("\n"))
        .with_columns(row=pl.int_ranges(1, pl.col("text").list.len() + 1))
        .explode("text", "row")
        .with_columns(pl.col("text").str.strip_chars())
        .filter(pl.col("text") != "")
    )


def fields(text: pl.Expr) -> pl.Expr:
    """The words of a line, as a list."""
    return text.str.extract_all(r"\S+")
