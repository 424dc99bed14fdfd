"""Find one file's images among another's, by id or by name, however each spells them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.wording import count, some
from detslice.read.pictures import IMAGE_SUFFIXES
from detslice.validate.keys import index_in, plain_number

_ENDING = rf"(?i)\.({'|'.join(ending[1:] for ending in IMAGE_SUFFIXES)})$"
_ROBOFLOW_ENDING = r"_[a-z]{3,4}\.rf\.[0-9a-z]{20,}$"
Spelling = Callable[[pl.Series], pl.Series]


def _last_parts(paths: pl.Series, count: int) -> pl.Series:
    if not paths.str.contains("/", literal=True).any():
        return paths  # the very same object, by which `_look_up` knows to skip this step
    return paths.str.split("/").list.tail(count).list.join("/")


# Each step loosens the spelling that the one before it left.
_BY_ID: list[Spelling] = [lambda keys: keys, plain_number]
_BY_NAME: list[Spelling] = [
    lambda keys: keys.str.replace_all("\\", "/", literal=True).str.normalize("NFC"),
    lambda paths: paths.str.replace(_ENDING, ""),
    *(partial(_last_parts, count=count) for count in (3, 2, 1)),
    lambda stems: plain_number(stems).str.to_lowercase(),
]


class Found(NamedTuple):
    position: pl.Series  # each wanted image's row among the images, or null
    by_name: bool
    notes: list[str]


def find(images: pl.DataFrame, wanted: pl.DataFrame, how: str | None, source: str) -> Found:
    """Both frames have `id` and `file_name`. `source` is where the wanted ones are from."""
    position, by_name = _by_id_or_name(images, wanted, how, source)
    if how == "id" or not position.has_nulls():
        return Found(position, by_name, [])
    ours, theirs = (side["file_name"].fill_null(side["id"]) for side in (images, wanted))
    # A bare number may be an id, and says nothing of a name.
    unfound = theirs.set(position.is_not_null() | (theirs.str.contains(r"^\d+$") & (position.count() > 0)), None)
    free = ours.clone().scatter(position.drop_nulls().sort(), None)
    if not unfound.count() or not free.count():
        return Found(position, by_name, [])
    _require_one_image_per_stem(free, unfound, source)
    loosely = _look_up(_stems(free), _stems(unfound), [_without_punctuation])
    notes = [
        f"Joined {count(loosely.count(), 'image')} of {source} whose names are spelled differently, such as "
        f"{some([theirs[row]])} for {some([ours[loosely[row]]])}."
        for row in loosely.is_not_null().arg_true().head(1)
    ]
    return Found(position.fill_null(loosely), by_name, notes)


def by_frame_number(images: pl.DataFrame, wanted: pl.DataFrame) -> pl.Series:
    return _look_up(images["id"], wanted["id"], [lambda keys: plain_number(keys.str.extract(r"(\d+)$"))])


def _stems(names: pl.Series) -> pl.Series:
    for spell in _BY_NAME:
        names = spell(names)
    return names


def _without_punctuation(stems: pl.Series) -> pl.Series:
    """Tools that upload or export images replace spaces and dots and pad numbers, and Roboflow adds a hash."""
    if stems.str.contains("%", literal=True).any():
        stems = pl.Series([stem and unquote(stem) for stem in stems], dtype=pl.String)
    words = stems.str.replace(_ROBOFLOW_ENDING, "").str.replace_all(r"[\W_]+", "_").str.strip_chars("_")
    return words.str.replace_all(r"(^|\D)0+(\d)", "${1}${2}").replace("", None)


def _require_one_image_per_stem(ours: pl.Series, theirs: pl.Series, source: str) -> None:
    our_stems, their_stems = _stems(ours), _stems(theirs)
    shared = our_stems.filter(our_stems.is_duplicated()).drop_nulls()
    has_no_folder = ~theirs.str.contains(r"[/\\]")
    unclear = (their_stems.is_in(shared.implode()) & has_no_folder).fill_null(False).arg_true()
    if len(unclear):
        meant = ours.filter(our_stems == their_stems[unclear[0]])
        raise InputError(
            f"{source}: the stem {some([their_stems[unclear[0]]])} names {count(len(meant), 'image')} of the labels: "
            f"{some(meant, 3, 200)}. Name each image with its folder, as there, or evaluate one folder at a time. "
            "A tool that writes one file per stem has mixed these images' boxes."
        )


def _by_id_or_name(images: pl.DataFrame, wanted: pl.DataFrame, how: str | None, source: str) -> tuple[pl.Series, bool]:
    """Each wanted image's row in `images` or null, and whether it was found by name."""
    by_id = _look_up(images["id"], wanted["id"], _BY_ID)
    ours_named = bool(images["file_name"].count())
    theirs_named = bool(wanted["file_name"].count())
    if how == "id" or (how is None and not ours_named and not by_id.has_nulls()):
        return by_id, False
    if not (ours_named or theirs_named) and _are_whole_numbers(images["id"]) and _are_whole_numbers(wanted["id"]):
        return by_id, False  # as names they would pair in just the same way
    ours, theirs = (side["file_name"].fill_null(side["id"]) for side in (images, wanted))
    by_name = _look_up(ours, theirs, _BY_NAME)
    if how == "name" or by_name.count() > by_id.count() or (ours_named and theirs_named and by_name.count()):
        return by_name, not by_name.equals(by_id)
    disputed = (by_name != by_id).fill_null(False).arg_true()
    if by_name.count() == by_id.count() and len(disputed):
        row = disputed[0]
        raise InputError(
            f"{source}: image '{wanted['id'][row]}' is '{ours[by_id[row]]}' if that is an id, and "
            f"'{ours[by_name[row]]}' if it is a file's stem. Both readings fit. "
            f"Use {advice.setting('join', 'id')} or {advice.setting('join', 'name')}."
        )
    return by_id, False


def _are_whole_numbers(ids: pl.Series) -> bool:
    return not ids.cast(pl.Int64, strict=False).has_nulls()


def _look_up(ours: pl.Series, theirs: pl.Series, spellings: list[Spelling]) -> pl.Series:
    """A looser spelling only pairs keys that are still free, and that it leaves distinct on both sides."""
    position = pl.repeat(None, len(theirs), dtype=pl.Int32, eager=True)
    for spell in spellings:
        ours_before, theirs_before = ours, theirs
        ours, theirs = spell(ours), spell(theirs)
        unchanged = ours is ours_before and theirs is theirs_before
        if unchanged and spell is not spellings[0]:
            continue
        found = index_in(theirs, ours)
        if not found.count():
            continue
        if found.drop_nulls().n_unique() < found.count() or ours.n_unique() < len(ours):
            ambiguous = theirs.is_duplicated() | ours.is_duplicated().gather(found).fill_null(False)
            found = found.set(ambiguous, None)
        position = position.fill_null(found)
        if not position.has_nulls():
            break
        # The keys that are paired now are no longer free.
        ours = ours.clone().scatter(found.drop_nulls().sort(), None)
        theirs = theirs.set(found.is_not_null(), None)
    return position
