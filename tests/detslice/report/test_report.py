import base64
import io
import re

import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

from detslice.report import markdown
from tests.support import photographs
from tests.support.projects import NIGHTS, evaluated, reported
from tests.support.scenes import A, B, found, labels, row, save, target

HOSTILE = "</script><img src=x onerror=\"window.hacked=1\"> {{7*7}} '+alert(1)+'"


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
    """Open a report with the network off. Any request or script error fails the test."""
    trouble, context = [], browser.new_context(offline=True, viewport={"width": 1200, "height": 800})

    def open_report(night):
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(("data:", "file:", "blob:")) or trouble.append(sent.url))
        page.goto(night.store.report(night.id).as_uri())
        page.wait_for_selector("#cell-trend svg")
        return page

    yield open_report
    context.close()
    assert trouble == []


def cell(page, name):
    return page.locator("#heat").get_by_title(name, exact=True).and_(page.locator("button"))


def test_the_first_screen_has_the_account_and_its_suspicions(tmp_path, visit):
    page = visit(reported(tmp_path, save(tmp_path, labels([target(A)]), [found(A)] * 2)))
    for part, words in ((".suspicion", "--duplicates drop"), ("#account", "Predictions: 2 rows read")):
        expect(page.locator(part)).to_contain_text(words)
        expect(page.locator(part)).to_be_in_viewport()


def test_the_first_screen_names_the_regression_and_one_click_shows_its_pictures(night, visit):
    page = visit(night)
    expect(page.locator("h1")).to_have_text(
        re.compile(r"^For pedestrian, heavy occlusion, .* fell from .*: 1 regression$")
    )
    finding = page.locator(".findings li").first
    expect(finding).to_contain_text("pedestrian, heavy occlusion")
    expect(finding).to_be_in_viewport()
    finding.get_by_role("link").click()
    pictures = page.locator("#worse-1 img")
    expect(pictures).to_have_count(12)
    expect(pictures.first).to_be_in_viewport()
    assert pictures.evaluate_all("all => all.every(img => img.naturalWidth === 256)")


def test_a_reason_and_a_pocket_each_lead_to_their_pictures(tmp_path, visit):
    photographs.write_images(tmp_path / "images", "brightness")
    document, predictions = photographs.scene()
    thin = [found([45, 5, 15, 60], 0.9, image) for image in range(1, photographs.IMAGES, 4)]
    page = visit(reported(tmp_path, save(tmp_path, document, predictions + thin)))
    for anchor, words in (("weak-1", "dark images"), ("false-1", "100% false")):
        page.locator("#verdict li", has_text=words).first.get_by_role("link").click()
        expect(page.locator(f"#{anchor} img")).to_have_count(6)
        expect(page.locator(f"#{anchor} img").first).to_be_in_viewport()


def test_the_explorer_gives_a_crossed_slice_its_share_of_the_right_false_positives(tmp_path, visit):
    # The clear target has half of the left side's targets, and so bears half of its one false positive: 1 / 1.5.
    targets = [target(A, occlusion=0), target([10, 100, 20, 20], occlusion=2), target(B, occlusion=0)]
    predictions = [found(A), found([10, 300, 20, 20]), found([300, 10, 20, 20]), found([300, 300, 20, 20])]
    attributes = {"clear": {"expr": "occlusion = 'none'", "cross": ["left"]}, "left": "x < 50"}
    page = visit(reported(tmp_path, save(tmp_path, labels(targets), predictions), settings={"attributes": attributes}))
    page.select_option("#attribute", "clear & left")
    page.select_option("#metric", "precision")
    expect(cell(page, "clear=true, left=true")).to_contain_text("0.67")


def test_the_explorer_shows_the_parquet_tables_numbers(night, visit):
    page, slices = visit(night), pl.read_parquet(night.store.file("slices", night.id))
    page.locator("#score").focus()
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    page.locator("#iou").select_option(label="0.75")
    expect(page.locator("#score-value")).to_have_text("0.7")
    for attribute, name, key in [
        ("all", "all objects", {}),
        (
            "all",
            "pedestrian, medium, heavy occlusion",
            {"class_name": "pedestrian", "size": "medium", "occlusion": "heavy"},
        ),
        ("weather", "car, weather=fog", {"class_name": "car", "attribute": "weather", "value": "fog"}),
        ("overlap", "overlap=partial", {"attribute": "overlap", "value": "partial"}),
    ]:
        page.locator("#attribute").select_option(attribute)
        cell(page, name).click()
        true, ap = row(slices, iou_threshold=0.75, score_threshold=0.7, **key), row(night.tables.slice_ap, **key)["ap"]
        shown = [float(n) for n in re.findall(r"\d+\.?\d*", page.locator("#cell-counts").inner_text().replace(",", ""))]
        expected = [
            true[column] for column in ("tp", "targets", "fp", "recall", "precision") if true[column] is not None
        ]
        assert shown[:-2] == pytest.approx([*expected, ap], abs=6e-4)
        assert float(cell(page, name).inner_text().split()[0].lstrip("▼")) == pytest.approx(true["recall"], abs=0.0051)
    expect(page.locator("#cell-trend .mark-symbol path")).to_have_count(3)


def test_keyboard_thin_slices_and_a_narrow_window(night, visit):
    page = visit(night)
    cell(page, "all objects").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#cell-name")).to_have_text("pedestrian, no occlusion")
    assert (
        page.locator("#heat .thin").count() == night.tables.slice_ap.filter("low_support", attribute="all").height > 0
    )
    page.set_viewport_size({"width": 380, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")


def test_names_stay_text(tmp_path, visit):
    document = labels([target(A, HOSTILE, **{HOSTILE: HOSTILE})], [HOSTILE])
    document["categories"][0]["name"] = HOSTILE
    night = evaluated(tmp_path, save(tmp_path, document, [found(B, image=HOSTILE)]), model=HOSTILE)
    night.make("report")
    page = visit(night)
    page.locator("#attribute").select_option(HOSTILE)
    page.locator("#heat button").last.click()
    expect(page.locator("#cell-name")).to_have_text(f"{HOSTILE}, {HOSTILE}={HOSTILE}")
    assert (page.evaluate("window.hacked"), page.locator("img[src=x]").count()) == (None, 0)


def test_markdown_keeps_names_as_text():
    from markdown_it import MarkdownIt

    name = "a|b **c** [d](http://e) <i>f</i> `g` ![h](i)"
    html = MarkdownIt().enable("table").render(markdown.table(["name"], [[name]]))
    assert re.findall("<td>(.*)</td>", html) == [name.replace("<", "&lt;").replace(">", "&gt;")]


def first_picture(folder, file_name, size=None):
    image = {"id": 1, "file_name": file_name, **(size or {})}
    night = evaluated(folder, save(folder, labels([target(A)], [image]), []), image_folder=str(folder / "images"))
    night.make("report")
    encoded = re.search(r'src="data:image/jpeg;base64,([^"]+)', night.store.report(night.id).read_text())[1]
    return Image.open(io.BytesIO(base64.b64decode(encoded)))


def is_green(picture):
    red, green, _ = picture.getpixel((128, 128))
    return green > 200 > 50 > red


@pytest.mark.parametrize("name", ["inside.png", "../secret.png", "link.png", "linked/secret.png", "absolute"])
def test_only_files_under_the_image_folder_are_embedded(tmp_path, name):
    (tmp_path / "images").mkdir()
    for path in ("secret.png", "images/inside.png"):
        Image.new("RGB", (40, 40), "#00ff00").save(tmp_path / path)
    (tmp_path / "images" / "link.png").symlink_to(tmp_path / "secret.png")
    (tmp_path / "images" / "linked").symlink_to(tmp_path)
    assert is_green(first_picture(tmp_path, str(tmp_path / "secret.png") if name == "absolute" else name)) == (
        name == "inside.png"
    )


def test_pictures_are_turned_as_their_exif_says(tmp_path):
    # Stored on its side: the green patch is at the bottom left, and shows at the top left, where the box is.
    stored, exif = Image.new("RGB", (100, 200)), Image.Exif()
    stored.paste("#00ff00", (0, 160, 40, 200))
    exif[0x0112] = 6
    (tmp_path / "images").mkdir()
    stored.save(tmp_path / "images" / "a.jpg", exif=exif)
    assert is_green(
        first_picture(tmp_path, "a.jpg", {"width": 200, "height": 100}).transform(
            (256, 256), Image.Transform.EXTENT, (0, 0, 213, 213)
        )
    )


def test_report_and_show_from_the_command_line(night, cli, tmp_path):
    results = ("--results", night.store.root)
    assert cli("report", *results, "--out", "out/r.html").status == 0
    assert (tmp_path / "out" / "r.html").read_text() == night.store.report(night.id).read_text()
    assert cli("show", "pedestrian, heavy occlusion", "--limit", 3, *results).status == 0
    assert [Image.open(path).size for path in (tmp_path / "pictures").iterdir()] == [(1280, 720)] * 3
    assert cli("show", "weather=fog", "--outcome", "duplicate", *results).status == 0
    for wrong in (["dog"], ["heavy occlusion", "--outcome", "false"], ["--outcome", "lucky"]):
        assert cli("show", *wrong, *results).status == 2
