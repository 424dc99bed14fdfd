"""The subject of a page, of pictures or of an export: one evaluation, with all that is shown beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from detslice.explain.agreement import agreed
from detslice.model.account import Account
from detslice.model.advice import Spelling
from detslice.model.catalog import Catalog
from detslice.model.gate import Gate
from detslice.model.selection import Selection
from detslice.model.tables import OBJECT_TABLES
from detslice.query.evaluation import Evaluation
from detslice.query.pairing import Pairing
from detslice.read.image_files import ImageFolder
from detslice.slices.patterns import Slicer


@dataclass(frozen=True)
class Shown:
    """The candidate, or the latest run of its baseline."""

    title: str
    evaluation: Evaluation
    slicer: Callable[[], Slicer]  # for the curves, which no table holds
    lacks: Callable[[str], bool] = lambda table: False  # whether that table was pruned or lost

    @property
    def has_objects(self) -> bool:
        return not any(map(self.lacks, OBJECT_TABLES))


@dataclass(frozen=True)
class Subject:
    candidate: Shown
    baseline: Shown | None
    gate: Gate
    image_folder: ImageFolder | None
    spelling: Spelling  # of advice, for whoever will read it
    unspelled_notes: Callable[[], list[str]]  # which may have to measure every image first
    # A table's rows, with their `date`, for this night and the model's earlier ones. None if it is not stored.
    history: Callable[[str], pl.LazyFrame] | None = None
    witnesses: Callable[[], list[pl.DataFrame]] = list  # other runs' `label_mistakes`

    @property
    def evaluation(self) -> Evaluation:
        return self.candidate.evaluation

    @property
    def catalog(self) -> Catalog:
        return self.evaluation.catalog

    @property
    def account(self) -> Account | None:
        account = self.catalog.facts.account
        return account.spelled(self.spelling) if account else None

    @property
    def notes(self) -> list[str]:
        """Those that the account does not have."""
        notes, account = list(map(self.spelling, self.unspelled_notes())), self.account
        return account.besides(notes) if account else notes

    @cached_property
    def mistakes(self) -> pl.DataFrame:
        """`label_mistakes`, ranked together with the witnesses'."""
        return agreed(self.evaluation.label_mistakes, self.witnesses())

    @cached_property
    def pairing(self) -> Pairing:
        assert self.baseline is not None
        return Pairing(self.baseline.slicer().rows, self.candidate.slicer().rows)

    @cached_property
    def baseline_objects(self) -> Evaluation | None:
        """The baseline, with the candidate's ids for its images. None unless both have their per-object tables."""
        if self.baseline is None or not (self.baseline.has_objects and self.candidate.has_objects):
            return None
        return self.pairing.with_our_image_ids(self.baseline.evaluation)

    @cached_property
    def as_compared(self) -> "Subject":
        """With the scores at which the verdict compared the two as their operating scores."""
        verdict = self.gate.verdict
        if self.baseline is None or not verdict.scores:
            return self
        baseline, candidate = (
            replace(shown, evaluation=shown.evaluation.at_score(score))
            for shown, score in zip((self.baseline, self.candidate), verdict.scores, strict=True)
        )
        gate = replace(self.gate, verdict=replace(verdict, scores=[]))
        return replace(self, baseline=baseline, candidate=candidate, gate=gate)

    def for_selection(self, selection: Selection) -> "Subject":
        """What has changed since the baseline is judged, and drawn, at the verdict's scores."""
        return self.as_compared if selection.needs_baseline else self
