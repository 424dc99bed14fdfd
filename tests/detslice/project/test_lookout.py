"""What a tick looks at, and what it waits for."""

import json
import os
import random
import time
from pathlib import Path

import polars as pl
import pytest

from detslice.project import lookout
from detslice.project.config import Project
from detslice.project.lookout import Watch
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.submit import submit
from detslice.store import fingerprint
from detslice.store.folder import Store
from detslice.store.history import History
from tests.support import kitti
from tests.support.projects import CONFIG
from tests.support.scenes import A, found, labels, save, target

FOLDERS = CONFIG.replace("{date}.json", "{date}")


def make_old(*paths):
    for path in paths:
        for each in (*path.rglob("*"), path):
            os.utime(each, (0, time.time() - 100))


def set_up(folder, config=CONFIG):
    save(folder, labels([target(A)], [{"id": image, "file_name": f"{image}.png"} for image in range(1, 6)]), [])
    (folder / "predictions").mkdir()
    (folder / "detslice.toml").write_text(config)
    make_old(folder / "labels.json")


def tick(folder):
    project = Project.load(folder / "detslice.toml")
    watch = Watch(Store(project.results), quiet_seconds=60)
    seen = survey(project, watch.store, watch)
    watch.remember()
    return seen, watch


def ready(folder):
    """The fingerprints of the nights that a tick finds, by their day."""
    return {night.request.date.day: night.request.predictions.fingerprint for night in tick(folder)[0].pending}


def write_night(folder, day, score=0.5):
    lines = {"1": [kitti.line("c1", [0, 0, 9, 9], score=score)], **{str(image): [] for image in (2, 3, 4, 5)}}
    return kitti.write_folder(folder / "predictions" / f"2026-03-{day:02}", lines)


def rewrite_in_place(night):
    """It leaves the folder's own time as it is."""
    (night / "1.txt").write_text(kitti.line("c1", [0, 0, 8, 8], score=0.25))
    make_old(night / "1.txt")


@pytest.fixture
def stamped(monkeypatch):
    """The names of the prediction files and folders that get a close look."""
    names, real = [], lookout.stamped

    def recording(path, role, settings):
        names.extend([path.name] if role == "predictions" else [])
        return real(path, role, settings)

    monkeypatch.setattr(lookout, "stamped", recording)
    return names


@pytest.fixture
def glanced(monkeypatch):
    """The names of the folders that are listed for a glance."""
    names, real = [], lookout.listing
    monkeypatch.setattr(lookout, "listing", lambda folder: names.append(folder.name) or real(folder))
    return names


def test_no_cut_of_a_fresh_json_file_is_ready_and_the_whole_is(tmp_path):
    set_up(tmp_path)
    path, rng = tmp_path / "predictions/2026-03-01.json", random.Random(0)
    whole = json.dumps([found(A, 0.5) | {"labels": [{"a": [1]}] * rng.randrange(3)} for _ in range(3)])
    ends_of_brackets = [end for end in range(len(whole)) if whole[:end].endswith(("]", "}"))]
    for end in (0, 7, *ends_of_brackets):
        path.write_text(whole[:end])
        assert ready(tmp_path) == {}
    path.write_text(whole + "\n")
    assert list(ready(tmp_path)) == [1]


def test_a_fresh_parquet_file_is_ready_once_it_has_its_footer(tmp_path):
    set_up(tmp_path, CONFIG.replace("{date}.json", "{date}.parquet"))
    pl.DataFrame([found(A, 0.5)]).write_parquet(path := tmp_path / "predictions/2026-03-01.parquet")
    assert list(ready(tmp_path)) == [1]
    os.truncate(path, path.stat().st_size - 1)
    assert ready(tmp_path) == {}


def test_a_file_that_is_being_written_is_not_fingerprinted(tmp_path, monkeypatch):
    set_up(tmp_path)
    tick(tmp_path)
    (tmp_path / "predictions/2026-03-01.json").write_text('[{"bbox": [1, 2')
    monkeypatch.delattr(fingerprint, "_digest")
    assert list(map(str, tick(tmp_path)[0].waiting)) == ["yolo on street, 2026-03-01: an input is still being written."]


def test_a_folder_is_ready_once_it_and_its_files_have_fallen_quiet(tmp_path):
    set_up(tmp_path, FOLDERS)
    night = write_night(tmp_path, 1)
    make_old(*night.iterdir())
    assert ready(tmp_path) == {}
    make_old(night)
    assert list(ready(tmp_path)) == [1]


def test_labels_that_are_being_copied_hold_every_night_back(tmp_path):
    set_up(tmp_path, CONFIG.replace("labels.json", "labels"))
    kitti.write_folder(tmp_path / "labels", {"1": [kitti.line("c1", [0, 0, 9, 9])]})
    (tmp_path / "predictions/2026-03-01.json").write_text("[]")
    assert ready(tmp_path) == {}
    make_old(tmp_path / "labels")
    assert list(ready(tmp_path)) == [1]


def test_a_tick_lists_only_the_latest_night_and_one_other_in_turn(tmp_path, stamped, glanced):
    set_up(tmp_path, FOLDERS)
    make_old(*(write_night(tmp_path, day) for day in (1, 2, 3, 4)))
    first = ready(tmp_path)
    for day in (1, 2, 3, 1):
        stamped.clear(), glanced.clear()
        assert (ready(tmp_path), stamped, glanced) == (first, [], [f"2026-03-0{day}", "2026-03-04"])


def test_names_that_appear_beside_a_folder_are_found_within_the_hour(tmp_path, monkeypatch):
    set_up(tmp_path, FOLDERS)
    (night := tmp_path / "predictions/2026-03-01").mkdir()
    (night / "1.txt").write_text("0 0.5 0.5 0.1 0.1 0.9")
    make_old(night)
    first = ready(tmp_path)
    (tmp_path / "predictions/classes.txt").write_text("c1")
    make_old(tmp_path / "predictions/classes.txt")
    monkeypatch.setattr(lookout, "CLOSE_LOOK_SECONDS", 0)
    assert ready(tmp_path)[1] != first[1]


def test_an_old_folder_that_is_rewritten_in_place_is_found_when_its_turn_comes(tmp_path):
    set_up(tmp_path, FOLDERS)
    nights = [write_night(tmp_path, day) for day in (1, 2, 3)]
    make_old(*nights)
    first = ready(tmp_path)
    rewrite_in_place(nights[1])
    assert [ready(tmp_path)[2] == first[2] for _ in range(3)] == [True, False, False]


def test_an_old_file_that_is_replaced_is_found_at_once(tmp_path):
    set_up(tmp_path)
    paths = [tmp_path / f"predictions/2026-03-0{day}.json" for day in (1, 2, 3)]
    for path in paths:
        path.write_text("[]")
    make_old(*paths)
    first = ready(tmp_path)
    paths[1].write_text("[ ]")
    assert [day for day, digest in ready(tmp_path).items() if digest != first[day]] == [2]


def test_a_night_is_not_confirmed_on_a_remembered_folder_that_has_changed(tmp_path):
    set_up(tmp_path, FOLDERS)
    nights = [write_night(tmp_path, day) for day in (1, 2, 3)]
    make_old(*nights)
    tick(tmp_path)
    rewrite_in_place(nights[1])
    seen, watch = tick(tmp_path)
    assert [watch.confirms(night.request) for night in seen.pending] == [True, False, True]


def test_what_is_only_remembered_does_not_bring_a_superseded_evaluation_back(tmp_path):
    set_up(tmp_path, FOLDERS)
    nights = [write_night(tmp_path, day) for day in (1, 2, 3)]
    make_old(*nights)
    store = Store(tmp_path / "results")
    Night(submit(store, tick(tmp_path)[0].pending[1].request)).make("evaluations")
    rewrite_in_place(nights[1])
    newer = submit(store, survey(Project.load(tmp_path / "detslice.toml"), store).pending[1].request)
    tick(tmp_path)
    assert History(store).newest[newer.request.night] == newer.id


def test_a_night_is_confirmed_although_its_labels_use_up_the_tick(tmp_path, monkeypatch):
    set_up(tmp_path, FOLDERS)
    make_old(write_night(tmp_path, 1))
    tick(tmp_path)
    seen, watch = tick(tmp_path)
    monkeypatch.setattr(lookout, "TICK_SECONDS", 0)
    assert watch.confirms(seen.pending[0].request)


def test_a_folder_of_many_files_is_not_listed_again_at_every_tick(tmp_path, glanced, monkeypatch):
    set_up(tmp_path, FOLDERS)
    make_old(write_night(tmp_path, 1))
    monkeypatch.setattr(lookout, "MANY_FILES", 5)
    monkeypatch.setattr(lookout, "FILES_PER_SECOND", 0.01)
    assert (ready(tmp_path) == ready(tmp_path), glanced) == (True, ["2026-03-01"])


def test_a_tick_that_runs_out_of_time_leaves_the_rest_to_the_next(tmp_path, stamped, monkeypatch):
    set_up(tmp_path, FOLDERS)
    make_old(*(write_night(tmp_path, day) for day in (1, 2, 3)))
    with monkeypatch.context() as patch:
        patch.setattr(Watch, "has_time", property(lambda _: len(stamped) < 2))
        seen, watch = tick(tmp_path)
    assert (len(seen.pending), watch.has_left_some) == (2, True)
    assert list(ready(tmp_path)) == [1, 2, 3]


def test_a_damaged_memory_is_done_without(tmp_path):
    set_up(tmp_path, FOLDERS)
    make_old(write_night(tmp_path, 1))
    first = ready(tmp_path)
    os.truncate(Path(tmp_path, "results/_cache/seen.json"), 20)
    assert ready(tmp_path) == first
