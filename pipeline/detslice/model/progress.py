"""Progress goes to a logger, which is silent until the command line or the caller listens to it."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger("detslice.progress")
Item = TypeVar("Item")


def counted(items: Sequence[Item], what: str, seconds: float = 0.5) -> Iterator[Item]:
    """Yield the items, and report every so often how many are done."""
    due = time.monotonic() + seconds
    for done, item in enumerate(items):
        if time.monotonic() > due:
            due = time.monotonic() + seconds
            log.info("%s: %s of %s", what, f"{done:,}", f"{len(items):,}")
        yield item
