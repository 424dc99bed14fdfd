"""Whether parts of one input are really the predictions of different runs, which must not be scored together."""

import polars as pl

from detslice.model.wording import some
from detslice.read import names

# Columns and partitions that tell runs apart, and those that do so unless they describe the images.
OF_RUNS = ("model", "model_name", "run", "run_id", "epoch", "checkpoint", "ckpt", "seed", "experiment")
MAYBE_OF_RUNS = ("date", "dt", "day", "night", "step", "version")


def are_two_runs(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """Two runs mostly predict the same classes on the same images. The parts of one run do not."""
    keys = list(names.found(first.columns, {key: names.BOX_FIELDS[key] for key in ("image", "label")}).values())
    if not keys or any(key not in second or first[key].dtype.is_nested() for key in keys):
        return False
    ours, theirs = (set(part.select(pl.col(keys).cast(pl.String)).unique().rows()) for part in (first, second))
    return 3 * len(ours & theirs) > max(len(ours), len(theirs))


def in_columns(rows: pl.DataFrame, source: str) -> list[str]:
    """A suspicion for a column whose first two values are two runs."""
    for column in rows:
        if names.find([column.name], *OF_RUNS, *MAYBE_OF_RUNS) and not column.dtype.is_nested():
            values = column.drop_nulls().unique(maintain_order=True)
            if len(values) > 1 and are_two_runs(rows.filter(column == values[0]), rows.filter(column == values[1])):
                return [
                    f"{source} seems to hold several runs, whose {some([column.name])} is {some(values, 3)}. They were "
                    "scored as one. Give the rows of one run."
                ]
    return []
