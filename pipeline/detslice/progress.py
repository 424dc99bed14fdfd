"""Progress goes to a logger, which is silent until the command line or the caller listens to it."""

import logging
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger("detslice.progress")
Item = TypeVar("Item")


def counted(items: Sequence[Item], what: str, every: int = 2000) -> Iterator[Item]:
    """Yield the items, and report every so often how many are done."""
    for done, item in enumerate(items):
        if done and done % every == 0:
            log.info("%s: %s of %s", what, f"{done:,}", f"{len(items):,}")
        yield item
