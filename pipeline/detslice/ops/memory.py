"""Hand freed memory back to the system."""

import ctypes
import sys

import pyarrow as pa

WORTH_IT_ROWS = 1_000_000  # below this, touching the pages again would cost more than they are worth


def release(rows: int) -> None:
    """Before work on that many rows. torch, Arrow and polars each have an allocator, and none reuses another's."""
    if rows >= WORTH_IT_ROWS:
        pa.default_memory_pool().release_unused()
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)
