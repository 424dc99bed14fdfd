"""Draw up the account: say what is missing or repeated, and suspect the files where a model would hardly do that.

Nothing here refuses. A broken model and a broken file can both leave images or classes without predictions.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detslice.model import advice
from detslice.model.account import REPEATED, Account, Ledger
from detslice.model.settings import Settings
from detslice.model.wording import count, nearest, some
from detslice.validate.classes import ClassJoin
from detslice.validate.images import ImageJoin
from detslice.validate.numbering import misplaced

Counts = NDArray[np.int64]

FEWEST_IMAGES, LEAST_SHARE = 5, 0.05  # of the images with targets, for a gap in the predictions to be suspected
BY_CHANCE = 1e-3  # a run of images without predictions is suspected if it is this unlikely
MANY_DUPLICATES = 0.02  # of a side's rows
MANY_STRANGERS = 0.25  # of the images, that only the predictions name
MOST_NAMED, MOST_LISTED = 20, 8  # classes for which a nearest name is sought, and that a remark lists
NEARLY_THE_SAME = 0.85  # how alike the names of two labelled classes must be to be pointed out


@dataclass(frozen=True)
class SideCounts:
    """One side's evaluated rows."""

    ledger: Ledger
    per_image: Counts
    per_class: Counts


@dataclass
class _Sentences:
    suspicions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def draw_up(
    targets: SideCounts,
    predictions: SideCounts,
    images: ImageJoin,
    classes: ClassJoin,
    suspicions: list[str],
    settings: Settings,
) -> Account:
    """`suspicions` are those that reading and the look at a sample have raised."""
    said = _Sentences(list(suspicions))
    _images_without_labels(said, predictions.per_image, images)
    _images_without_predictions(said, targets.per_image, predictions.per_image, images, settings)
    unpredicted = _classes_without_predictions(said, targets.per_class, predictions.per_class, classes)
    _duplicates(said, "labels", targets.ledger)
    _duplicates(said, "predictions", predictions.ledger)
    _attribute_rows(said, images)
    return Account(
        targets=targets.ledger,
        predictions=predictions.ledger,
        images=len(images.images),
        images_without_predictions=int((predictions.per_image == 0).sum()),
        images_only_in_predictions=len(images.only_predicted),
        classes_without_predictions=unpredicted,
        attribute_rows=images.attribute_rows,
        joined_attribute_rows=images.joined_attribute_rows,
        suspicions=said.suspicions,
        remarks=said.remarks,
    )


def _images_without_predictions(
    said: _Sentences, targets: Counts, predictions: Counts, join: ImageJoin, settings: Settings
) -> None:
    empty, labelled = np.flatnonzero(predictions == 0), np.flatnonzero(targets > 0)
    if len(empty) == len(predictions) and not settings.sparse_predictions:
        said.suspicions.append("There are no predictions at all. Is the file empty, or did the model find nothing?")
    if len(empty) in (0, len(predictions)):
        return
    names = join.images["file_name"].fill_null(join.images["id"])
    blind = np.intersect1d(empty, labelled, assume_unique=True)
    fact = f"No predictions on {len(empty):,} of {count(len(names), 'image')}"
    fact += f" ({len(empty) / len(names):.1%}), {len(blind):,} of them with targets"
    pattern = None if settings.sparse_predictions else _gap(predictions[labelled], names.gather(labelled))
    if pattern:
        said.suspicions.append(
            f"{fact}, {pattern}. Their targets count as missed. Is the file cut short, or a part of it missing? If it "
            f"is for one split, list that split's images with {advice.setting('images', 'LIST')}."
        )
    else:
        said.remarks.append(f"{fact}: {some(names.gather(blind if len(blind) else empty), 3)}.")


def _gap(predictions: Counts, names: pl.Series) -> str | None:
    """How the images without predictions stand out, if they do. Both arguments are of the images with targets."""
    is_empty = predictions == 0
    least = max(FEWEST_IMAGES, LEAST_SHARE * len(predictions))
    if is_empty.sum() < least:
        return None
    edges = np.flatnonzero(np.diff(is_empty, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    start, stop = (int(ends[(stops - starts).argmax()]) for ends in (starts, stops))
    run = stop - start
    # If each image were empty as often as those outside the run are, such a run would have about this chance.
    elsewhere = (is_empty.sum() - run + 1) / (len(predictions) - run + 2)
    if run >= least and len(predictions) * elsewhere**run < BY_CHANCE:
        return f"among them all from {some([names[start]])} to {some([names[stop - 1]])}"
    # A model that often finds nothing also often finds just one thing.
    if is_empty.sum() > 3 * (predictions == 1).sum() + 2:
        return f"such as {some(names.filter(is_empty), 3)}, while nearly all others have several"
    return None


def _images_without_labels(said: _Sentences, predictions: Counts, join: ImageJoin) -> None:
    strangers = join.only_predicted
    if strangers.is_empty():
        return
    sentence = (
        f"Only the predictions name {count(len(strangers), 'image')}: {some(strangers, 3)}. They count as images "
        "without objects."
    )
    # Numbered images are all named alike, so a twin must have the same number.
    unpredicted = join.images["file_name"].fill_null(join.images["id"]).filter(predictions == 0)
    digits = unpredicted.str.extract(r"(\d+)").cast(pl.Int128, strict=False)
    own_digits = strangers.head(1).str.extract(r"(\d+)").cast(pl.Int128, strict=False).item()
    twin = nearest(strangers[0], unpredicted.filter(digits.eq_missing(own_digits)))
    if twin:
        sentence += f" If {some(strangers[:1])} is the labels' {some([twin])}, correct the names."
    else:
        sentence += f" If they are not, list the labelled images with {advice.setting('images', 'LIST')}."
    is_many = len(strangers) >= max(FEWEST_IMAGES, (LEAST_SHARE if twin else MANY_STRANGERS) * len(join.images))
    (said.suspicions if is_many else said.remarks).append(sentence)


def _classes_without_predictions(
    said: _Sentences, targets: Counts, predictions: Counts, join: ClassJoin
) -> dict[str, str | None]:
    """Also suspects classes whose predictions lie on another's targets."""
    unpredicted = [name for name, t, p in zip(join.names, targets, predictions, strict=True) if t and not p]
    unlabelled = [name for name, t, p in zip(join.names, targets, predictions, strict=True) if p and not t]
    lies_on = misplaced(join.votes)
    swapped = {ours: theirs for ours, theirs in lies_on.items() if theirs in lies_on}
    if swapped:
        said.suspicions.append(_swap_sentence(swapped, join))

    twins = dict.fromkeys(unpredicted, None) | {name: nearest(name, unlabelled) for name in unpredicted[:MOST_NAMED]}
    twins |= {theirs: ours for ours, theirs in lies_on.items() if ours in unlabelled and theirs in unpredicted}
    # A class that the labels declare is no misspelling, however it is spelled.
    renames = {twin: name for name, twin in twins.items() if twin and (twin not in join.declared or twin in lies_on)}
    if renames:
        pairs = "; ".join(f"{some([name])} and {some([twin])}" for twin, name in list(renames.items())[:5])
        said.suspicions.append(
            f"Of {pairs}, the first has only targets and the second only predictions. If they are one class, "
            f"use {advice.setting('class_map', join.class_map | renames)}."
        )
    others = [name for name in unpredicted if name not in renames.values()]
    if others and predictions.any():
        sentence = f"Targets but no predictions in {count(len(others), 'class')}: {some(others, MOST_LISTED)}."
        predicted = [name for name, number in zip(join.names, predictions, strict=True) if number]
        for name in others[:MOST_LISTED]:
            if twin := nearest(name, predicted, NEARLY_THE_SAME):
                sentence += f" The nearest predicted name to {some([name])} is {some([twin])}."
        said.remarks.append(sentence)
    return twins


def _swap_sentence(swapped: dict[str, str], join: ClassJoin) -> str:
    moves = ", and ".join(f"those of {some([ours])} on {some([theirs])}" for ours, theirs in list(swapped.items())[:4])
    renamed = {key: swapped.get(name, name) for key, name in join.predicted_names.items()}
    return (
        f"Classes seem to be swapped. Confident predictions lie on another class's targets: {moves}. If the model "
        f"numbers its classes in another order, use {advice.classes_of_predictions(renamed)}."
    )


def _duplicates(said: _Sentences, side: str, ledger: Ledger) -> None:
    kept = ledger.duplicates - ledger.apart.get(REPEATED, 0)
    if not kept:
        return
    sentence = (
        f"{kept:,} of the {side}' {count(ledger.evaluated, 'row')} {'is an' if kept == 1 else 'are'} exact "
        f"duplicate{'' if kept == 1 else 's'}. Each counts, which lowers the figures. To count such rows once, use "
        f"{advice.setting('duplicates', 'drop')}."
    )
    (said.suspicions if kept >= MANY_DUPLICATES * ledger.evaluated else said.remarks).append(sentence)


def _attribute_rows(said: _Sentences, join: ImageJoin) -> None:
    if join.attribute_rows is None or join.joined_attribute_rows is None:
        return
    sentence = f"Image attributes: {join.joined_attribute_rows:,} of {count(join.attribute_rows, 'row')} joined."
    without = len(join.images) - join.joined_attribute_rows
    if without:
        sentence += f" The value is 'unknown' for the {count(without, 'image')} without a row."
    if len(join.unjoined_attributes):
        sentence += f" No image is called {some(join.unjoined_attributes, 3)}."
    # A table may well describe more images, or fewer. Both at once suggests that names differ.
    names_differ = min(without, len(join.unjoined_attributes)) >= max(FEWEST_IMAGES, LEAST_SHARE * len(join.images))
    (said.suspicions if names_differ else said.remarks).append(sentence)
