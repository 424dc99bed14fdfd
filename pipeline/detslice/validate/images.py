"""Decide the image set, and which of its images each file's ids mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.reading import IMAGES, Reading
from detslice.model.wording import count, some
from detslice.read.pictures import IMAGE_SUFFIXES
from detslice.validate.keys import LEFT_OUT, index_in, natural_order, plain_number

_ENDING = rf"(?i)\.({'|'.join(ending[1:] for ending in IMAGE_SUFFIXES)})$"
Spelling = Callable[[pl.Series], pl.Series]


def _last_parts(paths: pl.Series, count: int) -> pl.Series:
    if not paths.str.contains("/", literal=True).any():
        return paths  # the very same object, by which `_look_up` knows to skip this step
    return paths.str.split("/").list.tail(count).list.join("/")


# Each step loosens the spelling that the one before it left.
_SPELLINGS: dict[str, list[Spelling]] = {
    "id": [lambda keys: keys, plain_number],
    "frame": [lambda keys: plain_number(keys.str.extract(r"(\d+)$"))],
    "name": [
        lambda keys: keys.str.replace_all("\\", "/", literal=True).str.normalize("NFC"),
        lambda paths: paths.str.replace(_ENDING, ""),
        *(partial(_last_parts, count=count) for count in (3, 2, 1)),
        lambda stems: plain_number(stems).str.to_lowercase(),
    ],
}


@dataclass(frozen=True)
class ImageJoin:
    images: pl.DataFrame  # IMAGES columns and properties, in the order that breaks ties in score
    targets: pl.DataFrame  # key, code
    predictions: pl.DataFrame
    by_name: bool  # the predictions call images by file name or stem


def join_images(
    labels: Reading,
    predictions: Reading,
    target_keys: pl.Series,
    prediction_keys: pl.Series,
    chosen: pa.Table | None,
    more: pa.Table | None,
    how: str | None,
) -> ImageJoin:
    """The keys are those in use in each side's rows.

    `chosen` is the user's image set. `more` only adds to what is known of the images.
    """
    images = _described(target_keys, labels.images, complete=labels.lists_every_image)
    images = images.with_columns(key="id", chosen=chosen is None)
    if chosen is not None:
        images = _choose(images, pl.DataFrame(chosen), labels, how)
    wanted = _described(prediction_keys, predictions.images, complete=predictions.positional)
    if predictions.positional and labels.lists_every_image:
        position, by_name = _by_position(labels, len(wanted)), False
    else:
        position, by_name = _find(images, wanted, how, predictions.source)
    if not position.count() and images["group"].count() and all(s["group"].n_unique() == 1 for s in (images, wanted)):
        position = _look_up(images["id"], wanted["id"], _SPELLINGS["frame"])  # one video each, whatever its name
    if len(wanted) and len(images) and not position.count():
        raise InputError(
            f"{predictions.source} and {labels.source} share no image. The predictions name "
            f"{some(wanted['id'], 3)}; the labels {some(images['id'], 3)}. Are they for different splits?"
        )

    wanted = wanted.with_columns(image=images["id"].gather(position))
    images = _fill_sizes(images, wanted)
    if chosen is None and not labels.lists_every_image:
        extra = wanted.filter(pl.col("image").is_null()).select(*IMAGES.names, chosen=True)
        images = pl.concat([images, extra], how="diagonal")
        wanted = wanted.with_columns(pl.col("image").fill_null(pl.col("id")))
    if more is not None:
        position, _ = _find(images, pl.DataFrame(more), how, "--image-attributes")
        if not position.count():
            raise InputError(f"--image-attributes names {some(more['id'], 3)}; the labels {some(images['id'], 3)}.")
        images = _merged(images, pl.DataFrame(more), position).drop("listed")
    kept = images.filter("chosen")
    kept = kept[natural_order(kept["id"])].with_row_index("code").cast({"code": pl.Int64})

    def codes(keys: pl.DataFrame) -> pl.DataFrame:
        found = keys.join(kept.select("code", image="id"), on="image", how="left").select("key", "code")
        return found.drop_nulls() if chosen is None else found.fill_null(LEFT_OUT)

    return ImageJoin(
        kept.drop("code", "key", "chosen"),
        codes(pl.DataFrame({"key": target_keys, "image": target_keys})),
        codes(wanted.select("image", key="id")),
        by_name,
    )


def _described(keys: pl.Series, images: pa.Table | None, *, complete: bool) -> pl.DataFrame:
    """An IMAGES frame: the reading's own, and unless that is `complete`, one row per key in use."""
    listed = pl.DataFrame(IMAGES.empty_table() if images is None else images)
    if complete:
        return listed
    return pl.concat([listed, keys.alias("id").to_frame().join(listed, on="id", how="anti")], how="diagonal")


def _choose(images: pl.DataFrame, chosen: pl.DataFrame, labels: Reading, how: str | None) -> pl.DataFrame:
    """Mark the chosen images, and take over whatever `chosen` knows of them."""
    position, _ = _find(images, chosen, how, "--images")
    absent = chosen.filter(position.is_null())
    if len(absent) and (labels.lists_every_image or (len(images) and len(absent) == len(chosen))):
        raise InputError(
            f"--images names {count(len(absent), 'image')} that {labels.source} does not have: "
            f"{some(absent['id'], 3)}. The labels name {some(images['id'], 3)}. Is it another split's list?"
        )
    merged = _merged(images, chosen, position).with_columns(chosen="listed").drop("listed")
    return pl.concat([merged, absent.with_columns(chosen=True)], how="diagonal_relaxed")


def _merged(images: pl.DataFrame, other: pl.DataFrame, position: pl.Series) -> pl.DataFrame:
    """`images` with what `other` says of the rows at `position`, and `listed` for those rows."""
    known = (
        other.with_columns(id=images["id"].gather(position), listed=True).drop_nulls("id").unique("id", keep="first")
    )
    both = [name for name in known.columns if name in images and name != "id"]
    merged = images.join(known, on="id", how="left", maintain_order="left")
    taken = (pl.coalesce(f"{name}_right", name).alias(name) for name in both)
    return merged.with_columns(*taken, pl.col("listed").fill_null(False)).drop(f"{name}_right" for name in both)


def _by_position(labels: Reading, size: int) -> pl.Series:
    expected = len(labels.images or ())
    ids = pl.Series(labels.images["id"]) if labels.images else pl.Series(dtype=pl.String)
    if labels.format != "torchvision" and not natural_order(ids).is_sorted():
        raise InputError(
            f"{labels.source} does not list its images in the order of their ids. Give predictions an image_id."
        )
    if size != expected:
        raise InputError(f"There are targets for {count(expected, 'image')} and predictions for {size:,}.")
    return pl.int_range(size, eager=True)


def _find(images: pl.DataFrame, wanted: pl.DataFrame, how: str | None, source: str) -> tuple[pl.Series, bool]:
    """Each wanted image's row in `images` or null, and whether it was found by name."""
    by_id = _look_up(images["id"], wanted["id"], _SPELLINGS["id"])
    ours_named = bool(images["file_name"].count())
    theirs_named = bool(wanted["file_name"].count())
    if how == "id" or (how is None and not ours_named and not by_id.has_nulls()):
        return by_id, False
    if not (ours_named or theirs_named) and _are_whole_numbers(images["id"]) and _are_whole_numbers(wanted["id"]):
        return by_id, False  # as names they would pair in just the same way
    ours, theirs = (side["file_name"].fill_null(side["id"]) for side in (images, wanted))
    by_name = _look_up(ours, theirs, _SPELLINGS["name"])
    if how == "name" or by_name.count() > by_id.count() or (ours_named and theirs_named and by_name.count()):
        return by_name, not by_name.equals(by_id)
    disputed = (by_name != by_id).fill_null(False).arg_true()
    if by_name.count() == by_id.count() and len(disputed):
        row = disputed[0]
        raise InputError(
            f"{source}: image '{wanted['id'][row]}' is '{ours[by_id[row]]}' if that is an id, and "
            f"'{ours[by_name[row]]}' if it is a file's stem. Both readings fit. Pass --join id or --join name."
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


def _fill_sizes(images: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    if not wanted["width"].count() or not images["width"].has_nulls():
        return images
    sizes = images.select(image="id").join(wanted, on="image", how="left", maintain_order="left")
    return images.with_columns(images[name].fill_null(sizes[name]) for name in ("width", "height"))
