"""Keep one model's nights of different shapes apart.

A night is known by its date, dataset and model, and so are its baseline and its trends. So a model's first shape keeps
the dataset's name, and each further shape is filed under a dataset of its own: `street-mask` beside `street`.
"""

from typing import Any

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.request import Request
from detslice.model.shapes import BOX, WORDS, Shape
from detslice.read import read
from detslice.store.history import History
from detslice.validate.shapes.choice import scored_shape

Entry = dict[str, Any]  # of detslice.toml, not yet checked


def with_an_entry_per_shape(config: Entry) -> Entry:
    """detslice.toml with each list of shapes spelled out. Whatever is malformed is left for its own message."""
    datasets, models = config.get("datasets", {}), config.get("models", [])
    entries = [*datasets.values(), *models] if isinstance(datasets, dict) and isinstance(models, list) else [None]
    if not all(isinstance(entry, dict) for entry in entries):
        return config
    per_shape = [
        model | {"shape": shape}
        for model in models
        for shape in _shapes(model if "shape" in model else datasets.get(str(model.get("dataset")), {}))
    ]
    new_datasets = {name: dataset | {"shape": _shapes(dataset)[0]} for name, dataset in datasets.items()}
    further = _further_shapes(per_shape)
    for entry in per_shape:
        name, shape = str(entry.get("dataset")), entry["shape"]
        if name in datasets and (name, str(shape)) in further:
            entry["dataset"] = _dataset_name(name, shape)
            if entry["dataset"] in datasets:
                raise ValueError(f"the dataset '{entry['dataset']}' needs another name: '{name}' uses it for a shape")
            new_datasets[entry["dataset"]] = datasets[name] | {"shape": shape}
    return config | {"datasets": new_datasets, "models": per_shape}


def _further_shapes(entries: list[Entry]) -> set[tuple[str, str]]:
    """Each dataset with each shape that is not a model's first on it. All models go there, so they can be compared."""
    first: dict[tuple[str, str], str] = {}
    further = set()
    for entry in entries:
        dataset, shape = str(entry.get("dataset")), str(entry["shape"])
        if first.setdefault((dataset, str(entry.get("name"))), shape) != shape and entry["shape"] is not None:
            further.add((dataset, shape))
    return further


def _shapes(entry: Entry) -> list[Any]:
    given = entry.get("shape")
    return given if isinstance(given, list) and given else [given]


def _dataset_name(dataset: str, shape: Any) -> str:
    return f"{dataset}-{shape}"


def in_its_series(history: History, request: Request) -> Request:
    """For a night that is asked for by itself, where only the stored nights can say which shape came first."""
    present = _stored_shapes(history, request)
    if not present:
        return request
    try:
        shape = request.settings.shape or _shape_of_files(request)
    except InputError:  # which the evaluation will report
        return request
    if shape is None and BOX not in present:  # the model found nothing, in its usual shape
        return request.model_copy(update={"settings": request.settings.model_copy(update={"shape": present[-1]})})
    if shape is None or shape in present:
        return request
    name = _dataset_name(request.dataset, shape)
    progress.log.warning(f"'{request.dataset}' holds another shape, so the {WORDS[shape].many} go into '{name}'.")
    return Request.parse(dict(request) | {"dataset": name}, "options")


def _stored_shapes(history: History, request: Request) -> list[Shape]:
    """On its dataset: that of the model's latest night or, for a new model, those of all nights."""
    of_dataset = [entry for entry in history.runs.entries.values() if entry.dataset == request.dataset]
    of_model = [entry for entry in of_dataset if entry.model == request.model]
    return [entry.shape for entry in of_model[-1:] or of_dataset]


def _shape_of_files(request: Request) -> Shape | None:
    """None if there are no predictions. Those are read only if the labels leave a choice."""
    labels = read(request.targets.path, Options.of_targets(request.settings))
    if labels.shapes == [BOX]:
        return BOX
    predictions = read(request.predictions.path, Options.of_predictions(request.settings, labels))
    return None if predictions.is_empty else scored_shape(labels, predictions)
