"""A folder that holds several splits, as Hugging Face's do. They are never pooled."""

import re
from collections.abc import Sequence

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.wording import some

VALIDATION = ("val", "valid", "validation")
_USUAL = (*VALIDATION, "train", "training", "test", "testing", "dev", "eval")


def spellings(split: str | None) -> tuple[str, ...]:
    """The names that the split may go by. The default is the validation split."""
    return VALIDATION if split is None or split.lower() in VALIDATION else (split,)


def of_one_split(paths: list[Location], folder: Location, split: str | None) -> tuple[list[Location], list[str]]:
    """The files of that split, and a note if there were others. A file's split is a word in its path."""
    wanted = [name.lower() for name in spellings(split)]
    splits = [_split_of(path.parts[len(folder.parts) :], wanted) for path in paths]
    present = sorted(set(filter(None, splits)))
    if not present or (len(present) == 1 and split is None):
        return paths, []
    chosen = next((name for name in wanted if name in present), None)
    if chosen is None:
        raise InputError(
            f"{folder} has no split '{wanted[0]}'. Its splits are {some(present)}. "
            f"Choose one, such as {advice.setting('split', present[0])}."
        )
    kept = [path for path, own in zip(paths, splits, strict=True) if own == chosen]
    return kept, [f"Read only the split '{chosen}' of {folder}."] if len(kept) < len(paths) else []


def _split_of(parts: Sequence[str], wanted: list[str]) -> str | None:
    """Hugging Face names a file SPLIT-00000-of-00002.parquet, or puts it in the folder SPLIT."""
    for part in map(str.lower, parts):
        if shard := re.fullmatch(r"(.+)-\d{5}-of-\d{5}.*", part):
            if shard[1].startswith((*wanted, *_USUAL)):
                return shard[1]
        elif named := next((name for name in (*wanted, *_USUAL) if _starts_with_word(part, name)), None):
            return named
    return None


def _starts_with_word(part: str, word: str) -> bool:
    return re.match(rf"(split=)?{re.escape(word)}([-_.]|$)", part) is not None
