"""Errors that the user can put right. Their messages are complete, so no traceback is shown."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A file, table or setting cannot be used as given. The message names the cause and the way out."""


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def count(number: int, noun: str) -> str:
    """'1 box', '2,000 boxes'."""
    ending = "" if number == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{number:,} {noun}{ending}"
