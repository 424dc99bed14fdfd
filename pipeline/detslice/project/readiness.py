"""Whether an input is written to the end."""

import os
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from detslice.model.paths import Location, stamp
from detslice.store.fingerprint import Stamped

_PIECE, _TAIL = 1 << 22, 1 << 12  # in bytes
_BRACKETS = (b"{", b"}", b"[", b"]")


def is_ready(found: Stamped, quiet_seconds: float) -> bool:
    """It has fallen quiet, or shows that it is whole. A broken one is ready once quiet, to fail where people look."""
    touched = found.modified
    with suppress(OSError):  # copying with rsync leaves old times on the files, but not on their folder
        touched = max(touched, stamp(found.root).modified)
    return time.time() - touched >= quiet_seconds or _is_finished(found.root)


def _is_finished(path: Location) -> bool:
    """JSON and Parquet show where they end. Other formats only fall quiet."""
    ending = path.suffix.lower()
    if ending not in (".json", ".parquet"):
        return False
    try:
        with path.open("rb") as file:
            return _is_closed(file) if ending == ".json" else pq.read_metadata(file) is not None
    except (OSError, pa.ArrowException):
        return False


def _is_closed(json: IO[bytes]) -> bool:
    """It ends in a bracket, and closes as many as it opens. Counting them is far quicker than parsing.

    Brackets inside its strings can make a whole file look open. That one is ready once it has fallen quiet.
    """
    json.seek(max(json.seek(0, os.SEEK_END) - _TAIL, 0))
    if not json.read().rstrip().endswith((b"}", b"]")):
        return False
    json.seek(0)
    seen = Counter[bytes]()
    for piece in iter(partial(json.read, _PIECE), b""):
        seen.update({bracket: piece.count(bracket) for bracket in _BRACKETS})
    return seen[b"{"] == seen[b"}"] and seen[b"["] == seen[b"]"]
