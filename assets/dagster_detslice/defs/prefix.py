"""The results folder remembers the prefix of our asset keys.

A merged project may set it in Python, where the command line cannot see it. Without it, a run from there would write
its events onto the host's own assets of the same names, and pruning would wipe those.
"""

from contextlib import suppress

from detslice.store.folder import Store

_FILE = "_key_prefix"


def remember_prefix(store: Store, prefix: str) -> None:
    with suppress(OSError):  # nothing can be run on a folder that cannot be written
        if prefix != prefix_of(store, ""):
            store.write_text(store.root / _FILE, prefix)


def prefix_of(store: Store, configured: str) -> str:
    path = store.root / _FILE
    return configured or (path.read_text(encoding="utf-8") if path.exists() else "")
