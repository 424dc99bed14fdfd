"""`run`, `compare` and `prune` on the sample's three nights, of which the last has a regression."""

import shutil
from types import SimpleNamespace

import polars as pl
import pytest

import detslice
from tests.support.deployment import checks_of, runs_in
from tests.support.projects import CONFIG, NIGHTS, make_project, stored, webhook

WEAK_SPOT = "pedestrian, heavy occlusion"


@pytest.fixture(scope="module")
def week(tmp_path_factory, sample, cli_in):
    folder = tmp_path_factory.mktemp("week")
    make_project(folder, sample, NIGHTS, f'gates = ["{WEAK_SPOT}: recall >= 0.5"]')
    with webhook() as (address, alerts), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETSLICE_WEBHOOK_URL", address)
        first, again = cli_in(folder, "run"), cli_in(folder, "run", "--gate")
    return SimpleNamespace(folder=folder, first=first, again=again, alerts=alerts)


@pytest.fixture
def results(week, tmp_path):
    """A copy of that project in the test's own folder."""
    shutil.copytree(week.folder, tmp_path, dirs_exist_ok=True)
    return tmp_path / "results"


def test_run_names_the_regression_and_without_a_gate_exits_with_0(week):
    assert (week.first.status, f"Worse: {WEAK_SPOT}" in week.first.out) == (0, True)


def test_running_again_evaluates_nothing_and_the_gate_still_fails(week):
    assert (week.again.status, "No new predictions from yolo" in week.again.out) == (3, True)
    assert len(runs_in(week.folder)) == 3


def test_the_regression_sends_one_alert(week):
    assert [WEAK_SPOT in alert["text"] for alert in week.alerts] == [True]


def test_the_webhooks_address_is_stored_nowhere(week):
    assert not any(b"s3cr3t" in path.read_bytes() for path in week.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["no_regression", "gates"])
def test_the_last_nights_check_fails_and_names_the_slice(week, name):
    check = checks_of(runs_in(week.folder)[0][1])[name]
    assert (check.passed, WEAK_SPOT in check.description) == (False, True)


def test_the_stored_comparison_equals_the_one_in_memory(week):
    *runs, last = (
        detslice.evaluate(week.folder / "labels.json", week.folder / f"predictions/{n}.json") for n in NIGHTS
    )
    expected = detslice.compare(runs, last).drop("baseline_id", "candidate_id")
    table = stored(week.folder / "results", "comparisons").filter(pl.col("baseline_id").str.contains(NIGHTS[1]))
    assert table.select(expected.columns).equals(expected)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([f"yolo@{NIGHTS[0]}", f"yolo@{NIGHTS[1]}"], 0),
        (["previous", f"yolo@{NIGHTS[1]}", "--floor", "recall >= 0.99"], 3),
        (["previous", "yolo"], 3),
        (["previous", "yolo", "--min-drop", "0.9"], 0),
    ],
)
def test_the_exit_status_of_compare(results, cli, arguments, status):
    assert cli("compare", *arguments).status == status


def test_compare_prints_markdown(results, cli):
    status, out, _ = cli("compare", f"yolo@{NIGHTS[0]}", "yolo", "--markdown")
    assert (status, f"| {WEAK_SPOT} |" in out) == (3, True)


def test_each_pair_is_stored_once_however_it_is_compared(results, cli):
    for baseline in ("previous", f"yolo@{NIGHTS[0]}"):
        for min_drop in (0.01, 0.9):
            cli("compare", baseline, "yolo", "--min-drop", min_drop)
    table = stored(results, "comparisons")
    assert table.select("baseline_id", "candidate_id").n_unique() == 3
    assert not table.select("baseline_id", "candidate_id", *table.columns[6:12]).is_duplicated().any()


def test_a_gate_whose_baseline_is_mistyped_exits_with_2(results, cli, tmp_path):
    (tmp_path / "typo.toml").write_text(f'{CONFIG}baseline = "prevous"')
    status, _, err = cli("run", "--gate", "--config", "typo.toml")
    assert (status, "'prevous' has no evaluation" in err) == (2, True)


def test_prune_only_lists_until_it_is_told_to_delete(results, cli):
    assert "Would delete" in cli("prune", "--keep", 1).out
    assert len(list((results / "targets").iterdir())) == 3


def test_prune_keeps_the_slice_history_and_run_leaves_it_pruned(results, cli):
    cli("prune", "--keep", 1, "--yes")
    assert cli("run").status == 0
    assert [stored(results, name)["date"].n_unique() for name in ("targets", "slices")] == [1, 3]
