"""Text files with one box a line, read many at a time."""

from collections.abc import Sequence

import polars as pl

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, stem
from detslice.read.files import read_text
from detslice.read.records import BOX

WORDS = pl.col("words")
MAX_TITLE_LINES = 10
_HEADER_WORD = r"(?i)^#?(x|x1|cx|x_?min|x_?center|(bb_|bbox_)?left|class|label|frame|score)$"
_FOUR_BETWEEN_COMMAS = r"(^|,)-?[\d.]+(,-?[\d.]+){3}(,|$)"
COUNT = WORDS.list.len().cast(pl.Int64)


def words_of(files: Sequence[Location]) -> pl.DataFrame:
    """One row per line that is not blank or a `# ` comment: `file`, `stem`, `row` (from 1) and `words`."""
    whole = {
        "file": [str(path) for path in files],
        "stem": [stem(path) for path in files],
        "text": [read_text(path) for path in progress.counted(files, "Reading files")],
    }
    return split_lines(pl.DataFrame(whole, schema=dict.fromkeys(whole, pl.String)))


def split_lines(texts: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    lines = (
        texts.lazy()
        .with_columns(text.str.replace_all(r"\r\n?", "\n").str.split("\n"))
        .with_columns(row=pl.int_ranges(1, text.list.len() + 1))
        .explode("text", "row")
        .with_columns(text.str.replace_all('"', "", literal=True).str.strip_chars(" \t,;\u00a0\ufeff\x1a"))
        .filter(text != "", ~text.str.contains(r"^#+(\s|$)"))
        .collect()
    )
    if not lines["text"].str.contains_any([",", ";"]).any():
        return lines.with_columns(words=text.str.extract_all(r"\S+")).drop("text")
    # A comma separates, unless something else already does. Then it is a decimal comma.
    spaced = text.str.replace_all(r",\s+", " ").str.extract_all(r"\S+")
    separated = text.str.replace_all(r"\s*([,;])\s*", "$1")
    semicolons = pl.when(text.str.contains(";", literal=True)).then(separated.str.split(";"))
    by_spaces = (spaced.list.len() >= 5) & ~text.str.contains(_FOUR_BETWEEN_COMMAS)
    words = semicolons.when(by_spaces).then(spaced).otherwise(separated.str.split(","))
    return lines.with_columns(words=words).drop("text")


def word(position: int | pl.Expr) -> pl.Expr:
    return WORDS.list.get(position, null_on_oob=True)


def box_at(position: int | pl.Expr) -> list[pl.Expr]:
    """Four words as the BOX columns."""
    return [word(position + offset).alias(name) for offset, name in enumerate(BOX)]


def number(text: pl.Expr) -> pl.Expr:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


NUMBERS = WORDS.list.eval(number(pl.element()))


def whole(text: pl.Expr) -> pl.Expr:
    """'6.0' and '6.0e+00' as '6'."""
    value = number(text)
    spelled_out = text.str.contains_any([".", ","]) & (value == value.round())
    return pl.when(spelled_out).then(value.cast(pl.Int64, strict=False).cast(pl.String)).fill_null(text)


def without_titles(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop a title or header above a file's first box. A line shaped like the boxes below it is a damaged box."""
    numbers = WORDS.list.eval(number(pl.element()).is_not_null()).list.sum()
    top = rows.filter(pl.col("row") <= MAX_TITLE_LINES).with_columns(is_box=(numbers >= 3) | (2 * numbers >= COUNT))
    if top["is_box"].all():
        return rows
    is_box = pl.col("is_box")
    header = WORDS.list.eval(pl.element().str.contains(_HEADER_WORD)).list.any()
    unlike = COUNT.filter(is_box).first().over("file") != COUNT
    titles = top.filter(is_box.cum_sum().over("file") == 0, is_box.any().over("file"), header | unlike)
    return rows.join(titles, on=["file", "row"], how="anti", maintain_order="left")


def boxes_in(files: Sequence[Location]) -> pl.DataFrame:
    return without_titles(words_of(files))


def require(rows: pl.DataFrame, condition: pl.Expr, expected: str) -> None:
    """Refuse the first line that does not meet the condition."""
    wrong = rows.filter(~condition.fill_null(False))
    if len(wrong):
        file, row, words = wrong.select("file", "row", "words").row(0)
        raise InputError(f"{file}, line {row}: {' '.join(words)!r:.100} has {len(words)} fields. Expected {expected}.")
