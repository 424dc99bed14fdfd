"""A damaged file in the results is named and rebuilt."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.store import damage
from detslice.store.folder import Store
from tests.support.scenes import file
from tests.support.small_project import arrive, bad, configure, good

# Of the first night, which is the second's baseline.
FILES = [
    *(f"{table}/*03-01*" for table in ("evaluations", "targets", "slice_ap", "comparisons", "_reports")),
    *("_requests/*03-01*", "_receipts/*03-01*.verdict.json", "_catalogs/*03-01*.json", "_catalogs/*03-01*/*"),
]


@pytest.fixture(scope="module")
def whole(tmp_path_factory, cli_in):
    folder = tmp_path_factory.mktemp("whole")
    configure(folder)
    arrive(folder, 1, good())
    arrive(folder, 2, bad())
    assert cli_in(folder, "run", "--gate").status == 3
    return folder


@pytest.fixture
def damaged(whole, tmp_path):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("_dagster"))

    def cut_short(pattern):
        path = min((tmp_path / "results").glob(pattern))
        os.truncate(path, path.stat().st_size // 2)
        return path

    return cut_short


def assert_mended(folder, whole):
    for table in ("targets", "slice_ap", "comparisons", "by_size"):
        assert_frame_equal(*(pl.read_parquet(place / "results" / table) for place in (folder, whole)))


@pytest.mark.parametrize("pattern", FILES)
def test_run_names_a_file_that_is_cut_short_and_rebuilds_it(cli, tmp_path, whole, damaged, pattern):
    path = damaged(pattern)
    status, _, err = cli("run", "--gate")
    assert (status, f"{path} was damaged" in err, path.exists()) == (3, True, True), err
    assert_mended(tmp_path, whole)


@pytest.mark.parametrize("command", [["compare", "previous", "yolo"], ["prune", "--keep", "1"], ["list"], ["report"]])
def test_other_commands_name_the_file_that_they_stumble_on(cli, tmp_path, whole, damaged, command):
    path = damaged("evaluations/*03-01*")
    status, _, err = cli(*command)
    assert (status, f"{path} was damaged" in err, "`detslice run`" in err) == (1, True, True)
    assert cli("run").status == 0
    assert_mended(tmp_path, whole)


def test_a_file_that_is_garbled_in_the_middle_is_found_by_the_step_that_reads_it(cli, tmp_path, damaged):
    path = min((tmp_path / "results").glob("slice_ap/*03-01*"))
    content = path.read_bytes()
    footer = int.from_bytes(content[-8:-4], "little") + 8
    path.write_bytes(content[:4] + bytes(len(content) - footer - 4) + content[-footer:])
    arrive(tmp_path, 3, good(0.8))
    assert f"{path} was damaged" in cli("run").err
    assert cli("run").status == 0
    assert detslice.scan(tmp_path / "results", "slice_ap").collect()["date"].n_unique() == 3


def test_a_night_that_cannot_be_rebuilt_does_not_hold_up_the_next(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, good())
    cli("run")
    os.truncate(min((tmp_path / "results").glob("summary/*")), 9)
    shutil.rmtree(tmp_path / "results" / "_stages")
    (tmp_path / "predictions" / "2026-03-01.json").unlink()
    arrive(tmp_path, 3, good(0.8))
    status, out, err = cli("run")
    assert (status, "To give it up" in err, "2026-03-03  AP 1.000" in out) == (2, True, True)


def test_a_night_that_has_lost_its_request_and_its_predictions_says_so(cli, tmp_path, damaged):
    damaged("_requests/*03-01*")
    (tmp_path / "predictions" / "2026-03-01.json").unlink()
    assert "cannot be rebuilt or judged again" in cli("run").out


def test_peoples_own_files_among_the_results_are_never_moved(tmp_path):
    for name in (
        "predictions/2026-03-01.json",
        "summary/mine.parquet",
        "_stages/matches/notes.json",
        "_reports/a.html",
    ):
        file(tmp_path / name, "[]")
    assert damage.set_aside(Store(tmp_path), thorough=True) == []


def test_whole_results_have_no_damage(whole):
    assert damage.set_aside(Store(whole / "results"), thorough=True) == []


def test_processes_that_find_a_file_together_move_it_once(tmp_path, damaged):
    damaged("_stages/raw_targets/*/*.arrows")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(len, pool.map(damage.set_aside, [Store(tmp_path / "results")] * 4))) == [0, 0, 0, 1]
