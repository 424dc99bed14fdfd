"""The account leads each output, and its advice is spelled for the place where it is shown."""

import json
import re
import shlex

from tests.support.small_project import IMAGES, arrive, configure, good


def twice(folder):
    configure(folder)
    return arrive(folder, 1, [guess | {"score": guess["image_id"] / 100} for guess in good()] * 2)


def test_evaluate_leads_with_a_suspicion_whose_flag_gives_the_right_figure(cli, tmp_path):
    arguments = ["evaluate", "labels.json", twice(tmp_path)]
    status, out, _ = cli(*arguments)
    suspicion = out.splitlines()[1]
    assert (status, "120 of the predictions' 240 rows are exact duplicates" in suspicion) == (0, True)
    assert out.count("exact duplicates") == 1
    cured = json.loads(cli(*arguments, *shlex.split(re.search(r"use (--.*)\.$", suspicion)[1]), "--json").out)
    assert (cured["summary"]["AP"], cured["account"]["predictions"]["duplicates"]) == (1, 120)


def test_run_leads_with_a_suspicion_whose_key_gives_the_right_figure(cli, tmp_path):
    twice(tmp_path)
    configure(tmp_path, model=re.search(r"use `(.*)`", cli("run").out.splitlines()[1])[1])
    assert "AP 1.000" in cli("run").out.splitlines()[0]


def test_a_refusal_advises_a_flag_for_evaluate_and_a_key_for_run(cli, tmp_path):
    configure(tmp_path)
    path = arrive(tmp_path, 1, [*good(), good()[0] | {"score": None}])
    assert "use --on-invalid drop." in cli("evaluate", "labels.json", path).err
    assert "use --on-invalid drop." in cli("check", "labels.json", path).err
    assert 'use `on_invalid = "drop"`.' in cli("run").err


def test_check_gives_the_account_without_evaluating(cli, tmp_path):
    out = cli("check", "labels.json", twice(tmp_path)).out
    assert ("Check the files\n  120 of" in out, "Labels: 120 rows read: all evaluated." in out) == (True, True)
    assert "Check the files" not in cli("check", "labels.json").out


def test_a_truncated_night_fails_the_gate_and_its_alert_and_comparison_say_why(cli, tmp_path, alerts):
    configure(tmp_path)
    arrive(tmp_path, 1, good())
    arrive(tmp_path, 2, [guess for guess in good() if guess["image_id"] <= len(IMAGES) // 2])
    assert cli("run", "--gate").status == 3
    told = [str(alerts), cli("compare", "previous", "yolo").out, cli("compare", "previous", "yolo", "--markdown").out]
    assert ["No predictions on 30 of 60 images" in text for text in told] == [True] * 3
