import itertools

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import detslice
from detslice.comparing.swaps import SwapTest
from detslice.model.slice_keys import slice_name
from detslice.ops import blocks
from tests.support.scenes import row
from tests.support.world import TWO, WORLD, baseline, blind, evaluate, leads


def changed(**columns):
    return WORLD.predictions(1).with_columns(**{n: pl.when(TWO).then(v).otherwise(n) for n, v in columns.items()})


def test_a_model_against_itself_has_no_verdict():
    table = detslice.compare(baseline(), baseline())
    assert set(table["verdict"]) == {"no_change", "too_few"}
    assert table["delta"].abs().max() == 0


def test_equally_good_models_seldom_alarm():
    models = [evaluate(WORLD.predictions(model)) for model in range(9)]
    assert sum("regressed" in detslice.compare(*pair)["verdict"] for pair in itertools.pairwise(models)) <= 1


def test_lost_recall_is_one_finding_and_the_reverse_is_an_improvement():
    table = detslice.compare(baseline(), blind())
    assert [name for name, _ in leads(table)] == ["2, heavy occlusion"]
    assert slice_name(table.row(0, named=True)) == "2, heavy occlusion"
    assert leads(detslice.compare(blind(), baseline()), "improved") == leads(table)

    key = {"class_name": "2", "occlusion": "heavy"}
    for metric, score in (("recall", 0.0), ("recall_at_score", 0.5)):
        entry = row(table, metric=metric, **key)
        counted = [
            row(side.slices, iou_threshold=0.5, score_threshold=score, **key)["recall"]
            for side in (baseline(), blind())
        ]
        assert [entry["baseline"], entry["candidate"]] == pytest.approx(counted)
        assert entry["delta_low"] < entry["delta"] < entry["delta_high"]


@pytest.mark.parametrize(
    ("columns", "metrics"),
    [({"w": pl.col("w") * 1.2}, {"iou", "ap"}), ({"score": pl.col("score") * 0.7}, {"recall_at_score"})],
)
def test_looser_boxes_and_sinking_scores(columns, metrics):
    name, metric = leads(detslice.compare(baseline(), evaluate(changed(**columns))))[0]
    assert (name, metric in metrics) == ("2", True)


def test_two_causes_are_two_findings():
    rng = np.random.default_rng(0)
    clutter = WORLD.clutter(rng, rng.integers(1, WORLD.size, 200), np.full(200, 4), np.full(200, 0.9))
    predictions = pl.concat([WORLD.predictions(1, blind_to=TWO & (pl.col("occlusion") == "heavy")), clutter])
    table = detslice.compare(baseline(), evaluate(predictions))
    assert {name for name, _ in leads(table)} == {"4", "2, heavy occlusion"}
    assert row(table, class_name="4", metric="false_positives")["verdict"] == "regressed"


def test_small_drops_are_not_reported_and_thin_slices_say_so():
    table = detslice.compare(baseline(), blind(), min_drop=0.6)
    assert "regressed" not in table["verdict"]
    thin = table.filter(pl.col("targets") < 30, metric="recall")
    assert set(thin["verdict"]) == {"too_few"}


def test_the_lost_targets_are_listed():
    lost = detslice.lost(baseline(), blind())
    before, after = (side.targets["score"].fill_null(-1) for side in (baseline(), blind()))
    gone = ((before >= 0) & (after < 0)) | ((before >= 0.5) & (after < 0.5))
    assert sorted(lost["target"]) == gone.arg_true().to_list()
    assert set(lost.filter(finding=1).select("class_name", "occlusion").rows()) == {("2", "heavy")}


def test_comparing_class_by_class_changes_nothing(monkeypatch):
    expected = detslice.compare(baseline(), blind())
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1)
    assert_frame_equal(detslice.compare(baseline(), blind()), expected)


def test_one_bad_video_is_not_many_bad_frames():
    videos = WORLD.images.with_columns(group=pl.col("id") // 50)
    worse = WORLD.predictions(0).filter(pl.col("image_id") // 50 != 3)
    assert leads(detslice.compare(baseline(), evaluate(worse)))
    table = detslice.compare(evaluate(WORLD.predictions(0), videos), evaluate(worse, videos))
    assert (leads(table), table["unit"][0]) == ([], "group")


def test_verdicts_are_at_the_deployed_thresholds():
    pair = [evaluate(side, deployed={"2": 0.33}) for side in (WORLD.predictions(0), WORLD.predictions(1))]
    entry = row(detslice.compare(*pair), class_name="2", metric="recall_at_score")
    assert entry["candidate"] == pytest.approx(pair[1].by_class.filter(score_threshold=0.33)["recall"].item())


def test_each_model_is_taken_at_its_own_operating_score():
    entry = row(detslice.compare(evaluate(WORLD.predictions(0), score=0.25), baseline()), metric="recall_at_score")
    expected = [row(baseline().slices, iou_threshold=0.5, score_threshold=score)["recall"] for score in (0.25, 0.5)]
    assert [entry["baseline"], entry["candidate"]] == pytest.approx(expected)


def test_flat_tables_whose_predictions_bring_their_own_images_and_classes():
    extra = (
        WORLD.predictions(0)
        .head(40)
        .with_columns(image_id=pl.int_range(-40, 0), category_id=pl.lit(0, pl.Int64), score=0.9)
    )
    table = detslice.compare(
        evaluate(WORLD.predictions(0), None), evaluate(pl.concat([WORLD.predictions(0), extra]), None)
    )
    assert leads(table) == [("0", "false_positives")]


def test_the_critical_value_against_every_possible_swap():
    differences = torch.tensor(np.random.default_rng(0).normal(size=(30, 14)))
    test = SwapTest(14, 0.05)
    test.add(differences)
    swaps = np.array(list(itertools.product([-1, 1], repeat=14)))
    largest = np.abs(swaps @ differences.numpy().T / np.linalg.norm(differences, axis=1)).max(1)
    assert (largest > test.critical_value()).mean() == pytest.approx(0.045, abs=0.01)


def test_compare_refuses_a_keyword_that_it_would_ignore():
    with pytest.raises(detslice.InputError, match="unknown key 'gates'"):
        detslice.compare(baseline(), baseline(), gates=["recall >= 0.9"])


def test_swapping_the_models_on_some_images_only_flips_those_signs(monkeypatch):
    """This is what makes the test exact: the real data is then one more of the swaps."""
    seen, add = [], SwapTest.add
    monkeypatch.setattr(SwapTest, "add", lambda self, rows, **how: seen.append(rows) or add(self, rows, **how))
    untied = pl.col("score") + pl.int_range(pl.len()) * 1e-11
    a, b = (WORLD.predictions(model).with_columns(untied + model * 3e-12) for model in (0, 1))
    swapped = pl.col("image_id") % 3 == 0
    differences = []
    for pair in ((a, b), [pl.concat([x.filter(~swapped), y.filter(swapped)]) for x, y in ((a, b), (b, a))]):
        detslice.compare(*map(evaluate, pair))
        differences.append(torch.cat(seen))
        seen.clear()
    signs = torch.tensor(np.where(WORLD.images["id"] % 3 == 0, -1, 1))
    assert len(differences[0]) > 300
    torch.testing.assert_close(differences[1], differences[0] * signs, rtol=0, atol=1e-12)
