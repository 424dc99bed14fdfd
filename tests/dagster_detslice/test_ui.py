"""The real web server and daemon, on loopback."""

import json
import os
import urllib.request
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

import detslice
from tests.support.projects import (
    DETSLICE,
    NIGHTS,
    free_port,
    land,
    listening,
    make_project,
    running,
    wait_for,
    webhook,
)

expect.set_options(timeout=30_000)


def graphql(url, query):
    request = urllib.request.Request(
        f"{url}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
        return json.load(answer)["data"]


def statuses(url):
    return [
        run["status"] for run in graphql(url, "{runsOrError{...on Runs{results{status}}}}")["runsOrError"]["results"]
    ]


@pytest.fixture(scope="module")
def service(sample, tmp_path_factory):
    """A project whose second night is there when the daemon starts, and whose third lands while it runs."""
    folder, port = tmp_path_factory.mktemp("service"), free_port()
    make_project(folder, sample, NIGHTS[1:2])
    url = f"http://127.0.0.1:{port}"
    with webhook(503, 429) as (address, alerts):
        environment = {**os.environ, "DETSLICE_WEBHOOK_URL": address}
        with running([*DETSLICE, "ui", "--port", str(port)], folder / "log", cwd=folder, env=environment):
            wait_for(lambda: listening(port) and statuses(url))
            land(folder, sample, NIGHTS[2])
            wait_for(lambda: statuses(url) == ["SUCCESS"] * 2 or "FAILURE" in statuses(url), 300)
            wait_for(lambda: alerts)  # which the sensor must send, since the run's own attempt is turned away
            yield SimpleNamespace(folder=folder, url=url, alerts=alerts)


def test_the_sensor_evaluates_a_new_file_and_the_webhook_gets_the_alert(service):
    assert statuses(service.url) == ["SUCCESS"] * 2
    assert detslice.scan(service.folder / "results", "by_occlusion").collect()["date"].n_unique() == 2
    (alert,) = service.alerts
    assert "pedestrian, heavy occlusion" in alert["text"]
    assert not any(b"s3cr3t" in path.read_bytes() for path in service.folder.rglob("*") if path.is_file())
    schedules = graphql(
        service.url, "{repositoriesOrError{...on RepositoryConnection{nodes{schedules{scheduleState{status}}}}}}"
    )
    assert schedules["repositoriesOrError"]["nodes"][0]["schedules"] == [{"scheduleState": {"status": "RUNNING"}}]


def test_the_alerts_link_opens_its_night(service, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.route("**/*", lambda route: route.continue_() if route.request.url.startswith(service.url) else route.abort())
    link = service.alerts[0]["text"].splitlines()[-1].replace("http://127.0.0.1:3000", service.url)
    # With the earlier night's id in it, since the UI shows the latest night unasked.
    earlier, latest = (detslice.load(service.folder / "results", f"yolo@{night}").id for night in NIGHTS[1:])
    page.goto(link.replace(latest, earlier))
    expect(page.get_by_text(f"{earlier}.html").first).to_be_visible()


def test_the_ui_shows_the_graph_a_slice_asset_and_the_failed_check(service, browser):
    page = browser.new_page(viewport={"width": 1500, "height": 950})
    page.route("**/*", lambda route: route.continue_() if route.request.url.startswith(service.url) else route.abort())
    page.goto(f"{service.url}/asset-groups/")
    for group in ("read", "validate", "match", "slice", "compare"):
        expect(page.get_by_text(group, exact=True).first).to_be_visible()

    night = detslice.load(service.folder / "results")
    page.goto(f"{service.url}/assets/by_occlusion?view=partitions&partition={night.id}")
    recall = night.by_occlusion.filter(occlusion="heavy")["recall"].item()
    expect(page.get_by_role("cell", name=str(round(recall, 3)), exact=True).first).to_be_visible()
    page.get_by_text("Show Markdown").first.click()
    chart = page.get_by_alt_text("chart")
    expect(chart).to_be_visible()
    assert chart.evaluate("img => img.naturalWidth") > 300

    page.goto(f"{service.url}/assets/comparisons?view=checks")
    page.get_by_text("no_regression").first.click()
    expect(page.get_by_text("pedestrian, heavy occlusion: ").first).to_be_visible()
    expect(page.get_by_text("Failed").first).to_be_visible()
