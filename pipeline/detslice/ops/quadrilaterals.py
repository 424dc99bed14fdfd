"""Oriented boxes, as corners [N, 4, 2] in order round the outline, either way. They need not be rectangles."""

from functools import reduce

import torch
from torch import Tensor

CHUNK = 1 << 13  # pairs at a time; a chunk's temporaries stay in the processor's cache


def of_turned_boxes(centre: Tensor, size: Tensor, angle: Tensor) -> Tensor:
    """From centres and sizes [N, 2], and angles [N] in radians, clockwise on the screen.

    corners = centre +- (w / 2) (cos, sin) +- (h / 2) (-sin, cos)
    """
    cos, sin = angle.cos(), angle.sin()
    along = torch.stack([cos, sin], 1) * size[:, :1] / 2
    across = torch.stack([-sin, cos], 1) * size[:, 1:] / 2
    return centre[:, None] + torch.stack([-along - across, along - across, along + across, across - along], 1)


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _sides(corners: Tensor) -> Tensor:
    return corners.roll(-1, 1) - corners


def signed_area(corners: Tensor) -> Tensor:
    """[N]: half the cross product of the diagonals. The sign tells the direction of the outline."""
    return _cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]) / 2


def crosses_itself(corners: Tensor) -> Tensor:
    """[N]. A bow tie turns left twice and right twice, which no other quadrilateral does."""
    sides = _sides(corners)
    turns = _cross(sides, sides.roll(-1, 1))
    return ((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2)


def direction(corners: Tensor) -> Tensor:
    """[N]: the angle of the longer pair of sides, in degrees, clockwise from level. Half a turn more is the same."""
    sides = _sides(corners)
    first, second = sides[:, 0] - sides[:, 2], sides[:, 1] - sides[:, 3]
    longer = torch.where((first.norm(dim=1) >= second.norm(dim=1))[:, None], first, second)
    return torch.atan2(longer[:, 1], longer[:, 0]).rad2deg()


def shared_area(a: Tensor, b: Tensor) -> Tensor:
    """[N]: the exact area that the two at each position have in common.

    A polygon is a sum of the regions under its sides: added for sides that run one way along x, and subtracted for
    those that run the other way. Two such regions share the area under the lower side. With min(f, g) written as
    (f + g - |f - g|) / 2, all else cancels, and this is left:

        shared = |sum over sides f of a and g of b of (direction of f) (direction of g) integral |f - g| dx| / 2

    That holds for any polygons that do not cross themselves, and has no special case for sides that touch.
    """
    return torch.cat([a[:0, 0, 0], *map(_shared_area, a.split(CHUNK), b.split(CHUNK))])


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    origin = a[:, :1]  # far from the image's own, sums would lose digits
    ours = [part[:, None] for part in _lines(a - origin)]  # each [4, 1, N]
    theirs = _lines(b - origin)  # each [4, N]
    (our_low, our_high, our_y, our_slope, our_way), (low, high, y, slope, way) = ours, theirs
    left, right = torch.maximum(our_low, low), torch.minimum(our_high, high)  # [4, 4, N]
    width = (right - left).clamp_(min=0)
    at_left = (our_y + our_slope * (left - our_low)) - (y + slope * (left - low))
    at_right = at_left + (our_slope - slope) * width
    # The mean of |f - g| is that of a trapezoid, less two triangles' worth where the sides cross.
    both = at_left.abs() + at_right.abs()
    mean = both / 2 + (at_left * at_right).clamp_(max=0) / both.clamp(min=torch.finfo(both.dtype).tiny)
    terms = (mean * width * our_way * way).flatten(0, 1)
    total: Tensor = reduce(torch.add, terms)  # `sum` would add in an order that depends on the other pairs
    return total.abs() / 2


def _lines(corners: Tensor) -> list[Tensor]:
    """Each side's least and greatest x, its y at the least, its slope, and its direction along x. All [4, N]."""
    x, y = corners.permute(2, 1, 0).contiguous()
    next_x, next_y = x.roll(-1, 0), y.roll(-1, 0)
    run = next_x - x
    slope = torch.where(run == 0, 0, (next_y - y) / run)
    return [torch.minimum(x, next_x), torch.maximum(x, next_x), torch.where(run > 0, y, next_y), slope, run.sign()]
