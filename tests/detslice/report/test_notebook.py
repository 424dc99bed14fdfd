"""What a `Result` shows in a notebook."""

import pytest
from PIL import Image
from playwright.sync_api import expect

import detslice
from detslice.project import prune
from tests.support.projects import evaluated
from tests.support.scenes import A, file, labels, save, target
from tests.support.small_project import bad, document, good
from tests.support.viewer import HOSTILE, cell, pages


@pytest.fixture(scope="module")
def baseline():
    return detslice.evaluate(document(), good())


@pytest.fixture(scope="module")
def result():
    return detslice.evaluate(document(), bad())


def test_the_overview_has_the_figures_and_the_weakest_slice(result):
    html = result._repr_html_()
    assert ("<strong>0.500</strong>" in html, "heavy occlusion: 0% found" in html) == (True, True)


def test_a_stored_result_shows_its_verdict(tmp_path):
    for day, predictions in enumerate((good(), bad()), 1):
        evaluated(tmp_path, save(tmp_path, document(), predictions), day, baseline="previous")
    stored = detslice.load(tmp_path / "results")
    assert ("1 regression" in stored._repr_html_(), len(stored.objects("all", "lost"))) == (True, 60)


def test_names_stay_text():
    result = detslice.evaluate(
        labels([target(A, HOSTILE)], [HOSTILE]) | {"categories": [{"id": 1, "name": HOSTILE}]}, []
    )
    for shown in (result, result.pictures(), result.chart(), result.report()):
        assert "<img src=x" not in shown._repr_html_()


@pytest.mark.parametrize(
    ("name", "what", "words"),
    [
        ("by_class", "all", "c1"),
        ("by_occlusion", "all", "heavy"),
        ("by_threshold", "all", "score threshold"),
        ("curve", "c1, no occlusion", "c1, no occlusion, at IoU 0.5"),
        ("errors", "c1", "localization"),
    ],
)
def test_charts(result, name, what, words):
    assert words in result.chart(name, what).svg


def test_a_curve_has_the_baselines_too(result, baseline):
    assert [">baseline<" in result.chart("curve", baseline=given).svg for given in (baseline, None)] == [True, False]


@pytest.mark.parametrize("arguments", [("pie",), ("by_size", "c1"), ("curve", "large")])
def test_a_chart_that_cannot_be_drawn_is_refused(result, arguments):
    with pytest.raises(detslice.InputError):
        result.chart(*arguments)


def test_lost_targets_are_shown_beside_the_baseline(result, baseline, tmp_path):
    (path,) = result.pictures("c1", "lost", limit=1, baseline=baseline).save(tmp_path)
    assert Image.open(path).size == (2 * 1280 + 4, 1280)


def test_a_chart_is_saved_as_its_ending_says(result, tmp_path):
    result.chart().save(tmp_path / "chart.png")
    assert Image.open(tmp_path / "chart.png").format == "PNG"


def test_a_pruned_night_still_has_a_report(tmp_path):
    old, _ = (evaluated(tmp_path, save(tmp_path, document(), own), day) for day, own in enumerate((bad(), good()), 1))
    prune.remove(prune.prunable(old.store, keep=1).paths)
    assert "This night was pruned" in detslice.load(old.store.root, old.id).report().html


def test_pictures_can_be_saved(result, tmp_path):
    assert sorted(result.pictures(limit=3).save(tmp_path / "new")) == sorted((tmp_path / "new").iterdir())


def test_the_report_works_in_a_notebooks_frame(result, baseline, browser, tmp_path):
    notebook = file(tmp_path / "notebook.html", result.report(tmp_path / "r.html", baseline=baseline)._repr_html_())
    with pages(browser, ("file:", "data:", "blob:", "about:"), offline=True) as visit:
        frame = visit(notebook.as_uri()).frame_locator("iframe")
        frame.get_by_role("link", name="Slices", exact=True).click()
        frame.get_by_role("button", name="Value").click()
        cell(frame, "c1, no occlusion").click()
        expect(frame.locator("#cell-pictures .command")).to_have_text(
            'result.pictures("class=c1, occlusion=none", outcome="missed")'
        )
    assert "1 regression" in (tmp_path / "r.html").read_text()
