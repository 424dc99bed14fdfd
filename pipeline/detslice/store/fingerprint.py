"""Fingerprints of the inputs' content, remembered so that an unchanged file is read only once."""

import hashlib
import io
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from detslice.model.errors import InputError
from detslice.model.paths import Location, folders_between
from detslice.store.folder import Store

# A file can change again within one tick of the file system's clock, and look untouched.
TRUST_AFTER_SECONDS = 2
_DIGEST_LENGTH = 64


class Fingerprint(NamedTuple):
    digest: str
    modified: float  # the last change to any of the files, in seconds since 1970


def fingerprint(files: list[Location], root: Location, store: Store) -> Fingerprint:
    """Of the content, and for several files also of their names, which are image ids.

    `root` is the file or folder that the user gave. Moving that changes nothing.
    """
    try:
        stamps = [_stamp(path) for path in files]
        modified = max((changed for _, changed in stamps), default=0.0)
        memo = store.cache / "fingerprints" / hashlib.sha256(repr([str(root), stamps]).encode()).hexdigest()
        with suppress(FileNotFoundError):
            if len(known := memo.read_text(errors="replace")) == _DIGEST_LENGTH:  # or else the memo is damaged
                return Fingerprint(known, modified)
        settled = time.time() - modified > TRUST_AFTER_SECONDS
        digest = _digest(files, root)
        unchanged = stamps == [_stamp(path) for path in files]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or files[0]}: {error.strerror or error}.") from None
    if settled and unchanged:
        store.write_text(memo, digest)
    return Fingerprint(digest, modified)


def _stamp(path: Location) -> tuple[tuple[object, ...], float]:
    """What changes whenever the file does, and when it last did."""
    if isinstance(path, Path):
        stat = path.stat()
        return (str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino), stat.st_mtime
    return (str(path), path.fs.ukey(path.path)), path.stat().st_mtime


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
