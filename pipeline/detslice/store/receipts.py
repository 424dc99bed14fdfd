"""Receipts. What can change under one evaluation id, such as the verdict, has a note of what decided it."""

from typing import Any

from pydantic import BaseModel, JsonValue

from detslice.model.paths import Location
from detslice.store.folder import RECEIPTS, Store

DecidedBy = dict[str, JsonValue]


class Receipt(BaseModel):
    decided_by: DecidedBy
    about: dict[str, Any] = {}  # what the thing holds beyond its files


def receipt_path(store: Store, stem: str, kind: str) -> Location:
    return store.root / RECEIPTS / f"{stem}.{kind}.json"


def read_receipt(store: Store, stem: str, kind: str) -> Receipt | None:
    try:
        return Receipt.model_validate_json(store.read_small(RECEIPTS, f"{stem}.{kind}.json"))
    except FileNotFoundError:
        return None


def write_receipt(store: Store, stem: str, kind: str, receipt: Receipt) -> None:
    store.write_text(receipt_path(store, stem, kind), receipt.model_dump_json())


def remove_receipt(store: Store, stem: str, kind: str) -> None:
    receipt_path(store, stem, kind).unlink(missing_ok=True)
