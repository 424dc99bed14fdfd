"""From a checkpoint to its night's predictions. Whoever calls this supplies the way in which a command is run."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path

from detslice.model.errors import InputError
from detslice.model.night_key import NightKey
from detslice.model.paths import files_under
from detslice.model.request import PredictRequest
from detslice.project.arrivals import arrivals_at
from detslice.project.command import DATASET_PLACEHOLDERS, filled_in
from detslice.project.config import ModelEntry, Project
from detslice.project.inputs import CHECKPOINT, input_at
from detslice.project.lookout import Lookout
from detslice.project.model_files import ModelFiles
from detslice.store import predicted
from detslice.store.folder import WORK, Store, remove_tree
from detslice.store.history import History

PREDICT_ASSET = "checkpoint_predictions"  # what Dagster calls this
LAST_LINES = " Its log ends:\n"  # in a failure's message. What follows may differ each time, for one cause.
# It takes a command's words and its time limit in minutes, and returns what went wrong, if anything did.
Runner = Callable[[list[str], float], str | None]


def attempt(project: Project, request: PredictRequest) -> str:
    """A name for this checkpoint under today's command. A run that failed under it would fail again."""
    model = project.model_of(request.night)
    how = model.model_dump_json(include={"predict", "predict_output", "predict_minutes"}) if model else ""
    digest = hashlib.sha256(f"{request.checkpoint.fingerprint}{how}".encode()).hexdigest()[:12]
    return f"{request.night.file_name}:{digest}"


def predict(project: Project, store: Store, night: NightKey, run: Runner) -> None:
    """It does nothing unless the night has a checkpoint that is still to be run."""
    model = project.model_of(night)
    request = _due(project, model, store, night) if model and model.checkpoint else None
    if model is None or request is None:
        return
    predicted.save_request(store, request)
    others = {} if predicted.is_to_be_run_again(store, request) else predicted.stored(store, night.dataset, night.model)
    for other in others.values():
        if other.checkpoint == request.checkpoint.fingerprint and (other.folder / model.predict_output).exists():
            # Each checkpoint is run once, under however many dates it stands.
            predicted.save(store, request, other.folder / model.predict_output)
            return

    scratch = store.local_folder / WORK / f"{night.file_name}-{uuid.uuid4().hex[:8]}"
    try:
        _write(project, model, store, request, scratch, run)
        predicted.save(store, request, scratch / model.predict_output)
    finally:
        remove_tree(scratch)


def _due(project: Project, model: ModelEntry, store: Store, night: NightKey) -> PredictRequest | None:
    arrivals = [each for each in arrivals_at(project.path(model.watched)).found if each.date in (night.date, None)]
    files = ModelFiles(project, model, Lookout(store))
    requests = [request for request in files.to_predict(arrivals, History(store)) if request.night == night]
    if files.problems and not requests:
        raise InputError(files.problems[0])
    return requests[-1] if requests else None


def _write(
    project: Project, model: ModelEntry, store: Store, request: PredictRequest, scratch: Path, run: Runner
) -> None:
    output, checkpoint = scratch / model.predict_output, request.checkpoint
    (scratch if output.suffix else output).mkdir(parents=True)
    dataset = project.config.datasets[model.dataset]
    of_dataset = {key: project.path(path) for key in DATASET_PLACEHOLDERS if (path := getattr(dataset, key))}
    values = {"checkpoint": checkpoint.path, "output": output, "date": request.date, **of_dataset}

    problem = run(filled_in(model.predict or [], values), model.predict_minutes)
    if input_at(checkpoint.path, CHECKPOINT, project.settings(model), store).fingerprint != checkpoint.fingerprint:
        raise InputError(f"{checkpoint.path} changed while it was being run. Its new content will be run instead.")
    if problem:
        raise InputError(f"`predict` of {model.name} {problem}")
    if output.suffix and output.is_dir():
        raise InputError(
            f"`predict` of {model.name} made {{output}} a folder. For that, `predict_output` has no ending."
        )
    if not (output.is_file() or (output.is_dir() and files_under(output, ""))):
        raise InputError(f"`predict` of {model.name} ended without writing to {{output}}.")
