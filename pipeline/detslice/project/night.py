"""A night: one evaluation's way through the graph, on a results folder.

A stage's value is loaded if it is stored. If not, it is computed and stored, after any earlier stage that is missing.
Every file appears whole or not at all, so any stage may be killed, repeated, or asked for alone.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Self

import polars as pl
import torch

from detslice.attributes.assign import make_catalog, possible_values
from detslice.attributes.pixels import ImageFiles
from detslice.comparing.floors import require_known_slices
from detslice.comparing.sides import Compared
from detslice.explain.agreement import MOST_WITNESSES
from detslice.graph import Run, Stage
from detslice.match.shard import Shard, plan_shards
from detslice.model import progress
from detslice.model.account import Account
from detslice.model.catalog import Catalog
from detslice.model.errors import InputError, InvalidRowsError, NothingSharedError
from detslice.model.floors import FloorResult
from detslice.model.gate import Gate
from detslice.model.pixels import pixel_notes
from detslice.model.report import Report
from detslice.model.rows import MemorySpool
from detslice.model.shapes import BOX
from detslice.model.tables import PRUNED_TABLES, TABLES
from detslice.model.verdict import ACCEPTED, Baseline, NoBaseline, Verdict
from detslice.ops import memory
from detslice.ops.tensors import pick_device
from detslice.project.identity import GIVEN
from detslice.project.inputs import require_unchanged
from detslice.project.night_stages import NIGHT_STAGES
from detslice.project.state import RESTORED, SHARED_STAGES, NightState, was_pruned
from detslice.query.evaluation import Evaluation
from detslice.query.subject import Shown, Subject
from detslice.read.image_files import ImagePlaces
from detslice.slices.rows import PrunedRows
from detslice.store.bundles import BundleSpool
from detslice.store.folder import Store, remove_tree
from detslice.store.migration import migrate
from detslice.store.pixel_memory import StoredMemory


class Night(Run):
    def __init__(self, state: NightState, *, writable: bool = True) -> None:
        """A night that is not `writable` computes what is missing in memory, and never reads the input files."""
        request = state.request
        remembered = StoredMemory(
            state.store, NIGHT_STAGES["pixels"].version, writable=writable and state.owes("pixels")
        )
        self.image_files = ImageFiles(ImagePlaces.of(request), remembered)
        sources = {
            "request": request,
            "evaluation": state.id,
            "model": request.model,
            "accepted": state.is_accepted,
            "options": request.criteria.options,
            "floors": request.criteria.floors,
            "image_folder": self.image_files,
            "image_files": self.image_files,
            "history": self.over_the_nights,
            "earlier_mistakes": self._earlier_mistakes,
            "other_night": self._other_night,
            "spool": MemorySpool(),
        }
        super().__init__(NIGHT_STAGES, request.settings, sources)
        self.state, self.store, self.id, self.request, self.writable = state, state.store, state.id, request, writable
        self.made: list[str] = []  # the stages that this object has stored, for whoever must tell of them

    @classmethod
    def open(cls, store: Store, evaluation: str, *, writable: bool = True) -> Self:
        return cls(NightState.open(store, evaluation), writable=writable)

    def beside(self, evaluation: str) -> "Night":
        """Another night of this folder, to read."""
        return Night(self.state.beside(evaluation), writable=False)

    # Its values, with their types

    @property
    def catalog(self) -> Catalog:
        catalog: Catalog = self.get("catalog")
        return catalog

    @property
    def verdict(self) -> Verdict:
        verdict: Verdict = self.get("verdict")
        return verdict

    @cached_property
    def tables(self) -> Evaluation:
        return Evaluation(self.catalog, self.get, self.id)

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its row of `evaluations`."""
        return self.state.keys._asdict() | dict(self.get("evaluations").collect().row(0, named=True))

    @property
    def account(self) -> Account | None:
        """Like `notes`, with advice spelled for whoever asked for the night."""
        account = self.catalog.facts.account
        return account.spelled(self.request.spelling) if account else None

    @property
    def notes(self) -> list[str]:
        return list(map(self.request.spelling, self.unspelled_notes))

    @property
    def unspelled_notes(self) -> list[str]:
        """Those on the pixels are not in its row, which never changes."""
        of_pixels = pixel_notes(self.get("pixels")) if self.store.has("pixels", self.id) else []
        return [*self.row["notes"], *of_pixels]

    def image_files_in(self, folder: str | None) -> ImageFiles:
        """Its own, unless another folder is named."""
        if folder is None:
            return self.image_files
        return replace(self.image_files, places=self.image_files.places._replace(named=folder))

    @property
    def suspicions(self) -> list[str]:
        account = self.account
        return account.suspicions if account else []

    def floor_results(self, floors: list[str]) -> list[FloorResult]:
        if not floors:
            return []
        can_count = self.writable or self.state.can_read(self.id)
        instead = {} if can_count else {"rows": PrunedRows(self.catalog, was_pruned("targets", self.id))}
        results: list[FloorResult] = self.compute(self.graph["floor_results"], floors=floors, **instead)
        return results

    def gate(self, verdict: Verdict | None = None) -> Gate:
        """Under its own criteria, and with its own verdict unless another is given."""
        return Gate(verdict or self.verdict, self.floor_results(self.request.criteria.floors), self.state.is_accepted)

    def as_compared(self) -> Compared:
        return Compared(self.id, self.request.model, self.get("rows"), self.get("slice_ap"))

    def opened(self, baseline: Baseline[str]) -> Baseline[Compared]:
        return baseline.map(lambda run: self.beside(run).as_compared())

    def over_the_nights(self, table: str) -> pl.LazyFrame:
        """That table's rows, with their `date`, for the model's earlier nights and this one."""
        own: pl.LazyFrame = self.get(table).with_columns(date=self.request.date)
        earlier = [night for night in self.state.history.before(self.request) if self.store.has(table, night)]
        if not earlier:
            return own
        return pl.concat([self.store.scan(table, *earlier).select(own.collect_schema().names()), own])

    def other_runs(self, evaluations: Iterable[str]) -> list[str]:
        """The first of those for each set of predictions but its own. The same predictions are no second opinion."""
        by_predictions = {self.request.predictions.fingerprint: self.id}
        for evaluation in evaluations:
            by_predictions.setdefault(self.state.history.runs.entries[evaluation].predictions, evaluation)
        return list(by_predictions.values())[1:]

    def witnesses(self, evaluations: Iterable[str]) -> list[str]:
        """The latest of those, which come oldest first, that can be asked about label mistakes."""
        stored = [evaluation for evaluation in evaluations if self.store.has("label_mistakes", evaluation)]
        return self.other_runs(reversed(stored))[:MOST_WITNESSES]

    def dataset_witnesses(self) -> list[str]:
        """The latest runs of any model on its dataset."""
        return self.witnesses(self.state.history.current.filter(dataset=self.request.dataset)["evaluation"])

    def _earlier_mistakes(self) -> list[pl.DataFrame]:
        """For the stored report, which may depend only on the model's earlier nights and on its baseline."""
        runs = [*self.state.history.before(self.request), *filter(None, [self.verdict.baseline])]
        return self._mistakes_of(self.witnesses(runs))

    def _mistakes_of(self, witnesses: list[str]) -> list[pl.DataFrame]:
        return [self.store.scan("label_mistakes", evaluation).collect() for evaluation in witnesses]

    def _other_night(self, evaluation: str) -> Shown:
        return self.beside(evaluation).shown()

    def shown(self) -> Shown:
        lacks = cache(lambda table: not self.writable and not self.store.has(table, self.id))
        return Shown(self.request.title, self.tables, partial(self.get, "slicer"), lacks)

    def subject(self, verdict: Verdict, image_folder: str | None = None) -> Subject:
        """To show it beside that verdict's baseline, and with the images in that folder in place of its own."""
        return Subject(
            self.shown(),
            self._other_night(verdict.baseline) if verdict.baseline else None,
            self.gate(verdict),
            self.image_files_in(image_folder).places.folder(self.catalog),
            self.request.spelling,
            lambda: self.unspelled_notes,
            self.over_the_nights,
            lambda: self._mistakes_of(self.dataset_witnesses()),
        )

    # Getting a value

    def _source(self, name: str) -> Any:
        if name == "device":
            return pick_device(self.request.device) if self.writable else torch.device("cpu")
        if name == "baseline":
            baseline = self.state.baseline
            return baseline if isinstance(baseline, NoBaseline) else self.opened(baseline)
        if not self.writable:
            raise InputError(was_pruned("targets", self.id))
        given = getattr(self.request, GIVEN[name])
        return given.path if given else None

    def _obtain(self, stage: Stage) -> Any:
        if stage.makes is None:
            return super()._obtain(stage)
        if self.state.has(stage.name):
            return self.state.place(stage.name).load()
        if self.state.can_restore(stage.name):
            return RESTORED[stage.name](self.catalog, self.get)
        if self.writable and self.state.owes(stage.name):
            self._store(stage)
            return self.values[stage.name] if stage.name in self.values else self.state.place(stage.name).load()
        if stage.name == "shapes" and self.catalog.facts.shape == BOX:  # which needs no valid rows to be empty
            return TABLES["shapes"].schema.to_frame().lazy()
        if stage.name in PRUNED_TABLES:
            raise InputError(was_pruned(stage.name, self.id))
        return self._own_verdict() if stage.makes is Verdict else super()._obtain(stage)

    def _own_verdict(self) -> Verdict:
        """A night that cannot be compared is still right, and is completed."""
        if self.state.would_lose_its_verdict(self.state.verdict_place().receipt()):
            raise InputError(f"Its verdict cannot be made again. {self.get('baseline').reason}")
        try:
            verdict: Verdict = self.compute(self.graph["verdict"])
        except NothingSharedError as error:
            reason = str(error)
            if self.request.criteria.baseline == ACCEPTED:
                reason += " Or start afresh from this night, with `detslice accept`."
            return Verdict.without_baseline(NoBaseline(reason, failed=True))
        return verdict

    # Storing a value

    def make(self, name: str, *, again: bool = False) -> None:
        """See that the stage is stored. With `again`, compute it even if it is."""
        if again or not self.state.has(name):
            self._store(self.graph[name])

    def _store(self, stage: Stage) -> None:
        migrate(self.store)
        for name in filter(self.state.owes, stage.after):
            self.make(name)
        for name in self.graph.stored_inputs(stage.name):
            self.get(name)
        if "catalog" in self.values:
            memory.release(sum(self.catalog.facts.predictions))
        progress.log.info(self._doing(stage))
        self.values.pop(stage.name, None)

        if stage.name in SHARED_STAGES:
            self._store_shared(stage)
        elif stage.makes is Verdict:
            verdict = self._own_verdict()
            if verdict.baseline:  # or `comparisons` would hold that pair twice
                self.state.pair_place(verdict.baseline).remove()
            self.state.verdict_place().save(verdict)
        else:
            value = self.compute(stage)
            self.state.place(stage.name).save(value)
            if stage.makes is Report:  # it holds more than is stored of it
                self.values[stage.name] = value
        self.made.append(stage.name)

    def _store_shared(self, stage: Stage) -> None:
        """These are the stages that read the input files, which must stay as they were asked for."""
        require_unchanged_files = partial(self._require_unchanged_files, stage)
        place = self.state.shared_place(stage.name, before_commit=require_unchanged_files)
        require_unchanged_files()
        try:
            place.save(self.compute(stage, spool=BundleSpool(place.bundle)))
        except InputError as error:
            require_unchanged_files()  # a file that changed meanwhile is the cause of any error
            if isinstance(error, InvalidRowsError):
                raise self._store_rejected(error) from None
            raise
        if stage.per_shard:
            remove_tree(self.store.work(self.id) / stage.name)

    def _require_unchanged_files(self, stage: Stage) -> None:
        for source in stage.inputs:
            if source in GIVEN:
                require_unchanged(self.request, GIVEN[source], self.store)

    def _store_rejected(self, error: InvalidRowsError) -> InvalidRowsError:
        place = self.state.place("rejected")
        place.save(error.rejected)
        self.made.append("rejected")
        return InvalidRowsError(f"{error}\nAll of them are in {place.path}", error.rejected)

    def _doing(self, stage: Stage) -> str:
        if stage.name in ("raw_targets", "raw_predictions"):
            return f"Reading {self.get(stage.inputs[0])}"
        if stage.makes is Verdict and isinstance(self.state.baseline, Baseline):
            return f"Comparing with {self.state.baseline.latest}"
        return {"valid_rows": "Validating", "report": "Drawing the report"}.get(stage.name, f"Computing {stage.name}")

    def clear_work(self) -> None:
        """Remove what killed steps have left, once no step can be under way."""
        if not self.state.missing():
            remove_tree(self.store.work(self.id))

    # Shards

    def plan(self, name: str) -> list[range]:
        """The shards of a stage that works per shard. There are none once the stage is stored."""
        self._require_known_floors()
        return [] if self.state.has(name) else plan_shards(self.get("valid_rows"), self.request.shards)

    def _require_known_floors(self) -> None:
        """Before any matching, but only once the labels have said which classes and attributes there are."""
        if self.request.criteria.floors and not self.state.is_complete:
            rows = self.get("valid_rows")
            catalog = make_catalog(rows, self.image_files, self.settings)
            require_known_slices(
                self.request.criteria.floors, catalog, possible_values(catalog, rows, self.image_files)
            )

    def make_part(self, name: str, images: range) -> bool:
        """Returns false if there was nothing to do."""
        place = self.state.part_place(name, images)
        if self.state.has(name) or place.exists():
            return False
        rows = self.get("valid_rows")
        span = f"images {images.start + 1:,} to {images.stop:,} of {len(rows.inventory.images):,}"
        progress.log.info(f"Matching {span}" if name == "matches" else f"Computing {name} for {span}")
        place.save(self.compute_part(self.graph[name], Shard(rows, images, self.get("device"))))
        return True

    def _parts(self, stage: Stage) -> list[Any]:
        """The plan decides, not the steps that ran: re-executing an interrupted run drops shards that never started."""
        if not self.writable:
            return super()._parts(stage)
        plan = plan_shards(self.get("valid_rows"), self.request.shards)
        for images in plan:
            self.make_part(stage.name, images)
        return [self.state.part_place(stage.name, images).load() for images in plan]
