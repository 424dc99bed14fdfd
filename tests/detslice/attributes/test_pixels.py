import shutil
from itertools import product

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

import detslice
from detslice.attributes import pixels
from detslice.model.pixels import MEASURES, ProcessMemory
from detslice.project.night import Night
from detslice.project.prune import prunable, remove
from detslice.report import findings
from detslice.store.folder import Store
from tests.support import photographs
from tests.support.projects import evaluated
from tests.support.scenes import labels, save, target


def measured(folder, picture, boxes=(), name="1.png", about=(), **saving):
    """The rows of one image: its own, then its targets'."""
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    picture.save(folder / name, **saving)
    document = labels([target(box) for box in boxes], [{"id": 1, "file_name": name, **dict(about)}])
    return detslice.evaluate(document, [], image_folder=folder).pixels


def halves(height=40, width=80):
    """Grey 50 on the left, and 150 on the right."""
    return np.tile(np.repeat(np.uint8([50, 150]), width // 2), (height, 1))


def test_the_measures_of_one_hard_edge_by_arithmetic(tmp_path):
    # In each line, one near pair of pixels straddles the edge, and four far ones.
    assert measured(tmp_path, halves()).select(MEASURES).row(0) == pytest.approx((100 / 255, 50 / 100, np.sqrt(1 / 4)))


def test_black_beside_white_is_measured_without_overflow(tmp_path):
    assert measured(tmp_path, np.uint8(halves() > 99) * 255).select(MEASURES).row(0) == pytest.approx((0.5, 1, 0.5))


def test_a_smooth_slope_has_the_least_sharpness(tmp_path):
    slope = np.tile(np.arange(200, dtype=np.uint8), (30, 1))
    assert measured(tmp_path, slope)["sharpness"].item() == pytest.approx(0.25)


def test_an_object_is_measured_in_its_own_box(tmp_path):
    rows = measured(tmp_path, halves(), [[0, 0, 40, 40], [50, 10, 500, 10]])
    assert rows["brightness"].to_list() == pytest.approx([100 / 255, 50 / 255, 150 / 255])


def test_an_even_or_tiny_or_outlying_box_lacks_the_measures_that_it_cannot_have(tmp_path):
    rows = measured(tmp_path, halves(), [[0, 0, 20, 20], [38, 0, 4, 4], [500, 0, 9, 9]])[1:]
    assert rows.select("contrast", "sharpness").rows() == [(0, None), (0.5, None), (None, None)]


def test_boxes_follow_an_image_that_was_resized_after_labelling(tmp_path):
    rows = measured(tmp_path, halves(), [[400, 0, 400, 400]], about={"width": 800, "height": 400})
    assert rows["brightness"][1] == pytest.approx(150 / 255)


@pytest.mark.parametrize("name", ["1.png", "1.jpg"])
def test_boxes_keep_their_place_in_a_large_image_that_is_shrunk(tmp_path, name):
    rows = measured(tmp_path, halves(1500, 3000), [[1600, 700, 100, 100], [1300, 0, 100, 100]], name)
    assert rows["brightness"][1:].to_list() == pytest.approx([150 / 255, 50 / 255], abs=0.005)


def test_an_image_is_turned_upright_first(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn clockwise, which puts the left half on top
    rows = measured(tmp_path, halves(), [[0, 0, 40, 30], [0, 50, 40, 30]], "1.jpg", exif=exif)
    assert rows["brightness"][1:].to_list() == pytest.approx([50 / 255, 150 / 255], abs=0.005)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_garbled_byte_of_an_exif_block_stops_the_evaluation(tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "camera", ExifTags.Base.XResolution: 72.0})
    Image.fromarray(halves()).save(tmp_path / "whole.jpg", exif=exif)
    whole = (tmp_path / "whole.jpg").read_bytes()
    start = whole.index(b"Exif") + 6
    changes = list(product(range(start, start + 70), (0, 2, 7, 255)))
    for image, (position, byte) in enumerate(changes):
        (tmp_path / f"{image}.jpg").write_bytes(whole[:position] + bytes([byte]) + whole[position + 1 :])
    table = detslice.evaluate(labels([], range(len(changes))), [], image_folder=tmp_path).pixels
    assert (len(table), table["brightness"].count() > 0.9 * len(changes)) == (len(changes), True)


@pytest.mark.parametrize(
    "picture",
    [Image.fromarray(halves().astype(np.uint16) * 257), *(Image.fromarray(halves()).convert(m) for m in ("RGBA", "P"))],
    ids=["16 bits", "alpha", "palette"],
)
def test_other_kinds_of_pixel_give_the_same_measures(tmp_path, picture):
    assert measured(tmp_path, picture).select("brightness", "contrast").row(0) == pytest.approx((100 / 255, 0.5))


def test_darkening_changes_neither_contrast_nor_sharpness(tmp_path):
    grey = np.asarray(photographs.picture(0)) // 2
    bright, dark = (measured(tmp_path, grey * n, name=f"{n}.png").select(MEASURES).row(0) for n in (2, 1))
    assert dark == pytest.approx((bright[0] / 2, *bright[1:]))


@pytest.fixture(scope="module")
def clean_images(tmp_path_factory):
    return photographs.write_images(tmp_path_factory.mktemp("images"))


@pytest.fixture
def images(tmp_path, clean_images):
    """In their usual place, beside the labels."""
    return shutil.copytree(clean_images, tmp_path / "images")


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are measured from here on."""
    names, measure = [], pixels.measure
    monkeypatch.setattr(pixels, "measure", lambda path, regions: (names.append(path.name), measure(path, regions))[1])
    monkeypatch.setattr(ProcessMemory, "_last", {})
    return names


def test_missing_and_broken_images_are_counted_and_the_rest_is_measured(images):
    (images / "3.png").unlink()
    (images / "4.png").write_bytes((images / "4.png").read_bytes()[:500])
    (images / "5.png").write_text("no picture")
    result = detslice.evaluate(*photographs.scene(), image_folder=images)
    files = result.pixels.filter(pl.col("target").is_null()).group_by("file").agg(pl.len(), pl.count("brightness"))
    assert sorted(files.rows()) == [("broken", 2, 0), ("missing", 1, 0), ("read", 197, 197)]
    assert [note.partition(" (")[0] for note in result.notes[-2:]] == [
        "Of 200 images, 1 had no file",
        "Of 200 images, 2 could not be decoded",
    ]


def test_a_link_that_leads_out_of_the_folder_is_not_measured(images, clean_images):
    (images / "3.png").unlink()
    (images / "3.png").symlink_to(clean_images / "3.png")
    table = detslice.evaluate(*photographs.scene(), image_folder=images).pixels
    assert set(table.filter(file="missing")["image_id"]) == {"3"}


def test_a_folder_that_is_none_is_refused(tmp_path):
    with pytest.raises(detslice.InputError, match="is not a folder"):
        detslice.evaluate(*photographs.scene(), image_folder=tmp_path / "nowhere")


def test_a_second_night_decodes_no_image_and_has_the_same_pixels(tmp_path, images, decoded):
    first = evaluated(tmp_path, save(tmp_path, *photographs.scene()), 1)
    second = evaluated(tmp_path, save(tmp_path, *photographs.scene(score=0.8)), 2)
    assert len(decoded) == photographs.IMAGES
    assert second.tables.pixels.equals(first.tables.pixels)


def test_a_second_evaluation_in_one_process_decodes_no_image(images, decoded):
    for score in (0.9, 0.8):
        assert detslice.evaluate(*photographs.scene(score), image_folder=images).pixels["brightness"].count() == 600
    assert len(decoded) == photographs.IMAGES


def test_a_later_night_decodes_only_the_images_whose_file_or_labels_have_changed(tmp_path, images, decoded):
    document, predictions = photographs.scene()
    evaluated(tmp_path, save(tmp_path, document, predictions), 1)
    decoded.clear()
    Image.new("L", (96, 96), 51).save(images / "7.png")
    document["annotations"].append(target([1, 1, 9, 9], 9))
    night = evaluated(tmp_path, save(tmp_path, document, predictions), 2)
    assert sorted(decoded) == ["7.png", "9.png"]
    assert night.tables.pixels.filter(image_id="7")["brightness"].to_list() == pytest.approx([0.2] * 3)


def test_a_damaged_memory_only_costs_a_second_reading(tmp_path, images):
    first = evaluated(tmp_path, save(tmp_path, *photographs.scene()), 1)
    (memory,) = (first.store.cache / "pixels").iterdir()
    memory.write_bytes(memory.read_bytes()[:100])
    assert evaluated(tmp_path, save(tmp_path, *photographs.scene()), 2).tables.pixels.equals(first.tables.pixels)


def test_naming_the_folder_later_makes_only_the_findings_again(tmp_path):
    paths = save(tmp_path, *photographs.scene())
    before = evaluated(tmp_path, paths)
    after = evaluated(tmp_path, paths, image_folder=str(photographs.write_images(tmp_path / "dark", "brightness")))
    assert after.id == before.id
    assert sorted(after.state.missing()) == ["false_pockets", "label_mistakes", "pixels", "report", "weak_slices"]
    assert after.tables.weak_slices["attribute"].to_list() == ["brightness"]


def test_evaluating_again_after_the_images_have_changed_gives_their_findings(tmp_path, images, cli):
    paths = save(tmp_path, *photographs.scene())
    assert "dark images" not in cli("evaluate", *paths).out
    photographs.write_images(images, "brightness")
    assert "1. objects in dark images" in cli("evaluate", *paths).out
    again = cli("evaluate", *paths)
    assert ("Already evaluated" in again.err, "1. objects in dark images" in again.out) == (True, True)


def test_the_evaluation_of_changed_images_keeps_its_floors_and_its_place_after_pruning(tmp_path, images, cli):
    paths = save(tmp_path, *photographs.scene())
    evaluated(tmp_path, paths)
    photographs.write_images(images, "brightness")
    again = ["evaluate", *paths, "--dataset", "d", "--model", "m", "--date", "2026-01-01"]
    cli(*again, "--floor", "recall >= 0.9")
    cli("prune", "--yes")
    assert "in dark images" in cli(*again).out
    assert Night.open(Store("results"), detslice.load("results").id).request.criteria.floors == ["recall >= 0.9"]


def test_a_pruned_night_that_is_rebuilt_keeps_the_pixels_that_it_found(tmp_path, images):
    paths = save(tmp_path, *photographs.scene())
    old, _ = (evaluated(tmp_path, paths, day) for day in (1, 2))
    as_found = old.tables.pixels
    remove(prunable(old.store, 1).paths)
    photographs.write_images(images, "brightness")
    rebuilt = Night.open(old.store, old.id)
    for table in ("targets", "predictions", "pixels", "weak_slices"):
        rebuilt.make(table)
    assert (rebuilt.tables.pixels.equals(as_found), len(rebuilt.tables.weak_slices)) == (True, 0)


def test_show_takes_the_name_of_a_finding_as_it_is_printed(tmp_path, cli):
    photographs.write_images(tmp_path / "images", "sharpness")
    (finding,) = findings.weak_slices(evaluated(tmp_path, save(tmp_path, *photographs.scene())).tables, 5)
    assert cli("show", finding.name, "--limit", 100).status == 0
    assert {int(path.stem.rpartition("-")[2]) for path in tmp_path.glob("pictures/*")} == set(photographs.SPOILED)


def test_check_says_how_many_image_files_it_finds(tmp_path, images, cli):
    (images / "3.png").unlink()
    assert "image files: 199 of 200 are in" in cli("check", *save(tmp_path, *photographs.scene())).out


def test_a_slice_by_pixels_is_not_shared_with_a_night_that_saw_other_images(tmp_path, images):
    paths = save(tmp_path, *photographs.scene())
    settings = {"attributes": {"dark": "object_brightness < 0.25"}}
    evaluated(tmp_path, paths, 1, settings=settings)
    for image in photographs.SPOILED:
        Image.new("L", (96, 96), 5).save(images / f"{image}.png")
    dark = evaluated(tmp_path, paths, 2, settings=settings).tables.slice_ap.filter(class_name="all", value="true")
    assert dark["targets"].item() >= 2 * len(photographs.SPOILED)
