"""WIDER FACE: VOC's matching on whole pixels, for three nested subsets of the faces, at 1,000 score thresholds."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from detslice.geometry.box import UprightBoxes
from detslice.match.shard import Shard
from detslice.model.codes import TARGET
from detslice.model.errors import InputError
from detslice.model.reading import PROPERTY
from detslice.model.settings import Settings
from detslice.ops.segments import totals, where
from detslice.protocols import voc
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies, as_bits, bit
from detslice.read.formats.wider_subsets import DIFFICULTY, SUBSETS
from detslice.slices.curves import best_from_here_on

THRESHOLDS = 1 - torch.arange(1, 1001, dtype=torch.float64) / 1000


def match(shard: Shard, settings: Settings) -> Matched:
    if PROPERTY + DIFFICULTY not in shard.targets:
        raise InputError(
            "The wider protocol needs WIDER FACE's labels, with wider_easy_val.mat, wider_medium_val.mat and "
            "wider_hard_val.mat beside them."
        )
    # The tools take x + w for the last pixel inside a box.
    predictions, targets = (
        UprightBoxes.from_rows(rows.with_columns(pl.col("w", "h") + 1), shard.inventory.facts, shard.device)
        for rows in (shard.predictions(*UprightBoxes.COLUMNS), shard.targets)
    )
    scene = replace(shard.scene, predictions=predictions, targets=targets)
    aims = voc.aims(scene)
    has_faces = torch.isin(predictions.image, targets.image)  # the tools skip any other image

    spared, hit, counts = torch.zeros_like(predictions.label), torch.zeros_like(predictions.label), {}
    for lane, name in enumerate(SUBSETS):
        in_subset = shard.targets[PROPERTY + DIFFICULTY].is_in(SUBSETS[: lane + 1]).fill_null(False)
        counted = shard.on_device(in_subset) & (scene.kind == TARGET)
        at_counted = counted[aims.target]
        hit[aims.prediction[at_counted & aims.comes_first]] += 1 << lane
        spared[aims.prediction[~at_counted | aims.comes_first]] += 1 << lane
        counts[f"AP_{name}"] = totals(targets.label[counted], scene.classes)
    return Matched(Ranked(predictions.label, scene.score, as_bits([has_faces] * len(SUBSETS)), spared, hit), counts)


def figures(tallies: Tallies) -> Figures:
    """AP is the area under the envelope of the precision at each threshold. Scores are first stretched to 0..1."""
    ends = [end for block, _ in tallies.blocks() if len(block.score) for end in block.score.aminmax()]
    lowest, highest = float(min(ends, default=0)), float(max(ends, default=0))
    result = Figures()
    for block, in_block in tallies.blocks():
        stretched = (block.score - lowest) / (highest - lowest) if highest > lowest else torch.ones_like(block.score)
        first_reached = torch.searchsorted(-THRESHOLDS, -stretched)
        for lane, (metric, targets) in enumerate(tallies.counts.items()):
            true = _reaching(block, first_reached, bit(block.hit, lane), tallies.classes)
            false = _reaching(block, first_reached, bit(block.liable, lane) & ~bit(block.spared, lane), tallies.classes)
            precision = best_from_here_on((true / (true + false)).nan_to_num())
            gained = true.diff(prepend=torch.zeros_like(true[:, :1]))
            result.add(metric, (gained * precision).sum(1) / (targets * in_block))
    return result


def _reaching(block: Ranked, first_reached: Tensor, chosen: Tensor, classes: int) -> Tensor:
    """How many of the chosen predictions reach each threshold: [classes, THRESHOLDS]."""
    rows = where(chosen)
    cells = block.label[rows] * len(THRESHOLDS) + first_reached[rows]
    return totals(cells, classes * len(THRESHOLDS)).view(classes, -1).cumsum(1).double()
