"""Official figures are matched per shard. The other tests here hold one shard's to the benchmarks' own tools."""

import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal

import detslice
from detslice.match.shard import Shard
from detslice.model.advice import as_keywords
from detslice.model.rows import MATCHED_PREDICTIONS, MATCHED_TARGETS
from detslice.ops import blocks
from detslice.protocols import PROTOCOLS
from detslice.stages import STAGES
from tests.support.projects import request_for
from tests.support.scenes import random_scene, save


def scene_for(protocol, seed):
    document, predictions = random_scene(seed, images=12)
    if protocol == "lvis":
        rng = np.random.default_rng(seed)
        for image in document["images"]:
            for key in ("neg_category_ids", "not_exhaustive_category_ids"):
                image[key] = [label for label in (1, 2, 3) if rng.random() < 0.3]
    if protocol == "wider":
        for face in document["annotations"]:
            face["difficulty"] = ["easy", "medium", "hard"][face["id"] % 3]
    return document, predictions


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("seed", "shards", "block_rows"), [(0, 2, 10**6), (1, 5, 1), (2, 12, 10**6)])
def test_shards_and_blocks_change_no_figure_and_no_note(tmp_path, monkeypatch, protocol, seed, shards, block_rows):
    paths = save(tmp_path, *scene_for(protocol, seed))
    whole = detslice.evaluate(*paths, protocol=protocol)
    summary, notes = whole.summary, whole.notes
    monkeypatch.setattr(blocks, "BLOCK_ROWS", block_rows)
    night = request_for(tmp_path, paths, settings={"protocol": protocol}, shards=shards)
    assert len(night.plan("official_figures")) > 1
    assert_frame_equal(night.tables.summary, summary, check_exact=True)
    assert (summary["value"].max() > 0, list(map(as_keywords, night.get("notes")))) == (True, notes)


def test_kitti_sees_that_the_labels_state_occlusion_even_in_a_shard_that_has_none(tmp_path):
    document, predictions = random_scene(0, packed=False)
    for entry in document["annotations"]:
        entry["occlusion"] = 3 if entry["image_id"] > 3 else 0  # 3 is unknown, which no difficulty counts
    paths = save(tmp_path, document, predictions)
    night = request_for(tmp_path, paths, settings={"protocol": "kitti"}, shards=8)
    assert_frame_equal(night.tables.summary, detslice.evaluate(*paths, protocol="kitti").summary, check_exact=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_work_on_a_shard_makes_no_tensor_off_the_shards_device(protocol):
    """Without a GPU, another default device stands in: a tensor that is made there cannot meet the shard's."""
    run = detslice.evaluate(*scene_for(protocol, 0), protocol=protocol, device="cpu")._run
    rows = run.get("valid_rows")
    with torch.device("meta"):
        shard = Shard(rows, range(len(rows.inventory.images)), torch.device("cpu"))
        tally = run.compute_part(STAGES["official_figures"], shard)
        matches = run.compute_part(STAGES["matches"], shard)
        sizes = (
            len(matches.targets(*MATCHED_TARGETS)),
            len(matches.predictions(range(shard.size), *MATCHED_PREDICTIONS)),
        )
    assert (len(tally.predictions.collect()) > 0, sizes) == (True, (len(shard.targets), shard.size))
