"""A folder that release 0.1.0 wrote. tests/fixtures/write_format_1.py says what it holds."""

import contextlib
import itertools
import json
import pathlib
import tarfile

import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.model.slice_keys import SLICE_KEY
from detslice.model.tables import FORMAT_VERSION, KEYS, TABLES
from detslice.project.config import Project
from detslice.project.pending import survey
from detslice.query.evaluation import OWN_TABLES
from detslice.store import damage
from detslice.store.folder import Store
from detslice.store.migration import migrate
from tests.support import schemas
from tests.support.projects import stored, webhook
from tests.support.small_project import arrive, bad, configure, good

FIXTURE = pathlib.Path(__file__).parents[2] / "fixtures" / "format-1.tar.xz"
RELEASED_TABLES = [name for name, table in TABLES.items() if table.since == 1]
LATER_TABLES = ["pixels", "false_pockets", "label_mistakes", "shapes", "joint_errors"]
PRUNED = "yolo@2026-03-01"
WHOLE = ["yolo@2026-03-02", "yolo@2026-03-03", "yolo@2026-03-04", "raw@2026-02-01", "raw@2026-02-02", "invalid"]


def unpack(folder):
    with tarfile.open(FIXTURE) as archive:
        archive.extractall(folder, filter="data")
    return folder / "results"


@pytest.fixture
def results(tmp_path):
    return unpack(tmp_path)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A copy that nothing writes to. Read with plain polars, it gives the expected values."""
    return unpack(tmp_path_factory.mktemp("released"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_released(released, table, evaluation):
    return pl.read_parquet(released / table / f"{evaluation}.parquet").drop(*KEYS)


def assert_opens_whole(results, released, names=WHOLE):
    for name in names:
        result = detslice.load(results, name)
        for table in set(OWN_TABLES) - set(LATER_TABLES):
            assert_frame_equal(result.table(table), as_released(released, table, result.id), check_exact=True)
        assert result.notes == as_released(released, "evaluations", result.id)["notes"].item().to_list()


def test_the_fixture_is_of_version_1_and_names_no_real_folder(released):
    evaluations = stored(released, "evaluations")
    assert set(evaluations["format_version"]) == {1}
    assert evaluations["targets_path"].str.starts_with("/example/").all()


def test_it_opens_whole_without_a_single_write(results, released, cli):
    assert_opens_whole(results, released)
    for table in RELEASED_TABLES:
        assert_frame_equal(detslice.scan(results, table).collect(), stored(released, table), check_row_order=False)
    assert cli("report", "yolo", "--out", "r.html").status == 0
    assert cli("show", "heavy occlusion", "--evaluation", "yolo").status == 0
    assert cli("compare", "previous", "yolo").status == cli("compare", "yolo@2026-03-02", "yolo").status == 3
    assert contents(results) == contents(released)


@pytest.mark.parametrize("table", ["shapes", "joint_errors"])
def test_its_nights_have_no_other_shapes_than_boxes(results, table):
    assert detslice.load(results, WHOLE[0]).table(table).equals(TABLES[table].schema.to_frame())


def test_none_of_its_files_is_taken_for_damaged(results):
    assert damage.set_aside(Store(results), thorough=True) == []


def test_a_pruned_night_keeps_its_history_and_its_notes(results, released):
    night = detslice.load(results, PRUNED)
    assert_frame_equal(night.slices, as_released(released, "slices", night.id))
    assert night.notes == as_released(released, "evaluations", night.id)["notes"].item().to_list()


def test_a_read_only_folder_can_still_compare_a_new_pair(results, released, cli, monkeypatch):
    monkeypatch.setattr(Store, "is_writable", lambda self: False)  # file modes would not stop root
    status, out, _ = cli("compare", "yolo@2026-03-04", "yolo@2026-03-03")
    assert (status, "Better: " in out) == (0, True)
    assert contents(results) == contents(released)


def test_comparing_its_nights_again_gives_the_released_figures_and_lost_targets(results, released):
    baseline, candidate = (detslice.load(results, name) for name in WHOLE[1:3])
    now, then = detslice.compare(baseline, candidate), as_released(released, "comparisons", candidate.id)
    figures = [*SLICE_KEY, "metric", "targets", "baseline", "candidate", "statistic", "verdict"]
    still_listed = then.join(now, on=[*SLICE_KEY, "metric"], how="semi")  # without the rows that repeat others
    assert_frame_equal(now.select(figures), still_listed.select(figures), check_row_order=False)
    assert_frame_equal(detslice.lost(baseline, candidate), as_released(released, "lost", candidate.id))


@pytest.mark.parametrize("name", ["yolo@2026-03-04", "raw@2026-02-02"])
def test_its_tables_can_be_counted_again_from_its_objects(results, released, name):
    evaluation = detslice.load(results, name).id
    for table in ("slices", "slice_ap", "by_class", "errors", "confusions", "thresholds", "calibration"):
        (results / table / f"{evaluation}.parquet").unlink()
    assert_opens_whole(results, released, [name])


def test_migrating_changes_no_file_and_leaves_nothing_pending(results, released, tmp_path):
    assert survey(Project.load(tmp_path / "detslice.toml"), Store(results)).pending == []
    assert contents(released).items() <= contents(results).items()
    assert (results / "_format").read_text() == f"{FORMAT_VERSION}\n"
    assert_opens_whole(results, released)


def test_after_the_first_new_night_plain_polars_reads_every_night(results, released, tmp_path, cli):
    arrive(tmp_path, 5, good())
    assert cli("run", "--gate").status == 0
    new = detslice.load(results, "yolo").id
    for table in RELEASED_TABLES:
        rows = stored(results, table)
        assert_frame_equal(rows.filter(pl.col("evaluation") != new), stored(released, table), check_exact=True)
        assert rows.filter(evaluation=new).height == pl.read_parquet(results / table / f"{new}.parquet").height


def test_a_new_night_is_held_against_the_old_nights_that_did_not_regress(results, tmp_path, cli):
    arrive(tmp_path, 5, bad())
    status, out, _ = cli("run", "--gate")
    assert (status, f"2 runs, up to {detslice.load(results, 'yolo@2026-03-03').id}" in out) == (3, True)


def test_evaluating_an_old_nights_files_again_gives_todays_findings_and_keeps_the_old_ones(results, released, cli):
    old = detslice.load(results, "yolo@2026-03-04").id
    cli(
        "evaluate",
        "labels.json",
        "predictions/2026-03-04.json",
        "--dataset",
        "street",
        "--model",
        "yolo",
        "--date",
        "2026-03-04",
    )
    # It finds every clear target and no hidden one. The old figure was the recall of both together.
    assert detslice.load(results, "yolo@2026-03-04").weak_slices["enclosing_recall"].to_list() == [1]
    assert_opens_whole(results, released, [old])


def test_rescoring_brings_old_nights_under_todays_rules(results, cli):
    cli("run", "--rescore")
    assert detslice.load(results, "yolo@2026-03-04").weak_slices["enclosing_recall"].to_list() == [1]


def test_an_old_nights_label_mistakes_are_those_of_its_files_today(results, tmp_path):
    today = detslice.evaluate(tmp_path / "labels.json", tmp_path / "predictions" / "2026-03-04.json")
    assert_frame_equal(detslice.load(results, "yolo@2026-03-04").label_mistakes, today.label_mistakes)


@pytest.mark.parametrize("table", LATER_TABLES)
def test_an_old_night_has_the_later_tables_without_storing_them(results, released, table):
    assert detslice.load(results, "yolo").table(table).schema == TABLES[table].schema
    assert detslice.scan(results, table).collect().is_empty()
    assert contents(results) == contents(released)


def test_pruning_keeps_an_old_baseline_whole_since_it_has_no_other_matches(results, released, tmp_path, cli):
    cli("prune", "--keep", 1, "--yes")
    configure(tmp_path, "min_drop = 0.02")
    assert cli("run", "--gate").status == 3


def test_an_upgrade_sends_no_alert_for_old_nights_even_where_they_are_judged_again(results, tmp_path, cli, monkeypatch):
    # The fixture's files grow older every day, and would soon be overdue.
    configure(tmp_path, 'gates = ["recall >= 0.95"]\nmin_drop = 0.02\noverdue_hours = 0')
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        assert cli("run", "--gate").status == 3
        assert "recall &gt;= 0.95" in (results / "_reports" / f"{detslice.load(results, 'yolo').id}.html").read_text()
        assert received == []
        arrive(tmp_path, 5, bad())
        cli("run")
    assert ["2026-03-05" in alert["text"] for alert in received] == [True]


def test_a_migration_that_is_killed_at_any_write_loses_nothing(results, released, tmp_path, monkeypatch):
    undisturbed = unpack(tmp_path / "undisturbed")
    migrate(Store(undisturbed))
    replace, written = pathlib.Path.replace, set()

    def dying(self, destination):
        if destination not in written:
            written.add(destination)
            raise KeyboardInterrupt
        return replace(self, destination)

    monkeypatch.setattr(pathlib.Path, "replace", dying)
    for name in itertools.cycle(WHOLE):
        with contextlib.suppress(KeyboardInterrupt):
            migrate(Store(results))
            break
        assert_opens_whole(results, released, [name])
    assert len(written) > 25
    assert contents(results) == contents(undisturbed)


def test_a_night_that_the_old_release_left_unfinished_is_finished(results, released, cli):
    night = detslice.load(results, "yolo").id
    for path in (results / "evaluations" / f"{night}.parquet", results / "errors" / f"{night}.parquet"):
        path.unlink()
    assert cli("run").status == 0
    for table in set(OWN_TABLES) - {*LATER_TABLES, "weak_slices"}:  # which is searched again, by today's rules
        assert_frame_equal(detslice.load(results, "yolo").table(table), as_released(released, table, night))


def mark_folder(results):
    (results / "_format").write_text("3\n")


def mark_a_row(results):
    path = next((results / "evaluations").iterdir())
    pl.read_parquet(path).with_columns(format_version=pl.lit(3, pl.Int64)).write_parquet(path)


def mark_a_file_with_other_columns(results):
    path = sorted((results / "evaluations").iterdir())[-1]
    table = pq.read_table(path).drop_columns("format_version")
    pq.write_table(table.replace_schema_metadata({"detslice.format_version": "3"}), path)


@pytest.mark.parametrize("from_the_future", [mark_folder, mark_a_row, mark_a_file_with_other_columns])
def test_a_folder_from_a_newer_release_is_refused_by_name_and_left_alone(results, cli, from_the_future):
    from_the_future(results)
    before, refusal = contents(results), f"{results} holds results of a newer release: format version 3"
    for read in (lambda: detslice.load(results), lambda: detslice.scan(results, "slices")):
        with pytest.raises(detslice.InputError, match=refusal):
            read()
    for command in (["run"], ["evaluate", "labels.json", "invalid.json"], ["report"], ["prune", "--yes"]):
        status, _, err = cli(*command)
        assert (status, refusal in err) == (2, True)
    assert contents(results) == before


def test_the_schemas_are_those_on_record_for_this_format_version():
    """If this fails: a released version needs a new FORMAT_VERSION and a migration. Then write the record."""
    assert schemas.declared() == json.loads(schemas.RECORD.read_text())


def test_the_tables_have_the_schemas_of_version_1_so_that_one_scan_reads_both(released):
    assert sorted(path.name for path in released.glob("[!_.]*")) == sorted(RELEASED_TABLES)
    for name in RELEASED_TABLES:
        assert stored(released, name).schema == TABLES[name].stored_schema
