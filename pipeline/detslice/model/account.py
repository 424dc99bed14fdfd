"""The account of an evaluation's inputs: what became of every row, and what looks wrong."""

from pydantic import BaseModel

from detslice.model.advice import Spelling
from detslice.model.wording import count

# What can become of a row. Readers add the reasons of their formats.
IGNORED = "ignored"
OTHER_IMAGES = "left out with their images"
OTHER_CLASSES = "left out with their classes"
INVALID = "invalid"
ERASED = "dropped inside ignored regions"
REPEATED = "dropped as exact duplicates"


class Ledger(BaseModel):
    """One side's rows. `read` is `evaluated` plus all of `apart`."""

    read: int
    evaluated: int
    apart: dict[str, int]  # the other rows, by what became of them
    duplicates: int  # rows that repeat an earlier one exactly, whether they were evaluated or dropped

    @property
    def has_lost_rows(self) -> bool:
        return bool(self.apart.keys() - {IGNORED})

    def __str__(self) -> str:
        parts = [f"{self.evaluated:,} evaluated", *(f"{rows:,} {reason}" for reason, rows in self.apart.items())]
        return f"{count(self.read, 'row')} read: {', '.join(parts) if self.apart else 'all evaluated'}."


class Account(BaseModel):
    targets: Ledger
    predictions: Ledger
    images: int
    images_without_predictions: int
    images_only_in_predictions: int
    # Classes that have targets, each with the nearest name among the classes that only predictions have.
    classes_without_predictions: dict[str, str | None]
    attribute_rows: int | None = None  # of the table of image attributes, if there is one
    joined_attribute_rows: int | None = None
    suspicions: list[str]  # what a misread file would show, but a bad model could show too
    remarks: list[str]  # the rest of the above in sentences, where there is something to say

    @property
    def lines(self) -> list[str]:
        """All but the suspicions."""
        return [f"Labels: {self.targets}", f"Predictions: {self.predictions}", *self.remarks]

    @property
    def notes(self) -> list[str]:
        """The lines that tell of anything but a clean file."""
        sides = {"Labels": self.targets, "Predictions": self.predictions}
        return [*(f"{name}: {side}" for name, side in sides.items() if side.has_lost_rows), *self.remarks]

    def besides(self, notes: list[str]) -> list[str]:
        """The notes that the account does not hold. Both must spell advice alike."""
        own = {*self.suspicions, *self.lines}
        return [note for note in notes if note not in own]

    def spelled(self, spelling: Spelling) -> "Account":
        """With its advice as one front end spells it."""
        sentences = {name: list(map(spelling, getattr(self, name))) for name in ("suspicions", "remarks")}
        return self.model_copy(update=sentences)
