"""How the predictions' class ids relate to the labels'."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import Reading
from detslice.model.wording import some

COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
# From the predictions' class ids to the labels'.
NUMBERINGS: dict[str, Callable[[int], int | None]] = {
    "same": lambda n: n,
    "+1": lambda n: n + 1,
    "-1": lambda n: n - 1,
    "80-to-91": dict(enumerate(COCO_IDS)).get,
    "91-to-80": {n: index for index, n in enumerate(COCO_IDS)}.get,
}
MIN_VOTES = 20
FEWEST_VOTES, STEADY = 4, 0.55  # confident predictions of a class, and their share, that lie on one other class

Votes = Sequence[tuple[str, str]]  # the labels of a confident prediction and of the target that it lies on


class UsedKeys(NamedTuple):
    """The classes in each side's rows, as the files spell them."""

    targets: list[str]
    predictions: list[str]


def renumbered(key: str, numbering: str) -> str | None:
    whole = key.removesuffix(".0")
    if not whole.removeprefix("-").isdecimal() or len(whole) > 20:
        return key
    number = NUMBERINGS[numbering](int(whole))
    return None if number is None else str(number)


def find_numbering(
    labels: Reading,
    predictions: Reading,
    ids: set[str],
    in_rows: UsedKeys,
    votes: Votes,
    notes: list[str],
    *,
    by_stem: bool,
) -> str:
    """How the predictions number their classes. Only Ultralytics' JSON may differ without being wrong."""
    used = in_rows.predictions
    if not used or not all(key.isdecimal() for key in (*used, *ids)):
        return "same"
    ways = [way for way in NUMBERINGS if way in ("same", "+1", "-1") or len(ids) == len(COCO_IDS)]
    fitting = [way for way in ways if all(renumbered(key, way) in ids for key in used)]
    tally = Counter(votes).items()
    agree = {way: sum(n for (ours, theirs), n in tally if renumbered(ours, way) == theirs) for way in ways}
    best = max(ways, key=agree.__getitem__)
    chosen = "same"
    from_ultralytics = predictions.format == "coco" and (by_stem or labels.format == "yolo")
    from_yolo_tool = from_ultralytics or (predictions.format == "yolo" and labels.format != "yolo")
    if from_yolo_tool and (labels.lists_every_class or labels.format == "yolo"):
        from_zero = "0" in (ids if labels.format == "yolo" else in_rows.targets)  # Roboflow declares an unused class 0
        written = ("same", "-1", "91-to-80") if from_zero else ("same", "+1", "80-to-91")
        options = [way for way in written if way in fitting]
        if len({tuple(renumbered(key, way) for key in used) for way in options}) > 1:
            hint = f" The boxes suggest {best}." if best in options and agree[best] else ""
            options.sort(key=agree.__getitem__, reverse=True)
            raise InputError(
                f"{predictions.source}: YOLO tools write the class index, or index + 1, and both "
                f"fit these ids. Use {' or '.join(map(_advice, options))}.{hint}"
            )
        if options and options[0] != "same":
            chosen = options[0]
            notes.append(f"Read the predictions' class ids as {_advice(chosen)}, the one reading that fits.")

    telling = len(votes) >= MIN_VOTES or (best in fitting and chosen not in fitting and len(set(votes)) > 1)
    # A broken model can call everything by one of the labelled classes.
    has_one_answer = len({ours for ours, _ in votes}) == 1 and renumbered(votes[0][0], chosen) in in_rows.targets
    if telling and not has_one_answer and agree[best] >= 0.7 * len(votes) and agree[chosen] <= 0.1 * len(votes):
        strange = [key for key in used if key not in ids]
        undeclared = f" The labels have no class {some(strange)}." if strange else ""
        raise InputError(
            f"{predictions.source}: the class ids are shifted against {labels.source}. Of {len(votes)} confident "
            f"predictions that lie on a target, {agree[chosen]} have its class, and {agree[best]} would with "
            f"{_advice(best)}.{undeclared} Use that, or {_advice('same')} if the ids are right."
        )
    if chosen not in fitting and fitting and labels.lists_every_class:
        notes.append(f"All of the predictions' class ids would be known with {_advice(fitting[0])}.")
    return chosen


def misplaced(votes: Votes) -> dict[str, str]:
    """From each class whose confident predictions mostly lie on targets of one other class, to that class."""
    per_class = Counter(ours for ours, _ in votes)
    return {
        ours: theirs
        for (ours, theirs), number in sorted(Counter(votes).items())
        if ours != theirs and number >= max(FEWEST_VOTES, STEADY * per_class[ours])
    }


def _advice(numbering: str) -> str:
    return advice.setting("class_ids", numbering)


def check_order(votes: Votes, names: dict[str, str], predictions: Reading) -> None:
    """Refuse class lists in different orders: each predicted class then lies on one other class, every time.

    The votes are by name, and `names` has the name for each of the predictions' keys.
    """
    pairs = Counter(votes)
    usual = {ours: (theirs, number) for (ours, theirs), number in reversed(pairs.most_common())}
    agreeing = sum(number for (ours, theirs), number in pairs.items() if ours == theirs)
    steady = sum(number for _, number in usual.values())
    several = len({theirs for theirs, _ in usual.values()}) > 1
    enough = len(votes) >= max(MIN_VOTES, 2 * len(usual))
    if several and enough and agreeing <= 0.1 * len(votes) and steady >= 0.8 * len(votes):
        (ours, theirs), _ = pairs.most_common(1)[0]
        way_out = "List the model's classes with `prediction_classes`"
        if usual.keys() >= set(names.values()):
            as_they_lie = {key: usual[name][0] for key, name in names.items()}
            way_out = f"Use {advice.classes_of_predictions(as_they_lie)}"
        raise InputError(
            f"{predictions.source}: the classes seem to be swapped, or numbered in another order than the labels'. "
            f"Confident predictions of {some([ours])} lie on targets of {some([theirs])}, and so on. {way_out}, or "
            f"{_advice('same')} if the ids are right."
        )
