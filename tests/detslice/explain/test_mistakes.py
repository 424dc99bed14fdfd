import json

import numpy as np
import polars as pl
import pytest

import detslice
from benchmarks import mistakes
from benchmarks.workloads import COCO, World
from tests.support import photographs
from tests.support.projects import evaluated, reported
from tests.support.scenes import A, B, X, found, labels, random_scene, run, save, target

SHIFTED_B = [112, 100, 20, 20]  # IoU 0.25 with B


def listed(targets, predictions, **more):
    """Beside one target that is found, at the highest score."""
    sound = [400, 400, 20, 20]
    result = run([*targets, target(sound)], [*predictions, found(sound, 1.0)], declared=[1, 2], **more)
    return result.label_mistakes


def test_a_sure_prediction_on_nothing_is_an_object_that_was_not_labelled():
    got = listed([], [found(X, 0.8)]).select("mistake", "class_name", "target", *"xywh", "suspicion").rows()
    assert got == [("not_labelled", "c1", None, *X, 0.8)]


def test_a_sure_prediction_of_another_class_on_an_unfound_label_is_a_wrong_class():
    got = listed([target(A)], [found(A, 0.8, label=2)]).select("mistake", "class_name", "predicted_as", "suspicion")
    assert got.rows() == [("wrong_class", "c1", "c2", pytest.approx(1 - 0.2**3))]


def test_a_sure_prediction_beside_an_unfound_label_is_a_bad_box():
    got = listed([target(SHIFTED_B)], [found(B, 0.8)]).select("mistake", "x", "predicted_x", "suspicion")
    assert got.rows() == [("bad_box", 112, 100, pytest.approx(1 - 0.2**3))]


def test_an_unlabelled_object_inside_another_is_not_taken_for_a_mistake_of_that():
    person, helmet = [0, 0, 40, 100], [5, 0, 30, 30]
    got = listed([target(person)], [found(person), found(helmet, label=2)])
    assert got.select("mistake", "class_name").rows() == [("not_labelled", "c2")]


@pytest.mark.parametrize(
    "second",
    [
        found([11, 10, 20, 20], 0.8),
        found([12, 12, 8, 8], 0.8),
        found(A, 0.8, label=2),
        found(X, 0.3),
        found([300, 300, 0, 20]),
    ],
    ids=["duplicate", "part", "other class too", "unsure", "no area"],
)
def test_the_models_own_errors_beside_a_well_found_label_are_not_listed(second):
    assert listed([target(A)], [found(A, 0.95), second]).is_empty()


def test_a_prediction_on_an_ignore_region_is_not_listed():
    assert listed([target([290, 290, 50, 50], iscrowd=1)], [found(X)]).is_empty()


def test_scores_on_another_scale_go_by_their_rank():
    predictions = [found(X, 40), found(B, -3), found(A, 50), found([200, 0, 9, 9], -5), found([220, 0, 9, 9], -7)]
    assert run([target(A)], predictions).label_mistakes["score"].to_list() == [40, -3]


@pytest.mark.parametrize("seed", range(2))
def test_planted_mistakes_come_first_for_a_detector_that_is_only_a_little_loose(seed):
    named = pl.col("image_id").cast(pl.String), pl.col("category_id").cast(pl.String).alias("class_name")
    targets = World(COCO._replace(classes=6), 0.08, seed).targets.select(*named, *"xywh")
    rng = np.random.default_rng(seed)
    loose = [pl.col(edge) + pl.col(side) * rng.normal(0, 0.03, len(targets)) for edge, side in ("xw", "yh")]
    spoiled, planted = mistakes.spoil(targets, list("123456"), seed)
    result = detslice.evaluate(spoiled, targets.with_columns(*loose, score=rng.uniform(0.5, 1, len(targets))))
    assert mistakes.precision(result.label_mistakes, planted) >= 0.95


def test_the_table_is_the_same_in_small_pieces(monkeypatch):
    whole = detslice.evaluate(*random_scene(0)).label_mistakes
    monkeypatch.setattr("detslice.model.rows.PIECE_ROWS", 17)
    monkeypatch.setattr("detslice.explain.suspects.PREDICTIONS_AT_ONCE", 10)
    assert len(whole) > 5
    assert detslice.evaluate(*random_scene(0)).label_mistakes.equals(whole)


def test_the_frames_of_a_video_fold_into_the_surest():
    # Only every third frame has the prediction, and it drifts far from where it starts.
    frames = [{"id": frame, "video_id": "ab"[frame // 60]} for frame in range(120)]
    drifting = [found([300 + frame / 2, 300, 20, 20], 0.9 if frame == 9 else 0.8, frame) for frame in range(0, 90, 3)]
    table = run([target(A, 0)], drifting, frames, sparse_predictions=True).label_mistakes
    assert table.select("image_id", pl.col("also_in").list.len()).rows() == [("9", 19), ("60", 9)]


def test_one_object_in_more_frames_than_the_table_has_rows_leaves_room_for_the_others(monkeypatch):
    monkeypatch.setattr("detslice.explain.mistakes.MOST_ROWS", 20)
    frames = [{"id": frame, "video_id": "a"} for frame in range(500)]
    predictions = [*(found(X, 0.9, frame) for frame in range(500)), found(B, 0.8, 7)]
    table = run([target(A, 0)], predictions, frames).label_mistakes
    assert table.select("x", pl.col("also_in").list.len()).rows() == [(300, 499), (100, 0)]


def test_images_fold_only_if_they_look_alike(tmp_path):
    for image, seed in {0: 0, 1: 1, 2: 2, 3: 0, 190: 0}.items():
        photographs.picture(seed).point(lambda grey, image=image: grey + image % 4).save(tmp_path / f"{image}.png")
    images = [{"id": image, "file_name": f"{image}.png"} for image in range(200)]
    predictions = [found([50, 50, 20, 20], 0.9, image) for image in (0, 1, 2, 3, 190)]
    table = run([target(A, 0)], predictions, images, image_folder=tmp_path).label_mistakes
    assert table.select("image_id", "also_in").rows() == [("0", ["3", "190"]), ("1", []), ("2", [])]


def test_without_pixels_or_videos_only_neighbours_with_the_very_same_box_fold():
    table = run([target(A)], [found(X, 0.9, image) for image in (1, 2, 3, 7)], range(1, 9)).label_mistakes
    assert table.select("image_id", "also_in").rows() == [("1", ["2", "3"]), ("7", [])]


FIRST = [found(A, 1.0), found(B, 0.6)]
SECOND = [found(A, 1.0), found([101, 100, 20, 20], 0.7), found(X, 0.9)]


def test_a_place_that_two_runs_suspect_ranks_above_a_surer_one_that_only_one_does():
    first, second = (run([target(A)], predictions) for predictions in (FIRST, SECOND))
    assert second.label_mistakes["x"].to_list() == [300, 101]
    together = detslice.label_mistakes([first, second]).select("rank", "x", "suspicion", "runs").rows()
    assert together == [(1, 101, pytest.approx(0.65), 2), (2, 300, pytest.approx(0.45), 1)]


def test_the_command_consults_other_models_but_counts_the_same_predictions_once(tmp_path, cli):
    for day, (model, predictions) in enumerate([("a", FIRST), ("b", SECOND), ("b", SECOND)], 1):
        evaluated(tmp_path, save(tmp_path, labels([target(A)]), predictions), day, model)
    together, alone = (json.loads(cli("mistakes", "b", "--json", *more).out) for more in ([], ["--with", "none"]))
    assert [(row["x"], row["runs"]) for row in together["mistakes"]] == [(101, 2), (300, 1)]
    assert [row["x"] for row in alone["mistakes"]] == [300, 101]


def test_the_command_saves_a_picture_of_each(tmp_path, cli):
    night = evaluated(tmp_path, save(tmp_path, labels([target(A)]), SECOND))
    assert "c1: not labelled" in cli("mistakes", "--out", "pictures").out
    names = [f"{night.id}-all_objects-mistakes-{rank}-1.jpg" for rank in ("001", "002")]
    assert sorted(path.name for path in (tmp_path / "pictures").iterdir()) == names


def test_the_report_consults_the_models_earlier_nights_but_each_run_once(tmp_path):
    for day, predictions in enumerate([FIRST, FIRST, SECOND, SECOND], 1):
        night = reported(tmp_path, save(tmp_path, labels([target(A)]), predictions), day)
    assert "c1: not labelled (2 runs agree)" in night.store.report(night.id).read_text()


def test_an_export_is_ranked_as_the_command_ranks(tmp_path, cli):
    for model, predictions in (("a", FIRST), ("b", SECOND)):
        evaluated(tmp_path, save(tmp_path, labels([target(A)]), predictions), model=model)
    cli("export", "mistakes", "--evaluation", "b", "--out", "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").select("x", "runs").rows() == [(101, 2), (300, 1)]


def test_the_stored_report_consults_a_baseline_of_another_model(tmp_path):
    evaluated(tmp_path, save(tmp_path, labels([target(A)]), FIRST), model="a")
    night = reported(tmp_path, save(tmp_path, labels([target(A)]), SECOND), model="b", baseline="a")
    assert "c1: not labelled (2 runs agree)" in night.store.report(night.id).read_text()
