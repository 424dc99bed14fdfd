"""DOTA's task 1, as its devkit scores it: VOC 2007's rule, but an IoU must be above a half."""

import math

import torch

from detslice.match.shard import Shard
from detslice.model.settings import Settings
from detslice.protocols import voc
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Tallies

# As numpy.arange(0, 1.1, 0.1) gives them. Three are a hair above their tenth, so 3, 6 or 7 of 10 do not reach it.
ELEVEN = torch.tensor([0.1 * step for step in range(11)], dtype=torch.float64)


def match(shard: Shard, settings: Settings) -> Matched:
    return voc.match(shard, settings, least=math.nextafter(voc.IOU, 1))


def figures(tallies: Tallies) -> Figures:
    return voc.eleven_points(tallies, ELEVEN)
