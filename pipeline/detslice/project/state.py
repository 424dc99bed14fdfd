"""What is stored of a night, and whether it is still what the night asks for. Nothing is computed here."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

from pydantic import JsonValue

from detslice.model.catalog import Catalog
from detslice.model.report import Report
from detslice.model.request import Request
from detslice.model.tables import OBJECT_TABLES
from detslice.model.verdict import NoBaseline, Verdict
from detslice.project.identity import beyond_the_id, shared_identity
from detslice.project.night_stages import NIGHT_STAGES
from detslice.store import restore
from detslice.store.bundles import Bundle
from detslice.store.folder import SHARED, WORK, Store
from detslice.store.history import History
from detslice.store.places import BundlePlace, CatalogPlace, Keys, Place, ReportPlace, TablePlace, VerdictPlace
from detslice.store.receipts import DecidedBy
from detslice.store.requests import load_request

# Where these are not stored, they can be read back from the night's `targets` and `predictions`.
RESTORED = {"matches": restore.matches, "attributes": restore.attributes}
# What a whole night has under its own id. The other stored stages are shared, and only serve to make these.
OWN_STAGES = [
    stage.name for stage in NIGHT_STAGES.values() if stage.is_table or stage.makes in (Catalog, Verdict, Report)
]
SHARED_STAGES = [stage.name for stage in NIGHT_STAGES.values() if stage.makes and stage.name not in OWN_STAGES]


class NightState:
    def __init__(self, store: Store, evaluation: str, request: Request, history: History | None = None) -> None:
        self.store, self.id, self.request = store, evaluation, request
        self.history = history or History(store)
        self.keys = Keys(request.dataset, request.model, request.date, evaluation)

    @classmethod
    def open(cls, store: Store, evaluation: str, history: History | None = None) -> Self:
        return cls(store, evaluation, load_request(store, evaluation), history)

    def beside(self, evaluation: str) -> "NightState":
        """Another night of this folder."""
        return NightState.open(self.store, evaluation, self.history)

    def place(self, name: str) -> Place:
        """Where a stage's value is kept. That follows from its type."""
        stage = NIGHT_STAGES[name]
        if stage.is_table:
            return TablePlace(self.store, name, self.keys)
        if stage.makes is Catalog:
            return CatalogPlace(self.store, self.id)
        if stage.makes is Verdict:
            return self.verdict_place()
        if stage.makes is Report:
            return ReportPlace(self.store, self.id, partial(self.decided_by, name))
        return self.shared_place(name)

    def shared_place(self, name: str, before_commit: Callable[[], None] | None = None) -> BundlePlace:
        makes, identity = NIGHT_STAGES[name].makes, shared_identity(NIGHT_STAGES, name, self.request)
        assert makes is not None
        return BundlePlace(Bundle(self.store, f"{SHARED}/{name}", identity, self.id), makes, before_commit)

    def part_place(self, name: str, images: range) -> BundlePlace:
        """Where one shard of a stage waits to be merged."""
        part = NIGHT_STAGES[name].part
        assert part is not None
        return BundlePlace(
            Bundle(self.store, f"{WORK}/{self.id}/{name}", f"{images.start}-{images.stop}", self.id), part
        )

    def verdict_place(self) -> VerdictPlace:
        return VerdictPlace(self.store, self.keys, partial(self.decided_by, "verdict"))

    def pair_place(self, baseline: str, decided_by: DecidedBy | None = None) -> VerdictPlace:
        """Where a comparison with a baseline other than the night's own is kept."""
        return VerdictPlace(self.store, self.keys, lambda: decided_by or {}, f"{self.id}+{baseline}")

    def has(self, *names: str) -> bool:
        return all(self.place(name).is_current() for name in names)

    def can_restore(self, name: str) -> bool:
        return name in RESTORED and self.has(*OBJECT_TABLES)

    @property
    def is_complete(self) -> bool:
        return self.store.has("evaluations", self.id)

    def missing(self) -> list[str]:
        """Its own stages that are not stored, or are stored for another baseline, floor or the like."""
        return [name for name in OWN_STAGES if not self.has(name)]

    def lost(self) -> list[str]:
        """For a pruned night: its stages whose files are gone although pruning leaves them."""
        return [name for name in OWN_STAGES if name not in (*OBJECT_TABLES, "report") and not self.place(name).exists()]

    def to_make(self, wanted: list[str]) -> list[str]:
        """Those stages, and the earlier ones that they need and that are missing too, in the graph's order."""
        needed = set(wanted)
        for name in reversed(list(NIGHT_STAGES)):
            if name in needed:
                inputs = NIGHT_STAGES.stored_inputs(name)
                needed |= {given for given in inputs if not self.has(given) and not self.can_restore(given)}
        return [name for name in NIGHT_STAGES if name in needed]

    def decided_by(self, name: str) -> DecidedBy:
        return beyond_the_id(NIGHT_STAGES, name, self._tokens)

    @cached_property
    def _tokens(self) -> dict[str, JsonValue]:
        criteria = self.request.criteria
        return {
            "baseline": self.baseline.reason if isinstance(self.baseline, NoBaseline) else self.baseline,
            "options": criteria.options.model_dump(mode="json"),
            "floors": list(criteria.floors),
            "image_folder": self.request.image_folder,
            "history": list(self.history.before(self.request)),
        }

    @property
    def attempt(self) -> str:
        """A name for the work that the night needs now. A run that failed under it would fail again."""
        if not self.is_complete:
            return self.id
        return f"{self.id}:{hashlib.sha256(json.dumps(self.decided_by('report')).encode()).hexdigest()[:12]}"

    @cached_property
    def baseline(self) -> str | NoBaseline:
        """The evaluation that it is held against now."""
        found = self.history.baseline_of(self.request, self.request.criteria.baseline)
        if isinstance(found, NoBaseline) or not self.store.is_pruned(found):
            return found
        receipt = self.verdict_place().receipt()
        already_compared = receipt is not None and receipt.about["baseline"] == found
        if already_compared or self.beside(found).has(*RESTORED):
            return found
        return NoBaseline(was_pruned("targets", found), failed=True)


def was_pruned(table: str, evaluation: str) -> str:
    return (
        f"The table `{table}` of {evaluation} was pruned. Evaluate its inputs again, or materialize it "
        "in the UI, to rebuild it."
    )
