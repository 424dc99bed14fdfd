import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.ops import blocks
from tests.support.reference import SlowSlices
from tests.support.scenes import KEY, A, B, X, found, random_scene, row, run, target

THRESHOLDS = ["iou_threshold", "score_threshold"]


@pytest.mark.parametrize("seed", range(5))
def test_slices_equal_a_row_by_row_count(seed):
    scene = random_scene(seed, packed=seed == 0)
    result, slow = detslice.evaluate(*scene), SlowSlices(*scene)
    chosen = result.slices.filter(pl.col("attribute") != "overlap").sample(400, seed=seed)
    for got in chosen.iter_rows(named=True):
        targets, tp, fp, precision = slow.counts(got, round((got["iou_threshold"] - 0.5) * 20), got["score_threshold"])
        assert (got["targets"], got["tp"], got["fn"]) == (targets, tp, targets - tp)
        assert got["fp"] == (fp if got["occlusion"] == "all" else None)
        assert got["precision"] == pytest.approx(precision)
        assert got["recall"] == (tp / targets if targets else None)

    table = result.slice_ap.filter(pl.col("attribute") != "overlap", pl.col("targets") > 0)
    for got in table.filter(pl.col("class_name") != "all").iter_rows(named=True):
        per_level = [slow.ap(got, level) for level in range(10)]
        assert (got["ap"], got["ap50"], got["ap75"]) == pytest.approx((np.mean(per_level), *per_level[::5]))
    means = table.filter(pl.col("class_name") != "all").group_by(KEY[1:]).agg(pl.mean("ap"), classes=pl.len())
    overall = table.filter(class_name="all").select(means.columns)
    assert_frame_equal(overall, means, check_row_order=False, check_dtypes=False)


@pytest.mark.parametrize("dimension", ["class_name", "size", "occlusion", "weather", "overlap"])
@pytest.mark.parametrize("seed", range(4))
def test_slices_add_up(seed, dimension):
    slices = detslice.evaluate(*random_scene(seed)).slices
    counts = ["targets", "tp", "fn", *(["fp"] if dimension not in ("occlusion", "overlap") else [])]
    if dimension in KEY:
        slices = slices.filter(attribute="all")
        parts, whole = slices.filter(pl.col(dimension) != "all"), slices.filter(pl.col(dimension) == "all")
        rest = [name for name in KEY[:3] if name != dimension]
    else:
        parts, rest = slices.filter(attribute=dimension), ["class_name"]
        whole = slices.filter(size="all", occlusion="all", attribute="all")
    sums = parts.group_by(*rest, *THRESHOLDS).agg(pl.col(counts).sum())
    whole = whole.filter(pl.col("targets") > 0) if "fp" not in counts else whole
    assert_frame_equal(sums, whole.select(sums.columns).fill_null(0), check_row_order=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_group_by_on_the_object_tables_gives_the_counts(seed):
    result = detslice.evaluate(*random_scene(seed))
    counts = row(result.slices, iou_threshold=0.5, score_threshold=0.3)
    kept = result.predictions.filter(pl.col("score") >= 0.3)
    assert counts["tp"] == (result.targets["score"] >= 0.3).sum() == (kept["outcome"] == "correct").sum()
    assert counts["fp"] == (~kept["outcome"].is_in(["correct", "ignored"])).sum()
    strict = row(result.slices, iou_threshold=0.9, score_threshold=0.0)
    assert strict["tp"] == result.targets["found_at"].list.contains(0.9).sum()


def test_tables_are_the_same_class_by_class(monkeypatch):
    scene = random_scene(1)
    whole = detslice.evaluate(*scene)
    expected = whole.slices, whole.slice_ap
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1)
    result = detslice.evaluate(*scene)
    assert_frame_equal(result.slices, expected[0])
    assert_frame_equal(result.slice_ap, expected[1])


def test_one_box_between_two_people_finds_only_one():
    targets = [target([0, 0, 20, 40], occlusion=0), target([4, 0, 20, 40], occlusion=2)]
    result = run(targets, [found([1, 0, 20, 40])])
    assert dict(result.by_occlusion.select("occlusion", "recall").rows()) == {"none": 1, "heavy": 0}


def test_undefined_figures_are_null():
    result = run([target(A)], [found(X, label=2)], declared=[1, 2, 3])
    at = {"iou_threshold": 0.5, "score_threshold": 0.0}
    figures = ("precision", "recall", "f1")
    assert [row(result.slices, class_name="c1", **at)[name] for name in figures] == [None, 0, 0]
    assert [row(result.slices, class_name="c2", **at)[name] for name in figures] == [0, None, None]
    assert row(result.slice_ap, class_name="c2")["ap"] is None
    assert "c3" not in result.slices["class_name"]


@pytest.mark.parametrize(("targets", "predictions"), [([], []), ([], [found(A)]), ([target(A)], [])])
def test_empty_sides_give_every_table(targets, predictions):
    result = run(targets, predictions)
    assert (len(result.targets), len(result.predictions)) == (len(targets), len(predictions))
    for name, attribute in vars(detslice.Result).items():
        if type(attribute).__name__ == "_Table":
            assert not any(column.is_nan().any() for column in result.table(name) if column.dtype.is_float())


def test_scores_outside_zero_to_one_get_a_round_grid():
    result = run([target(A), target(B)], [found(A, 7.3), found(B, -3.1)])
    assert result.by_threshold["score_threshold"].to_list() == list(range(-10, 10))
    assert result.by_threshold["tp"].to_list() == [2] * 7 + [1] * 11 + [0] * 2


def test_a_primary_threshold_off_the_grid_adds_a_level_and_leaves_ap_alone():
    result = run([target([0, 0, 10, 10])], [found([0, 0, 10, 4])], iou=0.3)
    assert result.targets.select("outcome", "found_at").row(0) == ("found", [0.3])
    assert (result.by_class["recall"].item(), result.by_class["ap"].item()) == (1, 0)


def test_deployed_thresholds_get_rows_of_their_own():
    targets, predictions = [target(A), target(B, label=2)], [found(A, 0.34), found(B, 0.6, label=2)]
    result = run(targets, predictions, declared=[1, 2], deployed={"c1": 0.33, "c2": 0.65})
    assert result.by_class.select("score_threshold", "tp").rows() == [(0.33, 1), (0.65, 0)]
    pooled = row(result.slices, deployed=True, iou_threshold=0.5)
    assert (pooled["score_threshold"], pooled["tp"], pooled["fn"]) == (None, 1, 1)
    assert not result.slices.select(*KEY, *THRESHOLDS).is_duplicated().any()


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"by": "height", "edges": [20, 50]}, ["medium", "large"]),
        ({"by": "share", "edges": [0.045], "names": ["far", "near"]}, ["far", "near"]),
    ],
)
def test_sizes_by_height_or_share(sizes, expected):
    image = {"id": 1, "width": 100, "height": 100}
    assert run([target(A), target([0, 0, 9, 50])], [], [image], sizes=sizes).targets["size"].to_list() == expected


def test_few_valued_properties_are_sliced_unasked_and_numbers_with_bins():
    images = [{"id": n, "weather": "rain", "camera_id": n % 2, "speed": n * 7.5} for n in range(1, 5)]
    targets = [target(A, n, pose="left" if n < 4 else None, track_id=1) for n in range(1, 5)]
    assert set(run(targets, [], images).slice_ap["attribute"]) == {"all", "weather", "pose", "overlap"}
    table = run(targets, [], images, attributes={"speed": {"bins": [15], "cross": ["size"]}}).slice_ap
    assert row(table, attribute="speed", value=">= 15", size="small")["targets"] == 3
    assert row(table, attribute="pose", value="unknown")["targets"] == 1
