"""A night on a results folder, without Dagster."""

import errno
import json
import os
import pathlib

import polars as pl
import pytest

import detslice
from detslice import stages
from detslice.match import shard
from detslice.model import rows
from detslice.model.tables import TABLES
from detslice.ops import blocks
from detslice.project.night import Night
from detslice.project.prune import prunable, remove
from detslice.project.state import NightState
from detslice.read import arrow_files
from detslice.store.folder import Store
from tests.support import kitti
from tests.support.projects import assert_tables_equal_the_engines, evaluated, reported, request_for, stored
from tests.support.scenes import A, B, found, labels, random_scene, save, target


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 2), (2, 3), (3, 50)])
def test_shards_change_nothing(tmp_path, seed, count):
    paths = save(tmp_path, *random_scene(seed))
    night = reported(tmp_path, paths, shards=count)
    assert_tables_equal_the_engines(night.store.root, night.id, detslice.evaluate(*paths))
    assert night.id == request_for(tmp_path, paths, shards=7).id
    assert not night.store.work(night.id).exists()


def test_streaming_in_tiny_pieces_changes_nothing(tmp_path, monkeypatch):
    for module, name in (
        (arrow_files, "BATCH_ROWS"),
        (rows, "PIECE_ROWS"),
        (shard, "SHARD_BOXES"),
        (blocks, "BLOCK_ROWS"),
    ):
        monkeypatch.setattr(module, name, 60)
    document, predictions = random_scene(4)
    paths = save(tmp_path, document, [])[0], tmp_path / "p.parquet"
    pl.DataFrame([{**entry, "bbox": [float(v) for v in entry["bbox"]]} for entry in predictions]).write_parquet(
        paths[1]
    )
    night = evaluated(tmp_path, paths)
    assert_tables_equal_the_engines(night.store.root, night.id, detslice.evaluate(document, predictions))


def test_unlike_datasets_scan_together(tmp_path):
    lines = [
        kitti.line("Car", [0, 0, 50, 50]),
        kitti.line("Van", [60, 0, 99, 50]),
        kitti.line("DontCare", [0, 60, 9, 99]),
    ]
    folders = (
        kitti.write_folder(tmp_path / "l", {"007": lines}),
        kitti.write_folder(tmp_path / "p", {"007": [f"{lines[0]} 9"]}),
    )
    night = evaluated(tmp_path, folders, model="007")
    assert_tables_equal_the_engines(night.store.root, night.id, detslice.evaluate(*folders))
    for day, scene in enumerate([random_scene(0), (labels([]), []), (labels([target(A, pose="x")]), [found(A)])], 1):
        evaluated(tmp_path, save(tmp_path, *scene), day, model="../a b/*")
    for name, table in TABLES.items():
        assert stored(tmp_path / "results", name).schema == table.stored_schema
    assert set(stored(tmp_path / "results", "evaluations")["model"]) == {"007", "../a b/*"}


def test_changed_inputs_make_a_new_evaluation_and_scan_gives_the_newest(tmp_path):
    first = evaluated(tmp_path, save(tmp_path, labels([target(A)]), [found(B)]))
    second = evaluated(tmp_path, save(tmp_path, labels([target(A)]), [found(A)]))
    unfinished = request_for(tmp_path, save(tmp_path, labels([target(A)]), []))
    unfinished.make("summary")
    root = first.store.root
    assert set(stored(root, "summary")["evaluation"]) == {first.id, second.id, unfinished.id}
    assert set(detslice.scan(root, "summary").collect()["evaluation"]) == {second.id}
    assert detslice.load(root, "m").id == detslice.load(root, "m@2026-01-01").id == second.id


@pytest.mark.parametrize("when", ["before", "during"])
def test_an_input_that_changes_mid_run_is_never_scored(tmp_path, monkeypatch, when):
    paths = save(tmp_path, labels([target(A)]), [found(A)])
    night, read = request_for(tmp_path, paths), stages.read

    def changing(path, options):
        if options.side == "predictions":
            paths[1].write_text(json.dumps([found(B)]))
        return read(path, options)

    if when == "before":
        paths[1].write_text(json.dumps([found(B)]))
    monkeypatch.setattr(stages, "read", changing)
    with pytest.raises(detslice.InputError, match="has changed"):
        night.make("evaluations")
    assert not night.state.has("summary")
    monkeypatch.undo()
    paths[1].write_text(json.dumps([found(A)]))
    night.make("evaluations")
    assert_tables_equal_the_engines(night.store.root, night.id, detslice.evaluate(*paths))


def test_a_disk_that_fills_at_every_write_in_turn(tmp_path, monkeypatch):
    earlier = evaluated(tmp_path, save(tmp_path, *random_scene(1, packed=False)))
    before = {path: path.read_bytes() for path in earlier.store.root.glob("[a-z]*/*")}
    paths = save(tmp_path, random_scene(1, packed=False)[0], random_scene(2, packed=False)[1])
    night = request_for(tmp_path, paths, 2, shards=2, baseline="previous")
    replace, failed = pathlib.Path.replace, set()

    def fill(self, destination):
        if destination not in failed and "_cache" not in destination.parts:
            failed.add(destination)
            os.truncate(self, self.stat().st_size // 2)
            raise OSError(errno.ENOSPC, "No night left on device")
        return replace(self, destination)

    monkeypatch.setattr(pathlib.Path, "replace", fill)
    while not night.state.has("evaluations"):
        assert detslice.scan(night.store.root, "slices").collect()["evaluation"].unique().to_list() == [earlier.id]
        try:
            Night.open(night.store, night.id).make("evaluations")
        except OSError:
            assert all(pl.read_parquet(path).width for path in night.store.root.glob(f"*/{night.id}.parquet"))
    assert len(failed) > 25
    assert all(path.read_bytes() == content for path, content in before.items())
    assert_tables_equal_the_engines(night.store.root, night.id, detslice.evaluate(*paths))


def test_finished_shards_are_reused_and_missing_ones_are_made_up(tmp_path, monkeypatch):
    night = request_for(tmp_path, save(tmp_path, *random_scene(0, packed=False)), shards=3)
    plan = night.plan("matches")
    assert [image for images in plan for image in images] == list(range(8))
    assert [night.make_part("matches", plan[0]) for _ in range(2)] == [True, False]
    matched, match = [], shard.Shard.__init__
    monkeypatch.setattr(shard.Shard, "__init__", lambda *given: matched.append(given[2]) or match(*given))
    night.make("matches")
    assert matched == plan[1:]


def test_matching_refuses_input_that_did_not_pass_validation(tmp_path):
    night = request_for(tmp_path, save(tmp_path, labels([target(A)]), [found([0, 0, -1, 1])]))
    for step in (night.plan, night.make, lambda name: night.make_part(name, range(1))):
        with pytest.raises(detslice.InputError, match="negative_size"):
            step("matches")


def test_unchanged_labels_are_parsed_once(tmp_path, monkeypatch):
    sides, read = [], stages.read
    monkeypatch.setattr(stages, "read", lambda path, options: sides.append(options.side) or read(path, options))
    for day, box in enumerate((A, B), 1):
        request_for(tmp_path, save(tmp_path, labels([target(A)]), [found(box)]), day).make("valid_rows")
    assert sides == ["targets", "predictions", "predictions"]


def test_pruning_keeps_the_history_and_what_it_removes_can_be_rebuilt(tmp_path):
    paths = save(tmp_path, *random_scene(0, packed=False))
    nights = [evaluated(tmp_path, paths, day) for day in (1, 2, 3)]
    results, history = nights[0].store, stored(tmp_path / "results", "slices")
    remove(prunable(results, 1, ["m@2026-01-02"]).paths)
    assert [night.state.has("predictions") for night in nights] == [False, True, True]
    assert stored(results.root, "slices").equals(history)
    with pytest.raises(detslice.InputError, match="was pruned"):
        detslice.load(results.root, nights[0].id).table("targets")
    rebuilt = Night.open(results, nights[0].id)
    for table in ("targets", "predictions", "shapes"):
        rebuilt.make(table)
    assert_tables_equal_the_engines(results.root, nights[0].id, detslice.evaluate(*paths))


def test_a_partition_key_cannot_leave_the_results_folder(tmp_path):
    with pytest.raises(detslice.InputError, match="not an evaluation id"):
        NightState.open(Store(tmp_path), "../../x-0123456789ab")


@pytest.mark.parametrize("path", ["s3://key:s3c/r3t@bucket/x", "s3://s3c@bucket/x", "https://host/x?token=s3c"])
def test_a_path_that_could_hold_a_secret_is_refused_without_showing_it(path):
    with pytest.raises(detslice.InputError, match=r"^A path is local") as refusal:
        Store(path)
    assert "s3c" not in str(refusal.value)
