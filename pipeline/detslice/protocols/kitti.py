"""KITTI's 2D figures, by the newer devkit's rules. Here targets choose predictions, in the order of the file.

The devkit chooses anew at each of 41 score thresholds, which it samples from the whole dataset's finds. A shard cannot
know those. So it hands on its overlapping pairs, which are few, and the choosing is done when the shards are summed.
"""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.match.greedy import settle
from detslice.match.pairs import similar
from detslice.match.shard import Shard
from detslice.model.codes import EVERY_CLASS, IGNORE_REGION, OCCLUSIONS, TARGET
from detslice.model.settings import Settings
from detslice.model.wording import some
from detslice.ops.pairs import Pairs, joined
from detslice.ops.ranking import falling, ranking_in_turn
from detslice.ops.segments import offsets, totals, unpack, where
from detslice.protocols.figures import Figures
from detslice.protocols.tallies import Matched, Ranked, Tallies, as_bits, bit
from detslice.slices.curves import best_from_here_on


class Difficulty(NamedTuple):
    taller_than: float
    most_occlusion: int
    most_truncation: float


IOUS = {"car": 0.7, "pedestrian": 0.5, "cyclist": 0.5}
DIFFICULTIES = {"easy": Difficulty(40, 0, 0.15), "moderate": Difficulty(25, 1, 0.3), "hard": Difficulty(25, 2, 0.5)}
SLOTS = 41
_OCCLUSION_NUMBERS = {"none": 0, "partial": 1, "heavy": 2, "occluded": 1, "unknown": 3}


class _Candidates(NamedTuple):
    """The pairs of one difficulty, each target's in the predictions' file order."""

    prediction: Tensor
    score: Tensor
    target: Tensor
    label: Tensor  # the target's
    overlap: Tensor
    short: Tensor  # the prediction is too short. It can then be taken for any class, and is ignored.
    scores_a_hit: Tensor
    liable: Tensor


def match(shard: Shard, settings: Settings) -> Matched:
    scene = shard.scene
    occlusion, truncation = _occlusion_numbers(shard), shard.on_device(shard.targets["truncation"].fill_null(0))
    in_file = shard.on_device(shard.predictions("prediction").to_series())
    pairs, on_region = _pairs(shard, in_file)

    counted, short = [], []
    for difficulty in DIFFICULTIES.values():
        easy_enough = (occlusion <= difficulty.most_occlusion) & (truncation <= difficulty.most_truncation)
        counted.append((scene.kind == TARGET) & (scene.targets.bounds.h > difficulty.taller_than) & easy_enough)
        short.append(scene.predictions.bounds.h < difficulty.taller_than)
    ranked = Ranked.of(scene, [~too_short & ~on_region for too_short in short], None)
    counts = {
        name: totals(scene.targets.label[rows], scene.classes) for name, rows in zip(DIFFICULTIES, counted, strict=True)
    }
    columns = {
        "prediction": in_file[pairs.a],
        "label": ranked.label[pairs.a],
        "score": scene.score[pairs.a],
        "target": shard.on_device(shard.targets["target"])[pairs.b],
        "target_label": scene.targets.label[pairs.b],
        "overlap": pairs.overlap,
        "counted": as_bits(counted)[pairs.b],
        "short": as_bits(short)[pairs.a],
        "liable": ranked.liable[pairs.a],
    }
    return Matched(ranked, counts, pairs=columns)


def _occlusion_numbers(shard: Shard) -> Tensor:
    """As KITTI numbers them. Labels that state no occlusion anywhere would have no targets, so they get 0."""
    stated = shard.rows.targets.select((pl.col("occlusion") != OCCLUSIONS.index("unknown")).any()).collect().item()
    numbers = torch.tensor([_OCCLUSION_NUMBERS[name] if stated else 0 for name in OCCLUSIONS], device=shard.device)
    return numbers[shard.on_device(shard.targets["occlusion"])]


def _pairs(shard: Shard, in_file: Tensor) -> tuple[Pairs, Tensor]:
    """Pairs with objects of any class, in the predictions' file order; and which predictions lie on a region."""
    scene = shard.scene
    ious = [IOUS.get(name.casefold(), 0.5) for name in shard.inventory.classes]
    limit = torch.tensor(ious, dtype=torch.float64, device=shard.device)
    region = scene.kind == IGNORE_REGION
    pairs = joined(similar(scene.predictions, scene.targets, min(IOUS.values()), region=region), scene.targets.bounds)
    ours, theirs = scene.predictions.label[pairs.a], scene.targets.label[pairs.b]
    covering = region[pairs.b] & ((theirs == ours) | (theirs == EVERY_CLASS)) & (pairs.overlap > limit[ours])
    on_region = torch.zeros_like(in_file, dtype=torch.bool).index_fill_(0, pairs.a[covering], True)
    pairs = pairs.take(where(~region[pairs.b] & (pairs.overlap > limit[theirs])))
    return pairs.take(in_file[pairs.a].argsort(stable=True)), on_region


def figures(tallies: Tallies) -> Figures:
    names = [name.casefold() for name in tallies.inventory.classes]
    scored = torch.tensor([name in IOUS or not IOUS.keys() & names for name in names], dtype=torch.bool)
    pairs, precisions, few = tallies.pairs(), {}, torch.zeros_like(scored)
    for setup, name in enumerate(DIFFICULTIES):
        targets = tallies.counts[name]
        precisions[name] = _precisions(tallies, setup, _candidates(pairs, setup), targets)
        precisions[name][(targets == 0) | ~scored] = torch.nan
        few |= scored & (targets > 0) & (targets < SLOTS)

    result = Figures()
    for name, precision in precisions.items():
        result.add(f"AP_{name}", precision[:, 1:].mean(1))
    for name, precision in precisions.items():
        result.add(f"AP11_{name}", precision[:, ::4].mean(1))
    if bool(few.any()):
        thin = some(tallies.inventory.classes[label] for label in where(few).tolist())
        result.notes.append(
            f"KITTI's sampling cannot reach 1 with fewer than {SLOTS} targets, as for {thin}. Slices can."
        )
    return result


def _candidates(pairs: dict[str, Tensor], setup: int) -> _Candidates:
    short = bit(pairs["short"], setup)
    every = _Candidates(
        prediction=pairs["prediction"],
        score=pairs["score"],
        target=pairs["target"],
        label=pairs["target_label"],
        overlap=pairs["overlap"],
        short=short,
        scores_a_hit=bit(pairs["counted"], setup) & ~short,
        liable=bit(pairs["liable"], setup),
    )
    possible = where((pairs["label"] == pairs["target_label"]) | short)
    return _Candidates(*(column[possible] for column in every))


def _choose(pairs: _Candidates, classes: int, liking: Tensor, lanes: Tensor) -> Tensor:
    """The lanes that each pair wins. Each class has its own copy of a prediction to give away."""
    order = falling(liking)
    order = order[pairs.target[order].argsort(stable=True)]
    copies, wanted = (pairs.prediction * classes + pairs.label)[order].unique(return_inverse=True)
    won = settle(pairs.target[order], wanted, lanes[order], torch.zeros_like(copies, dtype=torch.bool))
    return torch.empty_like(won).scatter_(0, order, won)


def _precisions(tallies: Tallies, setup: int, pairs: _Candidates, targets: Tensor) -> Tensor:
    """The envelope at each class's sampled scores: [classes, SLOTS]."""
    # First each target takes its best-scoring prediction, and the thresholds are sampled from those scores.
    classes = tallies.classes
    found = (_choose(pairs, classes, pairs.score, torch.ones_like(pairs.label)) != 0) & pairs.scores_a_hit
    label, score = pairs.label[found], pairs.score[found]
    cuts = _sample(score[ranking_in_turn(label, score)], totals(label, classes), targets)

    # Then each threshold is a lane, in which a target takes the prediction that it overlaps most.
    lanes = ((pairs.score[:, None] >= cuts[pairs.label]) * (1 << torch.arange(SLOTS))).sum(1)
    won = unpack(_choose(pairs, classes, pairs.overlap * ~pairs.short, lanes), SLOTS).T.long()  # [pairs, SLOTS]
    true = won.new_zeros(cuts.shape).index_add_(0, pairs.label[pairs.scores_a_hit], won[pairs.scores_a_hit])
    spared = won.new_zeros(cuts.shape).index_add_(0, pairs.label[pairs.liable], won[pairs.liable])
    false = _liable_from(tallies, setup, cuts) - spared
    return best_from_here_on((true.double() / (true + false)).nan_to_num())


def _liable_from(tallies: Tallies, setup: int, cuts: Tensor) -> Tensor:
    """The liable predictions that reach each threshold: [classes, SLOTS]."""
    reaching = torch.zeros_like(cuts, dtype=torch.int64)
    for block, _ in tallies.blocks():
        liable = bit(block.liable, setup)
        label, score = block.label[liable], block.score[liable]
        reaching += torch.stack([totals(label[score >= cut[label]], tallies.classes) for cut in cuts.T], 1)
    return reaching


def _sample(scores: Tensor, found: Tensor, targets: Tensor) -> Tensor:
    """The score nearest to each 40th of recall, each used once: [classes, SLOTS], infinite where they run out."""
    scores = torch.cat([scores, scores.new_tensor([torch.inf])])
    starts, size = offsets(found)[:-1], targets.clamp(min=1).double()
    position, recall, cuts = torch.zeros_like(found), 0.0, []
    for _ in range(SLOTS):
        position = torch.maximum(position + 1, torch.minimum((recall * size).long() - 2, found))
        for _ in range(4):  # the jump above lands just short; the devkit's own test, in its own floats, ends it
            position += ((position + 1) / size - recall < recall - position / size) & (position < found)
        cuts.append(scores[torch.where(position <= found, starts + position - 1, -1)])
        recall += 1 / (SLOTS - 1)
    return torch.stack(cuts, 1)
