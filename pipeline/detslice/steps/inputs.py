"""Read the inputs into Arrow files, and validate them into coded Parquet batches."""

import hashlib
import json
from importlib.metadata import version

import polars as pl

from detslice.model import progress
from detslice.model.catalog import Catalog
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading, Side
from detslice.ops import tensors
from detslice.outcomes import public
from detslice.read import read
from detslice.read.image_list import read_image_list
from detslice.steps.workspace import Workspace
from detslice.store import readings
from detslice.store.folder import metadata
from detslice.store.request import RULES_VERSION
from detslice.store.scan import evaluations
from detslice.store.stored import describe_catalog, load_facts
from detslice.validate.dataset import validate


class InvalidRowsError(InputError):
    """Rows failed their rules. The evaluation's `rejected` table lists them."""


def read_side(space: Workspace, side: Side) -> tuple[Reading, int]:
    """The reading and its number of boxes. Labels are kept across evaluations, and parsed only when they change."""
    options, given = Options.of(space.request.settings, side), getattr(space.request, side)
    folder = space.work / "read"
    if side == "targets":
        identity = repr((given.path, given.fingerprint, options, RULES_VERSION, version("detslice")))
        folder = space.results.cache / "labels" / hashlib.sha256(identity.encode()).hexdigest()[:32]
    if not readings.is_saved(folder):
        progress.log.info("Reading %s", given.path)
        given.require_unchanged(options, space.results)
        try:
            description = readings.save_rows(read(given.path, options), space.results, folder, space.id)
        finally:  # a file that changed meanwhile is the cause of any error, too
            given.require_unchanged(options, space.results)
        readings.commit(description, space.results, folder, space.id)
    return readings.load(folder)


def prediction_batches(space: Workspace) -> list[Location]:
    """The valid predictions, each batch ordered by image. Only for inputs that passed validation."""
    validate_inputs(space)
    count = json.loads((space.work / "valid" / "done.json").read_text())
    return [space.work / "valid" / f"predictions-{number}.parquet" for number in range(count)]


def validate_inputs(space: Workspace) -> None:
    """Publish `rejected` and, unless that stops the evaluation, `images`."""
    request, valid = space.request, space.work / "valid"
    if (valid / "done.json").exists() and space.has("images", "rejected"):
        return
    labels, predictions = (read_side(space, side)[0] for side in ("targets", "predictions"))
    lists = (request.images, request.image_attributes)
    images, attributes = (read_image_list(given and given.path) for given in lists)
    for given in filter(None, lists):
        given.require_unchanged(None, space.results)

    progress.log.info("Validating")
    batches = 0

    def keep(rows: pl.DataFrame) -> None:
        nonlocal batches
        ordered = rows if rows["image"].is_sorted() else rows.sort("image", maintain_order=True)
        space.write_work(valid / f"predictions-{batches}.parquet", ordered)
        batches += 1

    dataset = validate(labels, predictions, images, attributes, request.settings, keep)
    space.publish("rejected", [dataset.rejected])
    if refusal := dataset.refusal():
        raise InvalidRowsError(f"{refusal}\nAll of them are in {space.results.file('rejected', space.id)}")
    catalog = _with_steady_grid(space, dataset.catalog)
    space.publish("images", [public.images_table(catalog)], describe_catalog(catalog))
    space.write_work(valid / "targets.parquet", dataset.targets)
    space.write_work(valid / "boxes-per-image.parquet", tensors.frame(boxes=dataset.boxes_per_image))
    space.results.write_text(valid / "done.json", json.dumps(batches), space.id)


def _with_steady_grid(space: Workspace, catalog: Catalog) -> Catalog:
    """Scores outside 0..1 keep the grid of the model's last evaluation, so that trends line up."""
    if catalog.facts.unit_scores or catalog.settings.score_thresholds:
        return catalog
    earlier = evaluations(space.results).filter(dataset=space.request.dataset, model=space.request.model)
    if earlier.is_empty():
        return catalog
    facts = load_facts(metadata(space.results.file("images", earlier["evaluation"][-1]))[1])[1]
    if facts.unit_scores or facts.settings.score_thresholds:
        return catalog
    steady = catalog.facts.model_copy(update={"score_thresholds": facts.score_thresholds})
    return Catalog(catalog.images, catalog.classes, steady)
