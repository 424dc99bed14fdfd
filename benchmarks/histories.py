"""Nights of a simulated team, judged as a project judges them: against the accepted nights of a results folder."""

import datetime
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.workloads import COCO, World
from detslice.model.verdict import ENOUGH_RUNS, Criteria, Verdict
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.submit import submit
from detslice.store.folder import Store

NIGHTS, TURN = 15, 8  # a history's length, and the night from which something is different
SHAPE, SCALE = COCO._replace(classes=5, detections=20), 0.2
CLASS_TWO = np.arange(1, SHAPE.classes + 1) == 2
CONFIG = """
[datasets.simulated]
targets = "targets.parquet"
images = "images.parquet"
intervals = false

[[models]]
name = "recipe"
dataset = "simulated"
predictions = "{date}.parquet"
"""


class Story(NamedTuple):
    handicap: Callable[[int], float | np.ndarray] = lambda night: 0
    share_of_images: Callable[[int], float] = lambda night: 1


HARMLESS = {
    "Retraining alone": Story(),
    "An improvement on night 9": Story(handicap=lambda night: 0.3 * (night < TURN)),
    "2% more images every night": Story(share_of_images=lambda night: 1.02 ** (night - NIGHTS)),
}
HARMFUL = {
    "Night 15 loses the improvement of night 9": Story(handicap=lambda night: 0.3 * (not TURN <= night < NIGHTS - 1)),
    "One class drifts a little every night from night 6": Story(handicap=lambda n: 0.03 * max(n - 4, 0) * CLASS_TWO),
    "One class is harmed on night 15, while the images grow": Story(
        handicap=lambda night: 0.3 * (night == NIGHTS - 1) * CLASS_TWO,
        share_of_images=lambda night: 1.02 ** (night - NIGHTS),
    ),
}


def verdicts(story: Story, seed: int, trusted: int = 0) -> Iterator[Verdict]:
    """The first `trusted` nights are accepted without a comparison, so that the noise is known from the start."""
    world = World(SHAPE, SCALE, seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "detslice.toml").write_text(CONFIG)
        project = Project.load(folder / "detslice.toml")
        for night in range(NIGHTS):
            images = world.images.head(round(world.size * story.share_of_images(night)))
            seen = pl.col("image_id").is_in(images["id"].implode())
            date = datetime.date(2026, 1, 1 + night)
            images.write_parquet(folder / "images.parquet")
            world.targets.filter(seen).write_parquet(folder / "targets.parquet")
            world.retrained(night, story.handicap(night)).filter(seen).write_parquet(folder / f"{date}.parquet")
            store = Store(project.results)
            (tonight,) = (state for state in survey(project, store).pending if not state.is_complete)
            request = tonight.request
            if night < trusted:
                request = request.model_copy(update={"criteria": Criteria()})
            evaluated = Night(submit(store, request))
            evaluated.make("evaluations")
            yield evaluated.verdict


def histories(trials: int) -> None:
    for number, (title, story) in enumerate(HARMLESS.items()):
        judged = [
            verdict for trial in range(trials) for verdict in verdicts(story, 100 * number + trial) if verdict.bar
        ]
        covered = [verdict.regressed for verdict in judged if verdict.noise_runs >= ENOUGH_RUNS]
        early = [verdict.regressed for verdict in judged if verdict.noise_runs < ENOUGH_RUNS]
        too_few_runs = f"with too few runs, on {sum(early)} of {len(early)}"
        print(f"{title}: alarms on {sum(covered)} of {len(covered)} nights; {too_few_runs}")
    for number, (title, story) in enumerate(HARMFUL.items(), len(HARMLESS)):
        last_nights = [[*verdicts(story, 100 * number + trial)][-1] for trial in range(trials // 2)]
        print(f"{title}: the last night fails in {sum(night.regressed for night in last_nights)} of {len(last_nights)}")
