"""Keep one model's nights of different shapes apart.

A night is known by its date, dataset and model, and so are its baseline and its trends. So a model's first shape keeps
the dataset's name, and each further shape is filed under a dataset of its own: `street-mask` beside `street`.
"""

from typing import Any

import polars as pl

from detslice.model import progress
from detslice.model.reading import Options
from detslice.model.request import Request
from detslice.model.shapes import BOX, WORDS, Shape
from detslice.read import read
from detslice.store.history import History
from detslice.store.runs import stated_shape
from detslice.validate.shapes.choice import scored_shape

Entry = dict[str, Any]  # of detslice.toml, not yet checked


def with_an_entry_per_shape(config: Entry) -> Entry:
    """detslice.toml with each list of shapes spelled out. Whatever is malformed is left for its own message."""
    datasets, models = config.get("datasets", {}), config.get("models", [])
    entries = [*datasets.values(), *models] if isinstance(datasets, dict) and isinstance(models, list) else [None]
    if not all(isinstance(entry, dict) for entry in entries):
        return config
    new_datasets = {name: dataset | {"shape": _shapes(dataset)[0]} for name, dataset in datasets.items()}
    new_models, shapes_so_far = [], dict[str, list[Any]]()
    for model in models:
        name = str(model.get("dataset"))
        dataset = datasets.get(name, {})
        earlier = shapes_so_far.setdefault(repr([name, model.get("name")]), [])
        for shape in _shapes(model if "shape" in model else dataset):
            own = model | {"shape": shape}
            if earlier and shape not in (None, *earlier) and name in datasets:
                own["dataset"] = _dataset_name(name, shape)
                if own["dataset"] in datasets:
                    raise ValueError(f"the dataset '{own['dataset']}' needs another name: '{name}' uses it for a shape")
                new_datasets[own["dataset"]] = dataset | {"shape": shape}
            new_models.append(own)
            earlier.append(shape)
    return config | {"datasets": new_datasets, "models": new_models}


def _shapes(entry: Entry) -> list[Any]:
    given = entry.get("shape")
    return given if isinstance(given, list) and given else [given]


def _dataset_name(dataset: str, shape: Any) -> str:
    return f"{dataset}-{shape}"


def in_its_series(history: History, request: Request) -> Request:
    """For a night that is asked for by itself, where only the stored nights can say which shape came first."""
    of_dataset = history.every.filter(dataset=request.dataset)
    of_model = of_dataset.filter(pl.col("model") == request.model).tail(1)
    stated = {stated_shape(settings) for settings in (of_model if len(of_model) else of_dataset)["settings"]}
    if not stated or (stated == {None} and request.settings.shape is None):
        return request
    present = {own or BOX for own in stated}
    shape = request.settings.shape or _shape_of_files(request)
    if shape is None and len(present) == 1 and BOX not in present:  # the model found nothing, in its usual shape
        return request.model_copy(update={"settings": request.settings.model_copy(update={"shape": present.pop()})})
    if shape is None or shape in present:
        return request
    name = _dataset_name(request.dataset, shape)
    progress.log.warning(
        f"'{request.dataset}' holds another shape, so the {WORDS[shape].many} go into the dataset '{name}'."
    )
    return Request.parse(dict(request) | {"dataset": name}, "options")


def _shape_of_files(request: Request) -> Shape | None:
    """None if there are no predictions."""
    labels = read(request.targets.path, Options.of_targets(request.settings))
    predictions = read(request.predictions.path, Options.of_predictions(request.settings, labels))
    return None if predictions.is_empty else scored_shape(labels, predictions)
