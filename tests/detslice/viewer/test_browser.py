"""The viewer in Chromium, on the sample's three nights. The last has the regression."""

import random
import re

import polars as pl
import pytest
from playwright.sync_api import expect

import detslice
from detslice.model.slice_keys import SLICE_KEY, slice_name
from tests.support import small_project as small
from tests.support.projects import NIGHTS, evaluated
from tests.support.scenes import A, B, found, labels, row, save, target
from tests.support.viewer import HOSTILE, cell, natural_width, pages, viewing

DEPLOYED = {"deployed": {"pedestrian": 0.83}}


@pytest.fixture(scope="module")
def nights(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewed")
    paths = [(sample / "labels.json", sample / "predictions" / f"{name}.json") for name in NIGHTS]
    own = [evaluated(folder, pair, day, baseline="previous") for day, pair in enumerate(paths, 1)]
    return [*own, evaluated(folder, paths[0], model="strict", settings=DEPLOYED)]


@pytest.fixture(scope="module")
def night(nights):
    return nights[2]


@pytest.fixture(scope="module")
def viewer(night):
    with viewing(night.store.root) as served:
        yield served


@pytest.fixture
def visit(browser, viewer, night):
    with pages(browser, (viewer.url, "data:", "blob:")) as open_page:
        yield lambda view="", of=night: open_page(f"{viewer.url}/night/{of.id}#{view}" if of else viewer.url)


@pytest.fixture
def visit_scene(browser, tmp_path):
    """The same for a scene of the test's own."""
    with viewing(tmp_path / "results") as served, pages(browser, (served.url, "data:")) as open_page:

        def visit(document, predictions, view="", **options):
            night = evaluated(tmp_path, save(tmp_path, document, predictions), **options)
            return open_page(f"{served.url}/night/{night.id}#{view}")

        yield visit


def expect_objects(page, count):
    expect(page.locator("#objects-total")).to_have_text(f"{count:,}")
    expect(page.locator("#objects-list .tile")).to_have_count(min(count, 24))


# From a number to its objects


@pytest.mark.parametrize("seed", range(4))
def test_an_arbitrary_cell_leads_to_as_many_objects_as_the_table_counts(night, visit, seed):
    rows = pl.read_parquet(night.store.file("slices", night.id)).filter(pl.col("fn") > 0)
    true = rows.row(random.Random(seed).randrange(len(rows)), named=True)
    page = visit("view=slices")
    page.select_option("#heat-by", true["attribute"])
    page.select_option("#heat-iou", str(true["iou_threshold"]))
    expect(page.locator("#cell-thresholds")).to_contain_text(f"IoU {true['iou_threshold']} ")
    page.locator("#heat-score").fill(str(night.catalog.score_thresholds.index(true["score_threshold"])))
    expect(page.locator("#cell-thresholds")).to_have_text(re.compile(f"score {true['score_threshold']}$"))
    expect(cell(page, slice_name(true))).to_have_attribute("title", re.compile(f"Recall {true['recall']:.3f}"))
    cell(page, slice_name(true)).click()
    expect(page.locator("#cell-name")).to_have_text(slice_name(true))
    for outcome, count in (("found", "tp"), ("missed", "fn"), ("false", "fp")):
        if true[count] is not None:
            page.locator(f"#cell [data-outcome={outcome}]").click()
            expect_objects(page, true[count])
            page.go_back()


def test_every_count_of_the_confusion_matrix_is_the_tables_and_leads_to_as_many_objects(night, visit):
    by_class, pairs = night.tables.by_class, night.tables.confusions
    expected = {f"{labelled} predicted as {predicted}": count for labelled, predicted, _, count in pairs.rows()}
    for name, tp, fn, fp in by_class.select("class_name", "tp", "fn", "fp").rows():
        on_nothing = fp - pairs.filter(predicted_as=name)["confident"].sum()
        expected |= {f"{name} found": tp, f"{name} missed": fn, f"background predicted as {name}": on_nothing}
    page = visit("view=errors")
    expect(page.locator("#matrix a")).to_have_count(sum(count > 0 for count in expected.values()))
    for title, count in expected.items():
        if count:
            link = page.locator("#matrix").get_by_title(title, exact=True)
            expect(link).to_have_text(f"{count:,}")
            link.click()
            expect_objects(page, count)
            page.go_back()


@pytest.mark.parametrize(
    ("view", "table"),
    [
        ("errors", "error-types"),
        ("errors", "miss-causes"),
        ("errors", "pairs"),
        ("scores", "bins"),
        ("slices", "cell-errors"),
    ],
)
def test_a_count_in_any_table_leads_to_as_many_objects(visit, view, table):
    page = visit(f"view={view}")
    for link in (page.locator(f"#{table} td a").first, page.locator(f"#{table} td a").last):
        count = int(link.inner_text().replace(",", ""))
        link.click()
        expect_objects(page, count)
        page.go_back()


def test_a_regression_leads_to_all_its_lost_targets(night, visit):
    page = visit()
    page.locator("#regressed .more").first.click()
    expect_objects(page, len(night.verdict.lost.filter(finding=1)))


def test_the_last_page_has_the_rest(night, visit):
    misses, page = night.tables.by_class["fn"].sum(), visit("view=objects")
    page.get_by_role("link", name="Last").click()
    expect(page.locator("#objects-list .tile")).to_have_count((misses - 1) % 24 + 1)


def test_a_page_beyond_the_last_is_the_last(night, visit):
    pages_of_misses = -(-night.tables.by_class["fn"].sum() // 24)
    expect(visit("view=objects&page=999").locator(".pager")).to_contain_text(f"Page {pages_of_misses} of")


def test_back_takes_a_filters_text_back_too(visit):
    page = visit("view=objects&file=11")
    page.select_option("#objects-sort", "area")
    page.locator("#objects-file").fill("12")
    page.wait_for_url("**file=12*")
    page.go_back()
    expect(page.locator("#objects-file")).to_have_value("11")


def test_filters_narrow_the_objects(night, visit):
    page = visit("view=objects&page=2")
    page.select_option("#objects-class_name", "car")
    page.select_option("#objects-occlusion", "heavy")
    true = row(night.tables.slices, iou_threshold=0.5, score_threshold=0.5, class_name="car", occlusion="heavy")
    expect_objects(page, true["fn"])


def test_an_attribute_narrows_the_objects(night, visit):
    page = visit("view=objects")
    page.select_option("#objects-attribute", label="weather: fog")
    true = row(night.tables.slices, iou_threshold=0.5, score_threshold=0.5, attribute="weather", value="fog")
    expect_objects(page, true["fn"])


def test_the_export_button_gives_the_selection(night, visit, tmp_path):
    page = visit("view=objects&class_name=car")
    page.locator("#export summary").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    again = detslice.evaluate(tmp_path / f"{night.id}-car-missed.csv", [])
    assert len(again.targets) == night.tables.by_class.filter(class_name="car")["fn"].item()


# The whole image


@pytest.fixture
def opened(visit):
    page = visit("view=objects&outcome=lost")
    page.locator("#objects-list .tile").first.click()
    expect(page.locator("#stage svg")).to_have_count(2)
    return page


def test_a_lost_target_opens_on_its_whole_image_beside_the_baseline(night, opened):
    worst = (
        detslice.load(night.store.root, night.id)
        .objects("all", "lost")
        .join(night.tables.images, on="image_id", maintain_order="left")
    )
    expect(opened.locator("#lightbox-file")).to_have_text(worst["file_name"][0])
    expect(opened.locator("#stage .label", has_text="pedestrian: ")).to_have_text(
        ["pedestrian: found", "pedestrian: missed"]
    )
    assert natural_width(opened.locator("#stage image").first) == worst["width"][0]


def test_the_score_slider_decides_what_is_found(opened):
    opened.locator("#cut").fill("1")
    expect(opened.locator("#stage .outline.right")).to_have_count(0)


def test_both_panes_zoom_together(opened):
    def widths():
        return [float(pane.get_attribute("viewBox").split()[2]) for pane in opened.locator("#stage svg").all()]

    before = widths()[0]
    opened.keyboard.press("+")
    assert widths() == pytest.approx([before / 1.4] * 2, rel=0.01)


def test_the_keyboard_steps_to_the_next_case_and_closes(opened):
    opened.keyboard.press("ArrowRight")
    expect(opened.locator("#lightbox-position")).to_have_text(re.compile(r"^2 of \d{3}$"))
    opened.keyboard.press("Escape")
    expect(opened.locator("#lightbox")).to_be_hidden()
    assert "image=" not in opened.url


def test_stepping_goes_on_into_the_next_page_and_back(visit):
    page = visit("view=objects")
    page.locator("#objects-list .tile").last.click()
    expect(page.locator("#lightbox-position")).to_have_text(re.compile("^24 of"))
    for key, position in (("ArrowRight", 25), ("ArrowRight", 26), ("ArrowLeft", 25), ("ArrowLeft", 24)):
        page.keyboard.press(key)
        expect(page.locator("#lightbox-position")).to_have_text(re.compile(f"^{position} of"))


def test_an_image_is_drawn_at_its_pictures_iou_and_not_at_one_that_is_switched_off(visit_scene):
    page = visit_scene(labels([target(A)]), [found([10, 10, 20, 30], 0.3)], "view=slices&iou=0.75&metric=ap50")
    page.locator("#cell-pictures .tile").click()
    expect(page.locator("#stage .label")).to_have_text(["c1 0.30: score too low", "c1: missed"])


def test_reloading_keeps_the_image_and_back_closes_it(opened):
    name = opened.locator("#lightbox-file").inner_text()
    opened.reload()
    expect(opened.locator("#lightbox-file")).to_have_text(name)
    opened.go_back()
    expect(opened.locator("#lightbox")).to_be_hidden()


# Comparison, and what must not mislead


def test_the_headline_figures_have_the_baseline_and_the_change(night, visit):
    true = row(night.verdict.comparisons, metric="ap")
    figure = visit().locator("[data-metric=ap]")
    expect(figure).to_contain_text(f"{true['candidate']:.3f}")
    expect(figure).to_contain_text(f"{true['delta']:+.3f} from {true['baseline']:.3f}")


def test_the_change_is_the_verdicts_and_the_worst_class_comes_first(night, visit):
    page = visit("view=slices&metric=ap&order=name")
    page.get_by_role("button", name="Change").click()
    true = row(night.verdict.comparisons, metric="ap", class_name="pedestrian", occlusion="heavy")
    expect(cell(page, "pedestrian, heavy occlusion")).to_have_text(f"\N{MINUS SIGN}{-true['delta']:.2f}▼ worse")
    page.locator("#heat thead button", has_text="heavy").first.click()
    expect(page.locator("#heat tbody th").nth(1)).to_have_text("pedestrian")


@pytest.mark.parametrize(
    ("view", "metric"),
    [
        ("metric=recall", "recall_at_score"),
        ("metric=ap", "ap"),
        ("change=iou", "iou"),
        ("metric=precision", None),
        ("score=0.9", None),
    ],
)
def test_a_cell_is_marked_only_if_the_figure_that_it_shows_regressed(night, visit, view, metric):
    page = visit(f"view=slices&{view}")
    expect(cell(page, "all objects")).to_be_visible()
    regressed = night.verdict.comparisons.filter(verdict="regressed", metric=metric or "", attribute="all")
    marked = [button.get_attribute("data-name") for button in page.locator("#heat .regressed").all()]
    assert sorted(marked) == sorted(map(slice_name, regressed.select(SLICE_KEY).to_dicts()))


def test_a_value_on_other_labels_than_the_verdicts_has_no_mark(visit_scene, tmp_path):
    evaluated(tmp_path, save(tmp_path, small.document(), small.good()), model="old")
    more, grown = range(61, 101), small.document()
    grown["images"] += [{"id": image, "file_name": f"{image}.png"} for image in more]
    grown["annotations"] += [target(A, image, occlusion=0) for image in more]
    page = visit_scene(grown, small.bad() + [found(A, 0.9, n) for n in more], "view=slices", baseline="old")
    expect(cell(page, "all objects")).to_have_text("0.63160")  # 100 of 160, where the verdict has 60 of 120
    expect(cell(page, "heavy occlusion")).to_have_text("0.00was 1.00")


def test_a_confusion_that_only_the_baseline_has_is_listed(visit_scene, tmp_path):
    document = labels([target(A), target(B, label=2)], classes=(1, 2))
    evaluated(tmp_path, save(tmp_path, document, [found(A, label=2), found(B, label=2)]), model="old")
    page = visit_scene(document, [found(A), found(B, label=2)], "view=errors", baseline="old")
    expect(page.locator("#pairs td")).to_have_text(["c1", "c2", "0", "1", "0"])


def test_the_thresholds_do_not_pretend_to_apply_to_ap(visit):
    page = visit("view=slices&iou=0.9&metric=ap")
    expect(page.locator("#heat-iou")).to_have_value("0.5 to 0.95")
    for control in ("#heat-iou", "#heat-score"):
        expect(page.locator(control)).to_be_disabled()


def test_the_heat_map_starts_at_the_deployed_scores(nights, visit):
    true = row(nights[3].tables.slices, class_name="pedestrian", iou_threshold=0.5, score_threshold=0.83)
    page = visit("view=slices", nights[3])
    expect(cell(page, "pedestrian")).to_contain_text(f"{true['recall']:.2f}")
    expect(page.locator("#heat-score-value")).to_have_text("deployed")


def test_a_crossed_slice_bears_its_share_of_the_right_false_positives(visit_scene):
    # The clear target has half of the left side's targets, and so bears half of its one false positive: 1 / 1.5.
    targets = [target(A, occlusion=0), target([10, 100, 20, 20], occlusion=2), target(B, occlusion=0)]
    predictions = [found(A), found([10, 300, 20, 20]), found([300, 10, 20, 20]), found([300, 300, 20, 20])]
    attributes = {"clear": {"expr": "occlusion = 'none'", "cross": ["left"]}, "left": "x < 50"}
    page = visit_scene(
        labels(targets), predictions, "view=slices&metric=precision", settings={"attributes": attributes}
    )
    page.select_option("#heat-by", "clear & left")
    expect(cell(page, "clear=true, left=true")).to_contain_text("0.67")
    cell(page, "clear=true, left=true").click()
    page.get_by_role("link", name="in the wider slice").click()
    expect_objects(page, 1)


def test_a_term_explains_itself_to_the_keyboard(visit):
    page = visit()
    page.locator("[data-metric=ap] .term").first.focus()
    expect(page.get_by_role("tooltip")).to_contain_text("Average precision")


def test_the_home_page_lists_the_verdicts_and_compares_any_two(nights, visit):
    page = visit(of=None)
    expect(page.locator(".model", has_text="3 nights").locator(".badge").first).to_have_text("regressed")
    page.select_option("[name=candidate]", nights[0].id)
    page.select_option("[name=baseline]", nights[2].id)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#improved h3").first).to_contain_text("pedestrian, heavy occlusion")


def test_a_baseline_of_several_runs_is_named_in_the_bar(nights, viewer, visit):
    page = visit()
    page.goto(f"{viewer.url}/night/{nights[2].id}?baseline={nights[0].id},{nights[1].id}")
    expect(page.locator("[name=baseline] option:checked")).to_contain_text("the mean of 2 runs")


def test_another_baseline_keeps_the_view(nights, visit):
    page = visit("view=objects&outcome=lost")
    page.select_option("[name=baseline]", nights[0].id)
    page.get_by_role("button", name="Compare").click()
    old, new = (detslice.load(nights[0].store.root, nights[n].id) for n in (0, 2))
    expect_objects(page, len(detslice.lost(old, new)))


# As a tool


def test_arrow_keys_move_between_cells_and_the_address_follows(visit):
    page = visit("view=slices")
    cell(page, "all objects").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(cell(page, "pedestrian, no occlusion")).to_be_focused()
    page.reload()
    expect(page.locator("#cell-name")).to_have_text("pedestrian, no occlusion")


def test_thin_slices_are_hatched(night, visit):
    thin = night.tables.slice_ap.filter("low_support", attribute="all")
    expect(visit("view=slices").locator("#heat .thin")).to_have_count(len(thin))


def test_a_table_sorts_and_filters(visit):
    page = visit("view=official")
    page.locator("#by-class").get_by_role("button", name="AP", exact=True).click()
    expect(page.locator("#by-class tbody th")).to_have_text(["car", "cyclist", "pedestrian"])
    page.locator("[data-filters=by-class]").fill("C")
    expect(page.locator("#by-class tbody th:visible")).to_have_text(["car", "cyclist"])


def test_no_view_is_wider_than_a_phone(visit):
    page = visit()
    page.set_viewport_size({"width": 380, "height": 700})
    for tab in page.locator("#tabs a").all():
        tab.click()
        page.wait_for_load_state("networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, tab.inner_text()


def test_dark_follows_the_system_until_someone_chooses(visit):
    def is_dark():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 50

    page = visit()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.locator("#theme").click()
    page.reload()
    assert not is_dark()


def test_with_1200_classes_lists_are_cut_say_so_and_can_be_searched(visit_scene):
    classes = range(1, 1201)
    targets = [target(A, n, n) for n in classes]
    predictions = [found(A, 0.9, n, n % 1200 + 1 if n % 2 else n) for n in classes]
    page = visit_scene(labels(targets, classes, classes), predictions, "view=slices", settings={"intervals": False})
    expect(page.locator("#heat-cut")).to_contain_text("40 of 1,200 classes")
    page.locator("#heat-filter").fill("c1199")
    expect(page.locator("#heat tbody th")).to_have_text(["all classes", "c1199"])
    page.get_by_role("link", name="Errors").click()
    expect(page.locator("#matrix-cut")).to_contain_text("20 of 1,200 classes")
    page.locator("#matrix-filter").fill("c1199")
    page.get_by_title("c1199 predicted as c1200").click()
    expect_objects(page, 1)


def test_names_stay_text(visit_scene):
    document = labels([target(A, HOSTILE, **{HOSTILE: HOSTILE})], [HOSTILE])
    document["categories"][0]["name"] = HOSTILE
    page = visit_scene(document, [found(B, image=HOSTILE)], "view=slices", model=HOSTILE)
    page.select_option("#heat-by", HOSTILE)
    cell(page, f"{HOSTILE}, {HOSTILE}={HOSTILE}").click()
    page.locator("#cell-pictures", has_text=f"{HOSTILE}={HOSTILE}").locator(".tile").click()
    expect(page.locator("#stage .label")).to_have_text(f"{HOSTILE}: missed")
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)
    page.goto(page.url.partition("/night/")[0])
    expect(page.locator("h3")).to_have_text(HOSTILE)
