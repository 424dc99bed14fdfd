"""An evaluation's tables, each computed when it is first asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import polars as pl

from detslice import protocols
from detslice.explain.calibration import calibration_table
from detslice.explain.errors import confusions_table, errors_table
from detslice.explain.thresholds import thresholds_table
from detslice.explain.weak import weak_slices_table
from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.settings import Settings
from detslice.model.tables import TABLES
from detslice.ops.tensors import pick_device
from detslice.outcomes import public
from detslice.outcomes.rows import Rows
from detslice.outcomes.shard import Shard
from detslice.read import read
from detslice.read.image_list import read_image_list
from detslice.slices import views
from detslice.slices.ap import slice_ap_table
from detslice.slices.counts import slices_table
from detslice.slices.patterns import Slicer
from detslice.validate.dataset import validate


class _Table:
    """A table as an attribute of `Result`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.__doc__ = TABLES[name].row

    def __get__(self, result: "Result", owner: type) -> pl.DataFrame:
        return self if result is None else result.table(self.name)


class Result:
    """Every attribute below is a polars DataFrame, as docs/tables.md describes it."""

    summary, slices, slice_ap = _Table(), _Table(), _Table()
    by_class, by_size, by_occlusion, by_threshold = _Table(), _Table(), _Table(), _Table()
    errors, confusions, weak_slices, thresholds, calibration = _Table(), _Table(), _Table(), _Table(), _Table()
    targets, predictions, images, rejected = _Table(), _Table(), _Table(), _Table()

    def __init__(self, rows: Rows, ready: Callable[[str], pl.LazyFrame | None], id: str | None = None) -> None:
        """`ready` gives the tables that need no computing."""
        self.rows, self.catalog, self.id = rows, rows.catalog, id
        self._ready = ready
        self._tables: dict[str, pl.DataFrame] = {}

    def __repr__(self) -> str:
        return f"<Result: {self.catalog.counts}>"

    @property
    def notes(self) -> list[str]:
        """Anything that was set aside, cut or assumed."""
        return [*self.catalog.facts.notes, *self.official[1]]

    @cached_property
    def official(self) -> tuple[pl.DataFrame, list[str]]:
        return protocols.summary_table(self.rows)

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self.rows)

    def table(self, name: str) -> pl.DataFrame:
        if name not in self._tables:
            ready = self._ready(name)
            self._tables[name] = TABLES[name].conform(self._compute(name) if ready is None else ready.collect())
        return self._tables[name]

    def scan(self, name: str) -> pl.LazyFrame:
        ready = self._ready(name)
        return self.table(name).lazy() if ready is None else ready

    def _compute(self, name: str) -> pl.DataFrame:
        if name in views.VIEWS:
            iou = self.catalog.settings.ious[self.catalog.settings.primary_level]
            return views.view(name, self.scan("slices"), self.scan("slice_ap"), iou)
        return _BUILDERS[name](self)


_BUILDERS: dict[str, Callable[[Result], pl.DataFrame]] = {
    "summary": lambda result: result.official[0],
    "slices": lambda result: slices_table(result.slicer),
    "slice_ap": lambda result: slice_ap_table(result.slicer, intervals=result.catalog.settings.intervals),
    "errors": lambda result: errors_table(result.slicer),
    "confusions": lambda result: confusions_table(result.slicer),
    "weak_slices": lambda result: weak_slices_table(result.slicer),
    "thresholds": lambda result: thresholds_table(result.slicer),
    "calibration": lambda result: calibration_table(result.slicer),
    "images": lambda result: public.images_table(result.catalog),
    "targets": lambda result: public.targets_table(result.rows),
    "predictions": lambda result: public.predictions_table(
        result.rows.predictions(range(result.rows.classes), *public.PREDICTION_COLUMNS), result.catalog
    ),
}


def evaluate(
    targets: Any,
    predictions: Any,
    *,
    images: Any = None,
    image_attributes: Any = None,
    device: str = "auto",
    **settings: Any,
) -> Result:
    """Evaluate in memory. Nothing is written, and Dagster is not imported.

    Each side is a path, a polars or Arrow table, or a torchvision-style list with one dict per image.
    `images` limits the image set: a list of ids, a table, a folder or a list file. `image_attributes` is
    a table that adds properties to the images. Other keywords are the settings in docs/settings.md.
    Raises `InputError` for anything that the caller can put right.
    """
    chosen = Settings.parse(settings)
    protocols.require_known(chosen.protocol)
    where = pick_device(device)
    batches: list[pl.DataFrame] = []
    dataset = validate(
        read(targets, Options.of(chosen, "targets")),
        read(predictions, Options.of(chosen, "predictions")),
        read_image_list(images),
        read_image_list(image_attributes),
        chosen,
        batches.append,
    )
    if refusal := dataset.refusal():
        raise InputError(refusal)
    rows = Shard(dataset.catalog, dataset.targets, pl.concat(batches, rechunk=True), where)
    return Result(rows, lambda name: dataset.rejected.lazy() if name == "rejected" else None)
