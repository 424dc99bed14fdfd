import json
import math

import numpy as np
import pytest

import detslice
from tests.support import kitti, slow_protocols
from tests.support.scenes import A, X, figure, found, labels, random_scene, row, run, save, target


def scene(seed):
    document, predictions = random_scene(seed, images=30, classes=2, packed=seed % 2)
    rng = np.random.default_rng(seed)
    for entry in document["annotations"]:
        entry["vis_ratio"] = float(rng.choice([0.1, 0.2, 0.5, 0.65, 1]))
    return document, predictions


@pytest.mark.parametrize("protocol", ["voc07", "voc12", "openimages"])
@pytest.mark.parametrize("seed", range(4))
def test_voc_and_open_images_equal_the_rules_written_out(seed, protocol):
    document, predictions = scene(seed)
    for entry in document["annotations"][::7]:
        entry["difficult"] = 1
    expected = [slow_protocols.voc(document, predictions, label, protocol == "voc07") for label in (1, 2)]
    result = detslice.evaluate(document, predictions, protocol=protocol)
    assert result.summary["value"].to_list() == pytest.approx([np.mean(expected), *expected], abs=1e-9)


@pytest.mark.parametrize(("hits", "levels"), [(2, 3), (3, 3), (4, 5), (6, 7), (7, 8)])
def test_voc07_takes_its_recall_levels_as_matlab_makes_them(hits, levels):
    """Of 0:0.1:1, only the fourth level differs from its decimal, and lies above it."""
    boxes = [[30 * n, 0, 20, 20] for n in range(10)]
    result = run(list(map(target, boxes)), list(map(found, boxes[:hits])), protocol="voc07")
    assert figure(result) == pytest.approx(levels / 11)


def test_the_miss_rate_of_all_is_that_of_the_pedestrians():
    people = [target([10, 10, 30, 60]), target([60, 10, 30, 60]), target([110, 10, 30, 60], label=2)]
    names = {"c1": "person", "c2": "cyclist"}
    result = run(people, [found(people[0]["bbox"])], declared=[1, 2], class_map=names, protocol="kaist")
    assert (figure(result, "MR_reasonable"), figure(result, "MR_reasonable", "cyclist")) == (0.5, 1)


def test_kittis_vans_and_regions_keep_their_rules_in_coco_json():
    boxes = [[100 * n, 0, 60, 60] for n in range(3)]
    document = labels([target(box, label=n) for n, box in enumerate(boxes, 1)], classes=[1, 2, 3])
    for category, name in zip(document["categories"], ["Car", "Van", "DontCare"], strict=True):
        category["name"] = name
    result = detslice.evaluate(document, list(map(found, boxes)), protocol="kitti")
    assert result.predictions["outcome"].to_list() == ["correct", "ignored", "ignored"]


def test_voc_does_not_try_the_next_target():
    targets, predictions = [target([0, 0, 10, 10]), target([2, 0, 10, 10])], [found([0, 0, 10, 10])] * 2
    assert (figure(run(targets, predictions, protocol="voc12")), figure(run(targets, predictions), "AP50")) == (0.5, 1)
    assert figure(run(targets, predictions, protocol="voc07")) == pytest.approx(6 / 11)


@pytest.mark.parametrize("seed", range(4))
def test_citypersons_equals_the_rules_written_out(seed):
    document, predictions = scene(seed)
    result = detslice.evaluate(document, predictions, protocol="citypersons")
    setups = {
        "reasonable": ((50, math.inf), (0.65, 1)),
        "small": ((50, 75), (0.65, 1)),
        "heavy": ((50, math.inf), (0.2, 0.65)),
        "all": ((20, math.inf), (0.2, 1)),
    }
    for name, setup in setups.items():
        expected = slow_protocols.miss_rate(document, predictions, 1, *setup)
        assert figure(result, f"MR_{name}", "c1") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("protocol", ["citypersons", "kaist"])
def test_miss_rate_by_arithmetic(protocol):
    # In 10 images one false positive is a rate of 0.1. Four references lie below it, and five from it on.
    people = [target([10 + 50 * n, 10, 30, 60]) for n in range(4)]
    predictions = [found(people[0]["bbox"], 0.9), found([*X[:2], 30, 60], 0.8), found(people[1]["bbox"], 0.7)]
    result = run(people, predictions, range(1, 11), protocol=protocol)
    assert figure(result, "MR_reasonable") == pytest.approx((0.75**4 * 0.5**5) ** (1 / 9))


@pytest.mark.parametrize("seed", range(4))
def test_wider_face_equals_the_rules_written_out(seed):
    document, predictions = random_scene(seed, images=30, classes=1, crowds=False, packed=seed % 2)
    for face in document["annotations"]:
        face["difficulty"] = ["easy", "medium", "hard", "unscored"][face["id"] % 4]
    result = detslice.evaluate(document, predictions, protocol="wider")
    for subsets in (["easy"], ["easy", "medium"], ["easy", "medium", "hard"]):
        expected = slow_protocols.wider(document, predictions, subsets)
        assert figure(result, f"AP_{subsets[-1]}") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_kitti_equals_the_rules_written_out(seed):
    document, predictions = random_scene(seed, images=30, classes=2, packed=seed % 2)
    document["categories"][0]["name"], document["categories"][1]["name"] = "Car", "Pedestrian"
    result = detslice.evaluate(document, predictions, protocol="kitti")
    for name, level in {"easy": (40, 0), "moderate": (25, 1), "hard": (25, 2)}.items():
        for label, class_name, least in ((1, "Car", 0.7), (2, "Pedestrian", 0.5)):
            expected = slow_protocols.kitti(document, predictions, label, *level, least)
            assert figure(result, f"AP_{name}", class_name) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("cars", "forty", "eleven"), [(3, 0.05, 1 / 11), (39, 0.95, 10 / 11), (41, 1, 1)])
def test_kitti_against_itself_reaches_one_only_from_41_targets(tmp_path, cars, forty, eleven):
    corners = [[60 * n, 0, 60 * n + 50, 50] for n in range(cars)]
    truth = [*(kitti.line("Car", box) for box in corners), kitti.line("Car", [0, 99, 50, 160], truncated=0.6)]
    guesses = [kitti.line("Car", box, score=1 - box[0] / 1e4) for box in corners]
    result = detslice.evaluate(
        kitti.write_folder(tmp_path / "t", {"0": truth}), kitti.write_folder(tmp_path / "p", {"0": guesses})
    )
    assert (figure(result, "AP_hard"), figure(result, "AP11_hard")) == pytest.approx((forty, eleven))
    assert any("fewer than 41" in note for note in result.notes) == (cars < 41)
    assert row(result.slice_ap)["ap"] > 0.74


@pytest.mark.parametrize("seed", range(4))
def test_lvis_equals_the_lvis_package(seed, tmp_path, monkeypatch):
    from lvis import LVIS, LVISEval, LVISResults

    monkeypatch.setattr(np, "float", float, raising=False)  # the package predates numpy 1.24
    document, predictions = random_scene(seed, images=14, classes=6, crowds=False)
    rng = np.random.default_rng(seed)
    predictions += [found(A, round(rng.random(), 1), 2, int(rng.integers(1, 7))) for _ in range(250)]  # past the cap
    for category in document["categories"]:
        category["frequency"] = "rcf"[category["id"] % 3]
    for entry in document["annotations"][::9]:
        entry["ignore"] = 1
    document["annotations"][1]["area"] = 0
    for entry in document["annotations"][::5]:
        entry["iscrowd"] = 1  # which means nothing to LVIS
    for image in document["images"]:
        image["neg_category_ids"], image["not_exhaustive_category_ids"] = (
            [n for n in range(1, 7) if rng.random() < 0.3] for _ in "ab"
        )
    paths = save(tmp_path, document, predictions)
    truth = LVIS(str(paths[0]))
    tool = LVISEval(truth, LVISResults(truth, json.loads(paths[1].read_text())), "bbox")
    tool.run()
    names = {"AR@300": "AR300", "ARs@300": "ARs", "ARm@300": "ARm", "ARl@300": "ARl"}
    result = detslice.evaluate(*paths)
    ours = dict(result.summary.filter(class_name="all").select("metric", "value").rows())
    assert ours == pytest.approx({names.get(name, name): value for name, value in tool.results.items()}, abs=1e-9)
    assert any("cap of 300" in note for note in result.notes)
