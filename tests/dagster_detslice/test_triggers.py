import os
import time

import dagster as dg
import pytest

import detslice
from dagster_detslice.execution import dead_runs, guard, tags
from detslice.model.night_key import NightKey
from detslice.project import lookout
from tests.support.deployment import Deployment
from tests.support.projects import NIGHTS, land, make_project
from tests.support.scenes import found
from tests.support.small_project import arrive, bad, configure, good


@pytest.fixture
def project(tmp_path, sample):
    with Deployment(make_project(tmp_path, sample)) as deployment:
        yield deployment


def dates(tick):
    return [request.tags["detslice/date"] for request in tick.run_requests]


def test_the_schedule_asks_for_missed_nights_in_order_and_says_when_there_are_none(project, sample):
    assert "No new predictions from yolo on street (last night evaluated: none)" in project.schedule().skip_message
    for night in NIGHTS[1::-1]:
        land(project.folder, sample, night)
    tick = project.schedule()
    assert dates(tick) == NIGHTS[:2]
    assert project.materialize(tick.run_requests[0].partition_key).success
    assert dates(project.schedule()) == dates(project.sensor()) == NIGHTS[1:2]


def test_the_sensor_waits_for_the_end_of_a_file_or_for_quiet_and_asks_once(project, sample):
    path = land(project.folder, sample, NIGHTS[0])
    os.truncate(path, 5000)
    assert "still being written" in project.sensor().skip_message
    assert "still being written" in project.schedule().skip_message
    os.utime(path, (0, 0))
    assert dates(project.sensor()) == dates(project.schedule()) == NIGHTS[:1]  # so that it fails where people look
    land(project.folder, sample, NIGHTS[0])
    assert [dates(project.sensor()) for _ in range(2)] == [NIGHTS[:1], []]


def test_a_running_evaluation_is_not_asked_for_again_but_a_killed_one_is(project, sample):
    land(project.folder, sample, NIGHTS[0])
    night = project.schedule().run_requests[0].partition_key
    own = {tags.PARTITION: night}
    run = project.instance.add_run(dg.DagsterRun("evaluation", tags=own, status=dg.DagsterRunStatus.STARTED))
    project.instance.add_run_tags(run.run_id, {tags.RUN_LOCK: guard.run_lock_mark(project.store, run.run_id)})
    with guard.lock(project.store, NightKey.parse(night)):
        assert dates(project.schedule()) == []
    assert dates(project.schedule()) == NIGHTS[:1]
    assert project.instance.get_run_by_id(run.run_id).is_failure


def killed(project, night):
    own = {tags.PARTITION: night}
    run = project.instance.add_run(dg.DagsterRun("evaluation", tags=own, status=dg.DagsterRunStatus.STARTED))
    project.instance.add_run_tags(run.run_id, {tags.RUN_LOCK: guard.run_lock_mark(project.store, run.run_id)})


def test_the_sensor_starts_an_interrupted_night_again_three_times_with_one_alert(tmp_path, alerts):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 1, good())
        starts = 0
        while (requests := project.sensor().run_requests) and starts < 10:
            killed(project, requests[0].partition_key)
            starts += 1
    assert (starts, ["was killed" in alert["text"] for alert in alerts]) == (4, [True])


@pytest.mark.parametrize("had_its_lock", [True, False])
def test_a_killed_run_that_dagster_itself_marks_as_failed_alerts_once_and_starts_again(tmp_path, alerts, had_its_lock):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 1, good())
        own = project.sensor().run_requests[0].tags
        run = project.instance.add_run(dg.DagsterRun("evaluation", tags=own, status=dg.DagsterRunStatus.FAILURE))
        if had_its_lock:
            project.instance.add_run_tags(run.run_id, {tags.RUN_LOCK: guard.run_lock_mark(project.store, run.run_id)})
        assert [dates(project.sensor()) for _ in range(2)] == [["2026-03-01"], []]
    assert ["was killed" in alert["text"] for alert in alerts] == [True]


def test_a_materialize_run_that_was_killed_while_starting_gives_up_its_place(project, sample, monkeypatch):
    land(project.folder, sample, NIGHTS[0])
    monkeypatch.setattr(dead_runs, "START_SECONDS", -1)
    ours, theirs = (
        project.instance.add_run(
            dg.DagsterRun("__ASSET_JOB", tags={tags.PARTITION: key}, status=dg.DagsterRunStatus.STARTING)
        )
        for key in (project.schedule().run_requests[0].partition_key, "2026-01-01")
    )
    project.sensor()
    assert [project.instance.get_run_by_id(run.run_id).is_failure for run in (ours, theirs)] == [True, False]


def test_the_schedule_alerts_once_on_a_path_that_matches_nothing_and_again_if_it_recurs(tmp_path, alerts):
    with Deployment(configure(tmp_path)) as project:
        project.schedule(), project.schedule()
        assert ["no file matches" in alert["text"] for alert in alerts] == [True]
        path = arrive(tmp_path, 1, good())
        project.schedule()
        path.unlink()
        project.schedule()
    assert len(alerts) == 2


@pytest.mark.parametrize(
    ("days", "hours_ago", "setting", "is_overdue"),
    [
        ([1, 2], 35, "", False),
        ([1, 2], 37, "", True),
        ([1, 8], 179, "", False),
        ([1, 8], 181, "", True),
        ([1, 8], 3, "overdue_hours = 2", True),
        ([1, 2], 900, "overdue_hours = 0", False),
    ],
)
def test_predictions_that_are_overdue_by_the_models_own_rhythm_alert_once(
    tmp_path, alerts, days, hours_ago, setting, is_overdue
):
    with Deployment(configure(tmp_path, setting)) as project:
        for day in days:
            os.utime(arrive(tmp_path, day, good(day / 10)), (time.time() - 3600 * hours_ago,) * 2)
        project.sensor(), project.sensor()
    assert ["yolo on street are overdue" in alert["text"] for alert in alerts] == [True] * is_overdue


@pytest.mark.parametrize("stray", ["2026-13-45.json", "2062-03-04.json"])
def test_a_misdated_file_does_not_silence_the_overdue_alert(tmp_path, alerts, stray):
    with Deployment(configure(tmp_path)) as project:
        paths = [arrive(tmp_path, day, good(day / 10)) for day in (1, 2, 3)]
        for path in (*paths[:2], paths[2].rename(paths[2].with_name(stray))):
            os.utime(path, (time.time() - 9 * 24 * 3600,) * 2)
        project.sensor()
    assert ["overdue" in alert["text"] for alert in alerts] == [True]


def test_a_mistyped_schedule_is_named(tmp_path):
    config = configure(tmp_path)
    config.write_text(config.read_text().replace("[nightly]", '[nightly]\ncron = "at two"'))
    with pytest.raises(detslice.InputError, match="'at two' is not a cron schedule"):
        Deployment(config)


def test_a_run_killed_before_it_took_its_lock_gives_up_its_place_too(project, sample, monkeypatch):
    land(project.folder, sample, NIGHTS[0])
    own = {tags.PARTITION: project.schedule().run_requests[0].partition_key}
    project.instance.add_run(dg.DagsterRun("evaluation", tags=own, status=dg.DagsterRunStatus.STARTING))
    assert dates(project.schedule()) == []
    monkeypatch.setattr(dead_runs, "START_SECONDS", -1)
    assert dates(project.schedule()) == NIGHTS[:1]


def test_a_mistake_made_in_the_project_file_later_shows_in_the_tick(project):
    (project.folder / "detslice.toml").write_text("reslts = 'x'")
    assert "did you mean 'results'" in project.schedule().skip_message


def test_a_mistake_that_lasts_alerts_once_without_waiting_for_the_schedule(project, alerts, monkeypatch):
    (project.folder / "detslice.toml").write_text("reslts = 'x'")
    project.sensor()
    assert alerts == []
    monkeypatch.setattr(lookout, "LASTING_SECONDS", 0)
    project.sensor(), project.sensor(), project.schedule()
    assert ["did you mean 'results'" in alert["text"] for alert in alerts] == [True]


def test_the_sensor_tries_a_failing_night_once_and_the_schedule_again(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 1, [found([0, 0, -1, 1])])
        (request,) = project.sensor().run_requests
        assert not project.materialize(request.partition_key).success
        assert (dates(project.sensor()), dates(project.schedule())) == ([], ["2026-03-01"])


def test_the_sensor_mends_a_night_each_time_that_it_loses_a_file_and_runs_only_that_asset(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 1, good())
        (night,) = project.launch(project.sensor())
        for _ in range(2):
            assert dates(project.sensor()) == []
            project.store.file("slices", project.evaluation(night)).unlink()
            tick = project.sensor()
            assert tick.run_requests[0].asset_selection == [dg.AssetKey("slices")]
            assert project.launch(tick) == [night]


def test_the_sensor_judges_a_night_again_once_its_late_baseline_is_evaluated(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 2, bad())
        (second,) = project.launch(project.sensor())
        arrive(tmp_path, 1, good())
        project.launch(project.sensor())
        assert project.launch(project.sensor()) == [second]
        assert not project.check(second, "comparisons", "no_regression").passed
        assert project.shown(second, "by_occlusion")["baseline"].text == "yolo of 2026-03-01."
        assert dates(project.sensor()) == dates(project.schedule()) == []


def test_mending_an_early_night_does_not_run_the_later_ones_again(tmp_path):
    with Deployment(configure(tmp_path)) as project:
        arrive(tmp_path, 1, good()), arrive(tmp_path, 2, bad())
        first, _ = project.launch(project.sensor())
        os.truncate(project.store.file("evaluations", project.evaluation(first)), 100)
        assert [project.launch(project.sensor()) for _ in range(2)] == [[first], []]
