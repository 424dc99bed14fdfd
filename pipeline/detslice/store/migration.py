"""Bring a results folder to the current format, before anything new is written to it.

Migrating only adds files, each of them whole, and a night's catalog comes last. So a migration that is killed has
lost nothing, and the next one goes on where it stopped.
"""

import datetime
from contextlib import suppress

import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.tables import FORMAT_VERSION
from detslice.store import format1
from detslice.store.folder import CATALOGS, FORMAT_FILE, Store
from detslice.store.history import History
from detslice.store.places import CatalogPlace
from detslice.store.receipts import Receipt, read_receipt, write_receipt
from detslice.store.requests import load_request

Finished = dict[str, datetime.datetime]  # when each complete evaluation was


def migrate(store: Store) -> None:
    """Raises `InputError`, before it writes anything, if a newer release has written to the folder."""
    version = store.marked_version()
    store.require_readable(version)
    if version == FORMAT_VERSION or not store.root.is_dir():
        return
    history = History(store)
    finished = dict(history.every.select("evaluation", "finished_at").rows())
    catalogs = store.names(CATALOGS)
    for evaluation in store.stems("images"):
        if f"{evaluation}.json" not in catalogs:
            with suppress(pa.ArrowException):  # a damaged night must not hold up the others
                if format1.wrote(store, "images", evaluation):
                    _migrate_night(store, evaluation, history, finished)
    store.write_text(store.root / FORMAT_FILE, f"{FORMAT_VERSION}\n")


def _migrate_night(store: Store, evaluation: str, history: History, finished: Finished) -> None:
    for stem in store.stems("comparisons"):
        if stem.partition("+")[0] == evaluation and (receipt := format1.verdict_receipt(store, stem)):
            write_receipt(store, stem, "verdict", receipt)
    if evaluation in finished and (receipt := _report_receipt(store, evaluation, history, finished)):
        write_receipt(store, evaluation, "report", receipt)
    CatalogPlace(store, evaluation).save(format1.catalog(store, evaluation))


def _report_receipt(store: Store, evaluation: str, history: History, finished: Finished) -> Receipt | None:
    """What the stored report shows. None if that cannot be told, and the report is then drawn again."""
    verdict, finished_at = read_receipt(store, evaluation, "verdict"), finished[evaluation]
    try:
        request = load_request(store, evaluation)
    except InputError:
        return None
    if verdict is None or request.requested_at > finished_at:  # asked for again, perhaps with other floors
        return None
    shown = {
        "versions": {"verdict": 1, "report": 1},
        "floors": request.criteria.floors,
        "accepted": False,
        "image_folder": request.image_folder,
        "history": [night for night in history.before(request) if finished[night] < finished_at],
    }
    return Receipt.model_validate({"decided_by": verdict.decided_by | shown})
