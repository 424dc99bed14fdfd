"""The matches of several shards as one, in an order that does not depend on where the shards were cut."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from detslice.model import rows
from detslice.model.rows import Matches, ValidRows
from detslice.ops.blocks import ranked_pieces


def merge_matches(parts: Sequence[Matches], valid_rows: ValidRows) -> Matches:
    """`parts` follow the order of their images."""
    return parts[0] if len(parts) == 1 else _Merged(parts, valid_rows.inventory.facts.predictions)


class _Merged(Matches):
    def __init__(self, parts: Sequence[Matches], per_class: list[int]) -> None:
        self._parts, self._per_class = parts, per_class

    @property
    def size(self) -> int:
        return sum(self._per_class)

    def targets(self, *columns: str) -> pl.DataFrame:
        needed = dict.fromkeys(["target", *columns])
        return pl.concat(part.targets(*needed) for part in self._parts).sort("target").select(columns)

    def predictions(self, positions: range, *columns: str) -> pl.DataFrame:
        return self._whole.slice(positions.start, len(positions)).select(columns)

    def prediction_pieces(self) -> Iterator[pl.DataFrame]:
        """This is how merged matches are stored, without ever being in memory together."""
        return ranked_pieces([part.scan_predictions() for part in self._parts], self._per_class, rows.PIECE_ROWS)

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return pl.concat(self.prediction_pieces(), rechunk=True)
