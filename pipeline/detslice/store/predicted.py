"""The predictions that a model's `predict` command has written, in `_predictions/DATASET-MODEL-DIGEST/`.

DATE/             the command's output
DATE.CHECKPOINT   an empty file, written last, that names the checkpoint by its fingerprint
DATE.json         the request, which says where a failure is to be told
"""

import datetime
import re
import shutil
from typing import NamedTuple

from detslice.model.errors import InputError
from detslice.model.night_key import NightKey, series_file_name
from detslice.model.paths import Location, Stamp, files_under, listed, listing, locate, parts_below
from detslice.model.request import PredictRequest
from detslice.store.folder import PREDICTED, Store, remove_tree

_MARK = re.compile(r"(\d{4}-\d\d-\d\d)\.([0-9a-f]{64})")


class Predicted(NamedTuple):
    date: datetime.date
    checkpoint: str  # its fingerprint
    folder: Location
    mark: Stamp


def folder_of(store: Store, dataset: str, model: str) -> Location:
    return store.root / PREDICTED / series_file_name(dataset, model)


def stored(store: Store, dataset: str, model: str) -> dict[datetime.date, Predicted]:
    """By date, oldest first."""
    folder = folder_of(store, dataset, model)
    entries = listing(folder)
    marks = filter(None, map(_MARK.fullmatch, sorted(entries)))
    nights = [
        Predicted(datetime.date.fromisoformat(mark[1]), mark[2], folder / mark[1], entries[mark[0]])
        for mark in marks
        if mark[1] in entries
    ]
    return {night.date: night for night in nights}


def is_to_be_run_again(store: Store, request: PredictRequest) -> bool:
    """It has been run for this night, but its output was deleted or is of no use."""
    return _mark_path(store, request).exists()


def is_predicted(store: Store, path: Location | str) -> bool:
    return str(path).startswith(str(store.root / PREDICTED))


def with_way_out(store: Store, path: Location | str, error: Exception) -> str:
    """The error's message. If that is about predictions which a command wrote, it says how to write them again."""
    if not is_predicted(store, path) or str(path) not in str(error):
        return str(error)
    return (
        f"{error}\n`predict` wrote this, and `predict_output` must end as its format does. If the command is at fault, "
        f"put it right and delete {locate(path).parent}, so that it runs again."
    )


def save(store: Store, request: PredictRequest, written: Location) -> None:
    """Copy the file or folder that was written, in place of what the night had."""
    folder, date = folder_of(store, request.dataset, request.model), str(request.date)
    for mark in filter(None, map(_MARK.fullmatch, listed(folder))):
        if mark[1] == date:
            (folder / mark[0]).unlink(missing_ok=True)
    remove_tree(folder / date)
    for path in files_under(written, "") if written.is_dir() else [written]:
        target = folder.joinpath(date, *parts_below(written.parent, path))
        with store.writing(target) as partial, path.open("rb") as source, partial.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    store.write_text(_mark_path(store, request), "")


def save_request(store: Store, request: PredictRequest) -> None:
    store.write_text(_request_path(store, request.night), request.model_dump_json(indent=2))


def load_request(store: Store, night: NightKey) -> PredictRequest:
    try:
        return PredictRequest.model_validate_json(_request_path(store, night).read_bytes())
    except (FileNotFoundError, ValueError):  # a damaged one is written again when the night is next asked for
        raise InputError(f"{store.root} holds no request for {night.title}.") from None


def _mark_path(store: Store, request: PredictRequest) -> Location:
    return folder_of(store, request.dataset, request.model) / f"{request.date}.{request.checkpoint.fingerprint}"


def _request_path(store: Store, night: NightKey) -> Location:
    return folder_of(store, night.dataset, night.model) / f"{night.date}.json"
