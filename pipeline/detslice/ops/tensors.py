"""Columns as tensors and back, without copying."""

import warnings

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from detslice.model.errors import InputError
from detslice.ops.boxes import Boxes
from detslice.ops.segments import offsets, totals

BOX_COLUMNS = Boxes._fields


def tensor(column: pl.Series) -> Tensor:
    """A view of the column's memory: never write to it. Null floats are NaN; integers become int64."""
    return as_it_is(column.cast(pl.Int64) if column.dtype.is_integer() else column)


def as_it_is(column: pl.Series) -> Tensor:
    """The same, but narrow integers stay narrow."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the array is read-only
        return torch.from_numpy(column.to_numpy())


def frame(**columns: Tensor) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, values.cpu().numpy()) for name, values in columns.items()])


def boxes(rows: pl.DataFrame, device: torch.device | None = None) -> Boxes:
    return Boxes(*(tensor(rows[name]).to(device) for name in BOX_COLUMNS))


def lists(name: str, owner: Tensor, values: Tensor, size: int) -> pl.Series:
    """A column of `size` lists, from values ordered by the row that owns them."""
    starts = offsets(totals(owner, size)).cpu().numpy()
    return pl.Series(name, pa.LargeListArray.from_arrays(starts, values.cpu().numpy()))


def flat(column: pl.Series) -> tuple[Tensor, Tensor]:
    """The reverse of `lists`: each value's row, and the values."""
    array = column.rechunk().to_arrow()
    return tensor(pl.Series(pc.list_parent_indices(array))), tensor(pl.Series(pc.list_flatten(array)))


def pick_device(name: str) -> torch.device:
    """'auto' is CUDA where there is a GPU. Matching needs float64, which rules out Apple's MPS."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise InputError(f"Unknown device '{name}'. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"There is no device '{name}' here. Use auto or cpu.")
    return torch.device(name)
