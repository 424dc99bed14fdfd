"""Decide the class set, and which of its classes each file's labels mean.

A *key* is a class as a file's rows spell it: an id or a name. Each key gets a name, the class map may rename that,
and the final name gives the *code*: a position among the evaluated classes, or LEFT_OUT. A key with no code is unknown.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from detslice.model import advice
from detslice.model.codes import EVERY_CLASS
from detslice.model.errors import InputError
from detslice.model.reading import NO_CLASS, Reading
from detslice.model.settings import Settings
from detslice.model.wording import nearest, some
from detslice.validate.keys import LEFT_OUT, natural_order
from detslice.validate.numbering import UsedKeys, Votes, check_order, find_numbering, misplaced, renumbered
from detslice.validate.sample import Findings


@dataclass(frozen=True)
class ClassJoin:
    names: list[str]
    targets: pl.DataFrame  # key, code
    predictions: pl.DataFrame
    lookalikes: pl.DataFrame  # key of a target's label, its name, and the code of a class that ignores it
    declared: set[str]  # the classes that the labels have or declare
    predicted_names: dict[str, str]  # the name for each of the predictions' keys, before the class map
    class_map: dict[str, str]
    votes: list[tuple[str, str]]  # as `Votes`, but with the evaluated classes' names
    notes: list[str]

    def named(self) -> dict[str, str]:
        """The evaluated class for each of the labels' ids."""
        return {key: self.names[code] for key, code in self.targets.rows() if code >= 0}


def join_classes(
    labels: Reading, predictions: Reading, used: UsedKeys, sample: Findings, settings: Settings, *, by_stem: bool
) -> ClassJoin:
    notes: list[str] = []
    votes = sample.votes[: sample.confident]
    regions = {name.casefold() for name in labels.every_class}
    region_keys = [key for key in used.targets if key.casefold() in regions]
    declared = _told_apart(_declared(labels), used.targets)
    region_keys += [key for key, name in declared.items() if name.casefold() in regions]
    declared = {key: name for key, name in declared.items() if key not in region_keys}
    if not labels.lists_every_class:
        declared |= _undeclared(declared, [key for key in used.targets if key not in region_keys])
    target_names = {name: name for name in declared.values()} | declared  # a name is a key for its class too

    own_names = _own_names(labels, predictions, used.predictions, declared, votes, settings)
    numbering: str | None = settings.class_ids
    if own_names is None and numbering is None:
        numbering = find_numbering(labels, predictions, set(declared), used, votes, notes, by_stem=by_stem)
    prediction_names = {key: _name(key, own_names, numbering, target_names, settings) for key in used.predictions}
    if used.predictions == [NO_CLASS] and NO_CLASS not in target_names:
        prediction_names[NO_CLASS] = _only_class(used.targets, target_names)

    rename = _renamer(settings, [*declared.values(), *prediction_names.values()], labels.aliases | predictions.aliases)
    names = [name for name in dict.fromkeys(map(rename, declared.values())) if name]
    labelled = set(names)
    spelled = _speller(names)
    predicted = {key: spelled(rename(name)) for key, name in prediction_names.items()}
    if settings.classes or not labels.lists_every_class:  # otherwise the rule `unknown_class` stops them
        _require_shared(labels, predictions, names, list(predicted.values()))
    if not labels.lists_every_class:
        extra = _naturally_sorted(set(predicted.values()) - {*names, ""})
        names += extra
        if extra and not settings.classes:
            notes.append(f"The labels have no class {some(extra)}, so all its predictions are false.")

    labelled_as = {key: rename(name) for key, name in target_names.items()}
    named_votes = [(predicted.get(ours, ""), labelled_as.get(theirs, theirs)) for ours, theirs in sample.votes]
    if not (settings.class_ids or settings.class_map):
        check_order(named_votes[: sample.confident], prediction_names, predictions)

    kept = _selected(names, declared, settings)
    code = dict.fromkeys(["", *names], LEFT_OUT) | {name: index for index, name in enumerate(kept)}
    evaluated = set(kept)
    otherwise = LEFT_OUT if settings.classes else None
    target_codes: dict[str, int | None] = dict.fromkeys(used.targets, otherwise)
    target_codes |= {key: code[name] for key, name in labelled_as.items()}
    target_codes |= dict.fromkeys(region_keys, EVERY_CLASS)

    def code_of(name: str) -> int:
        return code.get(spelled(rename(name)), LEFT_OUT)

    return ClassJoin(
        # A class may not share the name that slices use for all classes together.
        names=["all (class)" if name == "all" else name for name in kept],
        targets=_codes(target_codes),
        predictions=_codes({key: code.get(name, otherwise) for key, name in predicted.items()}),
        lookalikes=_lookalikes(labels, used.targets, target_names, code_of),
        declared=labelled,
        predicted_names=_with_unused_ids(prediction_names, own_names, numbering, declared),
        class_map=settings.class_map,
        votes=[pair for pair in named_votes if evaluated.issuperset(pair)],
        notes=notes + _naming_hints(set(predicted.values()), names, named_votes, settings),
    )


def _declared(reading: Reading) -> dict[str, str]:
    if reading.classes is None:
        return {}
    return dict(zip(reading.classes["id"].to_pylist(), reading.classes["name"].to_pylist(), strict=True))


def _told_apart(declared: dict[str, str], used: list[str]) -> dict[str, str]:
    """Two ids that share a name are two classes if both have targets. Roboflow's unused parent class has none."""
    uses = Counter(declared[key] for key in used if key in declared)
    return {key: _with_id(name, key) if uses[name] > 1 else name for key, name in declared.items()}


def _with_id(name: str, key: str) -> str:
    return f"{name} ({key})"


def _undeclared(declared: dict[str, str], used: list[str]) -> dict[str, str]:
    """Names for the keys that are only in the rows. `Car` and `car` are one class, spelled as it comes first."""
    keys = [key for key in used if key not in declared]
    first = {_folded(name): name.strip() or name for name in reversed([*declared.values(), *keys])}
    return {key: first[_folded(key)] for key in _naturally_sorted(keys)}


def _naturally_sorted(names: Iterable[str]) -> list[str]:
    column = pl.Series(list(names), dtype=pl.String)
    return column[natural_order(column)].to_list()


def _own_names(
    labels: Reading, predictions: Reading, used: list[str], declared: dict[str, str], votes: Votes, settings: Settings
) -> dict[str, str] | None:
    """The predictions' own names for their keys, or None if it is the ids that must join.

    A key that has no entry is its own name. A class may be named with digits, so where a column does not say whether
    it holds names or ids, the reading that fits better is taken.
    """
    own = _declared(predictions)
    own |= {key: declared[key] for key, name in own.items() if declared.get(key) == _with_id(name, key)}
    labels_have_only_digits = bool(declared) and not _has_names(declared) and all(map(str.isdecimal, declared))
    if settings.class_ids:
        return None
    if _has_names(own) and not labels_have_only_digits:
        return own
    if _has_names(own):
        kind = "either" if labels.classes is not None else labels.labels_are
    elif _has_names(declared):
        kind = predictions.labels_are
    else:
        return None
    known = set(declared.values())

    def fit(names: dict[str, str]) -> tuple[int, int]:
        """How many keys those names make known classes of, and how many confident predictions they make right."""
        agreeing = sum(names.get(ours, ours) == declared.get(theirs, theirs) for ours, theirs in votes)
        return sum(names.get(key, key) in known for key in used), agreeing

    by_name, by_id = fit(own), fit(declared)
    are_names = by_name[0] > 0 and (kind == "names" or (kind == "either" and by_name >= by_id))
    return own if are_names else None


def _with_unused_ids(
    names: dict[str, str], own: dict[str, str] | None, numbering: str | None, declared: dict[str, str]
) -> dict[str, str]:
    """With the keys that the predictions might use on another night, in their natural order."""
    possible = own if own is not None else declared if numbering == "same" else {}
    every = possible | names
    return {key: every[key] for key in _naturally_sorted(every)}


def _naming_hints(predicted: set[str], names: list[str], votes: Votes, settings: Settings) -> list[str]:
    """For classes of the predictions that the labels do not declare."""
    unknown = sorted(name for name in predicted - {*names, ""} if not name.isdecimal())[:20]
    if not unknown:
        return []
    unpredicted = [name for name in names if name not in predicted]
    lies_on = {ours: theirs for ours, theirs in misplaced(votes).items() if theirs in unpredicted}
    renames = {name: twin for name in unknown if (twin := lies_on.get(name) or nearest(name, unpredicted))}
    if not renames:
        return []
    pairs = ", ".join(f"{some([twin])} for {some([name])}" for name, twin in renames.items())
    mapping = advice.setting("class_map", settings.class_map | renames)
    return [f"By spelling or by their boxes, the labels have {pairs}. If they are the same classes, use {mapping}."]


def _has_names(declared: dict[str, str]) -> bool:
    """Whether any class is called something other than its key."""
    return any(key != name for key, name in declared.items())


def _only_class(used: list[str], names: dict[str, str]) -> str:
    """What predictions without a class are of: the labels' class, if they use only one."""
    labelled = {names[key] for key in used if key in names}
    return labelled.pop() if len(labelled) == 1 else NO_CLASS


def _name(
    key: str, own: dict[str, str] | None, numbering: str | None, names: dict[str, str], settings: Settings
) -> str:
    """The name for one of the predictions' keys. `names` holds those for the labels' keys."""
    if own is not None:
        return own.get(key, key)
    if key in settings.class_map and key not in names:
        return key
    if numbering == "same" and key in names:
        return names[key]
    ours = renumbered(key, numbering or "same")
    return f"{key} (no such id)" if ours is None else names.get(ours, ours)


def _renamer(settings: Settings, known: list[str], aliases: dict[str, str]) -> Callable[[str], str]:
    """The class map, and the aliases whose newer name is `known`. An empty name drops the class."""
    mapping = {source.casefold(): name for source, name in settings.class_map.items()}
    if mapping and not set(mapping) & {name.casefold() for name in known}:
        raise InputError(f"The class map names {some(settings.class_map)}, but the classes are {some(known, 20)}.")
    mapping = {old: new for old, new in aliases.items() if new in known} | mapping
    return lambda name: mapping.get(name.casefold(), name)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _speller(names: list[str]) -> Callable[[str], str]:
    """A name as the labels spell it."""
    exact = set(names)
    loose = {_folded(name): name for name in reversed(names)}
    return lambda name: name if name in exact else loose.get(_folded(name), name)


def _selected(names: list[str], declared: dict[str, str], settings: Settings) -> list[str]:
    if settings.classes is None:
        return names
    spelled = _speller(names)
    # Each is a name, or else one of the labels' ids.
    wanted = {spelled(name if spelled(name) in names else declared.get(name, name)) for name in settings.classes}
    if strange := sorted(wanted - set(names)):
        raise InputError(f"`classes` names {some(strange)}, but the classes are {some(names, 20)}.")
    return [name for name in names if name in wanted]


def _require_shared(labels: Reading, predictions: Reading, labelled: list[str], predicted: list[str]) -> None:
    """A class that the class map drops, whose name is empty, counts as shared."""
    if labelled and predicted and {*labelled, ""}.isdisjoint(predicted):
        raise InputError(
            f"{predictions.source} and {labels.source} share no class. The predictions have {some(predicted)}; the "
            f"labels {some(labelled)}. Name the predictions' ids with `prediction_classes`, or rename classes with "
            "`class_map`."
        )


def _lookalikes(labels: Reading, used: list[str], names: dict[str, str], code_of: Callable[[str], int]) -> pl.DataFrame:
    rows = []
    for scored, ignored in labels.lookalikes.items():
        code = code_of(scored)
        if code < 0:
            continue
        folded = {name.casefold() for name in ignored}
        for key in used:
            # A class map may have merged the two.
            if names.get(key, "").casefold() in folded and code_of(names[key]) != code:
                rows.append((key, names[key], code))
    return pl.DataFrame(rows, {"key": pl.String, "name": pl.String, "code": pl.Int64}, orient="row")


def _codes(codes: dict[str, int | None]) -> pl.DataFrame:
    table = {"key": list(codes), "code": list(codes.values())}
    return pl.DataFrame(table, {"key": pl.String, "code": pl.Int64}).drop_nulls()
