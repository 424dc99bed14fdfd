"""What is particular to single formats."""

import json

import numpy as np
import polars as pl
import pytest

import detslice
from tests.support.formats import PREDICTIONS, TARGETS, write
from tests.support.kitti import write_folder
from tests.support.scenes import A, advised, boxes, figure, file, found, labels, target


def test_voc_floats_missing_tags_and_parts(tmp_path):
    box = "<bndbox><xmin>11</xmin><ymin>11.5</ymin><xmax>30</xmax><ymax>30</ymax></bndbox>"
    thing = f"<object><part><name>hand</name>{box.replace('30', '15')}</part><name>café</name>{box}</object>"
    xml = f'<?xml version="1.0" encoding="ISO-8859-1"?><annotation>{thing}</annotation>'
    (tmp_path / "img1.xml").write_bytes(xml.encode("latin-1"))
    result = detslice.evaluate(tmp_path, file(tmp_path / "r" / "comp4_det_val_café.txt", "img1 0.9 11 11.5 30 30"))
    assert (boxes(result.targets), result.targets["occlusion"].item(), figure(result)) == (
        [(10, 10.5, 20, 19.5)],
        "unknown",
        1,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_refused(tmp_path, encoding):
    (tmp_path / "a.xml").write_bytes('<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>'.encode(encoding))
    with pytest.raises(detslice.InputError, match="never expanded"):
        detslice.evaluate(tmp_path, [])


def test_cvat_tracks_polygons_and_rotation(tmp_path):
    corners = 'xtl="0" ytl="10" xbr="40" ybr="30"'
    track = (
        f'<box frame="0" outside="0" occluded="1" {corners} rotation="90"><attribute name="pose">left</attribute></box>'
        f'<polygon frame="1" outside="0" points="1,2;9,2;5,8"/><box frame="2" outside="1" {corners}/>'
    )
    meta = "<meta><task><name>clip</name><start_frame>0</start_frame><stop_frame>4</stop_frame></task></meta>"
    result = detslice.evaluate(
        file(tmp_path / "a.xml", f'<annotations>{meta}<track label="car">{track}</track></annotations>'), []
    )
    assert boxes(result.targets) == [pytest.approx((10, 0, 20, 40)), (1, 2, 8, 6)]
    assert (result.images["group"].to_list(), result.targets["occlusion"][0]) == (["clip"] * 5, "occluded")
    assert "pose" in result.slices["attribute"]


def test_bdd_crowds_aliases_and_attributes(tmp_path):
    box = {"x1": 0, "y1": 0, "x2": 9, "y2": 9}
    things = [{"category": name, "box2d": box} for name in ("pedestrian", "person", "trailer")] + [{"category": "lane"}]
    frames = [
        {"name": "a.jpg", "videoName": "v", "attributes": {"weather": "snowy"}, "labels": things},
        {"name": "b.jpg"},
    ]
    result = detslice.evaluate(file(tmp_path / "l.json", json.dumps(frames)), [])
    assert result.targets.select("class_name", "outcome").rows() == [
        *[("pedestrian", "missed")] * 2,
        ("truck", "ignored"),
    ]
    assert (result.images["group"].to_list(), "snowy" in result.slices["value"]) == (["v", None], True)


def test_mot_distractors_absorb_one_pedestrian_and_frames_can_be_shifted(tmp_path):
    truth = file(tmp_path / "gt.txt", "1,1,11,11,20,40,1,1,0.5\n1,2,101,11,20,40,0,7,1\n1,3,201,11,20,40,0,1,1\n")
    guesses = file(
        tmp_path / "mine.txt",
        "".join(f"301,-1,{x},11,20,40,{9 - n},-1,-1,-1\n" for n, x in enumerate([11, 101, 101, 201])),
    )
    result = detslice.evaluate(truth, guesses, prediction_offset={"mine": -300})
    assert result.predictions["outcome"].to_list() == ["correct", "ignored", "background", "background"]


def test_mot15s_last_columns_are_not_class_and_visibility(tmp_path):
    result = detslice.evaluate(file(tmp_path / "gt.txt", "1,1,11,11,20,40,1,4.4,5.5,0\n"), [])
    assert result.targets.select("class_name", "occlusion").row(0) == ("pedestrian", "unknown")


@pytest.mark.parametrize("sequence", ["MOT17-02", "MOT20-01"])
@pytest.mark.parametrize("label", range(1, 14))
def test_mot_forgives_only_the_classes_that_trackeval_does(tmp_path, sequence, label):
    truth = file(tmp_path / "t" / f"{sequence}.txt", f"1,1,11,11,20,40,1,1,1\n1,2,101,11,20,40,0,{label},1\n")
    guesses = file(tmp_path / "p" / f"{sequence}.txt", "1,-1,101,11,20,40,0.9,-1,-1,-1\n")
    is_forgiven = label in (2, 7, 8, 12) or (label, sequence) == (6, "MOT20-01")
    outcome = detslice.evaluate(truth, guesses).predictions["outcome"].item()
    assert outcome == ("ignored" if is_forgiven else "background")


def test_visdrone_drops_targets_and_predictions_that_lie_half_on_its_regions_together(tmp_path):
    """Two regions leave a gap from x = 100 to 120. The first box has a third of its width on each."""
    regions = ["1,1,99,100,0,0,0,0", "121,1,100,100,0,0,0,0"]
    on_both, mostly_off = "80,10,60,20", "200,10,60,20"
    truth = write_folder(tmp_path / "t", {"a": [*regions, f"{on_both},1,4,0,0", f"{mostly_off},1,4,0,0"]})
    guesses = write_folder(tmp_path / "p", {"a": [f"{on_both},0.9,9,-1,-1", f"{mostly_off},0.8,4,-1,-1"]})
    result = detslice.evaluate(truth, guesses)
    assert (figure(result), result.catalog.facts.targets, len(result.predictions)) == (1, 1, 1)
    assert result.account.predictions.apart == {"dropped inside ignored regions": 1}


@pytest.mark.parametrize("seed", range(5))
def test_visdrones_regions_erase_what_a_painted_mask_would(tmp_path, seed):
    rng = np.random.default_rng(seed)
    regions, cars = (np.hstack([rng.integers(0, 90, (n, 2)), rng.integers(1, 40, (n, 2))]) for n in (9, 150))
    painted = np.zeros((200, 200))  # by the number of each pixel
    for x, y, w, h in regions.clip(min=1):
        painted[y : y + h + 1, x : x + w + 1] = 1
    kept = [painted[y + 1 : y + h + 1, x + 1 : x + w + 1].mean() < 0.5 for x, y, w, h in cars.clip(min=1)]
    lines = [",".join(map(str, [*box, *rest])) for own, rest in ((regions, "0000"), (cars, "1400")) for box in own]
    targets = detslice.evaluate(write_folder(tmp_path, {"a": lines}), []).targets.filter(class_name="car")
    assert boxes(targets) == list(map(tuple, cars[kept]))


def test_visdrone_video_has_its_own_classes_and_occlusion(tmp_path):
    truth = file(tmp_path / "t" / "uav1.txt", "1,0,100,100,40,40,1,9,0,2\n2,1,0,0,50,50,0,0,0,0\n")
    result = detslice.evaluate(
        truth.parent, file(tmp_path / "p" / "uav1.txt", "1,-1,100,100,40,40,0.9,9,-1,-1\n").parent
    )
    assert result.targets.select("class_name", "occlusion", "x", "iou").row(0) == ("bus", "heavy", 100, 1)


@pytest.mark.parametrize(
    ("settings", "width"),
    [({}, 20), ({"protocol": "voc07"}, 20), ({"protocol": "coco"}, 19), ({"prediction_boxes": "xyxy"}, 19)],
)
def test_corners_in_plain_text_count_pixels_inclusively_under_a_voc_protocol(tmp_path, settings, width):
    box = "<bndbox><xmin>11</xmin><ymin>11</ymin><xmax>30</xmax><ymax>30</ymax></bndbox>"
    truth = file(tmp_path / "t" / "a.xml", f"<annotation><object><name>c</name>{box}</object></annotation>").parent
    per_image = write_folder(tmp_path / "p", {"a": ["c 0.9 11 11 30 30"]})
    assert detslice.evaluate(truth, per_image, **settings).predictions["w"].item() == width
    listed = {"prediction_columns": ["image", "class", "score", "x1", "y1", "x2", "y2"]} | settings
    assert (
        detslice.evaluate(truth, file(tmp_path / "p.txt", "a c 0.9 11 11 30 30"), **listed).predictions["w"].item()
        == width
    )


def test_text_labels_count_pixels_inclusively_under_a_voc_protocol_too(tmp_path):
    """The boxes share 2 of 4 pixel columns, or 1 of 3 without their last."""
    truth, guesses = (
        write_folder(tmp_path / "t", {"a": ["c 1 1 2 9"]}),
        write_folder(tmp_path / "p", {"a": ["c .9 1 1 4 9"]}),
    )
    assert (figure(detslice.evaluate(truth, guesses, protocol="voc12")), figure(detslice.evaluate(truth, guesses))) == (
        1,
        0,
    )


def test_bdd_takes_an_ignored_label_for_a_crowd(tmp_path):
    car = {"category": "car", "box2d": {"x1": 0, "y1": 0, "x2": 99, "y2": 99}, "attributes": {"ignored": True}}
    truth = file(tmp_path / "l.json", [{"name": "a.jpg", "labels": [car]}])
    result = detslice.evaluate(truth, [found(A, image="a", label="car"), found([50, 50, 9, 9], image="a", label="car")])
    assert result.predictions["outcome"].to_list() == ["ignored"] * 2


def cvat_task(number, frames, width, more=""):
    size = f"<original_size><width>{width}</width><height>100</height></original_size>"
    return f"<task><id>{number}</id><name>v{number}</name><stop_frame>{frames - 1}</stop_frame>{size}{more}</task>"


def cvat_project(path, tasks, frames):
    corners = 'outside="0" xtl="10" ytl="10" xbr="30" ybr="30"'
    tracks = "".join(
        f'<track label="car" task_id="{n}"><box frame="{frame}" {corners}/></track>' for n, frame in frames
    )
    return file(
        path, f"<annotations><meta><project><tasks>{''.join(tasks)}</tasks></project></meta>{tracks}</annotations>"
    )


def test_a_cvat_project_numbers_its_videos_frames_through(tmp_path):
    project = cvat_project(tmp_path / "a.xml", [cvat_task(7, 2, 640), cvat_task(8, 3, 320)], [(7, 1), (8, 2)])
    images = detslice.evaluate(project, []).images
    assert images.select("image_id", "group", "width").rows() == [
        (f"frame_00000{n}", *(("v7", 640) if n < 2 else ("v8", 320))) for n in range(5)
    ]


def test_a_cvat_projects_subsets_each_start_at_frame_zero_so_one_must_be_chosen(tmp_path):
    tasks = [cvat_task(1, 2, 640, "<subset>Train</subset>"), cvat_task(2, 3, 320, "<subset>Validation</subset>")]
    project = cvat_project(tmp_path / "a.xml", tasks, [(1, 1), (2, 0)])
    with pytest.raises(detslice.InputError, match="split='Train'"):
        detslice.evaluate(project, [])
    result = detslice.evaluate(project, [], split="val")
    assert (len(result.images), result.targets["image_id"].item()) == (3, "frame_000000")


def test_a_headerless_csv_may_name_images_without_boxes_and_gets_advice_that_reads_it(tmp_path):
    path = file(tmp_path / "l.csv", "a b c d e f.jpg,10,10,30,30,traffic light\nb.jpg,,,,,\nc.jpg,5,5,9,9,car\n")
    with pytest.raises(detslice.InputError, match="no header") as refusal:
        detslice.evaluate(path, [])
    result = detslice.evaluate(path, [], **advised(str(refusal.value)))
    assert (boxes(result.targets), len(result.images)) == ([(10, 10, 20, 20), (5, 5, 4, 4)], 3)


def test_classes_in_text_may_be_named_with_decimals(tmp_path):
    truth = labels([target(A, "a", 1), target([50, 50, 9, 9], "a", 2)], ["a"], [1, 2])
    truth["categories"] = [{"id": 1, "name": "0.5"}, {"id": 2, "name": "1.0"}]
    guesses = write_folder(tmp_path, {"a": ["0.5 0.9 10 10 30 30", "1.0 0.9 50 50 59 59"]})
    assert figure(detslice.evaluate(truth, guesses)) == 1


def test_text_with_spaced_names_difficult_and_the_score_last(tmp_path):
    truth = write_folder(tmp_path / "t", {"a": ["traffic light 10 10 30 30", "traffic light 50 50 70 70 difficult"]})
    result = detslice.evaluate(truth, write_folder(tmp_path / "p", {"a": ["Traffic Light 10 10 30 30 0.9"]}))
    assert (figure(result, class_name="traffic light"), result.targets["outcome"][1]) == (1, "ignored")
    with pytest.raises(detslice.InputError, match="Expected class, score"):
        detslice.evaluate(truth, truth)


def test_columns_by_position_and_by_name(tmp_path):
    truth = labels([target(A, 0)], [0, 1], [1, 2])
    listed = file(tmp_path / "p.txt", "1,10,10,20,20,0.9\n")
    with pytest.raises(detslice.InputError, match="prediction_columns="):
        detslice.evaluate(truth, listed)
    assert (
        figure(detslice.evaluate(truth, listed, prediction_columns=["image", *"xywh", "score"], prediction_offset=-1))
        == 1
    )
    named = file(tmp_path / "p.csv", 'Bild;Art;Güte;Score;Kasten\n0;c1;0,9;7;"[10, 10, 20, 20]"\n')
    mapping = {"image": "bild", "class": "Art", "score": "Güte", "bbox": "Kasten"}
    assert detslice.evaluate(truth, named, prediction_columns=mapping).targets["score"].item() == 0.9


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('1,c1,"1,234",0,5,5,0.5', "decimal comma or a thousands separator"),
        ("1,c1,1,5,0,5,5,0.5", "line 4 has more fields"),
        ("1,c1,1,0,5", "p.csv, line 4"),
    ],
)
def test_doubtful_csv_rows_are_named(tmp_path, row, message):
    with pytest.raises(detslice.InputError, match=message):
        detslice.evaluate(
            labels([target(A)]), file(tmp_path / "p.csv", f"My model\nimage,class,x,y,w,h,score\n,,,\n{row}\n")
        )


def test_hugging_face_boxes_that_fit_both_layouts_need_the_flag(tmp_path):
    pl.DataFrame([{"objects": [{"bbox": [10.0, 10, 30, 30], "category": 0}]}]).write_parquet(
        path := tmp_path / "t.parquet"
    )
    with pytest.raises(detslice.InputError, match="several ways fit"):
        detslice.evaluate(path, [])
    assert boxes(detslice.evaluate(path, [], target_boxes="xyxy").targets) == [(10, 10, 20, 20)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Weather log\nFile Name;sky\n0007.jpg;rain\n0010.jpg;sun\nother.jpg;sun\n"),
        ("sky.json", '{"7": "rain", "10": "sun"}'),
    ],
)
def test_image_attributes_from_a_side_table_leave_the_image_set_alone(tmp_path, name, text):
    sides = write(tmp_path, "voc", TARGETS), write(tmp_path, "text", PREDICTIONS)
    table = detslice.evaluate(*sides, image_attributes=file(tmp_path / name, text)).slice_ap
    assert table.filter(class_name="all", attribute="sky").select("value", "targets").rows() == [
        ("rain", 2),
        ("sun", 1),
        ("unknown", 1),
    ]
