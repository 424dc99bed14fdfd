"""What several evaluations' labels share.

A row of the labels is the same in two versions if its image, class, kind, box and shape are. Matching never crosses
an image or a class, so a *cell* here, one class in one image, is kept whole if all its rows are the same in every
version, and is left out otherwise. What remains needs no new matching, and is fair to every run.
"""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from detslice.model.catalog import Catalog
from detslice.model.codes import EVERY_CLASS, TARGET
from detslice.model.errors import NothingSharedError
from detslice.model.reading import CLASS_LISTS, PROPERTY
from detslice.model.rows import OUTLINE, properties
from detslice.model.settings import Attribute
from detslice.model.shapes import BOX
from detslice.model.wording import count, some
from detslice.slices.rows import Rows

SLICED_BY = ("image", "label", "kind", "size", "occlusion")
_BOX = ("x", "y", "w", "h")
_IDENTITY = ["image", "label", "kind", *_BOX, OUTLINE, "copy"]


class Recoding(NamedTuple):
    """From one run's codes to the shared ones. Null stands for what is left out."""

    image: pl.Series
    label: pl.Series
    target: pl.Series
    rows: pl.Series  # the other way: each shared target's position among the run's own


@dataclass(frozen=True)
class SharedLabels:
    """Objects are sliced as the last run's labels describe them."""

    images: pl.DataFrame
    classes: list[str]
    targets: pl.DataFrame  # the columns SLICED_BY
    attributes: pl.DataFrame
    recodings: list[Recoding] | None = None  # one for each run; None if all have the very same labels and slices
    changed_cells: pl.Series | None = None  # as image * classes + label
    left_out: str = ""  # a sentence
    left_out_classes: tuple[str, ...] = ()  # of those that the last run has targets of
    is_little: bool = False  # most targets of even the smallest version have changed


def shared_labels(runs: list[Rows]) -> SharedLabels:
    """Raises `NothingSharedError` if the runs cannot be compared at all."""
    last = runs[-1]
    for name in ("iou", "sizes"):
        if any(getattr(run.settings, name) != getattr(last.settings, name) for run in runs):
            raise NothingSharedError(f"their setting `{name}` differs")
    _require_one_similarity([run.catalog for run in runs])
    targets, attributes = last.targets(*SLICED_BY, *_shape_columns(last)), last.target_attributes()
    if all(_is_the_same(run, last, targets, attributes) for run in runs[:-1]):
        return SharedLabels(last.catalog.images, last.catalog.classes, targets.select(SLICED_BY), attributes)
    return _intersection(runs)


def _require_one_similarity(catalogs: list[Catalog]) -> None:
    if len(scored := list(dict.fromkeys(catalog.scored for catalog in catalogs))) > 1:
        raise NothingSharedError(f"they were scored as {' and as '.join(scored)}")
    if len({tuple(catalog.facts.skeleton.sigmas) for catalog in catalogs if catalog.facts.skeleton}) > 1:
        raise NothingSharedError("their `sigmas` differ")


def _shape_columns(run: Rows) -> tuple[str, ...]:
    return _BOX if run.catalog.facts.shape == BOX else (*_BOX, OUTLINE)


def _is_the_same(run: Rows, last: Rows, targets: pl.DataFrame, attributes: pl.DataFrame) -> bool:
    from_predictions = ("width", "height")  # where the labels do not give them
    return (
        run.catalog.classes == last.catalog.classes
        and run.settings.attributes == last.settings.attributes
        and run.catalog.box_attributes == last.catalog.box_attributes
        and run.catalog.images.drop(from_predictions).equals(last.catalog.images.drop(from_predictions))
        and run.targets(*targets.columns).equals(targets)
        and run.target_attributes().equals(attributes)
    )


def _intersection(runs: list[Rows]) -> SharedLabels:
    catalogs, last = [run.catalog for run in runs], runs[-1]
    key = image_key(catalogs)
    rows = [_named_rows(run, key) for run in runs]
    every = pl.concat(rows)
    changed = every.filter(pl.len().over(_IDENTITY) < len(runs)).select("image", "label").unique()

    images = _shared_images(catalogs, key, every["image"], changed)
    unshared = _unshared_classes(every, images[key], changed)
    every_class = dict.fromkeys(name for catalog in reversed(catalogs) for name in catalog.classes)
    classes = [name for name in every_class if name not in unshared]
    kept = rows[-1].filter(
        pl.col("image").is_in(images[key].implode()), ~pl.col("label").is_in(unshared, nulls_equal=True)
    )
    kept = kept.join(changed, on=["image", "label"], how="anti", nulls_equal=True, maintain_order="left")
    if images.is_empty() or (TARGET in every["kind"] and TARGET not in kept["kind"]):
        raise NothingSharedError("they share no image" if images.is_empty() else "they share no target")

    recodings = [
        _recoding(catalog.images[key], catalog.classes, own, kept, images[key], classes)
        for catalog, own in zip(catalogs, rows, strict=True)
    ]
    targets = last.targets(*SLICED_BY)[kept["row"]].with_columns(
        image=_positions(kept["image"], images[key]), label=_positions(kept["label"], classes).fill_null(EVERY_CLASS)
    )
    cells = _positions(changed["image"], images[key]) * len(classes) + _positions(changed["label"], classes)
    shared = int((kept["kind"] == TARGET).sum())
    return SharedLabels(
        images,
        classes,
        targets,
        last.target_attributes()[kept["row"]],
        recodings,
        cells.drop_nulls(),
        left_out=_left_out(catalogs, recodings, len(images), shared, unshared),
        left_out_classes=tuple(name for name in unshared if name in rows[-1]["label"]),
        is_little=2 * shared < min(catalog.facts.targets for catalog in catalogs),
    )


def image_key(catalogs: list[Catalog]) -> str:
    """File names where they will do, since tools that export labels number the images anew."""
    names = [catalog.images["file_name"] for catalog in catalogs]
    are_keys = all(not own.has_nulls() and own.is_unique().all() for own in names)
    return "file_name" if are_keys and all(own.is_in(names[-1].implode()).any() for own in names) else "id"


def _named_rows(run: Rows, key: str) -> pl.DataFrame:
    """Its rows with names in place of codes, where EVERY_CLASS is null. `copy` tells equal rows apart."""
    catalog, rows = run.catalog, run.targets("image", "label", "kind", *_shape_columns(run))
    digits = 2 if catalog.facts.pixels else 5  # so that saving the labels in another format changes no box
    named = rows.with_row_index("row").with_columns(
        pl.col(_BOX).round(digits),
        (rows[OUTLINE].hash() if OUTLINE in rows else pl.lit(0)).alias(OUTLINE),
        image=catalog.images[key].gather(rows["image"]),
        label=pl.Series([*catalog.classes, None], dtype=pl.String).gather(rows["label"]),  # EVERY_CLASS is -1
    )
    return named.with_columns(copy=pl.int_range(pl.len()).over(_IDENTITY[:-1]))


def _shared_images(catalogs: list[Catalog], key: str, labelled: pl.Series, changed: pl.DataFrame) -> pl.DataFrame:
    """Flat labels list no empty image, so a run of those is taken to have seen every image that has no labels."""
    last = catalogs[-1].images
    every = pl.concat((_sliced_alike(catalog, catalogs[-1]) for catalog in reversed(catalogs)), how="diagonal_relaxed")
    image = pl.col(key)
    kept = every.filter(pl.struct(CLASS_LISTS).n_unique().over(key) == 1) if last[CLASS_LISTS[0]].count() else every
    kept = kept.select(last.columns).unique(key, keep="first", maintain_order=True)
    for catalog in catalogs:
        listed = image.is_in(catalog.images[key].implode())
        kept = kept.filter(listed if catalog.facts.closed_image_set else listed | ~image.is_in(labelled.implode()))
    changed_for_every_class = changed.filter(pl.col("label").is_null())["image"]
    kept = kept.filter(~image.is_in(changed_for_every_class.implode()))
    return kept.with_columns(pl.col(PROPERTY + name).fill_null("unknown") for name in properties(last.columns))


def _sliced_alike(catalog: Catalog, last: Catalog) -> pl.DataFrame:
    """Its images, without the attributes that the last run gives another expression or other bins."""
    own, wanted = catalog.settings.attributes, last.settings.attributes
    ways = {
        name: [each.get(name, Attribute()) for each in (own, wanted)] for name in properties(catalog.images.columns)
    }
    return catalog.images.drop(PROPERTY + name for name, (a, b) in ways.items() if (a.expr, a.bins) != (b.expr, b.bins))


def _unshared_classes(rows: pl.DataFrame, images: pl.Series, changed: pl.DataFrame) -> list[str]:
    """Those that have labels on the shared images, but none that stayed. Only their false positives would be left."""
    on_shared_images = rows.filter(pl.col("image").is_in(images.implode())).drop_nulls("label")
    unchanged = on_shared_images.join(changed, on=["image", "label"], how="anti")
    return sorted(set(on_shared_images["label"]) - set(unchanged["label"]))


def _recoding(
    own_images: pl.Series,
    own_classes: list[str],
    own_rows: pl.DataFrame,
    kept: pl.DataFrame,
    images: pl.Series,
    classes: list[str],
) -> Recoding:
    numbered = kept.select(*_IDENTITY, target=pl.int_range(pl.len()))
    joined = own_rows.join(numbered, on=_IDENTITY, how="left", nulls_equal=True, maintain_order="left")
    return Recoding(
        image=_positions(own_images, images),
        label=_positions(own_classes, classes),
        target=joined["target"],
        rows=joined.drop_nulls("target").sort("target")["row"],
    )


def _positions(names: pl.Series | list[str], among: pl.Series | list[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.String).cast(pl.Enum(among), strict=False).to_physical().cast(pl.Int64)


def _left_out(catalogs: list[Catalog], recodings: list[Recoding], images: int, targets: int, classes: list[str]) -> str:
    lost_images = [recoding.image.null_count() for recoding in recodings]
    lost_targets = [catalog.facts.targets - targets for catalog in catalogs]
    sides = {
        "candidate": (lost_images[-1], lost_targets[-1]),
        "baseline": (max(lost_images[:-1]), max(lost_targets[:-1])),
    }
    parts = [
        f"{count(own_images, 'image')} and {count(own_targets, 'target')} of the {side}"
        for side, (own_images, own_targets) in sides.items()
        if own_images or own_targets
    ]
    if not parts:
        return ""
    untested = f" No label of {some(classes)} is shared, so that was not tested." if classes else ""
    return (
        f"The labels differ, so only the {count(images, 'image')} and {count(targets, 'target')} that they share "
        f"were compared. That leaves out {', and '.join(parts)}.{untested}"
    )
