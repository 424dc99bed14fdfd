"""Saved requests. A night's request is what lets any step, on any machine, rebuild it."""

import json

from detslice.model.errors import InputError
from detslice.model.request import Request
from detslice.store import format1
from detslice.store.folder import REQUESTS, Store


def save_request(store: Store, request: Request, evaluation: str) -> None:
    # With its defaults: some settings, such as the edges of sizes by height, count as given only if they are written.
    store.write_text(store.request(evaluation), request.model_dump_json(indent=2))


def load_request(store: Store, evaluation: str) -> Request:
    path = store.request(evaluation)
    try:
        saved = json.loads(store.read_small(REQUESTS, path.name))
    except FileNotFoundError:
        raise InputError(f"{store.root} holds no request for the evaluation '{evaluation}'.") from None
    return Request.parse(format1.request_fields(saved), str(path))
