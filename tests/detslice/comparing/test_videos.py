"""With few videos, the units are stretches of time."""

import polars as pl
import pytest
import torch

import detslice
from benchmarks.videos import Videos
from detslice.comparing.stretches import Stretches
from tests.support.scenes import A, found, row, run, target

VIDEOS = Videos()


def evaluate(predictions, world=VIDEOS):
    return detslice.evaluate(world.targets, predictions, images=world.images, intervals=False)


def test_five_videos_without_a_single_prediction_regress():
    table = detslice.compare(evaluate(VIDEOS.predictions()), evaluate(VIDEOS.predictions().head(0)))
    assert (row(table, metric="recall")["verdict"], table["unit"][0]) == ("regressed", "stretch")


def test_every_other_frame_emptied_is_found_in_its_video():
    is_emptied = (pl.col("image_id") // 300 == 2) & (pl.col("image_id") % 2 == 0)
    table = detslice.compare(evaluate(VIDEOS.predictions()), evaluate(VIDEOS.predictions().filter(~is_emptied)))
    assert table.filter("lead", verdict="regressed").select("attribute", "value").rows() == [("group", "clip2")]


@pytest.mark.parametrize("model", [0, 1], ids=["the same model", "another run"])
def test_going_blind_for_the_end_of_every_video_does_not_widen_its_own_allowance(model):
    blind = VIDEOS.predictions(model).filter(pl.col("image_id") % 300 < 200)
    assert detslice.judge(evaluate(VIDEOS.predictions()), evaluate(blind)).answer == 3


def test_luck_that_lasts_many_frames_seldom_alarms_though_it_would_frame_by_frame():
    alarms = {"videos": 0, "frames": 0}
    for seed in range(10):
        world = Videos(seed=seed)
        for units in alarms:
            alarms[units] += (
                "regressed" in detslice.compare(*(evaluate(world.predictions(m), world) for m in (0, 1)))["verdict"]
            )
            world.images = world.images.select("id")
    assert (alarms["videos"] <= 1, alarms["frames"] >= 8) == (True, True)


def test_a_weak_slice_is_found_in_five_videos():
    assert evaluate(VIDEOS.predictions()).weak_slices["occlusion"].to_list() == ["heavy"]


@pytest.mark.parametrize(
    ("videos", "unit", "units", "sliced"), [(1, "stretch", 30, 0), (4, "stretch", 32, 4), (20, "group", 20, 0)]
)
def test_only_few_videos_are_cut_into_stretches_and_sliced(videos, unit, units, sliced):
    images = [{"id": n, "video_id": 100 + n * videos // 200} for n in range(200)]
    result = run([target(A, n) for n in range(200)], [found(A)], images)
    values = result.slice_ap.filter(attribute="group")["value"].n_unique()
    assert (result.catalog.unit, result.catalog.units().n_unique(), values) == (unit, units, sliced)


def test_a_stretch_is_a_run_of_one_videos_frames_even_if_the_videos_are_interleaved():
    images = [{"id": n, "video_id": n % 2} for n in range(60)]
    units = run([target(A)], [], images).catalog.units()
    assert units.to_list() == [15 * (n % 2) + n // 4 for n in range(60)]


def test_a_known_correlation_is_measured_without_bias():
    noise = torch.randn(400, 60, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    for step in range(1, 60):
        noise[:, step] += 0.5 * noise[:, step - 1]
    stretches = Stretches(torch.zeros(40))
    stretches.add("recall", noise[:, 20:], torch.ones(400, 40))
    assert stretches.correlation("recall") == pytest.approx(0.5, abs=0.03)


def test_too_few_images_cannot_tell():
    def model(finds):
        return run([target(A, n) for n in range(5)], [found(A, image=n) for n in range(finds)], range(5))

    assert detslice.judge(model(5), model(0)).answer == 4
