"""Every shape on its way through shards, stored nights, verdicts, pictures and exports."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import detslice
from detslice import InputError
from detslice.project import prune
from detslice.project.config import Project
from detslice.project.shape_series import in_its_series
from detslice.query.evaluation import OWN_TABLES
from detslice.report.drawing import COLOURS
from detslice.report.tracing import mask_rings
from detslice.store.history import History
from tests.support import small_project as small
from tests.support.projects import evaluated, request_for
from tests.support.scenes import file, labels, save
from tests.support.shapes import HEIGHT, SCENES, WIDTH, block, one, person, pixels_of, pose, rle, sized, turned
from tests.support.viewer import pages, viewing

IMAGES = range(1, 61)
WHOLE, HOLLOW = rle(block(10, 10, 40, 40)), rle(block(10, 10, 40, 40) & ~block(12, 12, 36, 36))
# A label, and a prediction that has the very same box and the wrong shape.
RIGHT_AND_WRONG = {
    "mask": ({"segmentation": WHOLE}, {"segmentation": HOLLOW}),
    "oriented": ({"poly": turned(60, 60, 80, 10, 45)}, {"poly": turned(60, 60, 80, 10, -45)}),
    "keypoints": (
        {"keypoints": pose(), "area": 500},
        {"keypoints": np.reshape(pose(), (17, 3))[::-1].ravel().tolist()},
    ),
}


def everywhere(fields, **more):
    return [one(image, **fields, **more) for image in IMAGES]


@pytest.fixture(scope="module", params=SCENES)
def night(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return evaluated(folder, save(folder, *SCENES[request.param](5)), shards=3)


@pytest.fixture(scope="module")
def result(night):
    return detslice.evaluate(night.request.targets.path, night.request.predictions.path)


def test_a_night_in_shards_has_the_tables_of_one_in_memory(night, result):
    for name in OWN_TABLES:
        order = ["target", "prediction"] if name == "shapes" else []
        stored, whole = (own.table(name).sort(order) if order else own.table(name) for own in (night.tables, result))
        assert_frame_equal(stored, whole)


def test_a_stored_night_names_its_shape(night, result):
    assert json.loads(night.row["settings"])["shape"] == result.catalog.facts.shape != "box"


def test_every_object_has_its_shape(result):
    numbers = [sorted(result.shapes[side].drop_nulls()) for side in ("target", "prediction")]
    assert numbers == [sorted(result.targets["target"]), sorted(result.predictions["prediction"])]


def test_a_night_is_compared_from_its_tables_alone(night, result, tmp_path):
    copy = shutil.copytree(night.store.root, tmp_path / "copy", ignore=shutil.ignore_patterns("_stages"))
    verdict = detslice.judge(detslice.load(copy), result).verdict
    assert (verdict.cautions, verdict.comparisons["delta"].abs().max()) == ([], 0)


def test_pruning_removes_the_shapes(night):
    assert night.store.file("shapes", night.id) in prune.prunable(night.store, keep=0).paths


@pytest.mark.parametrize("shape", SCENES)
def test_wrong_shapes_in_the_right_boxes_are_a_regression(shape):
    right, wrong = RIGHT_AND_WRONG[shape]
    document = labels(everywhere(right), sized(IMAGES))
    baseline, candidate = (detslice.evaluate(document, everywhere(own, score=0.9)) for own in (right, wrong))
    assert (detslice.judge(baseline, candidate).answer.name, len(detslice.lost(baseline, candidate))) == ("FAILED", 60)


@pytest.mark.parametrize("shape", SCENES)
def test_a_label_whose_shape_has_changed_within_its_box_is_left_out(shape):
    right, wrong = RIGHT_AND_WRONG[shape]
    versions = everywhere(right), [one(1, **right | wrong), *everywhere(right)[1:]]
    runs = [detslice.evaluate(labels(own, sized(IMAGES)), everywhere(right, score=0.9)) for own in versions]
    assert "the 60 images and 59 targets that they share" in detslice.judge(*runs).verdict.cautions[0]


def test_keypoints_whose_area_has_changed_are_changed_labels():
    right, _ = RIGHT_AND_WRONG["keypoints"]
    versions = everywhere(right), [one(1, **right | {"area": 900}), *everywhere(right)[1:]]
    runs = [detslice.evaluate(labels(own, sized(IMAGES)), everywhere(right, score=0.9)) for own in versions]
    assert "59 targets that they share" in detslice.judge(*runs).verdict.cautions[0]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"shape": "box"}, {"shape": "mask"}, "scored as boxes and as masks"),
        ({"shape": "mask"}, {"shape": "mask", "boundary_iou": True}, "as masks and as masks by boundary IoU"),
        ({"shape": "keypoints"}, {"shape": "keypoints", "sigmas": 0.1}, "`sigmas` differ"),
    ],
)
def test_other_similarities_are_not_compared(first, second, cause):
    both = [person(segmentation=WHOLE, score=0.9)]
    with pytest.raises(InputError, match=cause):
        detslice.compare(*(detslice.evaluate(labels(both, sized()), both, **settings) for settings in (first, second)))


def test_a_mask_that_fits_its_label_badly_within_the_right_box_is_suspected():
    right, wrong = RIGHT_AND_WRONG["mask"]
    result = detslice.evaluate(
        labels([one(1, **wrong), *everywhere(right)[1:]], sized(IMAGES)), everywhere(right, score=0.9)
    )
    assert result.label_mistakes.select("mistake", "image_id").rows() == [("bad_box", "1")]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("shape", SCENES)
def test_cuda_gives_the_same_figures(shape):
    on_cpu, on_gpu = (detslice.evaluate(*SCENES[shape](0), device=device) for device in ("cpu", "cuda"))
    for name in ("summary", "slice_ap", "predictions"):
        assert_frame_equal(on_gpu.table(name), on_cpu.table(name))


# Two shapes of one model

BOTH = {"bbox": [10, 10, 40, 40]}


def test_a_second_shape_goes_into_a_dataset_of_its_own(cli, tmp_path):
    paths = save(
        tmp_path,
        labels(everywhere(BOTH, segmentation=WHOLE), sized(IMAGES)),
        everywhere(BOTH, segmentation=HOLLOW, score=0.9),
    )
    masks, boxes = (cli("evaluate", *paths, *flags).out for flags in (["--shape", "mask"], []))
    listed = [(own["dataset"], own["shape"], own["value"]) for own in json.loads(cli("list", "--json").out)]
    assert listed == [("labels", "mask", 0), ("labels-box", "box", 1)]
    assert masks.splitlines()[0].endswith("scored as masks")
    assert boxes.splitlines()[1] == "  The files also have masks. To score those, use --shape mask."


def test_bare_masks_do_not_replace_the_boxes_of_their_model(tmp_path):
    document = labels([one(**BOTH, segmentation=WHOLE)], sized())
    boxes = evaluated(tmp_path, save(tmp_path, document, [one(**BOTH, score=0.9)]))
    masks = request_for(tmp_path, save(tmp_path, document, [one(segmentation=WHOLE, score=0.9)]))
    assert in_its_series(History(boxes.store), masks.request).dataset == "d-mask"


def test_a_night_without_predictions_has_its_models_shape(tmp_path):
    document = labels([one(segmentation=WHOLE)], sized())
    earlier = evaluated(tmp_path, save(tmp_path, document, [one(segmentation=WHOLE, score=0.9)]))
    request = in_its_series(History(earlier.store), request_for(tmp_path, save(tmp_path, document, []), day=2).request)
    assert (request.dataset, request.settings.shape) == ("d", "mask")


def series(config):
    project = Project.load(config)
    return [(model.dataset, project.settings(model).shape) for model in project.config.models]


@pytest.mark.parametrize("table", ["model", "dataset"])
def test_a_list_of_shapes_gives_a_series_for_each(tmp_path, table):
    assert series(small.configure(tmp_path, **{table: 'shape = ["box", "mask"]'})) == [
        ("street", "box"),
        ("street-mask", "mask"),
    ]


def test_a_second_entry_for_another_shape_does_too(tmp_path):
    again = '[[models]]\nname = "yolo"\ndataset = "street"\npredictions = "a.json"\nshape = "mask"'
    assert series(small.configure(tmp_path, again)) == [("street", None), ("street-mask", "mask")]


def test_a_model_with_only_a_further_shape_is_filed_beside_the_others(tmp_path):
    other = '[[models]]\nname = "other"\ndataset = "street"\npredictions = "a.json"\nshape = "mask"'
    assert series(small.configure(tmp_path, f'shape = ["box", "mask"]\n{other}'))[1:] == [("street-mask", "mask")] * 2


def test_a_setting_of_one_shape_is_not_one_of_the_others(tmp_path):
    project = Project.load(small.configure(tmp_path, dataset='shape = ["box", "keypoints"]\nsigmas = 0.05'))
    assert [project.settings(model).sigmas for model in project.config.models] == [None, [0.05]]


def test_a_model_without_a_shape_asks_for_what_it_always_did(tmp_path):
    project = Project.load(small.configure(tmp_path))
    assert project.settings(project.config.models[0]).model_dump(exclude_defaults=True) == {}


@pytest.mark.parametrize("shapes", ['["box", "masks"]', "[]", '["box", "box"]', '[["box"]]'])
def test_a_mistaken_list_of_shapes_is_refused(tmp_path, shapes):
    with pytest.raises(InputError, match=r"shape|stands twice"):
        Project.load(small.configure(tmp_path, f"shape = {shapes}"))


def test_a_project_gates_each_shape_against_its_own_nights(cli, tmp_path):
    small.configure(tmp_path, 'shape = ["box", "mask"]')
    file(tmp_path / "labels.json", labels(everywhere(BOTH, segmentation=WHOLE), sized(IMAGES)))
    for day, pixels in ((1, WHOLE), (2, HOLLOW)):
        small.arrive(tmp_path, day, everywhere(BOTH, segmentation=pixels, score=0.9))
    assert cli("run", "--gate").status == 3
    verdicts = {
        own["dataset"]: own["verdict"] for own in json.loads(cli("list", "--json").out) if own["date"].endswith("2")
    }
    assert verdicts == {"street": "no regression", "street-mask": "regressed"}


# Pictures and exports


def test_a_masks_traced_rings_fill_just_its_pixels():
    pixels = (block(10, 10, 40, 40) & ~block(20, 20, 9, 9)) | block(WIDTH - 5, HEIGHT - 7, 5, 7)
    rings = mask_rings({"mask": rle(pixels)["counts"], "mask_height": HEIGHT})
    assert np.array_equal(np.logical_xor.reduce([pixels_of([ring]) for ring in rings]), pixels)


@pytest.mark.parametrize(
    ("shape", "path", "lines"),
    [("mask", "rings", 1), ("oriented", "rings", 1), ("keypoints", "links", 16), ("keypoints", "dots", 17)],
)
def test_the_viewer_draws_a_missed_target_as_its_shape(browser, tmp_path, shape, path, lines):
    paths = save(tmp_path, labels([one(**RIGHT_AND_WRONG[shape][0])], sized()), [])
    night = evaluated(tmp_path, paths, settings={"shape": shape})
    with viewing(night.store.root) as served, pages(browser, (served.url, "data:")) as visit:
        page = visit(f"{served.url}/night/{night.id}#view=objects&outcome=missed")
        page.locator("#objects-list .tile").click()
        drawn = page.locator(f"#stage .outline.missed.own .{path}")
        expect(drawn).to_be_visible()
        box = drawn.evaluate(
            "(path) => { const { x, y, width, height } = path.getBBox(); return [x, y, width, height]; }"
        )
        assert (drawn.get_attribute("d").count("M"), box) == (
            lines,
            pytest.approx(night.tables.targets.select(*"xywh").row(0), abs=0.01),
        )


def test_a_saved_picture_draws_the_oriented_box_and_not_its_bounds(tmp_path):
    result = detslice.evaluate(labels([one(poly=turned(80, 60, 80, 10, 45))], sized()), [], shape="oriented")
    result.pictures().save(tmp_path / "out")
    (path,) = (tmp_path / "out").glob("*.jpg")
    pixels = np.asarray(Image.open(path), int)
    rows, columns = np.nonzero(np.abs(pixels - list(bytes.fromhex(COLOURS["missed"][1:]))).sum(2) < 90)
    below_its_label = rows > 0.4 * len(pixels)
    assert np.corrcoef(rows[below_its_label], columns[below_its_label])[0, 1] > 0.8


def outlines(result):
    """As pixels or as rounded points, so that no format's own order or spelling counts."""
    targets = result.shapes.drop_nulls("target")
    if result.catalog.facts.shape == "mask":
        return sorted(targets["mask"])
    width = 3 if result.catalog.facts.skeleton else 2
    return sorted(sorted(np.reshape(points, (-1, width)).round(4).tolist()) for points in targets["points"].to_list())


@pytest.mark.parametrize("format", ["coco", "cvat", "label-studio"])
def test_an_export_is_read_back_with_its_shapes(result, tmp_path, format):
    path, shape = tmp_path / ("out.xml" if format == "cvat" else "out.json"), result.catalog.facts.shape
    if (shape, format) == ("keypoints", "label-studio"):
        with pytest.raises(InputError, match="Export keypoints as coco or cvat"):
            result.export(path, format=format)
        return
    result.export(path, outcome="predicted", score="any", format=format)
    images = result.objects(outcome="predicted", score="any")["image_id"].unique().to_list()
    own = result.with_tables({"shapes": result.scan("shapes").filter(pl.col("image_id").is_in(images))})
    assert outlines(detslice.evaluate(path, [], shape=shape)) == outlines(own)


def test_cvats_skeletons_keep_the_area_that_oks_needs(tmp_path):
    detslice.evaluate(labels([person()], sized()), [], shape="keypoints").export(tmp_path / "out.xml")
    assert detslice.evaluate(tmp_path / "out.xml", [], shape="keypoints").targets["area"].item() == 5000


def test_exported_predictions_score_as_they_did(night, result, tmp_path):
    result.export(tmp_path / "out.csv", outcome="predicted", score="any")
    again = detslice.evaluate(night.request.targets.path, tmp_path / "out.csv", shape=result.catalog.facts.shape)
    assert again.targets["found_at"].list.len().sum() > 0
    assert sorted(again.targets["outcome"]) == sorted(result.targets["outcome"])
