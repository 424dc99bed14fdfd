"""The report as one file. What it shares with the viewer is tested there."""

import base64
import io
import re
import shlex

import pytest
from PIL import Image
from playwright.sync_api import expect

from detslice.report import markdown
from detslice.report.page import offline
from tests.support import photographs
from tests.support.projects import NIGHTS, evaluated, reported
from tests.support.scenes import A, B, found, labels, row, save, target
from tests.support.viewer import HOSTILE, cell, natural_width, pages


@pytest.fixture(scope="module")
def night(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for day, name in enumerate(NIGHTS, 1):
        paths = sample / "labels.json", sample / "predictions" / f"{name}.json"
        night = evaluated(folder, paths, day, baseline="previous")
    night.make("report")
    return night


@pytest.fixture
def visit(browser):
    """Open a report with the network off."""
    with pages(browser, ("data:", "file:", "blob:"), offline=True) as open_page:
        yield lambda night, view="": open_page(night.store.report(night.id).as_uri() + view)


def test_the_first_screen_has_the_account_and_its_suspicions(tmp_path, visit):
    page = visit(reported(tmp_path, save(tmp_path, labels([target(A)]), [found(A)] * 2)))
    for part, words in ((".suspicion", "--duplicates drop"), ("#account", "Predictions: 2 rows read")):
        expect(page.locator(part)).to_contain_text(words)
        expect(page.locator(part)).to_be_in_viewport()


def test_the_first_screen_names_the_regression_and_shows_its_pictures(night, visit):
    page = visit(night)
    expect(page.locator("h1")).to_have_text(
        re.compile(r"^For pedestrian, heavy occlusion, .* fell from .*: 1 regression$")
    )
    pictures = page.locator("#regressed image")
    expect(pictures).to_have_count(12)
    expect(pictures.first).to_be_in_viewport()
    assert natural_width(pictures.first) > 50


def test_a_crop_opens_beside_the_baselines(night, visit):
    page = visit(night)
    page.locator("#regressed .tile").first.click()
    expect(page.locator("#stage .label", has_text="pedestrian: ")).to_have_text(
        ["pedestrian: found", "pedestrian: missed"]
    )


def test_a_crop_opens_at_its_own_iou_although_another_gallery_has_the_same_target(tmp_path, visit):
    # IoU 2/3: it is found at 0.5, if only with a low score, and is not found at 0.75.
    paths = save(tmp_path, labels([target(A)]), [found([10, 10, 20, 30], 0.3)])
    page = visit(reported(tmp_path, paths, floors=["recall >= 0.5 at iou 0.75"]))
    page.locator("#misses .tile").click()
    expect(page.locator("#stage .label")).to_have_text(["c1 0.30: score too low", "c1: missed"])


def test_a_reason_and_a_pocket_each_have_their_pictures(tmp_path, visit):
    photographs.write_images(tmp_path / "images", "brightness")
    document, predictions = photographs.scene()
    thin = [found([45, 5, 15, 60], 0.9, image) for image in range(1, photographs.IMAGES, 4)]
    page = visit(reported(tmp_path, save(tmp_path, document, predictions + thin)))
    for kind, words in (("weak", "dark images"), ("pockets", "100% false")):
        finding = page.locator(f"#{kind} .lead", has_text=words).first
        finding.scroll_into_view_if_needed()
        expect(finding.locator("image")).to_have_count(6)


def test_every_cell_has_pictures_or_a_command(night, visit):
    page, kinds = visit(night, "#view=slices"), set()
    expect(cell(page, "all objects")).to_be_visible()
    for button in page.locator("#heat .cell").all():
        button.click()
        name = button.get_attribute("data-name")
        expect(page.locator("#cell-name")).to_have_text(name)
        shown = page.locator("#cell-pictures:not([aria-busy]) :is(.tile, .command)").first
        kinds.add(shown.get_attribute("class"))
    assert kinds == {"tile", "command"}


@pytest.mark.parametrize(
    ("view", "count"),
    [
        ("class_name=car&attribute=weather&value=fog&iou=0.75&score=0.7&outcome=missed", "fn"),
        ("class_name=car&attribute=weather&value=fog&iou=0.75&score=0.7&outcome=false", "fp"),
    ],
)
def test_the_command_for_a_cell_selects_its_objects(night, visit, cli, view, count):
    program, *arguments = shlex.split(visit(night, f"#view=objects&{view}").locator(".command").inner_text())
    key = {"class_name": "car", "attribute": "weather", "value": "fog"}
    expected = row(night.tables.slices, iou_threshold=0.75, score_threshold=0.7, **key)[count]
    out = cli(*arguments, "--results", night.store.root, "--limit", 1).out
    assert (program, f"The selection has {expected} object" in out) == ("detslice", True)


def test_a_cut_gallery_says_so(night, visit):
    misses = night.tables.by_class["fn"].sum()
    expect(visit(night, "#view=objects").locator("#objects-list .notice")).to_contain_text(f"the first 3 of {misses}")


def test_the_file_has_the_tables_numbers_at_other_thresholds_with_the_curves_and_the_trend(night, visit):
    page = visit(night, "#view=slices&class_name=car&score=0.7")
    expect(page.locator("#cell-curve polyline")).to_have_count(3)
    expect(page.locator("#cell-trend circle")).to_have_count(3)
    page.select_option("#heat-iou", "0.75")
    true = row(night.tables.slices, iou_threshold=0.75, score_threshold=0.7, class_name="car")
    expect(page.locator("#cell-counts strong")).to_have_text([str(true[count]) for count in ("tp", "fn", "fp")])


def test_a_large_evaluations_file_offers_only_the_thresholds_that_it_holds(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(offline, "MOST_COUNTS", 100)
    page = visit(reported(tmp_path, save(tmp_path, labels([target(A)]), [found(A)])), "#view=slices")
    expect(page.locator("#heat-iou option")).to_have_text(["0.5"])
    page.locator("#heat-score").press("End")
    expect(cell(page, "all objects")).to_contain_text("1.00")


def test_names_stay_text_in_the_page_and_in_its_commands(tmp_path, visit, cli):
    document = labels([target(A, HOSTILE, kind=HOSTILE)], [HOSTILE])
    document["categories"][0]["name"] = HOSTILE
    night = reported(tmp_path, save(tmp_path, document, [found(B, image=HOSTILE)]), model=HOSTILE)
    page = visit(night, "#view=slices&by=kind")
    page.locator("#heat .cell").last.click()
    expect(page.locator("#cell-name")).to_have_text(f"{HOSTILE}, kind={HOSTILE}")
    command = page.locator("#cell-pictures .command", has_text="kind=").inner_text()
    assert "The selection has 1 object." in cli(*shlex.split(command)[1:]).out
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)


def test_markdown_keeps_names_as_text():
    from markdown_it import MarkdownIt

    name = "a|b **c** [d](http://e) <i>f</i> `g` ![h](i)"
    html = MarkdownIt().enable("table").render(markdown.table(["name"], [[name]]))
    assert re.findall("<td>(.*)</td>", html) == [name.replace("<", "&lt;").replace(">", "&gt;")]


def crops(folder, file_name, size=None):
    image = {"id": 1, "file_name": file_name, **(size or {})}
    night = reported(folder, save(folder, labels([target(A)], [image]), []), image_folder=str(folder / "images"))
    encoded = re.findall(r'"data:image/jpeg;base64,([^"]+)', night.store.report(night.id).read_text())
    return [Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]


def is_green(picture):
    red, green, _ = picture.getpixel((picture.width // 2, picture.height // 2))
    return green > 200 > 50 > red


@pytest.mark.parametrize("name", ["inside.png", "../secret.png", "link.png", "linked/secret.png", "absolute"])
def test_only_files_under_the_image_folder_are_embedded(tmp_path, name):
    (tmp_path / "images").mkdir()
    for path in ("secret.png", "images/inside.png"):
        Image.new("RGB", (40, 40), "#00ff00").save(tmp_path / path)
    (tmp_path / "images" / "link.png").symlink_to(tmp_path / "secret.png")
    (tmp_path / "images" / "linked").symlink_to(tmp_path)
    embedded = crops(tmp_path, str(tmp_path / "secret.png") if name == "absolute" else name)
    assert any(map(is_green, embedded)) == (name == "inside.png")


def test_pictures_are_turned_as_their_exif_says(tmp_path):
    # Stored on its side: the green patch is at the bottom left, and shows at the top left, where the box is.
    stored, exif = Image.new("RGB", (100, 200)), Image.Exif()
    stored.paste("#00ff00", (0, 160, 40, 200))
    exif[0x0112] = 6
    (tmp_path / "images").mkdir()
    stored.save(tmp_path / "images" / "a.jpg", exif=exif)
    assert is_green(crops(tmp_path, "a.jpg", {"width": 200, "height": 100})[0])


def test_the_command_writes_the_stored_report(night, cli, tmp_path):
    assert cli("report", "--results", night.store.root, "--out", "out/r.html").status == 0
    assert (tmp_path / "out" / "r.html").read_text() == night.store.report(night.id).read_text()
