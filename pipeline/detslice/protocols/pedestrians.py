"""CityPersons and KAIST: the log-average miss rate over nine rates of false positives per image."""

from collections.abc import Callable
from math import inf

import polars as pl
import torch
from torch import Tensor

from detslice.match.greedy import claim
from detslice.match.pairs import same_class_pairs
from detslice.match.scene import Scene
from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.ops import tensors
from detslice.ops.ranking import place_in_image
from detslice.ops.segments import totals, where
from detslice.outcomes.rows import Rows
from detslice.protocols.figures import Figures
from detslice.slices.curves import false_ahead

IOU, CAP = 0.5, 1000
REFERENCES = torch.logspace(-2, 0, 9, dtype=torch.float64).round(decimals=4)
EXPANSION = 1.25  # predictions this much outside a setup's heights are left out of it
# Heights and visibilities. Both ends count.
SETUPS = {
    "reasonable": ((50, inf), (0.65, inf)),
    "small": ((50, 75), (0.65, inf)),
    "heavy": ((50, inf), (0.2, 0.65)),
    "all": ((20, inf), (0.2, inf)),
}
# Labels that give only a level stand at a visibility inside it.
_VISIBILITY = {"none": 1.0, "partial": 0.8, "heavy": 0.4, "occluded": 0.8, "unknown": 1.0}
X, Y, W, H = map(pl.col, "xywh")
SEEN = pl.when(pl.col("visibility") >= 0).then("visibility")
SEEN_OR_LEVEL = SEEN.fill_null(
    pl.col("occlusion").replace_strict({OCCLUSIONS.index(k): v for k, v in _VISIBILITY.items()})
)


def citypersons(rows: Rows) -> Figures:
    def setup(heights: tuple[float, float], seen: tuple[float, float]) -> tuple[pl.Expr, Callable[[Tensor], Tensor]]:
        low, high = heights[0] / EXPANSION, heights[1] * EXPANSION
        return H.is_between(*heights) & SEEN_OR_LEVEL.is_between(*seen), lambda h: (h >= low) & (h < high)

    return _figures(rows, {name: setup(*ranges) for name, ranges in SETUPS.items()})


def kaist(rows: Rows) -> Figures:
    """KAIST's own reasonable setup: 55 pixels tall, not heavily occluded, and 5 pixels inside its 640 x 512 frame."""
    inside = (X >= 5) & (Y >= 5) & (X + W <= 635) & (Y + H <= 507)
    return _figures(rows, {"reasonable": ((H >= 55) & (SEEN_OR_LEVEL >= 0.65) & inside, lambda h: h >= 0)})


def _figures(rows: Rows, setups: dict[str, tuple[pl.Expr, Callable[[Tensor], Tensor]]]) -> Figures:
    result = Figures()
    for scene, targets in rows.scenes("visibility", "occlusion"):
        capped = place_in_image(scene.predictions.bounds, scene.classes) < CAP
        for name, (wanted, considered) in setups.items():
            counted = tensors.tensor(targets.select(wanted).to_series()).to(rows.device) & (scene.kind == TARGET)
            kept = where(capped & considered(scene.predictions.bounds.h))
            result.add(f"MR_{name}", _miss_rate(scene, kept, counted, len(rows.catalog.images)))
    return result


def _miss_rate(scene: Scene, kept: Tensor, counted: Tensor, images: int) -> Tensor:
    """Targets outside the setup become ignore regions."""
    scene = scene.with_predictions(kept)
    predictions = scene.predictions
    pairs = same_class_pairs(scene, ~counted, IOU)
    claims = claim(pairs, [IOU], ~counted[None], ~counted)
    false = torch.ones_like(kept, dtype=torch.bool).index_fill_(0, claims.prediction, False)
    hits = claims.prediction[~claims.ignored]
    rate = false_ahead(predictions.label, false, hits).double() / images
    found = torch.stack(
        [totals(predictions.label[hits][rate <= limit], scene.classes) for limit in REFERENCES.tolist()]
    )
    return (1 - found.double() / totals(scene.targets.label[counted], scene.classes)).log().mean(0).exp()
