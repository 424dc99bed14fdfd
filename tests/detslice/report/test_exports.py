"""Exports, read back by our own readers."""

import csv
import json

import polars as pl
import pytest
from PIL import Image

import detslice
from detslice.report.exports import content
from tests.support.projects import evaluated
from tests.support.scenes import A, B, X, file, found, labels, save, target

FORMATS = {"coco": "out.json", "cvat": "out.xml", "label-studio": "out.json"}
CROWD, ODD = [200, 10, 80, 60], '=1+1 <a & "b">, ü'
NAMES = ["one é.jpg", "-two.jpg", "three.jpg"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The first image has a miss, the second a sure false positive on nothing, and the third is all right."""
    folder = tmp_path_factory.mktemp("exports")
    images = [{"id": 10 + n, "file_name": name, "width": 640, "height": 480} for n, name in enumerate(NAMES)]
    targets = [
        *(target(A, 10, occlusion=2), target(B, 10, 2, occlusion=0), target(CROWD, 10, iscrowd=1, occlusion=0)),
        *(target(A, 11, occlusion=1), target(A, 12, occlusion=0), target(B, 11, difficult=1, occlusion=0)),
    ]
    document = labels(targets, images) | {"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": ODD}]}
    predictions = [found(A, image=10), found(A, image=11), found(A, image=12), found(X, 0.95, 11, 2)]
    return evaluated(folder, save(folder, document, predictions)).store.root


def as_labels(path):
    rows = detslice.evaluate(path, [])
    named = rows.targets.join(rows.images.select("image_id", "file_name"), on="image_id")
    box = pl.concat_list(pl.col(*"xywh").round(6))
    return sorted(named.select("file_name", "class_name", box, "occlusion", "ignored_as").rows())


@pytest.mark.parametrize("format", FORMATS)
def test_a_tool_gets_every_label_of_the_selected_images_and_no_other_image(results, cli, format):
    out = FORMATS[format]
    assert (
        "Wrote 1 object in 1 image" in cli("export", "all", "--format", format, "--out", out, "--results", results).out
    )
    assert as_labels(out) == [
        (NAMES[0], ODD, B, "none", None),
        (NAMES[0], "cat", A, "heavy", None),
        (NAMES[0], "cat", CROWD, "none", "region"),
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_the_selected_object_says_why(results, cli, tmp_path, format):
    cli("export", "all", "--format", format, "--out", FORMATS[format], "--results", results)
    assert ": not detected" in (tmp_path / FORMATS[format]).read_text()


@pytest.mark.parametrize("what", [["mistakes"], ["all", "--outcome", "false"]])
@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_a_suggestion_that_nobody_accepted_is_read_back_as_no_label(results, cli, format, what):
    cli("export", *what, "--format", format, "--out", FORMATS[format], "--results", results)
    assert [(row[1], row[2], row[4]) for row in as_labels(FORMATS[format])] == [("cat", A, None), ("cat", B, "object")]
    assert "1 suggested by a model and not accepted" in detslice.evaluate(FORMATS[format], []).account.lines[0]


def test_a_suggestion_that_is_given_its_class_is_a_label(results, cli, tmp_path):
    cli("export", "mistakes", "--out", "out.xml", "--results", results)
    file(tmp_path / "out.xml", (tmp_path / "out.xml").read_text().replace(' (suggested)" source', '" source'))
    assert as_labels("out.xml")[0][1:3] == (ODD, X)


def test_label_studio_gets_suggestions_as_predictions(results, cli):
    cli("export", "mistakes", "--format", "label-studio", "--out", "out.json", "--results", results)
    again = detslice.evaluate(results.parent / "labels.json", "out.json")
    assert again.predictions.select("class_name", "x", "score").rows() == [(ODD, pytest.approx(300), 0.95)]
    assert [row[1] for row in as_labels("out.json")] == ["cat", "cat"]


def test_csv_is_read_back_as_labels(results, cli):
    cli("export", "all", "--out", "out.csv", "--results", results)
    assert as_labels("out.csv") == [(NAMES[0], ODD, B, "none", None)]


def test_csv_is_read_back_as_predictions(results, cli):
    cli("export", "all", "--outcome", "predicted", "--out", "out.csv", "--results", results)
    again = detslice.evaluate(results.parent / "labels.json", "out.csv")
    assert again.summary.equals(detslice.load(results).summary)


def test_no_cell_of_a_csv_is_a_formula(results, cli, tmp_path):
    cli("export", "all", "--outcome", "false", "--out", "out.csv", "--results", results)
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["class_name"], row["file_name"], row["review"][:2], row["x"]) == (f"'{ODD}", "'-two.jpg", "'=", "300.0")


@pytest.mark.parametrize("format", ["csv", *FORMATS])
def test_an_empty_selection_gives_an_empty_file(results, cli, format):
    outcome = cli("export", "cat", "--outcome", "duplicate", "--format", format, "--results", results)
    assert (outcome.status, "Wrote 0 objects" in outcome.out) == (0, True)


def test_normalized_labels_get_their_images_pixels_and_whole_names(tmp_path, cli):
    file(tmp_path / "set" / "labels" / "a.txt", "0 0.5 0.5 0.5 0.25\n")
    (tmp_path / "set" / "images").mkdir()
    Image.new("RGB", (200, 80)).save(tmp_path / "set" / "images" / "a.png")
    evaluated(
        tmp_path, (tmp_path / "set" / "labels", file(tmp_path / "found" / "a.txt", "0 0.1 0.1 0.1 0.1 0.2\n").parent)
    )
    cli("export", "all", "--out", "out.json")
    document = json.loads((tmp_path / "out.json").read_text())
    assert document["images"] == [{"id": 1, "file_name": "a.png", "width": 200, "height": 80}]
    assert document["annotations"][0]["bbox"] == [50, 30, 100, 20]


def test_percent_needs_the_images_size(tmp_path, cli):
    evaluated(tmp_path, save(tmp_path, labels([target(A)]), []))
    outcome = cli("export", "all", "--format", "label-studio")
    assert (outcome.status, "--image-folder" in outcome.err) == (2, True)


def test_the_labels_are_never_written_over(results, cli):
    path = results.parent / "labels.json"
    before = path.read_text()
    assert (cli("export", "all", "--out", path, "--results", results).status, path.read_text()) == (2, before)


def test_too_many_objects_are_refused(results, cli, monkeypatch):
    monkeypatch.setattr(content, "MOST_OBJECTS", 2)
    assert "has 3 objects" in cli("export", "all", "--outcome", "found", "--results", results).err


def test_an_unknown_format_is_refused(results, cli):
    assert "The formats are csv, coco" in cli("export", "all", "--format", "yolo", "--results", results).err


def test_a_file_name_that_ends_in_its_own_stem_is_kept(tmp_path, cli):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (50, 50)).save(tmp_path / "images" / "g.jpg")
    evaluated(tmp_path, save(tmp_path, labels([target(A)], [{"id": 1, "file_name": "g.jpg"}]), []))
    cli("export", "all", "--out", "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["images"][0]["file_name"] == "g.jpg"


def test_exports_that_differ_in_anything_lie_apart_in_a_new_folder(results, cli, tmp_path):
    ways = [["--file", "c++"], ["--file", "c#"], ["--format", "coco"], ["--format", "label-studio"], ["--sort", "area"]]
    for way in ways:
        cli("export", "all", *way, "--out", "new/", "--results", results)
    assert len(list((tmp_path / "new").iterdir())) == len(ways)


def test_a_result_exports_as_the_command_does_but_over_no_file(results, cli, tmp_path):
    cli("export", "cat", "--outcome", "found", "--out", "command.xml", "--results", results)
    detslice.load(results).export(tmp_path / "python.xml", "cat", "found")
    assert (tmp_path / "python.xml").read_text() == (tmp_path / "command.xml").read_text()
    with pytest.raises(detslice.InputError, match="exists already"):
        detslice.load(results).export(tmp_path / "python.xml")
