"""Sums and positions within segments: runs of equal keys in a sorted tensor."""

import torch
from torch import Tensor


def where(mask: Tensor) -> Tensor:
    """Positions of the true values of a 1-D mask."""
    return mask.nonzero().squeeze(1)


def offsets(counts: Tensor) -> Tensor:
    """[0, c0, c0 + c1, ...], one longer than `counts`."""
    total = counts.new_zeros(len(counts) + 1, dtype=torch.result_type(counts, 0))
    torch.cumsum(counts, 0, dtype=total.dtype, out=total[1:])
    return total


def places(key: Tensor) -> Tensor:
    """Each row's position in its segment, from 0."""
    _, segment, counts = key.unique_consecutive(return_inverse=True, return_counts=True)
    return torch.arange(len(key), device=key.device) - offsets(counts).gather(0, segment)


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
    return (bits & (1 << torch.arange(width, device=bits.device))[:, None]) != 0
