"""Files that name classes: a list, a data.yaml, or the id2label of a Hugging Face model or dataset."""

from typing import Any

from detslice.model.errors import InputError
from detslice.model.paths import Location, suffix
from detslice.model.settings import ClassNames
from detslice.read.files import YAML, read_json, read_names, read_yaml

MAX_CLASSES = 100_000


def read_class_names(path: Location) -> ClassNames:
    if suffix(path) not in (".json", *YAML):
        return read_names(path)
    document = read_yaml(path) if suffix(path) in YAML else read_json(path)
    if isinstance(document, dict):
        document = document.get("id2label") or document.get("names") or document
    return as_class_names(document, path)


def as_class_names(names: Any, path: Location) -> ClassNames:
    """`names`, once it is known to be a list of names, or a table from ids to names."""
    are_ids = isinstance(names, list) or (isinstance(names, dict) and all(map(str.isdecimal, names)))
    if not are_ids or not all(isinstance(name, str) for name in (names.values() if isinstance(names, dict) else names)):
        raise InputError(f"{path} names no classes. Expected a list of names, or `id2label` or `names` with their ids.")
    return dict(sorted(names.items(), key=lambda pair: int(pair[0][:20]))) if isinstance(names, dict) else list(names)
