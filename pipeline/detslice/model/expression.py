"""The user's expression over the columns of objects and images: SQL text, or a polars expression.

Polars parses the text. Its SQL can also run queries, which can read files, so the text must first pass as a plain
formula: it has only known kinds of token, no query's keyword, and only the listed functions.
"""

import re
from itertools import pairwise
from typing import Any, NamedTuple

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
        self.parsed = given if isinstance(given, pl.Expr) else _parse(given)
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

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """Only text is ever stored. A polars expression can hold code, and so stays in memory."""

        def validate(given: Any) -> Expression:
            if not isinstance(given, str | pl.Expr | Expression):
                raise ValueError("an expression is text, such as 'h > 2 * w', or a polars expression")
            return given if isinstance(given, Expression) else cls(given)

        as_text = core_schema.plain_serializer_function_ser_schema(str, when_used="json")
        return core_schema.no_info_plain_validator_function(validate, serialization=as_text)


class _Token(NamedTuple):
    kind: str  # a group's name in _TOKEN
    text: str

    @property
    def word(self) -> str:
        return self.text.lower()


def _parse(text: str) -> pl.Expr:
    tokens = _tokens(text)
    _require_a_formula(tokens)
    _require_single_comparisons(tokens)
    try:
        parsed = pl.sql_expr(" ".join(_without_letter_case(tokens)))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"cannot read {some([text])}" + ("" if "unable to parse" in cause else f": {cause}")) from None
    if not parsed.meta.undo_aliases().meta.eq(parsed):  # SQL takes the w of `2 w` for a name
        raise ValueError(f"{some([text])} lacks an operator before its last word")
    return parsed


def _tokens(text: str) -> list[_Token]:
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
        tokens.append(_Token(found.lastgroup, found[found.lastgroup]))
        position = found.end()
    return tokens


def _without_letter_case(tokens: list[_Token]) -> list[str]:
    """The tokens' text, where `weather = 'Rain'` has become `lower(weather) = lower('Rain')`."""

    def letter(token: _Token) -> str:
        if token.word in ("=", "==", "!=", "<>", "in", "not", "(", ")", ","):
            return {"==": "=", "!=": "=", "<>": "="}.get(token.word, token.word[0])
        if token.kind == "text" and token.word not in ("'true'", "'false'"):  # which may meet a truth value
            return "T"
        return "C" if token.kind in ("word", "quoted") and token.word not in _BETWEEN_CONDITIONS else "."

    # One letter for each token, so that a pattern can find a column (C) that is compared with text (T).
    letters = "".join(map(letter, tokens))
    compared = {n for found in re.finditer(r"C=T|T=C(?!\()|Cn?i\(T(,T)*\)", letters) for n in range(*found.span())}
    return [
        f"lower({each.text})" if n in compared and letters[n] in "CT" else each.text for n, each in enumerate(tokens)
    ]


def _require_a_formula(tokens: list[_Token]) -> None:
    for token in tokens:
        if token.word in _OF_QUERIES:
            raise ValueError(
                f"an expression cannot hold a query. If '{token.text}' is a column, put it in double quotes"
            )
    for token, following in pairwise(tokens):
        if token.kind in ("word", "quoted", "text") and following.text == "(" and token.word not in _BEFORE_BRACKETS:
            raise ValueError(f"there is no function {some([token.text])}. The functions are {', '.join(FUNCTIONS)}")


def _require_single_comparisons(tokens: list[_Token]) -> None:
    """SQL would take `10 < h < 30` for `(10 < h) < 30`, which is always true."""
    has_compared = [False]  # for each open bracket, in its current condition
    for token in tokens:
        if token.kind == "comparison" and has_compared[-1]:
            raise ValueError("comparisons cannot be chained. Write `10 < h and h < 30`")
        if token.kind == "comparison" or token.word in _BETWEEN_CONDITIONS:
            has_compared[-1] = token.kind == "comparison"
        elif token.text == "(":
            has_compared.append(False)
        elif token.text == ")" and len(has_compared) > 1:
            has_compared.pop()
        if len(has_compared) > MOST_NESTED:
            raise ValueError(f"brackets may be nested {MOST_NESTED} deep")
