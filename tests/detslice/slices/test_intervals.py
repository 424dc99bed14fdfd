import numpy as np
import polars as pl
import pytest
import torch

import detslice
from benchmarks.workloads import COCO, World
from detslice.slices.intervals import student_quantile, wilson
from tests.support.scenes import row


def test_quantiles_and_wilson_match_the_printed_tables():
    assert student_quantile(0.975, torch.tensor([3, 7, 31])).tolist() == pytest.approx([4.303, 2.447, 2.042], rel=0.01)
    # Newcombe's example: 81 of 263.
    assert [float(end) for end in wilson(torch.tensor(81 / 263), torch.tensor(263), 1.96)] == pytest.approx(
        [0.2553, 0.3662], abs=1e-4
    )


def test_widths_equal_a_real_bootstraps():
    world = World(COCO._replace(classes=2, detections=40), 0.06)
    sides, where = (world.targets, world.predictions()), {"class_name": "1", "occlusion": "partial"}

    def figures(result):
        return row(result.slice_ap, **where) | row(result.slices, **where, iou_threshold=0.5, score_threshold=0.5)

    rng, draws = np.random.default_rng(0), []
    for _ in range(80):
        drawn = pl.DataFrame({"image_id": rng.integers(1, world.size + 1, world.size)}).with_row_index()
        resampled = (
            rows.join(drawn, on="image_id", maintain_order="left").with_columns(image_id="index").drop("index")
            for rows in sides
        )
        draws.append(
            figures(
                detslice.evaluate(
                    *resampled, intervals=False, score_thresholds=[0.5], sizes={"edges": [1e9], "names": ["a", "b"]}
                )
            )
        )
    stated = figures(detslice.evaluate(*sides, images=world.images))
    for name in ("recall", "ap", "ap50", "ap75"):
        spread = np.std([draw[name] for draw in draws])
        assert stated[f"{name}_high"] - stated[f"{name}_low"] == pytest.approx(2 * 1.96 * spread, rel=0.2)


def test_copies_of_a_frame_in_one_video_add_no_certainty():
    world = World(COCO._replace(classes=2, detections=40), 0.02)
    copies = pl.DataFrame({"copy": range(9)})

    def repeated(rows, key):
        return rows.join(copies, how="cross").with_columns(pl.col(key) * 10 + pl.col("copy")).drop("copy")

    frames = repeated(world.images.with_columns(video_id="id"), "id")
    sides = [repeated(rows, "image_id") for rows in (world.targets, world.predictions())]

    def width(result):
        return result.by_class.select(pl.col("recall_high") - pl.col("recall_low")).item(0, 0)

    once = width(detslice.evaluate(world.targets, world.predictions(), images=world.images))
    assert width(detslice.evaluate(*sides, images=frames)) == pytest.approx(once, rel=0.15)
    assert width(detslice.evaluate(*sides, images=frames.drop("video_id"))) == pytest.approx(once / 3, rel=0.2)
