"""Fingerprints of the inputs' content, remembered so that an unchanged file is read only once."""

import hashlib
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, cast

from detslice.model.errors import InputError
from detslice.model.paths import Location, Stamp, folders_between, stamps
from detslice.store.folder import Store

# A file can change again within one tick of the file system's clock, and look untouched.
TRUST_AFTER_SECONDS = 2
_DIGEST_LENGTH = 64


class Stamped(NamedTuple):
    """An input's files, as they were found."""

    root: Location  # the file or folder that the user gave. Moving that changes no fingerprint.
    files: list[Location]
    stamps: list[Stamp]

    @property
    def modified(self) -> float:
        """The last change to any of the files, in seconds since 1970."""
        return max((each.modified for each in self.stamps), default=0.0)

    @property
    def is_settled(self) -> bool:
        return time.time() - self.modified > TRUST_AFTER_SECONDS


def fingerprint(found: Stamped, store: Store) -> str:
    """Of the content, and for several files also of their names, which are image ids."""
    versions = [(str(path), each.version) for path, each in zip(found.files, found.stamps, strict=True)]
    memo = store.cache / "fingerprints" / hashlib.sha256(repr([str(found.root), versions]).encode()).hexdigest()
    with suppress(FileNotFoundError):
        if len(known := memo.read_text(errors="replace")) == _DIGEST_LENGTH:  # or else the memo is damaged
            return known
    was_settled = found.is_settled
    with naming_unreadable(found.root):
        digest = _digest(found.files, found.root)
        is_unchanged = found.stamps == stamps(found.files)
    if was_settled and is_unchanged:
        with suppress(OSError):  # it only saves time, and a full disk is for the run to name
            store.write_text(memo, digest)
    return digest


@contextmanager
def naming_unreadable(root: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or root}: {error.strerror or error}.") from None


def _digest(files: list[Location], root: Location) -> str:
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest = hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
        # Hive keeps a table's columns in the names of its folders.
        partitions = "".join(f"{folder}/" for folder in folders_between(root, path) if "=" in folder)
        if len(files) == 1 and not partitions and not path.name.lower().endswith((".txt", ".xml")):
            return digest
        whole.update(os.fsencode(f"{partitions}{_name(path)}\0{digest}\0"))
    return whole.hexdigest()


def _name(path: Location) -> str:
    """MOT's files are all called gt.txt or det.txt, and take their meaning from the sequence's folder."""
    return f"{path.parent.parent.name}/{path.name}" if path.name in ("gt.txt", "det.txt") else path.name
