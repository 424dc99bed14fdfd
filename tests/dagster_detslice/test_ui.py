"""The real web server and daemon, on loopback, through a few nights with faults."""

import contextlib
import json
import os
import signal
import sqlite3
import time
from types import SimpleNamespace
from urllib.parse import quote

import dagster as dg
import pytest
from PIL import Image
from playwright.sync_api import expect

import detslice
from dagster_detslice.execution import tags
from tests.support import checkpoints
from tests.support.deployment import Deployment
from tests.support.projects import listening, wait_for, webhook
from tests.support.service import Service
from tests.support.small_project import IMAGES, arrive, bad, configure, good
from tests.support.viewer import natural_width

expect.set_options(timeout=30_000)
GOOD, BAD = "2026-03-01", "2026-03-02"
TRAINED = f"""
[[models]]
name = "trained"
dataset = "street"
overdue_hours = 1
{checkpoints.model_lines()}
"""


def leave_a_run_that_was_killed_while_starting(config):
    """A Materialize run, an hour ago. It holds a place in the queue, and its night counts as under way."""
    with Deployment(config) as project:
        night = project.schedule().run_requests[0].partition_key
        run = dg.DagsterRun("__ASSET_JOB", tags={tags.PARTITION: night}, status=dg.DagsterRunStatus.STARTING)
        project.instance.add_run(run)
    with contextlib.closing(sqlite3.connect(config.parent / "results/_dagster/history/runs.db")) as database, database:
        database.execute("UPDATE runs SET update_timestamp = datetime('now', '-1 hour')")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """The story that the tests look back on. The webhook turns the first three alerts away.

    A good night waits behind a dead run, and another model's checkpoint is two hours old. The next night's file is cut
    short. It is then put right, and has a regression, and the service is stopped in the middle of its run.
    """
    folder = tmp_path_factory.mktemp("service")
    config = configure(folder, TRAINED)
    config.write_text(config.read_text().replace("[nightly]", "[nightly]\npoll_seconds = 1"))
    (folder / "images").mkdir()
    for image in IMAGES:
        Image.new("RGB", (200, 150), "#446688").save(folder / "images" / f"{image}.png")
    (folder / "predict.py").write_text(checkpoints.PREDICT)
    os.utime(checkpoints.train(folder, 1, good(0.8)), (time.time() - 7200,) * 2)
    arrive(folder, 1, good())
    leave_a_run_that_was_killed_while_starting(config)
    arrive(folder, 2, json.dumps(bad())[:500])

    with webhook(503, 302, 429, headers={"Location": "/"}) as (address, alerts), Service(folder, address) as running:
        wait_for(lambda: running.runs("FAILURE", date=BAD) and len(running.runs("SUCCESS")) == 3, 300)
        arrive(folder, 2, bad())
        wait_for(lambda: running.working_process(BAD))
        running.stop(signal.SIGTERM)
        running.start()
        wait_for(lambda: running.runs("SUCCESS", date=BAD) and listening(running.port), 300)
        wait_for(lambda: not running.store.names("_outbox"))
        yield SimpleNamespace(**vars(running), runs=running.runs, alerts=[alert["text"] for alert in alerts])


@pytest.fixture
def page(service, browser):
    context, ours = (
        browser.new_context(viewport={"width": 1280, "height": 900}, base_url=service.url),
        (service.url, service.viewer_url),
    )
    context.route("**/*", lambda route: route.continue_() if route.request.url.startswith(ours) else route.abort())
    yield context.new_page()
    context.close()


def open_partition(page, asset, date, model="yolo"):
    page.goto(f"/assets/{asset}?view=partitions&partition={quote(f'{date} street/{model}', safe='')}")


def test_every_night_is_evaluated_in_spite_of_the_faults(service):
    nights = detslice.scan(service.folder / "results", "by_class").collect().sort("model", "date")
    assert nights.select("model", "recall").rows() == [("trained", 1), ("yolo", 1), ("yolo", 0.5)]
    assert len(checkpoints.calls(service.folder)) == 1


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (GOOD, "process was killed"),
        ("overdue", "trained on street are overdue"),
        (BAD, "is not valid JSON"),
        (BAD, "Running again resumes"),
        (BAD, "1 regression"),
    ],
)
def test_each_cause_gives_one_alert(service, subject, words):
    assert sum(subject in text.splitlines()[0] and words in text for text in service.alerts) == 1, service.alerts


def test_there_is_no_other_alert_and_the_webhooks_address_is_stored_nowhere(service):
    assert len(service.alerts) == 5, service.alerts
    assert not any(b"s3cr3t" in path.read_bytes() for path in service.folder.rglob("*") if path.is_file())


def test_the_schedules_are_on(service, page):
    query = "{repositoriesOrError{...on RepositoryConnection{nodes{schedules{scheduleState{status}}}}}}"
    (repository,) = page.request.post("/graphql", data={"query": query}).json()["data"]["repositoriesOrError"]["nodes"]
    assert repository["schedules"] == [{"scheduleState": {"status": "RUNNING"}}] * 2


def test_an_alerts_link_opens_its_night_on_the_port_in_use(service, page):
    (link,) = (text.splitlines()[-1] for text in service.alerts if "1 regression" in text)
    assert link.startswith(service.url)
    page.goto(link.replace(BAD, GOOD))  # the earlier night, since the UI shows the latest unasked
    expect(
        page.get_by_text(f"{detslice.load(service.folder / 'results', f'yolo@{GOOD}').id}.html").first
    ).to_be_visible()


def test_a_view_shows_the_healed_night_green_with_its_change_and_a_chart(page):
    open_partition(page, "by_occlusion", BAD)
    for text in ("Failed (0)", "Materialized (3)", f"{GOOD} street/trained", "IoU 0.5 and score 0.5"):
        expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
    expect(page.get_by_role("cell", name="regressed", exact=True).first).to_be_in_viewport()
    page.get_by_text("Show Markdown").first.click()
    chart = page.get_by_alt_text("chart")
    expect(chart).to_be_visible()
    assert chart.evaluate("img => img.naturalWidth") > 300


def test_the_list_of_runs_shows_the_regressed_night_and_none_of_our_bookkeeping(page):
    page.goto("/runs")
    expect(page.get_by_text("verdict: regressed").first).to_be_in_viewport()
    expect(page.get_by_text("locked_on")).to_have_count(0)


def test_the_log_of_a_predict_command_is_in_its_run(service, page):
    (run,) = (run for run in service.runs() if run.job_name == tags.PREDICT_JOB)
    page.goto(f"/runs/{run.run_id}?logs=weights")
    expect(page.get_by_text("loading the weights").first).to_be_visible()


def test_the_graph_and_the_failed_check_are_shown(page):
    page.goto("/asset-groups/")
    for group in ("predict", "read", "validate", "match", "slice", "compare"):
        expect(page.get_by_text(group, exact=True).first).to_be_visible()
    page.goto("/assets/comparisons?view=checks")
    page.get_by_text("no_regression").first.click()
    expect(page.get_by_text("heavy occlusion: ").first).to_be_visible()
    expect(page.get_by_text("Failed").first).to_be_visible()


def follow_to_the_viewer(page):
    """Dagster opens a link of its metadata in a new tab."""
    with page.context.expect_page() as tab:
        page.get_by_role("link", name="/night/").first.click()
    return tab.value


def test_the_failed_check_leads_to_a_lost_targets_whole_image(page):
    page.goto("/assets/comparisons?view=checks")
    page.get_by_text("no_regression").first.click()
    viewer = follow_to_the_viewer(page)
    expect(viewer.locator("h1")).to_contain_text("1 regression")
    viewer.locator("#regressed .tile").first.click()
    expect(viewer.locator("#lightbox-file")).to_have_text("1.png")
    expect(viewer.locator("#stage .label", has_text="c1: ")).to_have_text(["c1: found", "c1: missed"])
    assert natural_width(viewer.locator("#stage image").last) == 200


def test_an_asset_leads_to_its_own_view(page):
    open_partition(page, "lost", BAD)
    expect(follow_to_the_viewer(page).locator("#objects-title")).to_have_text("Lost targets 60")


def test_an_alert_leads_to_the_regression_in_the_viewer(service, page):
    (link,) = (text.splitlines()[-2] for text in service.alerts if "1 regression" in text)
    page.goto(link)
    expect(page.locator("#regressed h3")).to_contain_text("heavy occlusion")
