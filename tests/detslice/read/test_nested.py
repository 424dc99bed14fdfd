"""The JSON formats that have one record per image."""

import json

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.io import savemat

import detslice
from tests.support.scenes import A, advised, boxes, figure, file, found


def lines(path, records):
    return file(path, "".join(f"{json.dumps(record)}\n" for record in records))


def labelme(tmp_path, shapes, **more):
    file(tmp_path / "a.json", {"shapes": shapes, "imagePath": "a.jpg", "imageWidth": 99, "imageHeight": 99, **more})
    return detslice.evaluate(tmp_path, [])


def shape(kind, *points, **more):
    return {"label": "c", "shape_type": kind, "points": points, **more}


def test_labelme_shapes_become_their_boxes_and_points_and_lines_are_counted(tmp_path):
    shapes = [
        shape("rectangle", [30, 10], [10, 40]),
        shape("circle", [50, 50], [53, 54]),
        shape("polygon", [1, 2], [9, 2], [5, 8]),
        shape("point", [1, 1]),
        shape("line", [1, 1], [5, 5]),
    ]
    result = labelme(tmp_path, shapes)
    assert boxes(result.targets) == [(10, 10, 20, 30), (45, 45, 10, 10), (1, 2, 8, 6)]
    assert (result.account.targets.read, sum(result.account.targets.apart.values())) == (5, 2)


def test_labelme_polygons_of_one_group_are_one_object(tmp_path):
    parts = [shape("polygon", [x, 0], [x + 5, 0], [x, 5], group_id=group) for x, group in ((0, 0), (20, 0), (40, 1))]
    assert boxes(labelme(tmp_path, parts).targets) == [(0, 0, 25, 5), (40, 0, 5, 5)]


def test_a_labelme_image_goes_by_its_files_name_after_a_rename(tmp_path):
    result = labelme(tmp_path, [], imagePath="old.jpg", flags={"night": True})
    assert (result.images["image_id"].item(), result.images["file_name"].item()) == ("a", None)


def test_a_stray_json_file_among_the_labels_is_named(tmp_path):
    file(tmp_path / "z.json", {"version": 3})
    with pytest.raises(detslice.InputError, match=r"z\.json, record 0 is not as labelme writes it: it has no 'shapes'"):
        labelme(tmp_path, [])


def region(**value):
    return {"original_width": 200, "original_height": 100, "value": {"rectanglelabels": ["c"], **value}}


RECTANGLE = region(x=5, y=10, width=10, height=20)  # A, in percent


def task(image, *annotations, **data):
    return {"data": {"image": image, **data}, "annotations": list(annotations)}


def studio(tmp_path, tasks, predictions=()):
    return detslice.evaluate(file(tmp_path / "export.json", tasks), list(predictions))


def test_label_studio_turns_a_rectangle_about_its_top_left_corner_in_pixels(tmp_path):
    turned = region(x=50, y=10, width=20, height=10, rotation=90)  # 40 x 10 pixels at (100, 10)
    assert boxes(studio(tmp_path, [task("a.jpg", {"result": [turned]})]).targets) == [pytest.approx((90, 10, 10, 40))]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("/data/upload/3/0a1b2c3d-my_cat.jpg", "my_cat.jpg"),
        ("/data/local-files/?d=set%201/cat.jpg", "set 1/cat.jpg"),
        ("s3://bucket/set/cat.jpg", "set/cat.jpg"),
        ("https://example.com/my%20cat.jpg?Signature=secret", "my cat.jpg"),
    ],
)
def test_label_studio_images_go_by_their_own_names_without_any_signature(tmp_path, address, name):
    images = studio(tmp_path, [task(address, {"result": [RECTANGLE]})]).images
    assert images.select("image_id", "file_name").row(0) == (name, name)


def test_label_studio_counts_one_annotation_of_a_task(tmp_path):
    older, newer = ({"result": [RECTANGLE] * n, "updated_at": f"2026-0{n}"} for n in (1, 2))
    tasks = [task("a.jpg", newer, older), task("b.jpg", newer, older | {"ground_truth": True})]
    assert studio(tmp_path, tasks).targets["image_id"].to_list() == ["a.jpg", "a.jpg", "b.jpg"]


def test_label_studio_tasks_that_nobody_labelled_are_left_out_but_empty_ones_count(tmp_path):
    skipped = {"result": [], "was_cancelled": True}
    tasks = [
        task("a.jpg", {"result": [RECTANGLE]}),
        task("b.jpg"),
        task("c.jpg", skipped),
        task("d.jpg", {"result": []}),
    ]
    result = studio(tmp_path, tasks, [found(A, image=name, label="c") for name in "abcd"])
    assert result.predictions.select("image_id", "outcome").rows() == [("a.jpg", "correct"), ("d.jpg", "background")]


def test_label_studio_joins_a_regions_parts_and_reads_choices_as_attributes(tmp_path):
    box = {"x": 5, "y": 10, "width": 10, "height": 20}
    parts = [
        {**RECTANGLE, "id": "r", "from_name": "pose", "value": box | more}
        for more in ({}, {"labels": ["c"]}, {"choices": ["left"]})
    ]
    weather = {"from_name": "sky", "value": {"choices": ["rain"]}}
    table = studio(tmp_path, [task("a.jpg", {"result": [*parts, weather]}, site="north")]).slice_ap
    sliced = table.filter(pl.col("attribute").is_in(["pose", "sky", "site"]), class_name="c")
    assert sorted(sliced.select("value", "targets").rows()) == [("left", 1), ("north", 1), ("rain", 1)]


def test_label_studios_json_min(tmp_path):
    flat = {"original_width": 200, "original_height": 100, **RECTANGLE["value"]}
    tasks = [{"image": "a.jpg", "annotation_id": 1, "label": [flat]}, {"image": "b.jpg", "annotation_id": 2}]
    older = {"id": 7, "image": "a.jpg", "annotation_id": 3, "updated_at": "2026-01"}
    result = studio(tmp_path, [tasks[0] | {"id": 7, "updated_at": "2026-02"}, older, tasks[1]])
    assert (boxes(result.targets), len(result.images)) == ([tuple(A)], 2)


def test_label_studio_predictions_of_two_models_are_not_pooled(tmp_path):
    both = [{"model_version": name, "score": 0.5, "result": [RECTANGLE]} for name in "ab"]
    path = file(tmp_path / "export.json", [task("a.jpg", {"result": [RECTANGLE]}) | {"predictions": both}])
    with pytest.raises(detslice.InputError, match="several models"):
        detslice.evaluate(path, path)


def test_bdds_first_release_has_a_file_per_image(tmp_path):
    things = [{"category": "car", "box2d": {"x1": 10, "y1": 10, "x2": 29, "y2": 29}}, {"category": "lane/road curb"}]
    for name, weather in (("a", "rainy"), ("b", "clear")):
        file(
            tmp_path / f"{name}.json",
            {"name": name, "frames": [{"objects": things}], "attributes": {"weather": weather}},
        )
    result = detslice.evaluate(tmp_path, [found(A, image="a.jpg", label="car")])
    assert result.slice_ap.filter(class_name="all", attribute="weather")["ap"].to_list() == [0, 1]


def test_crowdhumans_masks_and_ignored_people_are_regions(tmp_path):
    person = {"tag": "person", "fbox": [0, 0, 50, 50]}
    marked = [person | {"tag": "mask"}, person | {"extra": {"ignore": 1}}, person]
    truth = lines(tmp_path / "a.odgt", [{"ID": f"{n},x", "gtboxes": [box]} for n, box in enumerate(marked)])
    result = detslice.evaluate(truth, [found(A, image=f"{n},x", label="person") for n in range(3)])
    assert result.predictions["outcome"].to_list() == ["ignored", "ignored", "localization"]


def image_folder(folder, box, category=0):
    folder.mkdir(parents=True)
    Image.new("RGB", (100, 100)).save(folder / "a.png")
    objects = {"bbox": [box], "categories": [category]}
    return lines(folder / "metadata.jsonl", [{"file_name": "a.png", "objects": objects, "site": "north"}])


def test_an_image_folders_pictures_tell_corners_from_sizes(tmp_path):
    result = detslice.evaluate(image_folder(tmp_path / "val", [60, 60, 90, 90]), [])
    assert (boxes(result.targets), "north" in result.slices["value"]) == ([(60, 60, 30, 30)], True)


@pytest.mark.parametrize(
    ("name", "wrap"), [("id2label.json", dict), ("config.json", lambda names: {"id2label": names})]
)
def test_id2label_beside_the_data_names_its_classes(tmp_path, name, wrap):
    image_folder(tmp_path / "val", [60, 60, 20, 20], 7)
    file(tmp_path / name, wrap({"3": "cat", "7": "dog"}))
    assert detslice.evaluate(tmp_path, []).targets["class_name"].item() == "dog"


def test_a_models_config_names_the_predictions_ids_on_the_command_line(tmp_path, cli):
    image_folder(tmp_path / "val", [60, 60, 20, 20], "dog")
    file(tmp_path / "p.json", [found([60, 60, 20, 20], image="a", label=18)])
    file(tmp_path / "model" / "config.json", {"id2label": {"18": "dog", "2": "cat"}, "hidden_size": 256})
    status, out, _ = cli("evaluate", "val", "p.json", "--prediction-classes", "model/config.json", "--json")
    assert (status, json.loads(out)["summary"]["AP"]) == (0, 1)


@pytest.mark.parametrize(
    "pattern",
    [
        "{}-00000-of-00001.parquet",
        "data/{}-00000-of-00001.parquet",
        "{}/0000.parquet",
        "coco_{}2017.parquet",
        "partial-{}/0.parquet",
    ],
)
def test_hugging_face_splits_are_never_pooled(tmp_path, pattern):
    def save(split):
        path = tmp_path / pattern.format(split)
        path.parent.mkdir(exist_ok=True)
        pl.DataFrame([{"image_id": split, "objects": {"bbox": [[60.0, 60, 20, 20]], "category": [0]}}]).write_parquet(
            path
        )

    def images(**settings):
        return detslice.evaluate(tmp_path, [], **settings).images["image_id"].to_list()

    save("train"), save("test")
    with pytest.raises(detslice.InputError, match="Its splits are 'test', 'train'") as refusal:
        images()
    assert images(**advised(str(refusal.value))) == ["test"]
    save("validation")
    assert (images(), images(split="val"), images(split="train")) == (["validation"], ["validation"], ["train"])


def test_one_metadata_file_for_several_splits_gives_one(tmp_path):
    objects = {"bbox": [[60, 60, 20, 20]], "category": ["c"]}
    path = lines(
        tmp_path / "metadata.jsonl", [{"file_name": f"{n}/a.png", "objects": objects} for n in ("train", "val")]
    )
    assert detslice.evaluate(path, []).targets["image_id"].to_list() == ["val/a.png"]


def test_an_image_folder_may_have_normalized_corners(tmp_path):
    assert boxes(detslice.evaluate(image_folder(tmp_path / "val", [0.75, 0.75, 1, 1]), []).targets) == [
        (75, 75, 25, 25)
    ]


@pytest.mark.parametrize("key", ["bbox", "box2d"])
def test_bdds_first_predictions_have_a_record_per_box(tmp_path, key):
    car = {"category": "car", "box2d": {"x1": 10, "y1": 10, "x2": 29, "y2": 29}}
    truth = file(tmp_path / "l.json", [{"name": "a.jpg", "labels": [car]}])
    guesses = file(tmp_path / "p.json", [{"name": "a.jpg", "category": "car", "score": 0.9, key: [10, 10, 29, 29]}] * 2)
    assert boxes(detslice.evaluate(truth, guesses).predictions) == [tuple(A)] * 2


def test_a_box_may_be_an_object_of_corners(tmp_path):
    record = {"image": "a", "label": "c", "score": 0.9, "box": {"xmin": 10, "ymin": 10, "xmax": 30, "ymax": 30}}
    assert boxes(detslice.evaluate(file(tmp_path / "l.json", [record]), []).targets) == [tuple(A)]


FACES = "1--A/1_a.jpg\n3\n10 10 20 20 2 1 0 0 1 0\n50 10 20 20 0 0 1 0 2 1\n90 10 9 9 0 0 0 1 0 0\n"
NO_FACES = "1--A/1_b.jpg\n0\n0 0 0 0 0 0 0 0 0 0\n"


def test_wider_faces_have_six_attributes_and_invalid_ones_do_not_count(tmp_path):
    result = detslice.evaluate(file(tmp_path / "gt.txt", NO_FACES + FACES), [])
    sliced = result.slice_ap.filter(pl.col("targets") > 0, class_name="all", size="all")
    values = sliced.group_by("attribute").agg(pl.col("value").sort()).rows()
    assert (dict(values) | {"all": [], "overlap": []}, result.by_occlusion["occlusion"].to_list()[:2]) == (
        {
            "blur": ["clear", "heavy"],
            "expression": ["exaggerated", "typical"],
            "illumination": ["extreme", "normal"],
            "invalid": ["false"],
            "pose": ["atypical", "typical"],
            "all": [],
            "overlap": [],
        },
        ["partial", "heavy"],
    )
    assert (len(result.images), result.catalog.facts.targets) == (2, 2)


def test_a_wider_file_that_stops_inside_an_image_is_refused(tmp_path):
    with pytest.raises(detslice.InputError, match="has 3 faces, but 2 lines follow"):
        detslice.evaluate(file(tmp_path / "gt.txt", FACES.rpartition("90")[0]), [])


def test_wider_faces_lists_of_subsets_give_its_official_figures(tmp_path):
    def cells(*values):
        array = np.empty((len(values), 1), dtype=object)
        for position, value in enumerate(values):
            array[position, 0] = value
        return array

    for name, faces in {"easy": [1], "medium": [1], "hard": [1, 2]}.items():
        lists = {"file_list": cells(cells("1_a")), "gt_list": cells(cells(np.array(faces)[:, None]))}
        savemat(tmp_path / f"wider_{name}_val.mat", lists)
    guesses = file(tmp_path / "out" / "1--A" / "1_a.txt", "1_a\n1\n10 10 20 20 0.9\n").parents[1]
    result = detslice.evaluate(file(tmp_path / "gt.txt", FACES), guesses)
    assert [figure(result, f"AP_{name}") for name in ("easy", "medium", "hard")] == [1, 1, 0.5]
