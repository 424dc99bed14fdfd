"""A few synthetic videos, in which a model's luck with an object lasts for many frames."""

import numpy as np
import polars as pl

LANES, SIDE = 8, 40  # objects in view at once, and their size in pixels
TRACK_FRAMES, SPELL_FRAMES = 60, 15  # the mean life of an object, and of a model's luck with it


class Videos:
    def __init__(self, videos: int = 5, frames: int = 300, seed: int = 0) -> None:
        self.seed, self._frames = seed, frames
        self._shape = (LANES, videos * frames)
        image = np.arange(videos * frames)
        self.images = pl.DataFrame({"id": image, "video": [f"clip{number}" for number in image // frames]})
        rng = np.random.default_rng(seed)
        track = self._spells(rng, TRACK_FRAMES)
        in_view, self._is_hidden = rng.random((2, track.max() + 1))[:, track] < [[0.8], [0.3]]
        lane, frame = np.indices(self._shape).reshape(2, -1)
        columns = {"image_id": frame, "category_id": 1, "x": 2.0 * SIDE * lane, "y": 0.0, "w": SIDE, "h": SIDE}
        self._slots = pl.DataFrame(columns).with_columns(occlusion=np.where(self._is_hidden, "heavy", "none"))
        self._in_view = in_view
        self.targets = self._slots.filter(in_view)

    def _spells(self, rng: np.random.Generator, length: int) -> np.ndarray:
        """For each lane and frame, the number of its spell. None reaches from one video into the next."""
        begins = rng.random(self._shape) < 1 / length
        begins[:, :: self._frames] = True
        return begins.cumsum()

    def predictions(self, model: int = 0) -> pl.DataFrame:
        """All models are equally good."""
        rng = np.random.default_rng([self.seed, model, 1])
        spell = self._spells(rng, SPELL_FRAMES)
        luck, shift, confidence = rng.random((3, spell.max() + 1))[:, spell]
        is_found = self._in_view & (luck < np.where(self._is_hidden, 0.6, 0.9))
        is_false = ~self._in_view & (luck < 0.3)
        score = np.where(is_found, 0.35 + 0.6 * confidence, 0.05 + 0.6 * confidence) + rng.normal(0, 0.01, len(spell))
        rows = self._slots.drop("occlusion").with_columns(pl.col("x") + 0.25 * SIDE * shift, score=score.clip(0, 1))
        return rows.filter(is_found | is_false)
