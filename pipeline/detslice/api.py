"""The Python interface: `evaluate`, `load`, `compare` and `lost`."""

import os
from typing import Any

import polars as pl

from detslice import protocols
from detslice.comparing.verdicts import Compared
from detslice.graph import Run
from detslice.model.errors import InputError
from detslice.model.rows import MemorySpool
from detslice.model.settings import Settings
from detslice.model.verdict import CompareOptions, Verdict
from detslice.ops.tensors import pick_device
from detslice.query.evaluation import OWN_TABLES, Evaluation
from detslice.stages import STAGES
from detslice.store.folder import Store
from detslice.store.history import History

_VALIDATED = ("valid_rows", "catalog")  # all other stages follow from these


class Result(Evaluation):
    """An evaluation's tables, as polars DataFrames. Each is computed when it is first asked for."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.get("catalog"), run.get, run.get("evaluation"))
        self._run = run

    def __repr__(self) -> str:
        return f"<Result: {self.catalog.counts}>"

    @property
    def notes(self) -> list[str]:
        """Anything that was set aside, cut or assumed."""
        return list(self._run.get("notes"))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the valid rows and the tables so far, but no tensor, so it opens on any machine."""
        values = self._run.values
        kept = {name: values[name] for name in (*_VALIDATED, "official_figures", *OWN_TABLES) if name in values}
        return _in_memory, (kept, "cpu" if values["device"].type == "cpu" else "auto")


class _StoredResult(Result):
    """One that reads its tables from a results folder."""

    def __init__(self, run: Run, folder: str) -> None:
        super().__init__(run)
        self._folder = folder

    @property
    def notes(self) -> list[str]:
        return list(self._run.get("evaluations").select("notes").collect().item())

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self._folder, self.id)


def _in_memory(values: dict[str, Any], device: str) -> Result:
    return Result(Run(STAGES, values["catalog"].settings, values | {"evaluation": None, "device": pick_device(device)}))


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
    pick_device(device)  # a mistake in it should not wait for the reading
    sources = {
        "given_targets": targets,
        "given_predictions": predictions,
        "given_images": images,
        "given_image_attributes": image_attributes,
        "spool": MemorySpool(),
    }
    reading = Run(STAGES, chosen, sources)
    # A run of its own goes on from there, so that the result does not keep the inputs alive.
    return _in_memory({name: reading.get(name) for name in _VALIDATED}, device)


def load(results: str | os.PathLike[str], name: str | None = None, *, dataset: str | None = None) -> Result:
    """A stored evaluation, by its id, by a model's name (its latest), or as MODEL@DATE. Default: the latest."""
    # A night also knows how to draw its report, with libraries that `evaluate` need not wait for.
    from detslice.project.night import Night
    from detslice.project.state import NightState

    store = Store(results)
    history = History(store)
    state = NightState.open(store, history.find(name, dataset), history)
    return _StoredResult(Night(state, writable=False), str(store.root))


def compare(baseline: Result, candidate: Result, **options: Any) -> pl.DataFrame:
    """The `comparisons` table, regressions first. Keywords: `min_drop`, `false_alarms`, `score`."""
    return _verdict(baseline, candidate, options).comparisons


def lost(baseline: Result, candidate: Result, **options: Any) -> pl.DataFrame:
    """The targets that the baseline found and the candidate does not, outright or at the operating score."""
    return _verdict(baseline, candidate, options).lost


def _verdict(baseline: Result, candidate: Result, options: dict[str, Any]) -> Verdict:
    chosen = CompareOptions.parse(options)
    if not isinstance(baseline, Result) or not isinstance(candidate, Result):
        raise InputError("Compare two results of detslice.evaluate or detslice.load.")
    earlier = Compared(baseline.id, baseline._run.get("rows"), baseline.scan("slice_ap"))
    verdict: Verdict = candidate._run.compute(STAGES["verdict"], baseline=earlier, options=chosen)
    return verdict
