import os
import shutil

import dagster as dg
import pytest

import detslice
from dagster_detslice.build import build_definitions
from dagster_detslice.defs.assets import build_assets
from dagster_detslice.defs.keys import Naming
from dagster_detslice.execution import guard, runs
from dagster_detslice.execution.instance import open_instance
from detslice.model.tables import TABLES
from detslice.store.folder import Store
from tests.support.projects import NIGHTS, assert_tables_equal_the_engines, land, make_project, stored


class Project:
    def __init__(self, folder, sample):
        self.folder, self.results = folder, Store(folder / "results")
        self.defs = build_definitions(make_project(folder, sample), standalone=True)
        self.instance = open_instance(self.results)
        self.cursor = None

    def schedule(self):
        context = dg.build_schedule_context(self.instance, repository_def=self.defs.get_repository_def())
        return self.defs.resolve_schedule_def("nightly").evaluate_tick(context)

    def sensor(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.defs)
        tick = self.defs.resolve_sensor_def("new_predictions").evaluate_tick(context)
        self.cursor = tick.cursor
        return tick

    def materialize(self, evaluation, *assets):
        selection = [dg.AssetKey(name) for name in assets] or None
        job = self.defs.resolve_job_def("evaluation")
        return job.execute_in_process(
            instance=self.instance, partition_key=evaluation, asset_selection=selection, raise_on_error=False
        )


@pytest.fixture
def project(tmp_path, sample):
    made = Project(tmp_path, sample)
    yield made
    made.instance.dispose()


def dates(tick):
    return [request.tags["detslice/date"] for request in tick.run_requests]


def test_every_table_is_an_asset_with_a_description_and_a_schema():
    specs = {spec.key.to_user_string(): spec for assets in build_assets(Naming()) for spec in assets.specs}
    for name, table in TABLES.items():
        assert [
            column.name for column in specs[name].metadata["dagster/column_schema"].columns
        ] == table.stored_schema.names()
    assert all(spec.description and spec.group_name != "default" for spec in specs.values())


def test_the_definitions_merge_into_a_teams_own(tmp_path, sample):
    theirs = dg.Definitions(assets=[dg.asset(lambda: 1, name="training")], executor=dg.multiprocess_executor)
    merged = dg.Definitions.merge(theirs, build_definitions(make_project(tmp_path, sample)))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_schedule_def("nightly").default_status == dg.DefaultScheduleStatus.RUNNING


def test_the_schedule_asks_for_missed_nights_in_order_and_says_when_there_are_none(project, sample):
    assert "No new predictions from yolo on street (last night evaluated: none)" in project.schedule().skip_message
    for night in NIGHTS[1::-1]:
        land(project.folder, sample, night)
    tick = project.schedule()
    assert dates(tick) == NIGHTS[:2]
    assert project.materialize(tick.run_requests[0].partition_key).success
    assert dates(project.schedule()) == dates(project.sensor()) == NIGHTS[1:2]


def test_the_sensor_waits_for_the_end_of_a_file_and_asks_once(project, sample):
    path = land(project.folder, sample, NIGHTS[0])
    os.truncate(path, 5000)
    assert "not written to the end" in project.sensor().skip_message
    assert "still being written" in project.schedule().skip_message
    os.utime(path, (0, 0))
    assert (dates(project.sensor()), dates(project.schedule())) == ([], NIGHTS[:1])
    land(project.folder, sample, NIGHTS[0])
    assert [dates(project.sensor()) for _ in range(2)] == [NIGHTS[:1], []]


def test_a_running_evaluation_is_not_asked_for_again_but_a_killed_one_is(project, sample):
    land(project.folder, sample, NIGHTS[0])
    evaluation = project.schedule().run_requests[0].partition_key
    tags = {runs.PARTITION_TAG: evaluation}
    run = project.instance.add_run(dg.DagsterRun("evaluation", tags=tags, status=dg.DagsterRunStatus.STARTED))
    project.instance.add_run_tags(run.run_id, {guard.RUN_LOCK_TAG: guard.run_lock_mark(project.results, run.run_id)})
    with guard.lock(project.results, evaluation):
        assert dates(project.schedule()) == []
    assert dates(project.schedule()) == NIGHTS[:1]
    assert project.instance.get_run_by_id(run.run_id).is_failure


def test_a_run_killed_before_it_took_its_lock_gives_up_its_place_too(project, sample, monkeypatch):
    land(project.folder, sample, NIGHTS[0])
    tags = {runs.PARTITION_TAG: project.schedule().run_requests[0].partition_key}
    project.instance.add_run(dg.DagsterRun("evaluation", tags=tags, status=dg.DagsterRunStatus.STARTING))
    assert dates(project.schedule()) == []
    monkeypatch.setattr(runs, "START_SECONDS", -1)
    assert dates(project.schedule()) == NIGHTS[:1]


def test_a_mistake_made_in_the_project_file_later_shows_in_the_tick(project):
    (project.folder / "detslice.toml").write_text("reslts = 'x'")
    assert "did you mean 'results'" in project.schedule().skip_message


def test_materialize_rebuilds_what_is_missing_but_only_from_the_same_inputs(project, sample):
    path = land(project.folder, sample, NIGHTS[0])
    evaluation, expected = (
        project.schedule().run_requests[0].partition_key,
        detslice.evaluate(sample / "labels.json", path),
    )
    result = project.materialize(evaluation, "by_occlusion")  # alone, with nothing before it
    shown = result.asset_materializations_for_node("views")[-1].metadata
    assert [record.data["recall"] for record in shown["table"].records] == expected.by_occlusion["recall"].round(
        3
    ).to_list()
    assert all("data:image/svg+xml" in shown[name].md_str for name in ("chart", "trend"))

    assert project.materialize(evaluation).success
    row = stored(project.results.root, "evaluations")
    for folder in ("slices", "predictions", "_stages"):
        shutil.rmtree(project.results.root / folder)
    shutil.copy(sample / "predictions" / f"{NIGHTS[1]}.json", path)
    failure = project.materialize(evaluation, "slices").get_step_failure_events()[0]
    assert "has changed" in failure.step_failure_data.user_failure_data.description
    land(project.folder, sample, NIGHTS[0])
    assert project.materialize(evaluation, "slices", "predictions").success
    assert_tables_equal_the_engines(project.results.root, evaluation, expected)
    assert stored(project.results.root, "evaluations").equals(row)
