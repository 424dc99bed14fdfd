"""Inputs and results on a real S3-compatible server."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest

import detslice
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.submit import submit
from detslice.store import fingerprint
from detslice.store.folder import Store
from tests.support import checkpoints, kitti, photographs, s3, small_project
from tests.support.deployment import Deployment
from tests.support.projects import assert_tables_equal_the_engines, request_for, webhook
from tests.support.scenes import save
from tests.support.small_project import bad, good
from tests.support.viewer import viewing


@pytest.fixture(scope="module")
def lab(tmp_path_factory, program):
    """The bucket `lab`, with the environment that leads to it."""
    s3fs = pytest.importorskip("s3fs")
    with (
        s3.server(program("weed"), tmp_path_factory.mktemp("s3")) as (address, requests),
        pytest.MonkeyPatch.context() as patch,
    ):
        environment = {"ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": s3.SECRET, "ENDPOINT_URL": address}
        for name, value in (environment | {"REGION": "eu-north-1", "EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        files = s3fs.S3FileSystem(use_listings_cache=False)
        files.mkdir("lab")
        yield SimpleNamespace(files=files, requests=requests, address=address)


def move_to(prefix, config):
    remote = config.read_text()
    for start in ('"labels', '"predictions/', '"runs/'):
        remote = remote.replace(start, f'"s3://lab/{prefix}/{start[1:]}')
    config.write_text(f'results = "s3://lab/{prefix}/results"\n{remote}')
    return config


@pytest.fixture(scope="module")
def project(lab, tmp_path_factory, cli_in):
    """A good night and a bad one, evaluated while the webhook turns every alert away."""
    folder = tmp_path_factory.mktemp("project")
    move_to("nights", small_project.configure(folder))
    lab.files.put(str(folder / "labels.json"), "lab/nights/labels.json")
    for day, predictions in enumerate((good(), bad()), 1):
        path = small_project.arrive(folder, day, predictions)
        lab.files.put(str(path), f"lab/nights/predictions/{path.name}")
    with webhook(*[503] * 100) as (address, _), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETSLICE_WEBHOOK_URL", address)
        patch.setattr("detslice.cli.run.ALERT_PATIENCE_SECONDS", 0)
        outcome = cli_in(folder, "run", "--gate")
    return SimpleNamespace(folder=folder, outcome=outcome, results="s3://lab/nights/results")


def test_the_tables_are_those_of_the_engine_and_the_regression_is_found(project):
    assert (project.outcome.status, "heavy occlusion" in project.outcome.out) == (3, True), project.outcome.err
    expected = detslice.evaluate(project.folder / "labels.json", project.folder / "predictions/2026-03-02.json")
    assert_tables_equal_the_engines(project.results, detslice.load(project.results).id, expected)
    assert pl.scan_parquet(f"{project.results}/by_size/").collect()["date"].n_unique() == 2


def test_the_viewer_shows_the_regression_and_its_lost_targets(project):
    night = detslice.load(project.results)
    with viewing(project.results) as viewer:
        assert "1 regression" in viewer.get(f"/night/{night.id}").text
        assert viewer.ask(night, "objects", outcome="lost", pair="true")["total"] == 60


def test_no_secret_is_stored_or_shown(lab, project, cli):
    local = [path.read_bytes() for path in Store(project.results).local_folder.rglob("*") if path.is_file()]
    remote = lab.files.cat(lab.files.find("lab/nights")).values()
    assert local
    assert not any(b"s3cr3t" in data for data in [*local, *remote, str(project.outcome).encode()])
    status, _, err = cli("evaluate", "s3://tester:s3cr3t@lab/labels.json", "p.json")
    assert (status, "s3cr3t" in err) == (2, False)


def test_an_alert_that_was_turned_away_waits_in_the_bucket_for_the_next_run(project, cli_in, alerts):
    assert "No new predictions" in cli_in(project.folder, "run").out
    assert ["1 regression" in alert["text"] for alert in alerts] == [True]


@pytest.mark.parametrize("chosen_by", ["variables", "profile"])
def test_both_clients_are_the_same_user_in_the_same_region(lab, project, tmp_path, chosen_by):
    """Left to itself, polars would take the first user and region in the files."""
    keys = "".join(
        f"[{profile}]\naws_access_key_id = {user}\naws_secret_access_key = {s3.SECRET}\n"
        for profile, user in (("default", "other"), ("work", "tester"))
    )
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(keys)
    work = f"[profile work]\nregion = eu-north-1\nendpoint_url = {lab.address}\n"
    (tmp_path / ".aws/config").write_text(f"[default]\nregion = us-west-2\n{work}")
    environment = {**os.environ, "HOME": str(tmp_path)}
    if chosen_by == "profile":
        own = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT_URL")
        environment = {name: value for name, value in environment.items() if name not in own} | {"AWS_PROFILE": "work"}
    lab.requests.clear()
    script = f"import detslice; print(detslice.scan({project.results!r}, 'by_class').collect()['recall'].to_list())"
    ended = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert ended.stdout == "[1.0, 0.5]\n", ended.stderr
    assert {(request.user, request.region) for request in lab.requests} == {("tester", "eu-north-1")}
    assert {"botocore" in request.agent for request in lab.requests} == {True, False}


def test_a_table_that_is_cut_short_is_named_and_rebuilt(lab, project, cli_in):
    path = lab.files.find("lab/nights/results/evaluations")[-1]
    lab.files.pipe(path, lab.files.cat(path)[:300])
    status, _, err = cli_in(project.folder, "run")
    assert (status, f"{path} was damaged" in err) == (0, True), err
    assert detslice.scan(project.results, "evaluations").collect().height == 2


def test_pruning_leaves_one_night_whole_and_no_work_in_progress(lab, project, cli_in):
    assert cli_in(project.folder, "prune", "--keep", 1, "--yes").status == 0
    assert (len(lab.files.find("lab/nights/results/targets")), lab.files.du("lab/nights/results/_work")) == (1, 0)


def test_a_checkpoints_predictions_are_stored_in_the_bucket_and_it_is_run_once(lab, cli, tmp_path):
    config = checkpoints.configure(tmp_path)
    config.write_text(f'results = "s3://lab/predicted/results"\n{config.read_text()}')
    checkpoints.train(tmp_path, 1, good())
    assert ([cli("run").status for _ in range(2)], len(checkpoints.calls(tmp_path))) == ([0, 0], 1)
    (path,) = lab.files.glob("lab/predicted/results/_predictions/*/2026-03-01/predictions.json")
    assert json.loads(lab.files.cat(path)) == good()


def test_a_ticks_requests_do_not_grow_with_the_finished_nights_or_their_files(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "TRUST_AFTER_SECONDS", -1)
    config = move_to("ticks", small_project.configure(tmp_path, 'baseline = "none"'))
    config.write_text(config.read_text().replace("{date}.json", "{date}/labels"))
    lab.files.put(str(tmp_path / "labels.json"), "lab/ticks/labels.json")
    store, line = Store("s3://lab/ticks/results"), kitti.line("c1", [0, 0, 9, 9], score=0.5).encode()

    def requests_of_a_tick_after(days, images):
        lab.files.pipe(
            {f"lab/ticks/predictions/2026-03-0{day}/labels/{n + 1}.txt": line for day in days for n in range(images)}
        )
        for night in survey(Project.load(config), store).pending:
            Night(submit(store, night.request)).make("report")
        project.sensor()
        lab.requests.clear()
        assert project.sensor().skip_message == "No new predictions."
        return len(lab.requests)

    with Deployment(config) as project:
        few, many = requests_of_a_tick_after((1, 2), 5), requests_of_a_tick_after((3,), 60)
    assert many <= few < 50


def test_images_on_s3_are_downloaded_for_the_first_night_alone(lab, tmp_path):
    for path in photographs.write_images(tmp_path / "local", "brightness").iterdir():
        lab.files.put_file(str(path), f"lab/photographs/{path.name}")
    downloads = []
    for day, score in enumerate((0.9, 0.8), 1):
        paths = save(tmp_path, *photographs.scene(score))
        night = request_for(tmp_path, paths, day, image_folder="s3://lab/photographs")
        before = len(lab.requests)
        assert night.tables.weak_slices["attribute"].to_list() == ["brightness"]
        downloads.append(sum(".png" in str(each) for each in lab.requests[before:]))
    assert (downloads[0] >= photographs.IMAGES, downloads[1]) == (True, 0)
