"""The subject of a page, of pictures or of an export: one evaluation, with all that is shown beside it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from detslice.comparing.labels import image_key
from detslice.explain.agreement import agreed
from detslice.model.account import Account
from detslice.model.advice import Spelling
from detslice.model.catalog import Catalog
from detslice.model.gate import Gate
from detslice.model.tables import OBJECT_TABLES
from detslice.query.evaluation import Evaluation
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
    earlier_mistakes: Callable[[], list[pl.DataFrame]] = list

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
        """`label_mistakes`, ranked together with the model's earlier nights."""
        return agreed(self.evaluation.label_mistakes, self.earlier_mistakes())

    @cached_property
    def shared_images(self) -> pl.DataFrame:
        """The images that the baseline has too: their `id` here, and their `baseline_id`."""
        assert self.baseline is not None
        ours, theirs = self.catalog, self.baseline.evaluation.catalog
        key = image_key([theirs, ours])
        return ours.images.select("id", key=key).join(theirs.images.select(baseline_id="id", key=key), on="key")

    @cached_property
    def baseline_objects(self) -> Evaluation | None:
        """The baseline, with the candidate's ids for its images. None if it has no per-object tables."""
        if self.baseline is None or not self.baseline.has_objects:
            return None
        baseline, shared = self.baseline.evaluation, self.shared_images
        is_renumbered = not shared["id"].equals(shared["baseline_id"])
        if not is_renumbered and len(shared) == len(baseline.catalog.images):
            return baseline
        our_id = pl.col("image_id").replace_strict(shared["baseline_id"], shared["id"], default=None)
        return baseline.with_tables(
            {table: baseline.scan(table).with_columns(our_id).drop_nulls("image_id") for table in OBJECT_TABLES}
        )
