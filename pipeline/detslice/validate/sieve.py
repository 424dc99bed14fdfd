"""Take rows out of one side, and keep the ledger of why."""

from collections import Counter

import polars as pl

from detslice.model.account import ERASED, IGNORED, INVALID, OTHER_CLASSES, OTHER_IMAGES, REPEATED, Ledger
from detslice.model.codes import EVERY_CLASS, TARGET
from detslice.model.reading import Reading
from detslice.validate.duplicates import Duplicates
from detslice.validate.keys import LEFT_OUT
from detslice.validate.regions import Eraser


class Sieve:
    def __init__(self, reading: Reading, *, drops_duplicates: bool) -> None:
        self._apart = Counter(reading.skipped)
        self._read = self._apart.total()
        self._drops_duplicates = drops_duplicates
        self._duplicates = Duplicates()

    def valid(self, rows: pl.DataFrame, is_valid: pl.Series) -> pl.DataFrame:
        """The coded rows that are neither left out nor invalid."""
        self._read += len(rows)
        if is_valid.all():
            return rows
        on_other_images = rows["image"] == LEFT_OUT
        of_other_classes = (rows["label"] == LEFT_OUT) & ~on_other_images
        left_out = {OTHER_IMAGES: int(on_other_images.sum()), OTHER_CLASSES: int(of_other_classes.sum())}
        kept = rows.filter(is_valid)
        self._apart.update({**left_out, INVALID: len(rows) - len(kept) - sum(left_out.values())})
        return kept

    def outside(self, eraser: Eraser | None, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, in pixels, that no region erases."""
        if eraser is None:
            return rows
        return self._without(rows, eraser.erases(rows) & (rows["label"] != EVERY_CLASS), ERASED)

    def distinct(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Count the exact duplicates among targets or predictions, and drop them if the user has asked for that."""
        counts = rows["kind"] == TARGET if "kind" in rows else None
        counted = rows if counts is None else rows.filter(counts)
        if not self._drops_duplicates:
            self._duplicates.add(counted)
            return rows
        is_repeat = ~self._duplicates.add_new(counted)
        if counts is not None:
            is_repeat = counts.clone().scatter(counts.arg_true(), is_repeat)
        return self._without(rows, is_repeat, REPEATED)

    def _without(self, rows: pl.DataFrame, unwanted: pl.Series, reason: str) -> pl.DataFrame:
        self._apart[reason] += int(unwanted.sum())
        return rows.filter(~unwanted)

    def ledger(self, evaluated: int, ignored: int = 0) -> Ledger:
        """The two numbers are of the rows that came through."""
        apart = {IGNORED: ignored, **self._apart}
        return Ledger(
            read=self._read,
            evaluated=evaluated,
            apart={reason: rows for reason, rows in apart.items() if rows},
            duplicates=self._duplicates.count() + self._apart[REPEATED],
        )
