"""The gate: one answer from a night's verdict and floors. Every front end asks this, so that all agree."""

from dataclasses import dataclass, field
from enum import IntEnum

from detslice.model.errors import InputError
from detslice.model.floors import FloorResult, require_checkable
from detslice.model.verdict import Verdict


class Answer(IntEnum):
    """Each is its exit status."""

    PASSED = 0
    FAILED = 3
    CANNOT_TELL = 4

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Gate:
    verdict: Verdict
    floors: list[FloorResult] = field(default_factory=list)
    accepted: bool = False  # someone has accepted the night as it is. That overrules its verdict, but no floor.

    @property
    def failed_floors(self) -> list[FloorResult]:
        return [result for result in self.floors if not result.passed]

    @property
    def regressed(self) -> bool:
        return self.verdict.regressed and not self.accepted

    @property
    def doubt(self) -> str:
        """Why the gate cannot pass, even if nothing failed. A gate that tested nothing has not passed."""
        verdict = self.verdict
        if self.accepted or verdict.regressed:
            return ""
        if verdict.failed or verdict.undecided:
            return verdict.undecided or verdict.reason
        if verdict.margin is not None and not verdict.bar:
            return f"{verdict.reason} Without a baseline, no margin can be shown.".strip()
        if self.floors:
            return ""
        if not verdict.bar:
            return f"{verdict.reason or 'There is no baseline.'} No floor is set either, so nothing was tested."
        if not verdict.tested:
            return "Every slice has too few targets, images or videos to be tested, and no floor is set."
        return ""

    def require_usable(self) -> None:
        """On the command line, a baseline or floor that cannot be used is bad input, and more than a doubt."""
        require_checkable(self.floors)
        if self.verdict.failed and not self.accepted:
            raise InputError(self.verdict.reason)

    @property
    def answer(self) -> Answer:
        if self.regressed or self.failed_floors:
            return Answer.FAILED
        return Answer.CANNOT_TELL if self.doubt else Answer.PASSED
