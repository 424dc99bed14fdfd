"""The order in which predictions claim targets."""

import torch
from torch import Tensor

from detslice.ops.boxes import Boxes
from detslice.ops.segments import places


def falling(values: Tensor) -> Tensor:
    """Stable order of falling float64 values. Sorting their bits lets torch use its radix sort."""
    bits = (0.0 - values).view(torch.int64)  # the subtraction also makes -0.0 and 0.0 equal
    return (bits >> 63).bitwise_and_(torch.iinfo(torch.int64).max).bitwise_xor_(bits).argsort(stable=True)


def ranking(image: Tensor, label: Tensor, score: Tensor) -> Tensor:
    """Rank order: by class, then falling score, then image, then position in the file."""
    if bool((image[1:] >= image[:-1]).all()):
        order = falling(score)
    else:
        order = image.int().argsort(stable=True)
        order = order.gather(0, falling(score.gather(0, order)))
    return _by_class(label, order)


def ranking_in_turn(label: Tensor, score: Tensor) -> Tensor:
    """Rank order, for rows in which equal scores of a class already stand in the right order."""
    return _by_class(label, falling(score))


def _by_class(label: Tensor, order: Tensor) -> Tensor:
    return order.gather(0, label.int().gather(0, order).argsort(stable=True))


def place_in_image(predictions: Boxes, classes: int) -> Tensor:
    """For predictions in rank order, how many of the same image and class come before each."""
    image, order = predictions.image.int().sort(stable=True)
    group = predictions.label.gather(0, order).add_(image, alpha=classes)
    return torch.empty_like(order).scatter_(0, order, places(group))
