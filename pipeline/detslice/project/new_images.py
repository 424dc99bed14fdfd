"""Whether today's labels have images that a stored night never saw. Scoring it on those would falsify history."""

import hashlib
import io

import polars as pl

from detslice.model.reading import Options
from detslice.model.request import Request
from detslice.model.settings import Settings
from detslice.read import read
from detslice.read.image_list import read_image_list
from detslice.store.folder import REQUESTS, Store
from detslice.store.requests import load_request
from detslice.validate.images import join_images
from detslice.validate.keys import used_keys


def has_new_images(store: Store, evaluation: str, today: Request) -> bool:
    """`today` is what the files of that complete evaluation ask for now."""
    if store.holds(REQUESTS, f"{evaluation}.json") and _labels(load_request(store, evaluation)) == _labels(today):
        return False
    if not store.has("images", evaluation):
        return True
    seen = store.scan("images", evaluation).select("image_id", "file_name")
    unseen = _images(store, today).lazy().join(seen, on=["image_id", "file_name"], how="anti", nulls_equal=True)
    return not unseen.head(1).collect().is_empty()


def _labels(request: Request) -> list[str | None]:
    return [request.targets.fingerprint, request.images.fingerprint if request.images else None]


def _images(store: Store, request: Request) -> pl.DataFrame:
    """The labels' images. They are remembered, since a sensor asks every few seconds."""
    decided_by = repr([_labels(request), request.settings.model_dump_json()])
    memo = store.cache / "images" / hashlib.sha256(decided_by.encode()).hexdigest()
    if memo.exists():
        return pl.read_parquet(io.BytesIO(memo.read_bytes()))
    settings = request.settings
    labels = read(request.targets.path, Options.of_targets(settings))
    nothing = read([], Options.of_predictions(Settings()))
    chosen = read_image_list(request.images.path if request.images else None)
    labelled, _ = used_keys(labels.batches())
    joined = join_images(labels, nothing, labelled, labelled.clear(), chosen, None, settings.join)
    images = joined.images.select("file_name", image_id="id")
    store.write_table(memo, [images])
    return images
