"""Decide the class set, and which of its classes each file's labels mean."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from detslice.model.codes import EVERY_CLASS
from detslice.model.errors import InputError
from detslice.model.reading import NO_CLASS, Reading
from detslice.model.settings import Settings
from detslice.model.wording import some
from detslice.validate.keys import LEFT_OUT, natural_order
from detslice.validate.numbering import Votes, check_order, find_numbering, renumbered


@dataclass(frozen=True)
class ClassJoin:
    names: list[str]
    targets: pl.DataFrame  # key, code
    predictions: pl.DataFrame
    lookalikes: pl.DataFrame  # key of a target's label, its name, and the code of a class that ignores it
    notes: list[str]

    def named(self) -> dict[str, str]:
        """The evaluated class for each of the labels' ids."""
        return {key: self.names[code] for key, code in self.targets.rows() if code >= 0}


def join_classes(
    labels: Reading,
    predictions: Reading,
    used: tuple[list[str], list[str]],
    votes: Votes,
    settings: Settings,
    *,
    by_stem: bool,
) -> ClassJoin:
    """`used` holds the labels in the targets' and the predictions' rows."""
    declared = _declared(labels)
    regions = {name.casefold() for name in labels.every_class}
    everywhere = [key for key in used[0] if key.casefold() in regions]
    if not labels.lists_every_class:
        unnamed = pl.Series([k for k in used[0] if k not in declared and k not in everywhere], dtype=pl.String)
        # `Car` and `car` are one class, under the spelling that comes first.
        first = {_folded(name): name.strip() or name for name in reversed([*declared.values(), *unnamed])}
        declared |= {key: first[_folded(key)] for key in unnamed[natural_order(unnamed)]}
    target_names = {**{name: name for name in declared.values()}, **declared}

    notes: list[str] = []
    own = _prediction_names(predictions, declared, settings)
    if predictions.labels_are_names and set(used[1]) <= set(declared.values()):
        own = own or (None if all(key == name for key, name in declared.items()) else {})
    numbering: str | None = settings.class_ids
    if own is None and numbering is None:
        numbering = find_numbering(labels, predictions, set(declared), used, votes, notes, by_stem=by_stem)
    prediction_names = {key: _name(key, own, numbering, target_names, settings) for key in used[1]}

    if used[1] == [NO_CLASS] and NO_CLASS not in target_names:  # predictions without classes, for labels with one
        labelled = {target_names[key] for key in used[0] if key in target_names}
        prediction_names[NO_CLASS] = labelled.pop() if len(labelled) == 1 else NO_CLASS

    in_use = [*declared.values(), *prediction_names.values()]
    aliases = {old: new for old, new in (labels.aliases | predictions.aliases).items() if new in in_use}
    rename = _renamer(settings, in_use, aliases)
    names = list(dict.fromkeys(filter(None, map(rename, declared.values()))))
    spelled = _speller(names)
    predicted = {key: spelled(rename(name)) for key, name in prediction_names.items()}
    strangers = names and predicted and not {*names, ""} & set(predicted.values())
    if strangers and (settings.classes or not labels.lists_every_class):  # no rule would stop these
        raise _share_none(labels, predictions, names, list(predicted.values()))
    if not labels.lists_every_class:
        extra = pl.Series(list(set(predicted.values()) - {*names, ""}), dtype=pl.String)
        names += extra[natural_order(extra)].to_list()
        if len(extra) and not settings.classes:
            notes.append(f"The labels have no class {some(names[-len(extra) :])}, so all its predictions are false.")

    if not (settings.class_ids or settings.class_map):
        check_order(
            [(predicted.get(ours), rename(target_names.get(theirs, theirs))) for ours, theirs in votes], predictions
        )

    kept = _selected(names, declared, settings)
    code = {name: index for index, name in enumerate(kept)}
    code |= {name: LEFT_OUT for name in ("", *names) if name not in code}
    otherwise = LEFT_OUT if settings.classes else None
    of_targets: dict[str, int | None] = dict.fromkeys(used[0], otherwise)
    of_targets |= {key: code[rename(name)] for key, name in target_names.items()}
    return ClassJoin(
        # A class may not share the name that slices use for all classes together.
        ["all (class)" if name == "all" else name for name in kept],
        _codes(of_targets | dict.fromkeys(everywhere, EVERY_CLASS)),
        _codes({key: code.get(name, otherwise) for key, name in predicted.items()}),
        _lookalikes(labels, used[0], target_names, lambda name: code.get(spelled(rename(name)), LEFT_OUT)),
        notes,
    )


def _declared(reading: Reading) -> dict[str, str]:
    if reading.classes is None:
        return {}
    return dict(zip(reading.classes["id"].to_pylist(), reading.classes["name"].to_pylist(), strict=True))


def _prediction_names(predictions: Reading, declared: dict[str, str], settings: Settings) -> dict[str, str] | None:
    """The predictions' own names for their ids, unless it is the ids that must join."""
    own = _declared(predictions)
    nameless = all(key == name and key.isdecimal() for key, name in declared.items())
    if settings.class_ids or all(key == name for key, name in own.items()) or (declared and nameless):
        return None
    return own


def _name(
    key: str, own: dict[str, str] | None, numbering: str | None, names: dict[str, str], settings: Settings
) -> str:
    if own is not None:
        return own.get(key, key)
    if key in settings.class_map and key not in names:
        return key
    if numbering == "same" and key in names:
        return names[key]
    ours = renumbered(key, numbering or "same")
    return f"{key} (no such id)" if ours is None else names.get(ours, ours)


def _renamer(settings: Settings, known: list[str], aliases: dict[str, str]) -> Callable[[str], str]:
    """The class map. An empty name drops the class."""
    mapping = {source.casefold(): name for source, name in settings.class_map.items()}
    if mapping and not set(mapping) & {name.casefold() for name in known}:
        raise InputError(f"The class map names {some(settings.class_map)}, but the classes are {some(known, 20)}.")
    mapping = aliases | mapping
    return lambda name: mapping.get(name.casefold(), name)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def _speller(names: list[str]) -> Callable[[str], str]:
    """A name as the labels spell it."""
    exact, loose = set(names), {_folded(name): name for name in reversed(names)}
    return lambda name: name if name in exact else loose.get(_folded(name), name)


def _selected(names: list[str], declared: dict[str, str], settings: Settings) -> list[str]:
    if settings.classes is None:
        return names
    spelled = _speller(names)
    wanted = {spelled(name if spelled(name) in names else declared.get(name, name)) for name in settings.classes}
    if strange := sorted(wanted - set(names)):
        raise InputError(f"--classes names {some(strange)}, but the classes are {some(names, 20)}.")
    return [name for name in names if name in wanted]


def _share_none(labels: Reading, predictions: Reading, ours: list[str], theirs: list[str]) -> InputError:
    return InputError(
        f"{predictions.source} and {labels.source} share no class. The predictions have {some(theirs)}; the "
        f"labels {some(ours)}. Name the predictions' ids with --prediction-classes, or pass --class-map."
    )


def _lookalikes(labels: Reading, used: list[str], names: dict[str, str], code_of: Callable[[str], int]) -> pl.DataFrame:
    rows = [
        (key, names[key], code_of(scored))
        for scored, ignored in labels.lookalikes.items()
        for key in used
        if names.get(key, "").casefold() in map(str.casefold, ignored)
        and code_of(scored) >= 0
        and code_of(scored) != code_of(names[key])  # a class map may have merged the two
    ]
    return pl.DataFrame(rows, {"key": pl.String, "name": pl.String, "code": pl.Int64}, orient="row")


def _codes(codes: dict[str, int | None]) -> pl.DataFrame:
    table = {"key": list(codes), "code": list(codes.values())}
    return pl.DataFrame(table, {"key": pl.String, "code": pl.Int64}).drop_nulls()
