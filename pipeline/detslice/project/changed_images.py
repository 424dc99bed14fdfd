"""Image files have no fingerprint, since a folder can hold millions. `evaluate` looks for a change instead."""

import hashlib

import polars as pl

from detslice.model.pixels import READ
from detslice.model.request import Request
from detslice.project.night import Night
from detslice.project.state import NightState
from detslice.store.folder import Store


def with_images_as_they_are(store: Store, request: Request) -> Request:
    """A new evaluation's request, if the stored one measured other pixels. Images that have only gone are no change."""
    state = NightState(store, request.id, request)
    # Another folder makes the findings again by itself, but not the slices.
    is_kept = store.has("pixels", state.id) if request.settings.slices_by_pixels else state.has("pixels")
    if not state.is_complete or not is_kept or not state.has("catalog", "matches"):
        return request
    night = Night(state)
    now: pl.DataFrame = night.compute(night.graph["pixels"])
    stored: pl.DataFrame = state.place("pixels").load().collect()
    if now.filter(file=READ).join(stored, on=now.columns, how="anti", nulls_equal=True).is_empty():
        return request
    return request.model_copy(update={"images_seen": hashlib.sha256(now.write_csv().encode()).hexdigest()[:12]})
