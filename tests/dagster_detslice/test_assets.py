"""The assets are the graph's stages, and Dagster shows one as materialized exactly when its data exists."""

import shutil
from pathlib import Path

import dagster as dg
import pytest
from PIL import Image

import detslice
from dagster_detslice.defs.assets import build_assets
from dagster_detslice.defs.keys import Naming
from dagster_detslice.execution import tags, thinning
from detslice.model.tables import TABLES
from detslice.project.night_stages import NIGHT_STAGES
from tests.support.deployment import Deployment
from tests.support.projects import assert_tables_equal_the_engines, stored, webhook
from tests.support.small_project import arrive, bad, configure, good

SPECS = {spec.key.to_user_string(): spec for assets in build_assets(Naming()) for spec in assets.specs}
PRUNED_AWAY = {"shapes", "targets", "predictions", "report", "raw_predictions", "valid_rows", "official_figures"}


def dependencies(asset):
    return {dependency.asset_key.to_user_string() for dependency in SPECS[asset].deps}


@pytest.fixture
def project(tmp_path):
    with Deployment(configure(tmp_path)) as deployment:
        yield deployment


def asked_for(project, day, predictions):
    """The partition of a night that has arrived, and of which nothing is made yet."""
    arrive(project.folder, day, predictions)
    return project.schedule().run_requests[-1].partition_key


def evaluated(project, day, predictions):
    night = asked_for(project, day, predictions)
    assert project.materialize(night).success
    return night


def test_every_table_is_an_asset_with_its_schema():
    for name, table in TABLES.items():
        assert [
            column.name for column in SPECS[name].metadata["dagster/column_schema"].columns
        ] == table.stored_schema.names()


def test_every_asset_has_a_description_a_group_and_its_stages_version():
    for name, spec in SPECS.items():
        stage = NIGHT_STAGES["verdict" if name in ("comparisons", "lost") else name]
        assert (bool(spec.description), spec.group_name, spec.code_version) == (True, stage.group, str(stage.version))


@pytest.mark.parametrize(
    ("asset", "expected"),
    [
        ("matches", {"valid_rows"}),
        ("summary", {"official_figures"}),
        ("slices", {"catalog", "matches", "attributes"}),
        ("by_class", {"catalog", "slices", "slice_ap", "comparisons", "lost"}),
        ("by_threshold", {"catalog", "slices", "comparisons", "lost"}),
        ("comparisons", {"catalog", "matches", "attributes", "slice_ap", "slices"}),
    ],
)
def test_an_asset_depends_on_the_stored_stages_that_it_reads(asset, expected):
    assert dependencies(asset) == expected


def test_after_a_whole_run_every_asset_is_materialized_and_its_data_is_there(project):
    night = asked_for(project, 1, good())
    events = project.materialize(night).get_asset_materialization_events()
    paths = {event.asset_key.to_user_string(): event.materialization.metadata["path"].path for event in events}
    assert (len(events), project.materialized(night)) == (len(SPECS), set(SPECS))
    assert [asset for asset in SPECS if not Path(paths[asset]).exists()] == []


def test_an_asset_alone_makes_what_it_lacks_and_reports_all_of_that(project):
    night = asked_for(project, 1, good())
    assert project.materialize(night, "errors").success
    before_it = {"raw_targets", "raw_predictions", "valid_rows", "catalog", "matches", "attributes"}
    assert project.materialized(night) == {"errors", *before_it}
    assert {table for table in TABLES if project.store.has(table, project.evaluation(night))} == {"errors"}
    assert project.check(night, "valid_rows", "negative_size").passed


def test_one_table_of_the_verdict_alone_reports_the_other_too(project):
    night = asked_for(project, 1, good())
    assert project.materialize(night, "lost").success
    assert {"lost", "comparisons"} <= project.materialized(night)


@pytest.mark.parametrize("copies", [1, 2])
def test_the_account_is_a_check_that_a_suspicion_fails_without_stopping_the_night(project, copies):
    check = project.check(evaluated(project, 1, good() * copies), "catalog", "accounted_for")
    assert (check.passed, check.severity) == (copies == 1, dg.AssetCheckSeverity.WARN)
    assert check.metadata["duplicate_predictions"].value == 120 * (copies - 1)


def test_pruning_removes_the_old_nights_runs_with_their_files(project, cli):
    nights = [evaluated(project, day, good(day / 10)) for day in (1, 2)]
    assert "1 run in Dagster's database" in cli("prune", "--keep", 1).out
    assert len(project.instance.get_runs()) == 2
    cli("prune", "--keep", 1, "--yes")
    (run,) = project.instance.get_runs()
    files = {path.name.split(".")[0] for path in (project.folder / "results/_dagster/history/runs").iterdir()}
    assert (run.tags["dagster/partition"], files - {"index", "", run.run_id}) == (nights[1], set())


def test_in_a_shared_database_pruning_leaves_another_projects_run_of_the_same_name(project, monkeypatch):
    night = asked_for(project, 1, good())
    ours, _ = (
        project.instance.add_run(
            dg.DagsterRun(
                "evaluation", tags={tags.PARTITION: night, tags.EVALUATION: own}, status=dg.DagsterRunStatus.SUCCESS
            )
        )
        for own in (project.evaluation(night), "street-yolo-2026-03-01-0123456789ab")
    )
    monkeypatch.setenv("DAGSTER_HOME", "theirs")
    assert thinning.runs_of(project.instance, project.store, [project.evaluation(night)]) == [ours.run_id]


def test_the_report_alone_makes_the_whole_night_and_checks_it(project):
    night = asked_for(project, 1, good())
    assert project.materialize(night, "report").success
    assert (project.materialized(night), project.check(night, "comparisons", "gates").passed) == (
        set(SPECS),
        True,
    )


def test_materializing_rebuilds_what_is_missing_but_only_from_the_same_inputs(project):
    night, root = evaluated(project, 1, good()), project.store.root
    row = stored(root, "evaluations")
    for folder in ("slices", "predictions", "_stages"):
        shutil.rmtree(root / folder)
    arrive(project.folder, 1, bad())
    failure = project.materialize(night, "slices").get_step_failure_events()[0]
    assert "has changed" in failure.step_failure_data.user_failure_data.description
    path = arrive(project.folder, 1, good())
    assert project.materialize(night, "slices", "predictions").success
    assert_tables_equal_the_engines(
        root, project.evaluation(night), detslice.evaluate(project.folder / "labels.json", path)
    )
    assert stored(root, "evaluations").equals(row)


def test_what_is_pruned_is_no_longer_shown_and_the_other_nights_keep_their_events(project, cli):
    configure(project.folder, 'baseline = "previous"')
    nights = [evaluated(project, day, good(score)) for day, score in ((1, 0.7), (2, 0.8), (3, 0.9))]
    assert cli("prune", "--keep", 1, "--yes").status == 0
    gone = [set(SPECS) - project.materialized(night) for night in nights]
    assert gone == [PRUNED_AWAY | {"matches", "attributes"}, PRUNED_AWAY, set()]  # the second is the third's baseline
    assert project.check(nights[2], "valid_rows", "negative_size").passed
    latest = project.instance.get_latest_materialization_event(dg.AssetKey("report")).asset_materialization
    assert "Weakest slices" in latest.metadata["summary"].md_str


def test_a_deleted_file_is_no_longer_shown_and_one_that_comes_back_is(project):
    night = evaluated(project, 1, good())
    path = project.store.file("errors", project.evaluation(night))
    content = path.read_bytes()
    path.unlink()
    shutil.rmtree(project.store.root / "_stages" / "matches")
    assert project.look_at_stored_assets() == "2 materializations were gone, and 0 were found."
    assert set(SPECS) - project.materialized(night) == {"errors", "matches"}
    path.write_bytes(content)
    project.look_at_stored_assets()
    assert set(SPECS) - project.materialized(night) == {"matches"}


@pytest.mark.parametrize("first_night", ["late", "healed"])
def test_a_backfill_judges_a_night_against_its_baseline_as_it_is_now(project, first_night, monkeypatch):
    if first_night == "healed":
        evaluated(project, 1, bad())
    second = evaluated(project, 2, bad())
    before = project.check(second, "comparisons", "no_regression").description
    assert before.startswith({"late": "Not compared", "healed": "No regression"}[first_night])
    first = evaluated(project, 1, good())
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        for _ in range(2):
            assert project.materialize(second).success
    after = project.check(second, "comparisons", "no_regression")
    assert (after.passed, "1 regression" in after.description) == (False, True)
    assert set(stored(project.store.root, "comparisons")["baseline_id"]) == {project.evaluation(first)}
    assert ["2026-03-02" in alert["text"] for alert in received] == [True]


@pytest.mark.parametrize("assets", [[], ["report"], ["comparisons", "report"]])
def test_a_new_floor_changes_the_check_and_the_report_when_the_night_is_materialized_again(project, assets):
    night = evaluated(project, 1, bad())
    configure(project.folder, 'gates = ["recall >= 0.75"]')
    assert project.materialize(night, *assets).success
    assert not project.check(night, "comparisons", "gates").passed
    assert "fails: it is 0.500" in project.store.report(project.evaluation(night)).read_text()


def test_a_new_image_folder_changes_the_report_when_it_is_materialized_again(project):
    night = evaluated(project, 1, bad())
    assert "No image file was found" in project.store.report(project.evaluation(night)).read_text()
    (project.folder / "photos").mkdir()
    for image in range(1, 61):
        Image.new("RGB", (200, 200)).save(project.folder / "photos" / f"{image}.png")
    configure(project.folder, dataset='image_folder = "photos"')
    assert project.materialize(night, "report").success
    assert "No image file was found" not in project.store.report(project.evaluation(night)).read_text()
