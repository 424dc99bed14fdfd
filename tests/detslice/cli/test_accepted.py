"""Nights against their accepted nights, as `run`, `accept` and `list` show them."""

import json

import polars as pl
import pytest

import detslice
from tests.support.deployment import checks_of, runs_in
from tests.support.scenes import A, B, found, labels, target
from tests.support.small_project import arrive, bad, configure, document, good


def nights(cli, folder, *predictions, first=1):
    for day, own in enumerate(predictions, first):
        arrive(folder, day, own)
    return cli("run", "--gate")


def listed(cli, *options):
    return json.loads(cli("list", "--json", *options).out)


def test_a_regressed_night_keeps_failing_with_one_alert_until_it_is_fixed(cli, tmp_path, alerts):
    configure(tmp_path, 'gates = ["recall >= 0.9"]')
    assert nights(cli, tmp_path, good(), bad(), bad(0.8)).status == 3
    assert ["2026-03-02" in alert["text"] for alert in alerts] == [True]
    assert [nights(cli, tmp_path, own, first=day).status for day, own in ((4, good(0.8)), (5, bad()))] == [0, 3]
    assert len(alerts) == 2


def test_an_alert_that_could_not_be_sent_is_sent_by_the_next_run_and_only_once(cli, tmp_path, alerts, monkeypatch):
    configure(tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("DETSLICE_WEBHOOK_URL", "not an address")
        patch.setattr("detslice.cli.run.ALERT_PATIENCE_SECONDS", 0)
        assert "1 alert not delivered yet" in nights(cli, tmp_path, good(), bad()).err
    nights(cli, tmp_path, bad(0.8), first=3)
    assert ["2026-03-02" in alert["text"] for alert in alerts] == [True]


def test_accepting_a_night_passes_it_and_makes_it_the_bar_until_that_is_undone(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good(), bad())
    assert cli("accept", "yolo").status == cli("run", "--gate").status == 0
    assert checks_of(runs_in(tmp_path)[0][1])["no_regression"].passed
    assert nights(cli, tmp_path, bad(0.8), first=3).status == 0
    assert cli("accept", "yolo@2026-03-02", "--undo").status == 0
    assert cli("run", "--gate").status == 3


def test_accepting_a_night_overrules_no_floor(cli, tmp_path):
    configure(tmp_path, 'gates = ["recall >= 0.9"]')
    nights(cli, tmp_path, bad())
    cli("accept", "yolo")
    assert cli("run", "--gate").status == 3


def test_an_acceptance_outlasts_a_change_of_settings(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good(), bad())
    cli("accept", "yolo")
    configure(tmp_path, "score = 0.4")
    assert cli("run", "--gate").status == 0


def test_the_baseline_previous_still_means_the_night_before(cli, tmp_path):
    configure(tmp_path, 'baseline = "previous"')
    assert nights(cli, tmp_path, good(), bad(), bad(0.8)).status == 0


def test_list_shows_each_night_with_its_figure_and_verdict(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, bad(), good(), bad(0.8), good(0.8))
    cli("accept", "yolo@2026-03-04")
    assert [(night["date"][-2:], night["value"], night["verdict"], night["accepted"]) for night in listed(cli)] == [
        ("01", pytest.approx(51 / 101), "not compared", False),
        ("02", 1, "improved", False),
        ("03", pytest.approx(51 / 101), "regressed", False),
        ("04", 1, "no regression", True),
    ]
    assert "AP 1.000  no regression, accepted" in cli("list", "yolo").out


@pytest.mark.parametrize("command", [["list"], ["accept", "yolo"], ["rank", "a", "b"]])
def test_without_results_each_command_says_so(cli, command):
    status, _, err = cli(*command)
    assert (status, "holds no complete evaluation" in err) == (2, True)


def test_rank_orders_stored_models_and_says_where_one_wins(cli, tmp_path):
    configure(tmp_path)
    for name, predictions in (("half", bad()), ("whole", good())):
        cli("evaluate", "labels.json", arrive(tmp_path, 1, predictions), "--model", name)
    status, out, _ = cli("rank", "half", "whole")
    assert (status, out.index("whole") < out.index("half")) == (0, True)
    assert ("all objects: recall at any score 1.000, against 0.500 of half" in out, "half: nowhere" in out) == (
        True,
        True,
    )


NEW_IMAGES = range(61, 67)


def grow(folder):
    old = document()
    targets = [*old["annotations"], *(target(box, image, occlusion=0) for image in NEW_IMAGES for box in (A, B))]
    images = [*old["images"], *({"id": image, "file_name": f"{image}.png"} for image in NEW_IMAGES)]
    (folder / "labels.json").write_text(json.dumps(labels(targets, images)))


def ap_by_night(folder):
    rows = detslice.scan(folder / "results", "summary").filter(metric="AP", class_name="all").sort("date")
    return rows.select(pl.col("value").round(3)).collect()["value"].to_list()


def test_new_images_neither_rewrite_old_nights_nor_hide_a_regression(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good(), good(0.8))
    grow(tmp_path)
    # It misses 12 old targets, which is as many as the old nights would seem to miss on the new images.
    misses = [entry for entry in good() if entry["image_id"] > 12 or entry["bbox"] == A]
    status, out, _ = nights(
        cli, tmp_path, misses + [found(box, image=n) for n in NEW_IMAGES for box in (A, B)], first=3
    )
    assert (status, ap_by_night(tmp_path)[:2]) == (3, [1, 1])
    assert ("leaves out 6 images and 12 targets of the candidate" in out, "2 earlier nights" in out) == (True, True)


def test_rescore_evaluates_old_nights_on_the_new_images_too(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good())
    grow(tmp_path)
    cli("run", "--rescore")
    cli("run")
    assert ap_by_night(tmp_path) == [round(91 / 101, 3)]  # 120 of 132 targets reach the recall levels up to 0.90


@pytest.mark.parametrize("change", ["label", "setting"])
def test_nights_that_are_evaluated_again_send_no_alert_again(cli, tmp_path, alerts, change):
    configure(tmp_path)
    nights(cli, tmp_path, good(), bad(), good(0.8), bad(0.8))
    assert len(alerts) == 2
    if change == "label":
        (tmp_path / "labels.json").write_text(json.dumps({**document(), "annotations": document()["annotations"][1:]}))
    else:
        configure(tmp_path, "score = 0.4")
    assert (cli("run", "--gate").status, len(listed(cli, "--all")), len(alerts)) == (3, 8, 2)


def test_labels_that_share_nothing_fail_until_a_night_is_accepted(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good(), good(0.8))
    others = range(101, 161)
    (tmp_path / "labels.json").write_text(json.dumps(labels([target(A, image) for image in others], others)))
    status, _, err = nights(cli, tmp_path, [found(A, 0.9, image) for image in others], first=3)
    assert (status, "detslice accept" in err) == (2, True)
    cli("accept", "yolo")
    assert nights(cli, tmp_path, [found(A, 0.8, image) for image in others], first=4).status == 0


def test_list_shows_every_run_of_a_day_and_its_failed_floors(cli, tmp_path):
    configure(tmp_path)
    for predictions in (good(), bad()):
        (tmp_path / "out.json").write_text(json.dumps(predictions))
        cli("evaluate", "labels.json", "out.json", "--floor", "recall >= 0.9")
    assert [night["failed_floors"] for night in listed(cli)] == [0, 1]
    assert "1 failed floor" in cli("list").out


def test_a_night_accepted_on_much_larger_labels_is_compared_on_all_of_them(cli, tmp_path):
    configure(tmp_path)
    nights(cli, tmp_path, good(0.7), good(0.8))
    images = range(1, 181)
    listing = [{"id": image, "file_name": f"{image}.png"} for image in images]
    (tmp_path / "labels.json").write_text(
        json.dumps(labels([target(box, n) for n in images for box in (A, B)], listing))
    )
    on_all = [found(box, image=image) for image in images for box in (A, B)]
    nights(cli, tmp_path, on_all, first=3)
    cli("accept", "yolo")
    assert (
        nights(
            cli, tmp_path, [entry for entry in on_all if entry["image_id"] <= 60 or entry["bbox"] == A], first=4
        ).status
        == 3
    )
