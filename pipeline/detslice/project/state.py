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
from detslice.model.tables import OBJECT_TABLES, PRUNED_TABLES, TABLES
from detslice.model.verdict import ACCEPTED, PREVIOUS, Baseline, CompareOptions, NoBaseline, Verdict
from detslice.project.identity import beyond_the_id, shared_identity
from detslice.project.night_stages import NIGHT_STAGES
from detslice.store import restore
from detslice.store.baselines import baseline_of
from detslice.store.bundles import Bundle
from detslice.store.folder import REQUESTS, SHARED, WORK, Store
from detslice.store.history import History
from detslice.store.places import (
    BundlePlace,
    CatalogPlace,
    Keys,
    Place,
    ReceiptedTablePlace,
    ReportPlace,
    TablePlace,
    VerdictPlace,
)
from detslice.store.receipts import DecidedBy, Receipt
from detslice.store.requests import load_request
from detslice.store.runs import Entry

# Where these are not stored, they can be read back from the night's `targets` and `predictions`.
RESTORED = {"matches": restore.matches, "attributes": restore.attributes}
# What a whole night has under its own id. The other stored stages are shared, and only serve to make these.
OWN_STAGES = [
    stage.name for stage in NIGHT_STAGES.values() if stage.is_table or stage.makes in (Catalog, Verdict, Report)
]
SHARED_STAGES = [stage.name for stage in NIGHT_STAGES.values() if stage.makes and stage.name not in OWN_STAGES]
# These are made again when another image folder is named, unless their night was pruned or is of format version 1.
FROM_PIXELS = [
    stage.name
    for stage in NIGHT_STAGES.values()
    if stage.is_table and "image_folder" in NIGHT_STAGES.upstream(stage.name)
]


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
        if name in FROM_PIXELS and self.owes("pixels") and not self.store.is_pruned(self.id):
            return ReceiptedTablePlace(self.store, name, self.keys, {"image_folder": self.request.image_folder})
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

    def owes(self, name: str) -> bool:
        """A night stays whole without a table that came after it. That is computed whenever it is asked for."""
        return name not in TABLES or TABLES[name].is_stored_under(self.request.rules_version)

    def can_restore(self, name: str) -> bool:
        return name in RESTORED and self.has(*OBJECT_TABLES)

    @property
    def is_complete(self) -> bool:
        return self.store.has("evaluations", self.id)

    def missing(self) -> list[str]:
        """Its own stages that are not stored, or are stored for another baseline, floor or the like."""
        return [name for name in OWN_STAGES if self.owes(name) and not self.has(name)]

    def lost(self) -> list[str]:
        """For a pruned night: its stages whose files are gone although pruning leaves them."""
        staying = (name for name in OWN_STAGES if name not in (*PRUNED_TABLES, "report") and self.owes(name))
        return [name for name in staying if not self.place(name).exists()]

    def to_make(self, wanted: list[str]) -> list[str]:
        """Those stages, and the earlier ones that they need and that are missing too, in the graph's order."""
        needed = set(wanted)
        for name in reversed(list(NIGHT_STAGES)):
            if name in needed:
                inputs = filter(self.owes, NIGHT_STAGES.stored_inputs(name))
                needed |= {given for given in inputs if not self.has(given) and not self.can_restore(given)}
        return [name for name in NIGHT_STAGES if name in needed]

    def decided_by(self, name: str) -> DecidedBy:
        """For a verdict that stays as it is, and for its report, that is what decided the verdict at the time."""
        now = beyond_the_id(NIGHT_STAGES, name, self._tokens)
        kept = self._kept_verdict()
        if kept is None:
            return now
        versions = [decided_by["versions"] for decided_by in (now, kept.decided_by)]
        assert isinstance(versions[0], dict)
        assert isinstance(versions[1], dict)
        return now | kept.decided_by | {"versions": versions[0] | versions[1]}

    def verdict_decided_by(self, baseline: Baseline[str] | NoBaseline, options: CompareOptions) -> DecidedBy:
        return beyond_the_id(NIGHT_STAGES, "verdict", _verdict_tokens(baseline, options))

    @cached_property
    def _tokens(self) -> dict[str, JsonValue]:
        criteria = self.request.criteria
        return _verdict_tokens(self.baseline, criteria.options) | {
            "floors": list(criteria.floors),
            "accepted": self.is_accepted,
            "image_folder": self.request.image_folder,
            "history": list(self.history.before(self.request)),
        }

    def _kept_verdict(self) -> Receipt | None:
        """The stored verdict's receipt, if judging again could only lose it, or would rewrite version 1's history."""
        place, criteria = self.verdict_place(), self.request.criteria
        receipt = place.receipt() if place.exists() else None
        if receipt is None or self.would_lose_its_verdict(receipt):
            return receipt
        if receipt.decided_by["versions"] != {"verdict": 1}:
            return None
        as_then = self.named_baseline(PREVIOUS if criteria.baseline == ACCEPTED else criteria.baseline)
        same_baseline = receipt.decided_by["baseline"] == (
            as_then.reason if isinstance(as_then, NoBaseline) else as_then.latest
        )
        same_options = CompareOptions.model_validate(receipt.decided_by["options"]) == criteria.options
        return receipt if same_baseline and same_options else None

    def would_lose_its_verdict(self, receipt: Receipt | None) -> bool:
        """It was compared, but its baseline's matches are gone now."""
        return (
            bool(receipt and receipt.about["bar"]) and isinstance(self.baseline, NoBaseline) and self.baseline.is_gone
        )

    @cached_property
    def is_accepted(self) -> bool:
        return self.history.standings.is_accepted(Entry.of(self.request))

    @property
    def attempt(self) -> str:
        """A name for the work that the night needs now. A run that failed under it would fail again."""
        if not self.is_complete:
            return self.id
        return f"{self.id}:{hashlib.sha256(json.dumps(self.decided_by('report')).encode()).hexdigest()[:12]}"

    @cached_property
    def baseline(self) -> Baseline[str] | NoBaseline:
        """The evaluations that it is held against now."""
        found = self.named_baseline(self.request.criteria.baseline)
        gone = [] if isinstance(found, NoBaseline) else [run for run in found.runs if not self.can_read(run)]
        return NoBaseline(was_pruned("targets", gone[0]), failed=True, is_gone=True) if gone else found

    def named_baseline(self, name: str | None) -> Baseline[str] | NoBaseline:
        return baseline_of(self.history, self.request, name, self.can_read)

    def can_read(self, evaluation: str) -> bool:
        """Whether that night still has what a comparison needs."""
        if all(self.store.has(table, evaluation) for table in OBJECT_TABLES):
            return True
        return self.store.holds(REQUESTS, f"{evaluation}.json") and self.beside(evaluation).has(*RESTORED)


def _verdict_tokens(baseline: Baseline[str] | NoBaseline, options: CompareOptions) -> dict[str, JsonValue]:
    runs: JsonValue
    if isinstance(baseline, NoBaseline):
        runs = baseline.reason
    else:
        runs = [[*group] for group in (baseline.bar, *baseline.others)]
    return {"baseline": runs, "options": options.model_dump(mode="json")}


def was_pruned(table: str, evaluation: str) -> str:
    return (
        f"The table `{table}` of {evaluation} was pruned, or files of that night were deleted. Evaluate its inputs "
        "again, or materialize it in the UI, to rebuild it."
    )
