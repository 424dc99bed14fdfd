"""`detslice run` when files come late, are broken, or go missing, and when the project file changes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import detslice
from detslice.model.tables import TABLES
from tests.support.deployment import checks_of, runs_in
from tests.support.projects import DETSLICE, stored
from tests.support.small_project import arrive, bad, configure, good


def last_report(folder):
    return (folder / "results" / "_reports" / f"{detslice.load(folder / 'results').id}.html").read_text()


def test_one_models_broken_file_alerts_and_does_not_hold_up_the_others(cli, tmp_path, alerts):
    configure(tmp_path, '\n[[models]]\nname = "broken"\ndataset = "street"\npredictions = "broken.json"')
    (tmp_path / "broken.json").write_text("[{")
    for day in (1, 2):
        arrive(tmp_path, day, good())
    status, out, err = cli("run", "--gate")
    assert (status, "not valid JSON" in err, "No regression" in out) == (2, True, True)
    assert ["broken on street" in alert["text"] for alert in alerts] == [True]


@pytest.mark.parametrize("first_night", [None, "[{", bad()], ids=["late", "cut short", "wrong"])
def test_a_night_is_judged_again_when_the_one_before_it_arrives_or_is_healed(cli, tmp_path, alerts, first_night):
    configure(tmp_path)
    if first_night:
        arrive(tmp_path, 1, first_night)
    arrive(tmp_path, 2, bad())
    cli("run")
    alerts.clear()
    arrive(tmp_path, 1, good())
    assert cli("run", "--gate").status == 3
    assert "regressed" in detslice.scan(tmp_path / "results", "comparisons").collect()["verdict"]
    assert "1 regression" in last_report(tmp_path)
    assert ["2026-03-02" in alert["text"] for alert in alerts] == [True]


def test_a_night_whose_own_file_is_gone_is_judged_again_too(cli, tmp_path):
    configure(tmp_path)
    second = arrive(tmp_path, 2, bad())
    cli("run")
    second.unlink()
    arrive(tmp_path, 1, good())
    assert (cli("run", "--gate").status, "1 regression" in last_report(tmp_path)) == (3, True)


def test_the_night_that_is_pinned_as_the_baseline_is_not_a_failure_and_is_run_once(cli, tmp_path, alerts):
    configure(tmp_path, 'baseline = "yolo@2026-03-01"')
    arrive(tmp_path, 1, good())
    status, out, _ = cli("run", "--gate")
    assert (status, "This night is the baseline" in out, alerts, len(runs_in(tmp_path))) == (4, True, [], 1)


def test_a_new_floor_changes_the_report_and_the_check_without_matching_again(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, bad())
    cli("run")
    configure(tmp_path, 'gates = ["recall >= 0.75"]')
    assert "Matching" not in cli("run").err
    assert "fails: it is 0.500" in last_report(tmp_path)
    assert not checks_of(runs_in(tmp_path)[0][1])["gates"].passed


def test_a_new_floor_alerts_for_the_last_night_only(cli, tmp_path, alerts):
    configure(tmp_path)
    for day in (1, 2):
        arrive(tmp_path, day, bad())
    cli("run")
    configure(tmp_path, 'gates = ["recall >= 0.75"]')
    cli("run")
    assert ["2026-03-02" in alert["text"] for alert in alerts] == [True]


def test_a_new_image_folder_changes_the_report(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, bad())
    cli("run")
    (tmp_path / "photos").mkdir()
    for image in range(1, 61):
        Image.new("RGB", (200, 200)).save(tmp_path / "photos" / f"{image}.png")
    assert "No image file was found" in last_report(tmp_path)
    configure(tmp_path, dataset='image_folder = "photos"')
    cli("run")
    assert "No image file was found" not in last_report(tmp_path)


@pytest.mark.parametrize("table", ["slices", "predictions", "lost", "images"])
def test_a_deleted_file_is_rebuilt_even_without_the_inputs(cli, tmp_path, table):
    configure(tmp_path)
    paths = [arrive(tmp_path, 1, good()), arrive(tmp_path, 2, bad())]
    cli("run")
    before = {name: stored(tmp_path / "results", name) for name in TABLES}
    for path in (*paths, sorted((tmp_path / "results" / table).iterdir())[-1]):
        path.unlink()
    assert cli("run").status == 0
    assert [
        name for name in TABLES if not detslice.scan(tmp_path / "results", name).collect().equals(before[name])
    ] == []


def test_a_night_that_has_lost_its_row_of_evaluations_is_not_forgotten(cli, tmp_path):
    configure(tmp_path)
    path = arrive(tmp_path, 1, good())
    cli("run")
    for lost in (path, *(tmp_path / "results" / "evaluations").iterdir()):
        lost.unlink()
    assert (cli("run").status, len(stored(tmp_path / "results", "evaluations"))) == (0, 1)


def lose_a_table_for_good(cli, folder):
    """The first of two nights is pruned, and then loses its input and its `summary`."""
    path = arrive(folder, 1, good(0.8))
    arrive(folder, 2, good())
    cli("run")
    cli("prune", "--keep", 1, "--yes")
    path.unlink()
    sorted((folder / "results" / "summary").iterdir())[0].unlink()


def test_a_deleted_file_that_cannot_be_rebuilt_is_an_error(cli, tmp_path):
    configure(tmp_path)
    lose_a_table_for_good(cli, tmp_path)
    status, _, err = cli("run")
    assert (status, "2026-03-01.json does not exist" in err) == (2, True)


def test_a_night_that_cannot_be_rebuilt_can_be_given_up_as_the_error_says(cli, tmp_path):
    configure(tmp_path, 'baseline = "none"')
    lose_a_table_for_good(cli, tmp_path)
    for name in re.search(r"delete (\S+) and (\S+)\.", cli("run").err).groups():
        Path(name).unlink()
    assert (cli("run").status, detslice.scan(tmp_path / "results", "summary").collect()["date"].n_unique()) == (0, 1)


def test_a_night_is_judged_once_its_damaged_baseline_is_rebuilt(cli, tmp_path):
    configure(tmp_path, 'baseline = "previous"')
    first = arrive(tmp_path, 1, good())
    cli("run")
    shutil.rmtree(tmp_path / "results" / "_stages")
    for path in (first, *(tmp_path / "results" / "predictions").iterdir()):
        path.unlink()
    arrive(tmp_path, 2, bad())
    cli("run")
    arrive(tmp_path, 1, good())
    assert cli("run", "--gate").status == 3


@pytest.mark.parametrize("disturbance", ["a new option", "a lost file", "a report"])
def test_a_verdict_is_never_emptied_because_its_baseline_has_gone(cli, tmp_path, disturbance):
    configure(tmp_path, 'baseline = "previous"')
    first = arrive(tmp_path, 1, good())
    arrive(tmp_path, 2, bad())
    cli("run")
    before = stored(tmp_path / "results", "comparisons")
    cli("prune", "--keep", 1, "--yes")
    shutil.rmtree(tmp_path / "results" / "_stages")
    first.unlink()
    if disturbance == "a new option":
        configure(tmp_path, 'baseline = "previous"\nmin_drop = 0.02')
    elif disturbance == "a lost file":
        sorted((tmp_path / "results" / "lost").iterdir())[-1].unlink()
    else:
        assert cli("report").status == 0
    assert cli("run", "--gate").status != 0
    assert stored(tmp_path / "results", "comparisons").equals(before)


def test_a_night_that_was_pruned_while_superseded_is_rebuilt_when_it_comes_back(cli, tmp_path):
    arrive(tmp_path, 1, good())
    for setting in ("", "iou = 0.6"):
        configure(tmp_path, setting)
        cli("run")
    cli("prune", "--yes")
    configure(tmp_path)
    arrive(tmp_path, 2, bad())
    assert cli("run", "--gate").status == 3


def test_a_log_gets_a_line_a_night_and_no_line_per_step(cli, tmp_path):
    configure(tmp_path)
    arrive(tmp_path, 1, good())
    status, out, err = cli("run")
    assert (status, err, out.splitlines()[0].startswith("yolo on street, 2026-03-01  AP 1.000")) == (0, "", True)


def test_an_alert_links_to_its_night(cli, tmp_path, alerts):
    configure(tmp_path, 'gates = ["recall >= 0.9"]')
    arrive(tmp_path, 1, bad())
    cli("run")
    link = "http://127.0.0.1:3000/assets/report?partition=2026-03-01%20street%2Fyolo&view=partitions"
    assert [alert["text"].splitlines()[-1] for alert in alerts] == [link]


def test_a_night_that_fails_in_the_same_way_again_alerts_once(cli, tmp_path, alerts):
    configure(tmp_path)
    arrive(tmp_path, 1, "[")
    assert ([cli("run").status for _ in range(2)], len(alerts)) == ([2, 2], 1)


def test_a_console_without_the_letters_of_a_class_spells_them_out(tmp_path):
    (tmp_path / "l.csv").write_text("image,class,x,y,w,h\na,行人,0,0,9,9", encoding="utf-8")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    ended = subprocess.run([*DETSLICE, "check", "l.csv"], cwd=tmp_path, env=environment, capture_output=True)
    assert (ended.returncode, rb"\u884c\u4eba" in ended.stdout) == (0, True), ended.stderr


def test_broken_labels_alert_once_and_not_for_every_night(cli, tmp_path, alerts):
    configure(tmp_path)
    (tmp_path / "labels.json").write_text("{")
    for day in (1, 2, 3):
        arrive(tmp_path, day, good(day / 10))
    assert (cli("run").status, len(alerts)) == (2, 1)
