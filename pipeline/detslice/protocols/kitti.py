"""KITTI's 2D figures, by the newer devkit's rules. Here targets choose predictions, in the order of the file."""

import torch
from torch import Tensor

from detslice.match.greedy import settle
from detslice.match.pairs import similar
from detslice.match.scene import Scene
from detslice.model.codes import EVERY_CLASS, IGNORE_REGION, OCCLUSIONS, TARGET
from detslice.model.wording import some
from detslice.ops import tensors
from detslice.ops.pairs import Pairs, joined
from detslice.ops.ranking import falling
from detslice.ops.segments import offsets, totals, unpack, where
from detslice.outcomes.rows import Rows
from detslice.protocols.figures import Figures

IOUS = {"car": 0.7, "pedestrian": 0.5, "cyclist": 0.5}
# Height above, occlusion level up to, truncation up to.
DIFFICULTIES = {"easy": (40, 0, 0.15), "moderate": (25, 1, 0.3), "hard": (25, 2, 0.5)}
SLOTS = 41
_LEVELS = {"none": 0, "partial": 1, "heavy": 2, "occluded": 1, "unknown": 3}


def figures(rows: Rows) -> Figures:
    ((scene, targets),) = rows.scenes("occlusion", "truncation", whole=True)  # a short box counts for any class
    device, names = rows.device, [name.casefold() for name in rows.catalog.classes]
    limit = torch.tensor([IOUS.get(name, 0.5) for name in names], dtype=torch.float64, device=device)
    scored = torch.tensor([name in IOUS or not IOUS.keys() & names for name in names], dtype=torch.bool, device=device)
    level = torch.tensor([_LEVELS[name] for name in OCCLUSIONS])[tensors.tensor(targets["occlusion"])].to(device)
    level *= bool((level < 3).any())  # labels without any occlusion would have no targets at all
    truncation = tensors.tensor(targets["truncation"].fill_null(0)).to(device)
    in_file = tensors.tensor(rows.predictions(range(rows.classes), "prediction")["prediction"]).to(device)
    pairs, on_region = _pairs(scene, limit, in_file)

    result, few = Figures(), torch.zeros_like(scored)
    for name, (height, occlusion, cut) in DIFFICULTIES.items():
        valid = (scene.kind == TARGET) & (scene.targets.bounds.h > height) & (level <= occlusion) & (truncation <= cut)
        count = totals(scene.targets.label[valid], scene.classes)
        precision = _precisions(scene, pairs, valid, scene.predictions.bounds.h < height, on_region)
        precision[(count == 0) | ~scored] = torch.nan
        result.add(f"AP_{name}", precision[:, 1:].mean(1))
        result.add(f"AP11_{name}", precision[:, ::4].mean(1))
        few |= scored & (count > 0) & (count < SLOTS)
    result.per_class = dict(sorted(result.per_class.items(), key=lambda entry: entry[0].startswith("AP11")))
    if bool(few.any()):
        thin = some(rows.catalog.classes[label] for label in where(few).tolist())
        result.notes.append(
            f"KITTI's sampling cannot reach 1 with fewer than {SLOTS} targets, as for {thin}. Slices can."
        )
    return result


def _pairs(scene: Scene, limit: Tensor, in_file: Tensor) -> tuple[Pairs, Tensor]:
    """Pairs with objects of any class, in the predictions' file order; and the predictions on a region."""
    region = scene.kind == IGNORE_REGION
    pairs = joined(similar(scene.predictions, scene.targets, min(IOUS.values()), region=region), scene.targets.bounds)
    ours, theirs = scene.predictions.label[pairs.a], scene.targets.label[pairs.b]
    covering = region[pairs.b] & ((theirs == ours) | (theirs == EVERY_CLASS)) & (pairs.overlap > limit[ours])
    on_region = torch.zeros_like(in_file, dtype=torch.bool).index_fill_(0, pairs.a[covering], True)
    pairs = pairs.take(where(~region[pairs.b] & (pairs.overlap > limit[theirs])))
    return pairs.take(in_file[pairs.a].argsort(stable=True)), on_region


def _choose(scene: Scene, pairs: Pairs, liking: Tensor, lanes: Tensor) -> Tensor:
    """The lanes that each pair wins. Each class has its own copy of a prediction to give away."""
    order = falling(liking)
    order = order[pairs.b[order].argsort(stable=True)]
    copies, wanted = (pairs.a * scene.classes + scene.targets.label[pairs.b])[order].unique(return_inverse=True)
    won = settle(pairs.b[order], wanted, lanes[order], torch.zeros_like(copies, dtype=torch.bool))
    return torch.empty_like(won).scatter_(0, order, won)


def _precisions(scene: Scene, pairs: Pairs, valid: Tensor, short: Tensor, on_region: Tensor) -> Tensor:
    """The envelope at each class's sampled scores: [classes, SLOTS]."""
    label = scene.predictions.label
    pairs = pairs.take(where((label[pairs.a] == scene.targets.label[pairs.b]) | short[pairs.a]))
    score, owner, counts = scene.score[pairs.a], scene.targets.label[pairs.b], valid[pairs.b] & ~short[pairs.a]
    hits = pairs.a[(_choose(scene, pairs, score, torch.ones_like(owner)) != 0) & counts].sort().values
    cuts = _sample(
        scene.score[hits], totals(label[hits], scene.classes), totals(scene.targets.label[valid], scene.classes)
    )

    lanes = ((score[:, None] >= cuts[owner]) * (1 << torch.arange(SLOTS, device=score.device))).sum(1)
    won = unpack(_choose(scene, pairs, pairs.overlap * ~short[pairs.a], lanes), SLOTS).T.long()
    liable = ~short & ~on_region
    true, spared = (
        won.new_zeros(cuts.shape).index_add_(0, owner[rows], won[rows]) for rows in (counts, liable[pairs.a])
    )
    label, score = label[liable], scene.score[liable]
    kept = torch.stack([totals(label[score >= cut[label]], scene.classes) for cut in cuts.T], 1)
    return (true.double() / (true + kept - spared)).nan_to_num().flip(1).cummax(1).values.flip(1)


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
