"""What the overview lists: each finding in words, with the selection that shows it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from detslice.model import reasons
from detslice.model.errors import InputError
from detslice.model.selection import Outcome, Selection, of_slice
from detslice.model.slice_keys import slice_name
from detslice.query import choosing
from detslice.query.subject import Subject
from detslice.report import findings, words

MOST_LISTED = 100  # of each kind
# How many of each kind have a strip of pictures.
PICTURED = {"regressed": 8, "improved": 2, "weak": 8, "pockets": 4}


class Lead(NamedTuple):
    name: str
    claim: str
    evidence: str
    selection: Selection
    metric: str | None = None  # of a change

    @property
    def is_a_cell(self) -> bool:
        """A built-in reason has no row in `slices`."""
        return not reasons.expression_in(self.selection.value)


class Leads(NamedTuple):
    listed: list[Lead]
    total: int
    pictured: int  # the first so many


class Overview(NamedTuple):
    regressed: Leads
    improved: Leads
    weak: Leads
    pockets: Leads
    floors: list[Selection | None]  # one for each of the gate's
    mistakes: int | None  # None if they are not known
    largest_misses: Selection = Selection(outcome="missed")  # shown where no slice is weak
    label_mistakes: Selection = Selection(outcome="mistakes")

    @property
    def strips(self) -> list[Selection]:
        """Those that have pictures on the overview, the most important first."""
        kinds = (self.regressed, self.weak, self.pockets, self.improved)
        of_leads = [lead.selection for leads in kinds for lead in leads.listed[: leads.pictured]]
        largest_misses = [] if self.weak.total else [self.largest_misses]
        return [*of_leads, *largest_misses, *([self.label_mistakes] if self.mistakes else [])]


def overview(subject: Subject) -> Overview:
    evaluation = subject.evaluation
    weak = _of_findings(findings.weak_slices(evaluation, MOST_LISTED), "missed")
    pockets, mistakes = Leads([], 0, 0), None
    with suppress(InputError):  # a night of format version 1 does not store these, and if pruned cannot make them
        worded = _of_findings(findings.false_pockets(evaluation, MOST_LISTED), "false")
        pockets = Leads(worded, len(evaluation.false_pockets), PICTURED["pockets"])
        mistakes = len(evaluation.label_mistakes)
    return Overview(
        _of_changes(subject, "regressed"),
        _of_changes(subject, "improved"),
        Leads(weak, len(evaluation.weak_slices), PICTURED["weak"]),
        pockets,
        [choosing.of_floor(evaluation, result) for result in subject.gate.floors],
        mistakes,
    )


def _of_findings(worded: list[findings.Worded], outcome: Outcome) -> list[Lead]:
    return [Lead(finding.name, finding.claim, finding.cost, of_slice(finding.row, outcome)) for finding in worded]


def _of_changes(subject: Subject, verdict: str) -> Leads:
    def lead(position: int, row: Mapping[str, Any]) -> Lead:
        telling = choosing.of_change(row)
        selection = choosing.first_with_objects(subject, telling) if position < PICTURED[verdict] else telling[0]
        return Lead(slice_name(row), words.change(row), words.evidence(row), selection, row["metric"])

    rows = words.findings(subject.gate.verdict.comparisons, verdict)
    return Leads([lead(position, row) for position, row in enumerate(rows[:MOST_LISTED])], len(rows), PICTURED[verdict])
