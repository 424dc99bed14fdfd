"""A partition is a night, and shows the evaluation that was last asked for."""

import json

import dagster as dg
import pytest

from dagster_detslice.defs import partitions
from dagster_detslice.defs.keys import NIGHTS
from dagster_detslice.execution import dead_runs, runs, tags
from tests.support.deployment import Deployment
from tests.support.scenes import found
from tests.support.small_project import arrive, bad, configure, good

NIGHT = "2026-03-01 street/yolo"
INVALID = [found([0, 0, -1, 1])]


@pytest.fixture
def project(tmp_path):
    with Deployment(configure(tmp_path)) as deployment:
        yield deployment


def deliver(project, predictions):
    arrive(project.folder, 1, predictions)
    return project.launch(project.sensor())


def test_a_healed_night_is_green_and_its_failed_run_can_no_longer_alert(project, alerts):
    deliver(project, json.dumps(good())[:500])
    (failure,) = project.instance.get_runs()
    assert ("raw_predictions" in project.failed(NIGHT), len(alerts)) == (True, 1)
    deliver(project, good())
    assert (project.partitions, project.failed(NIGHT)) == ([NIGHT], set())

    again = failure._replace(parent_run_id=failure.run_id, root_run_id=failure.run_id)
    assert tags.evaluation_of(again, project.store) == project.evaluation(NIGHT) != failure.tags[tags.EVALUATION]
    assert (project.materialize(NIGHT, "raw_predictions").success, len(alerts)) == (True, 1)


@pytest.mark.parametrize("between", [INVALID, bad()], ids=["invalid", "other"])
def test_a_night_whose_first_file_comes_back_shows_that_again_without_a_run(project, between):
    deliver(project, good())
    deliver(project, between)
    assert deliver(project, good()) == []
    project.look_at_stored_assets()
    assert (project.failed(NIGHT), project.check(NIGHT, "valid_rows", "negative_size").passed) == (set(), True)
    assert [row.data["recall"] for row in project.shown(NIGHT, "by_class")["table"].records] == [1]
    looks = [project.look_at_stored_assets() for _ in range(2)]
    assert looks == ["0 materializations were gone, and 0 were found.", "Nothing has changed."]


def test_nights_that_are_found_are_reported_oldest_first_since_the_ui_leads_with_the_last(project):
    arrive(project.folder, 1, good()), arrive(project.folder, 2, bad())
    project.launch(project.sensor())
    project.instance.wipe_assets([dg.AssetKey("comparisons")])
    project.look_at_stored_assets()
    key = dg.AssetCheckKey(dg.AssetKey("comparisons"), "no_regression")
    (latest,) = project.instance.event_log_storage.get_asset_check_execution_history(key, 1)
    assert latest.partition == "2026-03-02 street/yolo"


def test_the_partitions_of_the_first_release_give_way_and_its_killed_run_leaves_the_queue(project, monkeypatch):
    deliver(project, good())
    evaluation = project.evaluation(NIGHT)
    project.instance.delete_dynamic_partition(NIGHTS.name, NIGHT)
    project.instance.wipe_assets([dg.AssetKey("by_class")])
    project.instance.add_dynamic_partitions(NIGHTS.name, [evaluation, "of another project"])
    killed = dg.DagsterRun("evaluation", tags={tags.PARTITION: evaluation}, status=dg.DagsterRunStatus.STARTED)
    project.instance.add_run(killed)
    monkeypatch.setattr(dead_runs, "START_SECONDS", -1)
    project.look_at_stored_assets()
    assert partitions.listed(project.instance) == [NIGHT, "of another project"]
    assert ("table" in project.shown(NIGHT, "by_class"), runs.under_way(project.instance)) == (True, set())
