"""The user's expression over the columns of objects and images: SQL text, or a polars expression.

Polars parses the text. Its SQL can also run queries, which can read files, so the text must first pass as a plain
formula: it has only known kinds of token, no query's keyword, and only the listed functions.
"""

import re
from typing import Any

import polars as pl
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from detslice.model.wording import some

MOST_CHARACTERS, MOST_NESTED = 2000, 40
FUNCTIONS = (
    *("abs", "ceil", "floor", "round", "sqrt", "pow", "exp", "ln", "log10", "least", "greatest", "coalesce"),
    *("lower", "upper", "length", "left", "right", "substr", "starts_with", "ends_with", "cast"),
)
_BETWEEN_CONDITIONS = ("and", "or", "not", "case", "when", "then", "else", "end", ",")
_BEFORE_BRACKETS = (*FUNCTIONS, *_BETWEEN_CONDITIONS, "in", "between")
_OF_QUERIES = ("select", "from", "with", "table", "values", "over")
_TOKEN = re.compile(
    r"""\s*(?: (?P<text>'(?:[^'\\]|'')*') | (?P<quoted>"[^"\\]+") | (?P<word>[^\W\d]\w*+)(?!['"])
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.'"]) | (?P<comparison><=|>=|<>|!=|==|[<>=])
    | (?P<sign>(?!--|/\*|\*\*)[-+*/%(),]) )""",
    re.VERBOSE,
)
_HINTS = {
    "&": "Write `and`.",
    "|": "Write `or`.",
    "~": "Write `not`.",
    "^": "Write pow(a, b).",
    "*": "Write pow(a, b).",
}


class Expression:
    def __init__(self, given: str | pl.Expr) -> None:
        """Raises `ValueError` if it cannot be a slice."""
        self.given = given
        self.texts: list[str] = []  # those that it has between single quotes
        self.parsed = given if isinstance(given, pl.Expr) else self._parse(given)
        self.columns = list(dict.fromkeys(self.parsed.meta.root_names()))
        if not self.columns or self.parsed.meta.has_multiple_outputs():
            raise ValueError(f"{some([self])} must name the columns that it uses, as h > 2 * w does")

    def __str__(self) -> str:
        return str(self.given)

    def __repr__(self) -> str:
        return repr(self.given)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.parsed.meta.eq(other.parsed)

    def is_row_by_row(self, schema: dict[str, pl.DataType]) -> bool:
        """False if a row's value depends on other rows, as through a median. Text has no such functions."""
        return isinstance(self.given, str) or self.parsed.meta.is_row_separable(schema=schema)

    def _parse(self, text: str) -> pl.Expr:
        tokens = _tokens(text)
        _require_a_formula(tokens)
        _require_single_comparisons(tokens)
        self.texts = [token[1:-1].replace("''", "'") for kind, token in tokens if kind == "text"]
        try:
            parsed = pl.sql_expr(text)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"cannot read {some([text])}: {str(error).splitlines()[0]}") from None
        if not parsed.meta.undo_aliases().meta.eq(parsed):  # SQL takes the w of `2 w` for a name
            raise ValueError(f"{some([text])} lacks an operator before its last word")
        return parsed

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """Only text is ever stored. A polars expression can hold code, and so stays in memory."""

        def validate(given: Any) -> Expression:
            if not isinstance(given, str | pl.Expr | Expression):
                raise ValueError("an expression is text, such as 'h > 2 * w', or a polars expression")
            return given if isinstance(given, Expression) else cls(given)

        as_text = core_schema.plain_serializer_function_ser_schema(str, when_used="json")
        return core_schema.no_info_plain_validator_function(validate, serialization=as_text)


def _tokens(text: str) -> list[tuple[str, str]]:
    """Each token with its kind. Words are in lower case."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"an expression may have {MOST_CHARACTERS:,} characters, and this has {len(text):,}")
    tokens, position, text = [], 0, text.rstrip()
    while position < len(text):
        found = _TOKEN.match(text, position)
        if found is None or found.lastgroup is None:
            rest = text[position:].lstrip()
            raise ValueError(
                f"cannot read {some([text])} from {some([rest], width=20)} on. {_HINTS.get(rest[0], '')}".strip()
            )
        kind, position = found.lastgroup, found.end()
        tokens.append((kind, found[kind].lower() if kind == "word" else found[kind]))
    return tokens


def _require_a_formula(tokens: list[tuple[str, str]]) -> None:
    for (kind, token), following in zip(tokens, [*tokens[1:], None], strict=False):
        if kind == "word" and token in _OF_QUERIES:
            raise ValueError(f"an expression cannot hold a query. If '{token}' is a column, put it in double quotes")
        if kind in ("word", "quoted", "text") and following == ("sign", "(") and token not in _BEFORE_BRACKETS:
            raise ValueError(f"there is no function {some([token])}. The functions are {', '.join(FUNCTIONS)}")


def _require_single_comparisons(tokens: list[tuple[str, str]]) -> None:
    """SQL would take `10 < h < 30` for `(10 < h) < 30`, which is always true."""
    has_compared = [False]  # for each open bracket, in its current condition
    for kind, token in tokens:
        if kind == "comparison" and has_compared[-1]:
            raise ValueError("comparisons cannot be chained. Write `10 < h and h < 30`")
        if kind == "comparison" or token in _BETWEEN_CONDITIONS:
            has_compared[-1] = kind == "comparison"
        elif token == "(":
            has_compared.append(False)
        elif token == ")" and len(has_compared) > 1:
            has_compared.pop()
        if len(has_compared) > MOST_NESTED:
            raise ValueError(f"brackets may be nested {MOST_NESTED} deep")
