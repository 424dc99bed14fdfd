"""Our definitions inside a team's own code location, under its executor."""

import threading

import dagster as dg
import pytest

from dagster_detslice.execution import guard, tags
from detslice.model.night_key import NightKey
from tests.support.deployment import Deployment
from tests.support.projects import wait_for, webhook
from tests.support.scenes import found
from tests.support.small_project import arrive, configure, good

# Two of their assets have the names of ours.
THEIRS = dg.Definitions(
    assets=[dg.asset(lambda: 1, name=name) for name in ("training", "predictions", "report")],
    executor=dg.multiprocess_executor,
)


@pytest.fixture
def project(tmp_path):
    with Deployment(configure(tmp_path), THEIRS, key_prefix=["vision", "eval"]) as deployment:
        yield deployment


def asked_for(project, predictions):
    arrive(project.folder, 1, predictions)
    return project.schedule().run_requests[0].partition_key


def test_the_definitions_merge_without_a_prefix_where_no_name_clashes(tmp_path):
    theirs = dg.Definitions(assets=[dg.asset(lambda: 1, name="training")], executor=dg.multiprocess_executor)
    with Deployment(configure(tmp_path), theirs) as project:
        dg.Definitions.validate_loadable(project.defs)
        assert project.defs.resolve_schedule_def("nightly").default_status == dg.DefaultScheduleStatus.RUNNING


def test_a_prefix_goes_in_front_of_every_key_and_the_job_runs(project):
    dg.Definitions.validate_loadable(project.defs)
    arrive(project.folder, 1, good())
    (night,) = project.launch(project.sensor())
    keys = {key.to_user_string() for key in project.defs.resolve_all_asset_keys()}
    assert keys - project.materialized(night) == {"training", "predictions", "report"}
    assert all(key.startswith("vision/eval/") for key in project.materialized(night))


def test_the_prefix_of_the_project_file_also_holds_for_runs_from_the_command_line(tmp_path, cli):
    config = configure(tmp_path, '[execution]\nkey_prefix = "eval"')
    arrive(tmp_path, 1, good())
    assert cli("run").status == 0
    with Deployment(config, THEIRS) as project:
        (night,) = project.partitions
        assert {"eval/by_class", "eval/matches"} <= project.materialized(night)


def test_a_prefix_that_was_given_in_python_also_holds_for_runs_from_the_command_line(project, cli):
    arrive(project.folder, 1, good())
    assert cli("run").status == 0
    (night,) = project.partitions
    assert "vision/eval/predictions" in project.materialized(night)
    assert not project.instance.get_materialized_partitions(dg.AssetKey("predictions"))


def test_a_prefix_that_is_no_key_is_refused(tmp_path):
    with pytest.raises(ValueError, match="key_prefix"):
        Deployment(configure(tmp_path), THEIRS, key_prefix="a b")


def test_a_single_asset_waits_for_the_lock_of_its_evaluation(project, caplog):
    night = asked_for(project, good())
    caplog.set_level("INFO", "detslice.progress")
    run = threading.Thread(target=project.materialize, args=(night, "vision/eval/images"))
    with guard.lock(project.store, NightKey.parse(night)):
        run.start()
        wait_for(lambda: "Waiting for another run" in caplog.text or not run.is_alive())
        assert not project.store.has("images", project.evaluation(night))
    run.join()
    assert project.store.has("images", project.evaluation(night))


def test_single_assets_that_fail_send_one_alert(project, monkeypatch):
    night = asked_for(project, [found([0, 0, -1, 1])])
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        result = project.materialize(night, "vision/eval/slices", "vision/eval/summary")
    assert len(result.get_step_failure_events()) == 2
    assert ["negative_size" in alert["text"] for alert in received] == [True]


def test_a_killed_step_sends_one_alert_and_the_teams_run_is_left_alone(project, monkeypatch):
    night = asked_for(project, good())
    own = {tags.PARTITION: night, tags.STEP_LOCK: guard.lock_owner(project.store)}
    run = project.instance.add_run(dg.DagsterRun("theirs", tags=own, status=dg.DagsterRunStatus.STARTED))
    with webhook() as (address, received):
        monkeypatch.setenv("DETSLICE_WEBHOOK_URL", address)
        with guard.lock(project.store, NightKey.parse(night)):  # the step is still alive
            project.sensor()
        assert received == []
        for _ in range(2):
            project.sensor()
    assert ["was killed" in alert["text"] for alert in received] == [True]
    assert project.instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.STARTED
