"""What a protocol returns."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class Figures:
    """Each metric per class, NaN where undefined. Class `all` is their mean unless `overall` has it."""

    per_class: dict[str, Tensor] = field(default_factory=dict)
    overall: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, metric: str, values: Tensor) -> None:
        """Take in one block's values. They are NaN for the other blocks' classes."""
        self.per_class[metric] = torch.where(values.isnan(), self.per_class.get(metric, values), values)
