"""Decide the image set, and which of its images each file's ids mean."""

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.reading import IMAGES, Reading
from detslice.model.rows import properties
from detslice.model.wording import count, some
from detslice.validate import image_names
from detslice.validate.groups import with_groups
from detslice.validate.keys import LEFT_OUT, natural_order


@dataclass(frozen=True)
class ImageJoin:
    images: pl.DataFrame  # IMAGES columns and properties, in the order that breaks ties in score
    targets: pl.DataFrame  # key, code
    predictions: pl.DataFrame
    by_name: bool  # the predictions call images by file name or stem
    only_predicted: pl.Series  # ids of the images that the predictions have added to the set
    given_attributes: list[str]  # the properties in the table of image attributes
    attribute_rows: int | None  # of the table of image attributes
    joined_attribute_rows: int | None  # those that describe one of `images`
    unjoined_attributes: pl.Series  # ids in that table that are no image of the labels
    notes: list[str]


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
    notes: list[str] = []
    images = _described(target_keys, labels.images, complete=labels.lists_every_image)
    images = images.with_columns(key="id", chosen=chosen is None, described=False)
    if chosen is not None:
        images = _choose(images, pl.DataFrame(chosen), labels, how, notes)
    if labels.unlabelled:
        images = images.with_columns(pl.col("chosen") & ~pl.col("id").is_in(labels.unlabelled))
        notes.append(f"Left out {count(len(labels.unlabelled), 'image')} that nobody has labelled yet.")

    wanted = _described(prediction_keys, predictions.images, complete=predictions.positional)
    found = _find_predicted(images, wanted, labels, predictions, how)
    wanted = wanted.with_columns(image=images["id"].gather(found.position))
    images = _fill_sizes(images, wanted)
    extra = wanted.clear()
    if chosen is None and not labels.lists_every_image:
        extra = wanted.filter(pl.col("image").is_null())
        images = pl.concat([images, extra.select(*IMAGES.names, chosen=True)], how="diagonal")
        wanted = wanted.with_columns(pl.col("image").fill_null(pl.col("id")))
    unjoined = pl.Series(dtype=pl.String)
    if more is not None:
        images, unjoined = _with_attributes(images, pl.DataFrame(more), how, notes)
    kept = images.filter("chosen")
    kept = with_groups(kept[natural_order(kept["id"])], notes).with_row_index("code").cast({"code": pl.Int64})

    def codes(keys: pl.DataFrame) -> pl.DataFrame:
        """An image that the labels do not have is unknown, unless the user has chosen the images."""
        is_left_out = pl.col("image").is_not_null() | (chosen is not None)
        coded = keys.join(kept.select("code", image="id"), on="image", how="left")
        return coded.select("key", pl.col("code").fill_null(pl.when(is_left_out).then(LEFT_OUT))).drop_nulls()

    is_listed = pl.col("key").is_in(images["id"].implode())
    return ImageJoin(
        images=kept.drop("code", "key", "chosen", "described"),
        targets=codes(target_keys.alias("key").to_frame().with_columns(image=pl.when(is_listed).then("key"))),
        predictions=codes(wanted.select("image", key="id")),
        by_name=found.by_name,
        only_predicted=extra["id"],
        given_attributes=[] if more is None else properties(more.column_names),
        attribute_rows=None if more is None else len(more),
        joined_attribute_rows=None if more is None else int(kept["described"].sum()),
        unjoined_attributes=unjoined,
        notes=notes + found.notes,
    )


def _find_predicted(
    images: pl.DataFrame, wanted: pl.DataFrame, labels: Reading, predictions: Reading, how: str | None
) -> image_names.Found:
    if predictions.positional and labels.lists_every_image:
        return image_names.Found(_by_position(labels, len(wanted)), False, [])
    found = image_names.find(images, wanted, how, predictions.source)
    is_one_video_each = images["group"].count() and all(side["group"].n_unique() == 1 for side in (images, wanted))
    if not found.position.count() and is_one_video_each:  # whatever each is called
        found = found._replace(position=image_names.by_frame_number(images, wanted))
    if len(wanted) and len(images) and not found.position.count():
        raise InputError(
            f"{predictions.source} and {labels.source} share no image. The predictions name "
            f"{some(wanted['id'], 3)}; the labels {some(images['id'], 3)}. Are they for different splits?"
        )
    return found


def _with_attributes(
    images: pl.DataFrame, table: pl.DataFrame, how: str | None, notes: list[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """The images with what the table says of them, and the ids of its rows that are no image."""
    found = image_names.find(images, table, how, "`image_attributes`")
    if not found.position.count():
        raise InputError(f"`image_attributes` names {some(table['id'], 3)}; the labels {some(images['id'], 3)}.")
    notes += found.notes
    merged = _merged(images, table, found.position).with_columns(described="listed").drop("listed")
    return merged, table["id"].filter(found.position.is_null())


def _described(keys: pl.Series, images: pa.Table | None, *, complete: bool) -> pl.DataFrame:
    """An IMAGES frame: the reading's own, and unless that is `complete`, one row per key in use."""
    listed = pl.DataFrame(IMAGES.empty_table() if images is None else images)
    if complete:
        return listed
    return pl.concat([listed, keys.alias("id").to_frame().join(listed, on="id", how="anti")], how="diagonal")


def _choose(
    images: pl.DataFrame, chosen: pl.DataFrame, labels: Reading, how: str | None, notes: list[str]
) -> pl.DataFrame:
    """Mark the chosen images, and take over whatever `chosen` knows of them."""
    position, _, said = image_names.find(images, chosen, how, "`images`")
    notes += said
    absent = chosen.filter(position.is_null())
    if len(absent) and (labels.lists_every_image or (len(images) and len(absent) == len(chosen))):
        raise InputError(
            f"`images` names {count(len(absent), 'image')} that {labels.source} does not have: "
            f"{some(absent['id'], 3)}. The labels name {some(images['id'], 3)}. Is it another split's list?"
        )
    merged = _merged(images, chosen, position).with_columns(chosen="listed").drop("listed")
    if unlisted := len(merged) - int(merged["chosen"].sum()):
        notes.append(f"`images` leaves out {unlisted:,} of the labels' {count(len(merged), 'image')}.")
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


def _fill_sizes(images: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    if not wanted["width"].count() or not images["width"].has_nulls():
        return images
    sizes = images.select(image="id").join(wanted, on="image", how="left", maintain_order="left")
    return images.with_columns(images[name].fill_null(sizes[name]) for name in ("width", "height"))
