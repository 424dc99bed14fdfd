"""Inputs that hold several splits, as Hugging Face's folders do. They are never pooled unasked."""

import re
from collections.abc import Sequence

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.paths import Location, parts_below
from detslice.model.reading import Options
from detslice.model.wording import some

VALIDATION = ("val", "valid", "validation")
_USUAL = (*VALIDATION, "train", "training", "test", "testing", "dev", "eval")
_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}.*")  # Hugging Face's SPLIT-00000-of-00002.parquet


def spellings(split: str | None) -> tuple[str, ...]:
    """The names that the split may go by. The default is the validation split."""
    return VALIDATION if split is None or split.lower() in VALIDATION else (split,)


def files_of_one_split(paths: list[Location], folder: Location, options: Options) -> tuple[list[Location], list[str]]:
    """The files of the wanted split, and a note if there were others."""
    is_wanted, notes = in_one_split([parts_below(folder, path) for path in paths], str(folder), options)
    return [path for path, wanted in zip(paths, is_wanted, strict=True) if wanted], notes


def in_one_split(paths: Sequence[Sequence[str]], source: str, options: Options) -> tuple[list[bool], list[str]]:
    """Which of the paths, given as their parts, are of the wanted split. A path's split is a word in it."""
    wanted = [name.lower() for name in spellings(options.split)]
    splits = [_split_of(parts, wanted) for parts in paths]
    if any(splits):  # beside the usual splits, shards of any other name are a split too
        shards = (_SHARD.fullmatch(parts[-1].lower()) if parts else None for parts in paths)
        splits = [split or (shard[1] if shard else None) for split, shard in zip(splits, shards, strict=True)]
    present = sorted(set(filter(None, splits)))
    # The split is asked of the labels. Predictions need only not be of several.
    if not present or (len(present) == 1 and (options.split is None or options.side == "predictions")):
        return [True] * len(paths), []
    chosen = next((name for name in wanted if name in present), None)
    if chosen is None:
        raise InputError(
            f"{source} has no split '{wanted[0]}'. Its splits are {some(present)}. "
            f"Choose one, such as {advice.setting('split', present[0])}."
        )
    is_wanted = [split == chosen for split in splits]
    return is_wanted, [] if all(is_wanted) else [f"Read only the split '{chosen}' of {source}."]


def _split_of(parts: Sequence[str], wanted: list[str]) -> str | None:
    for part in map(str.lower, parts):
        shard = _SHARD.fullmatch(part)
        if shard and shard[1].startswith(tuple(f"{name}_" for name in _USUAL)):  # such as val_night
            return shard[1]
        for name in (*wanted, *_USUAL):
            if re.search(rf"(^|[-_.= ]){re.escape(name)}(\d{{4}})?([-_. ]|$)", part):
                return name
    return None
