"""Sums and positions within segments: runs of equal keys in a sorted tensor."""

import torch
from torch import Tensor


def where(mask: Tensor) -> Tensor:
    """Positions of the true values of a 1-D mask."""
    return mask.nonzero().squeeze(1)


def offsets(counts: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """[0, c0, c0 + c1, ...], one longer than `counts`."""
    total = counts.new_empty(len(counts) + 1, dtype=dtype or torch.result_type(counts, 0))
    total[0], total[1:] = 0, counts
    return total.cumsum_(0)


def places(key: Tensor) -> Tensor:
    """Each row's position in its segment, from 0."""
    position = torch.arange(len(key), dtype=torch.int32, device=key.device)
    start = position.clone()
    start[1:] *= key[1:] != key[:-1]
    return position.sub_(start.cummax(0).values).long()


def totals(key: Tensor, size: int, values: Tensor | None = None) -> Tensor:
    """Rows per key, or the sum of `values` per key, for keys below `size`. Keys need not be sorted."""
    if values is None:
        return torch.bincount(key, minlength=size)
    return values.new_zeros(size).scatter_add_(0, key, values)


def extreme(key: Tensor, size: int, values: Tensor, kind: str, empty: float) -> Tensor:
    """The `amin` or `amax` of `values` and `empty` per key."""
    return values.new_full((size,), empty).scatter_reduce_(0, key, values, kind)


def bits_before(key: Tensor, bits: Tensor) -> Tensor:
    """The OR of the earlier rows of each segment, by doubling: log2(longest segment) passes."""
    before = torch.zeros_like(bits)
    before[1:] = bits[:-1] * (key[1:] == key[:-1])
    step = 1
    while bool((same := key[step:] == key[:-step]).any()):
        before[step:] |= before[:-step] * same
        step *= 2
    return before


def unpack(bits: Tensor, width: int) -> Tensor:
    """Bits [N] as booleans [width, N], the lowest bit first."""
    narrow = torch.int16 if width < 16 else torch.int64
    return (bits.to(narrow) & (1 << torch.arange(width, dtype=narrow, device=bits.device))[:, None]).bool()
