"""CSV as people save it: any usual separator, a title above the header, and empty rows."""

import csv
import io
import re
from collections.abc import Callable

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.wording import some
from detslice.read.files import read_text

SUFFIXES = (".csv", ".tsv")
SEPARATORS = (",", ";", "\t", "|", " ")
MAX_TITLE_LINES, MAX_COLUMNS = 20, 500
_FORMULA = r"'*[-=+@\t\r]"  # how text starts that a spreadsheet would run, or that is already guarded against that


class NoHeaderError(InputError):
    """No line has the columns that were looked for."""


def as_spreadsheet_text(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what would be taken for a formula. `read_csv` takes it off again."""
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def header_of(text: str, is_header: Callable[[list[str]], bool]) -> tuple[int, str, list[str]] | None:
    """The first line that a separator splits into a header: its position, that separator and the names."""
    for position, line in enumerate(text[:200_000].splitlines()[:MAX_TITLE_LINES]):
        cleaned = line[:100_000].strip(" ").replace("\0", "")
        for separator in SEPARATORS:
            cells = next(csv.reader([cleaned], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lstrip("#").strip() for cell in cells]
            if is_header(names):
                return position, separator, names
    return None


def read_csv(path: Location, is_header: Callable[[list[str]], bool], expected: str) -> pl.DataFrame:
    """Every cell as text, so that ids keep their zeros, and `row`: the line number."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    found = header_of(text, is_header)
    if found is None:
        first = next((line for line in io.StringIO(text) if line.strip()), "").strip()
        instead = f"It begins {first!r:.120}." if first else "It is empty."
        raise NoHeaderError(f"{path} has no header with {expected}. {instead}")
    position, separator, names = found
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS} columns.")
    repeated = [name for name in dict.fromkeys(names) if name and names.count(name) > 1]
    if repeated:
        raise InputError(f"{path} has two columns named {some(repeated)}.")
    body = "".join(text.split("\n", position + 1)[position + 1 :])
    if separator == " ":  # aligned columns
        body = re.sub(r"(?m)^ +| +$|(?<= ) +", "", body)
    body = re.sub(f'(?<={re.escape(separator)}) +(?=")', "", body)  # a quote counts only at the start of its field
    # One column more than the header has shows a row that is too long, as an unquoted decimal comma makes it.
    columns = [f"{index}" for index in range(len(names) + 1)]
    try:
        rows = pl.read_csv(
            f"{separator.join(columns)}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not valid CSV. Is a quote left open? {str(error).splitlines()[0]:.200}") from None
    cells = pl.all().str.strip_chars().replace("", None)
    if "'" in body:
        cells = cells.str.replace(f"^'({_FORMULA})", "${1}")
    rows = rows.select(cells).with_row_index("row", position + 2)
    repeats_header = pl.all_horizontal(
        pl.col(c).eq_missing(name) for c, name in zip(columns, names, strict=False) if name
    )
    rows = rows.filter(pl.any_horizontal(pl.col(columns).is_not_null()), ~repeats_header)
    long = rows.drop_nulls(columns[-1])
    if len(long):
        raise InputError(f"{path}, line {long['row'][0]} has more fields than the header. Is a decimal comma unquoted?")
    named = (
        pl.col(column).alias(name) for column, name in zip(columns, names, strict=False) if name not in ("", "row")
    )
    return rows.select(pl.col("row").cast(pl.Int64), *named)
