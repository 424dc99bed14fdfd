"""`detslice show`."""

import pytest
from PIL import Image

from detslice.report.drawing import COLOURS
from tests.support.projects import evaluated
from tests.support.scenes import A, B, found, labels, save, target

IMAGE = {"id": 1, "file_name": "a.png", "width": 320, "height": 160}
DOCUMENT = labels([target(A), target(B, label=2)], [IMAGE], (1, 2))


def saved(folder):
    return sorted((folder / "pictures").iterdir())


def test_a_confusion_is_named_by_its_two_classes(tmp_path, cli):
    evaluated(tmp_path, save(tmp_path, DOCUMENT, [found(A, 0.8, label=2), found(B, 0.9, label=1)]))
    out = cli("show", "c1 as c2").out
    assert ("c2 at 0.80: wrong class" in out, "The selection has 1 object." in out) == (True, True)


def test_two_models_files_lie_apart(tmp_path, cli):
    for model in ("old", "new"):
        evaluated(tmp_path, save(tmp_path, DOCUMENT, []), model=model)
        cli("show", "c1", "--evaluation", model)
    assert [path.name.split("-")[1] for path in saved(tmp_path)] == ["new", "old"]


def test_selections_with_long_names_lie_apart(tmp_path, cli):
    names = [f"{'a very long name ' * 3}{end}" for end in (1, 2)]
    document = DOCUMENT | {"categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)]}
    evaluated(tmp_path, save(tmp_path, document, []))
    for name in names:
        cli("show", name)
    assert len(saved(tmp_path)) == 2


def test_a_miss_is_drawn_in_orange_where_it_is(tmp_path, cli):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (320, 160), "#00ff00").save(tmp_path / "images" / "a.png")
    evaluated(tmp_path, save(tmp_path, DOCUMENT, []))
    cli("show", "c2")
    picture, orange = Image.open(saved(tmp_path)[0]), Image.new("RGB", (1, 1), COLOURS["missed"]).getpixel((0, 0))
    assert picture.size == (1280, 640)
    assert picture.getpixel((4 * 120, 4 * 120 - 2)) == pytest.approx(orange, abs=40)
    assert picture.getpixel((4 * 110, 4 * 110)) == pytest.approx((0, 255, 0), abs=10)


def test_lost_targets_against_a_named_baseline(tmp_path, cli):
    evaluated(tmp_path, save(tmp_path, DOCUMENT, [found(A)]), model="old")
    evaluated(tmp_path, save(tmp_path, DOCUMENT, []), model="new")
    assert "c1: not detected" in cli("show", "--outcome", "lost", "--baseline", "old").out


@pytest.mark.parametrize(
    "wrong", [["dog"], ["--outcome", "lucky"], ["--score", "high"], ["--baseline", "m"], ["--sort", "colour"]]
)
def test_bad_usage(tmp_path, cli, wrong):
    evaluated(tmp_path, save(tmp_path, DOCUMENT, []))
    assert cli("show", *wrong).status == 2
