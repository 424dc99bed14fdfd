"""What is particular to single formats."""

import json

import polars as pl
import pytest
from PIL import Image

import detslice
from tests.support.formats import PREDICTIONS, TARGETS, write
from tests.support.kitti import write_folder
from tests.support.scenes import A, figure, found, labels, target


def boxes(table):
    return table.select(*"xywh").rows()


def file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def yolo(tmp_path):
    def make(lines, names="[a, b, c]", more=""):
        write_folder(tmp_path / "labels" / "val", {"0007": lines})
        (tmp_path / "images" / "val").mkdir(parents=True, exist_ok=True)
        for name in ("0007.jpg", "empty.png"):
            Image.new("RGB", (100, 100)).save(tmp_path / "images" / "val" / name)
        return file(tmp_path / "data.yaml", f"val: images/val\nnames: {names}\n{more}")

    return make


def test_yolo_polygons_are_boxes_and_an_image_without_a_label_file_counts(yolo):
    result = detslice.evaluate(yolo(["1.0 0.25 0.25 0.75 0.25 0.5 0.5", "0 .5 .5 .5 .5"], "{1: no, 0: '007'}"), [])
    assert boxes(result.targets) == [(25, 25, 50, 25), (25, 25, 50, 50)]
    assert (result.targets["class_name"].to_list(), len(result.images)) == (["no", "007"], 2)


def test_yolo_keypoints_are_no_polygon(yolo):
    result = detslice.evaluate(yolo(["0 .5 .5 .5 .5 .1 .1 .9 .9"], more="kpt_shape: [2, 2]"), [])
    assert boxes(result.targets) == [(25, 25, 50, 50)]


def test_yolo_sizes_follow_exif_rotation(yolo, tmp_path):
    dataset, exif = yolo(["0 .5 .5 1 1"]), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 40)).save(tmp_path / "images/val/0007.jpg", exif=exif)
    assert boxes(detslice.evaluate(dataset, []).targets) == [(0, 0, 40, 100)]


def test_nothing_in_a_data_yaml_is_run(yolo, tmp_path):
    trap = f"download: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    assert len(detslice.evaluate(yolo(["0 .5 .5 1 1"], more=trap), []).targets) == 1
    assert not (tmp_path / "ran").exists()


def test_yolo_scores_are_last_unless_stated_and_tracker_ids_are_no_scores(yolo, tmp_path):
    dataset = yolo(["0 .5 .5 .2 .2"])

    def evaluate(line, **settings):
        return detslice.evaluate(dataset, write_folder(tmp_path / "runs" / "x" / "out", {"0007": [line]}), **settings)

    misread = evaluate("0 .9 .5 .5 .2 .2")
    assert (figure(misread), "outside the image" in misread.notes[0]) == (0, True)
    assert figure(evaluate("0 .9 .5 .5 .2 .2", prediction_columns=["class", "conf", "cx", "cy", "w", "h"])) == 1
    assert evaluate("0 .5 .5 .2 .2 .9 17").predictions["score"].item() == 0.9
    for line in ("0 .5 .5 .2 .2", "0 .5 .5 .2 .2 17"):
        with pytest.raises(detslice.InputError, match="save_conf"):
            evaluate(line)


def test_ultralytics_json_takes_the_one_numbering_that_fits_and_asks_between_two(yolo):
    dataset, box = yolo(["0 .5 .5 .2 .2", "2 .2 .2 .2 .2"]), [40, 40, 20, 20]
    for first in (0, 1):
        result = detslice.evaluate(dataset, [found(box, image=7, label=first), found(A, image=7, label=first + 2)])
        assert (figure(result), "--class-ids=-1" in " ".join(result.notes)) == (1, first == 1)
    with pytest.raises(detslice.InputError, match="--class-ids=same or --class-ids=-1"):
        detslice.evaluate(dataset, [found(box, image=7, label=1)])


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
    assert result.predictions["outcome"].to_list() == ["correct", "ignored", "background", "ignored"]


def test_mot15s_last_columns_are_not_class_and_visibility(tmp_path):
    result = detslice.evaluate(file(tmp_path / "gt.txt", "1,1,11,11,20,40,1,4.4,5.5,0\n"), [])
    assert result.targets.select("class_name", "occlusion").row(0) == ("pedestrian", "unknown")


def test_visdrone_regions_apply_to_every_class(tmp_path):
    truth = write_folder(tmp_path / "t", {"a": ["0,0,100,100,0,0,0,0", "200,0,20,20,1,4,0,2"]})
    guesses = write_folder(tmp_path / "p", {"a": ["10,10,20,20,0.9,9,-1,-1"]})
    assert detslice.evaluate(truth, guesses).predictions.select("class_name", "outcome").row(0) == ("bus", "ignored")


def test_text_with_spaced_names_difficult_and_the_score_last(tmp_path):
    truth = write_folder(tmp_path / "t", {"a": ["traffic light 10 10 30 30", "traffic light 50 50 70 70 difficult"]})
    result = detslice.evaluate(truth, write_folder(tmp_path / "p", {"a": ["Traffic Light 10 10 30 30 0.9"]}))
    assert (figure(result, class_name="traffic light"), result.targets["outcome"][1]) == (1, "ignored")
    with pytest.raises(detslice.InputError, match="Expected class, score"):
        detslice.evaluate(truth, truth)


def test_columns_by_position_and_by_name(tmp_path):
    truth = labels([target(A, 0)], [0, 1], [1, 2])
    listed = file(tmp_path / "p.txt", "1,10,10,20,20,0.9\n")
    with pytest.raises(detslice.InputError, match="--prediction-columns"):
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
    with pytest.raises(detslice.InputError, match="both fit"):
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
