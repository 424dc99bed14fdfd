"""What the UI is told of three nights: one that finds every target, one that misses the hidden half, and a late one."""

import re
from base64 import b64decode

import dagster as dg
import pytest

from tests.support.deployment import Deployment
from tests.support.small_project import arrive, bad, configure, good

LATE, GOOD, BAD = (f"2026-03-0{day} street/yolo" for day in (1, 2, 3))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shown")
    with Deployment(configure(folder, 'baseline = "previous"\nscore = 0.4\niou = 0.6')) as deployment:
        arrive(folder, 2, good()), arrive(folder, 3, bad())
        deployment.launch(deployment.sensor())
        arrive(folder, 1, good(0.8))
        deployment.sensor()
        yield deployment


def rows(project, asset, *columns, night=BAD):
    return [tuple(row.data[name] for name in columns) for row in project.shown(night, asset)["table"].records]


def test_partitions_are_named_by_date_and_model_and_a_late_one_takes_its_place(project):
    project.look_at_stored_assets()
    assert (project.partitions, len(project.materialized(BAD)) > 20) == ([LATE, GOOD, BAD], True)


@pytest.mark.parametrize("asset", ["by_class", "by_size", "by_occlusion"])
def test_a_view_states_its_iou_its_score_and_its_baseline(project, asset):
    shown = project.shown(BAD, asset)
    assert shown["counted at"].text.startswith("IoU 0.6 and score 0.4")
    assert shown["baseline"].text == "yolo of 2026-03-02."


def test_a_view_shows_the_baseline_the_change_and_the_verdict(project):
    columns = ("occlusion", "recall", "recall_baseline", "recall_change", "ap_change", "verdict")
    assert rows(project, "by_occlusion", *columns) == [
        ("none", 1, 1, 0, 0, "no_change"),
        ("heavy", 0, 1, -1, -1, "regressed"),
    ]


def test_a_slice_that_holds_every_target_shows_the_overall_change(project):
    assert rows(project, "by_class", "recall_change", "verdict") == [(-0.5, "regressed")]


def test_each_threshold_shows_the_baselines_recall(project):
    shown = rows(project, "by_threshold", "score_threshold", "recall_baseline", "recall_change")
    assert {(0.9, 1, -0.5), (0.95, 0, 0)} <= set(shown)


def test_a_first_night_says_why_it_has_no_baseline(project):
    assert "no earlier night" in project.shown(GOOD, "by_size")["baseline"].text
    assert rows(project, "by_occlusion", "occlusion", "recall", night=GOOD) == [("none", 1), ("heavy", 1)]


@pytest.mark.parametrize("asset", ["by_occlusion", "by_threshold"])
def test_the_trend_has_each_nights_ap(project, asset):
    """Half the targets give 51 of COCO's 101 recall levels."""
    svg = b64decode(project.shown(BAD, asset)["trend"].md_str.rpartition(",")[2].rstrip(")")).decode()
    drawn = {round(float(value), 3) for value in re.findall(r"; AP: ([\d.]+)", svg)}
    assert drawn == {1, 0 if asset == "by_occlusion" else round(51 / 101, 3)}


def test_ap_and_recall_are_numbers_that_dagster_can_plot(project):
    shown = project.shown(BAD, "by_occlusion") | project.shown(BAD, "summary")
    expected = {"AP": 0.505, "recall": 0.5, "recall, heavy": 0.0, "AP, none": 1.0, "AP50": 0.505}
    assert {name: shown[f"{name} (street/yolo)"] for name in expected} == {
        name: dg.MetadataValue.float(value) for name, value in expected.items()
    }


def test_slice_ap_previews_the_weakest_slices_first(project):
    (name, ap), *_ = rows(project, "slice_ap", "slice", "ap")
    assert ("heavy occlusion" in name, ap) == (True, 0)


def test_comparisons_previews_the_finding_first(project):
    (name, verdict), *_ = rows(project, "comparisons", "slice", "verdict")
    assert ("heavy occlusion" in name, verdict) == (True, "regressed")


def test_lost_previews_the_lost_targets(project):
    assert rows(project, "lost", "occlusion", "baseline_score") == [("heavy", 0.9)] * 60


def test_a_runs_tags_tell_a_regressed_night_from_another(project):
    verdicts = {run.tags["dagster/partition"]: run.tags["verdict"] for run in project.instance.get_runs()}
    assert verdicts == {GOOD: "cannot tell", BAD: "regressed"}
