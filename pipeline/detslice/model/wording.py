"""Numbers and lists of values as words, for messages."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice

METRIC_NAMES = {
    "recall": "recall at any score",
    "recall_at_score": "recall at the operating score",
    "iou": "mean IoU of found targets",
    "score": "mean score of found targets",
    "false_positives": "false positives per image",
    "ap": "AP",
}
MOST_COMPARED = 5000  # names among which the nearest is sought
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def some(values: Iterable[object], most: int = 5, width: int = 100) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(str(value)[:width]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (" and others" if len(shown) > most else "")


def count(number: int, noun: str) -> str:
    """'1 box', '2,000 boxes'."""
    ending = "" if number == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{number:,} {noun}{ending}"


def printable(value: object) -> str:
    """Control characters spelled out. A terminal would obey them, and SVG forbids them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def nearest(name: str, others: Iterable[str], likeness: float = 0.65) -> str | None:
    """The other name that is spelled most like this one, if any is alike."""
    folded = {other.casefold(): other for other in islice(others, MOST_COMPARED)}
    close = difflib.get_close_matches(name.casefold()[:200], folded, n=1, cutoff=likeness)
    return folded[close[0]] if close else None
