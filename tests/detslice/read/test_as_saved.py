"""Files that look a little unlike the usual ones, and could be misread without a word."""

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image

import detslice
from tests.support.kitti import line, write_folder
from tests.support.scenes import A, B, figure, found, labels, save, target

HEAD = "x1,y1,x2,y2"
ONE, TWO = "10,10,30,30", "100,100,120,120"


@pytest.fixture
def csv(tmp_path):
    def write(*lines):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def test_images_may_be_called_license_or_test(tmp_path):
    files = {name: ["car 10 10 30 30"] for name in ("license_plate_1", "test", "a")} | {"classes": ["car"]}
    assert len(detslice.evaluate(write_folder(tmp_path, files), []).targets) == 3


@pytest.mark.parametrize("columns", ["class,name", "class_id,label", "category_id,category_name"])
def test_a_class_name_wins_over_the_id_beside_it(csv, columns):
    truth = labels([target(A), target(B, label=2)], classes=[1, 2])
    assert (
        figure(detslice.evaluate(truth, csv(f"image,{HEAD},conf,{columns}", f"1,{ONE},.9,2,c1", f"1,{TWO},.8,1,c2")))
        == 1
    )
    assert figure(detslice.evaluate(truth, [{**found(A, label=2), "category_name": "c1"}]), class_name="c1") == 1


def test_names_that_are_digits_are_not_ids(csv):
    truth = {**labels([target(A)]), "categories": [{"id": 1, "name": "2"}, {"id": 2, "name": "1"}]}
    assert figure(detslice.evaluate(truth, csv(f"image,class_name,{HEAD},score", f"1,2,{ONE},.9"))) == 1


def test_frames_of_different_videos_are_different_images(csv):
    truth = csv(f"video,frame,class,{HEAD}", f"v1,1,a,{ONE}", f"v2,1,a,{TWO}")
    result = detslice.evaluate(truth, csv(f"video,frame,class,{HEAD},score", f"v2,1,a,{ONE},.9"))
    assert (figure(result), result.images["group"].to_list()) == (0, ["v1", "v2"])
    with pytest.raises(detslice.InputError, match="call that column 'frame'"):
        detslice.evaluate(csv(f"video,image,class,{HEAD}", f"v1,1,a,{ONE}", f"v2,1,a,{TWO}"), [])


def test_paths_join_by_their_ends(csv):
    truth = csv(f"image,class,{HEAD}", f"day/1.jpg,a,{ONE}", f"night/1.jpg,a,{TWO}")
    guesses = csv(f"image,class,{HEAD},score", f"/data/x/day/1.jpg,a,{ONE},.9", f"./night/1.jpg,a,{TWO},.8")
    assert figure(detslice.evaluate(truth, guesses)) == 1


def test_a_damaged_first_line_is_no_title(tmp_path):
    with pytest.raises(detslice.InputError, match="line 1"):
        detslice.evaluate(write_folder(tmp_path, {"a": ["car n/a n/a n/a n/a", "car 1 1 9 9"]}), [])
    assert len(detslice.evaluate(write_folder(tmp_path, {"a": ["class x1 y1 x2 y2", "car 1 1 9 9"]}), []).targets) == 1


def test_a_missing_class_column_is_noted_and_type_is_one(csv):
    assert "no class column" in detslice.evaluate(csv(f"image,{HEAD}", f"1,{ONE}"), []).notes[1]
    assert detslice.evaluate(csv(f"image,type,{HEAD}", f"1,dog,{ONE}"), []).catalog.classes == ["dog"]


def test_spellings_of_one_class(csv):
    truth = csv(f"image, class, {HEAD}", f'1, "café bar", {ONE}', f"1,CAFE\u0301 BAR,{TWO}")
    result = detslice.evaluate(truth, csv(f"image,class,{HEAD},score", f"1,Café_bar,{ONE},.9", f"1,dog,{ONE},.8"))
    assert result.by_class.select("class_name", "targets", "tp").rows() == [("café bar", 2, 1), ("dog", 0, 0)]
    assert "no class 'dog'" in result.notes[0]


def test_thousands_points_background_rows_and_aligned_columns(csv):
    result = detslice.evaluate(csv("image;class;x;y;w;h", "a;car;10,5;0;5;5", "a;car;1.200;0;5;5", "b;;;;;"), [])
    assert (result.targets["x"].to_list(), len(result.images)) == ([10.5, 1200], 2)
    assert (
        detslice.evaluate(csv("  image  class   x  y  w  h", "      a    car  10  0  5  5 "), []).targets["x"].item()
        == 10
    )


def test_no_yolo_label_file_goes_unread(tmp_path):
    write_folder(tmp_path / "labels", {"a": ["0 .5 .5 .2 .2"]})
    (tmp_path / "labels" / "b.TXT").write_text("0 .5 .5 .2 .2")
    (tmp_path / "images").mkdir()
    (tmp_path / "data.yaml").write_text("val: images\nnames: [car]")
    Image.new("RGB", (50, 50)).save(tmp_path / "images" / "b.jpg")
    assert detslice.evaluate(tmp_path, [], on_invalid="drop").rejected.select("image_id", "rule").rows() == [
        ("a", "unknown_image")
    ]
    write_folder(tmp_path / "labels" / "more", {"c": ["0 .5 .5 .2 .2"]})
    with pytest.raises(detslice.InputError, match="inside it"):
        detslice.evaluate(tmp_path / "labels", [])


def test_mot_with_dots_floats_and_several_classes(tmp_path):
    write_folder(
        tmp_path / "t" / "s.1" / "gt",
        {"gt": ["1,1,11,11,20,40,1,1,1", "1,2,99,11,20,40,1,2,1"], "labels": ["car", "bus"]},
    )
    guesses = write_folder(tmp_path / "p", {"s.1": ["1.0,1,11,11,20,40,.9,1,-1,-1", "1.0,2,99,11,20,40,.8,2,-1,-1"]})
    assert figure(detslice.evaluate(tmp_path / "t", guesses), class_name="bus") == 1


def test_cvat_masks_ellipses_and_an_attribute_called_class_id(tmp_path):
    shapes = '<mask label="a" left="1" top="2" width="3" height="4"><attribute name="class_id">7</attribute></mask>'
    shapes += '<ellipse label="a" cx="20" cy="20" rx="5" ry="2"/>'
    (tmp_path / "a.xml").write_text(f'<annotations><image name="i.jpg">{shapes}</image></annotations>')
    assert detslice.evaluate(tmp_path / "a.xml", []).targets.select("class_name", *"xywh").rows() == [
        ("a", 1, 2, 3, 4),
        ("a", 15, 18, 10, 4),
    ]


def test_a_list_of_predictions_pairs_with_coco_labels_only_if_their_order_is_plain():
    guesses = [{"boxes": [[10, 10, 30, 30]], "labels": [1], "scores": [0.9]}, {"boxes": [], "labels": [], "scores": []}]
    assert figure(detslice.evaluate(labels([target(A, 5)], [5, 6]), guesses)) == 1
    with pytest.raises(detslice.InputError, match="image_id"):
        detslice.evaluate(labels([target(A, 1)], [1, 0]), guesses)


def test_roboflows_unused_class_zero_makes_yolo_ids_doubtful(tmp_path):
    truth = labels([target(A)], [{"id": 1, "width": 100, "height": 100}], [0, 1])
    with pytest.raises(detslice.InputError, match=r"class_ids='\+1'` or `class_ids='same'"):
        detslice.evaluate(truth, write_folder(tmp_path / "a" / "b", {"1": ["0 .2 .2 .2 .2 .9"]}))


def test_percent_scores_in_the_last_field(tmp_path):
    truth = write_folder(tmp_path / "t", {"a": ["car 100 100 150 160"]})
    assert figure(detslice.evaluate(truth, write_folder(tmp_path / "p", {"a": ["car 100 100 150 160 90"]}))) == 1


def test_a_kitti_class_with_a_space_is_refused(tmp_path):
    with pytest.raises(detslice.InputError, match="without spaces"):
        detslice.evaluate(write_folder(tmp_path, {"a": [line("traffic light", [1, 1, 9, 9])]}), [])


def test_values_from_numpy_and_torch_and_odd_properties():
    truth = labels([target(A, occluded="partial", kind="a", **{"^a.*$": "b"})])
    truth["categories"][0]["name"] = " "
    guess = {"image_id": np.int64(1), "category_id": 1, "bbox": np.array(A), "score": torch.tensor(0.5)}
    result = detslice.evaluate(truth, [guess], images=torch.tensor([1]), image_attributes={1: {"weather": "rain"}})
    assert (figure(result, class_name="1"), result.targets["occlusion"].item()) == (1, "partial")
    assert set(result.slice_ap["attribute"]) == {"all", "kind", "target_^a.*$", "weather", "overlap"}


def test_columns_of_unusable_types():
    table = pl.DataFrame({"image": [1], "class": "a", "bbox": [A]}).with_columns(took=pl.duration(seconds=1))
    assert len(detslice.evaluate(table, []).slice_ap)
    with pytest.raises(detslice.InputError, match="'occluded' holds List"):
        detslice.evaluate(table.with_columns(occluded="bbox"), [])
    with pytest.raises(detslice.InputError, match="cannot be a int"):
        detslice.evaluate(table, [], images=5)


def test_quoted_fields_comments_and_a_spreadsheets_error_cell(tmp_path):
    rows = ["# from the annotation tool", '"10","10","20","20","1","4","0","0"', "#N/A,10,20,20,1,4,0,0"]
    result = detslice.evaluate(write_folder(tmp_path, {"a": rows}), [], on_invalid="drop")
    assert (len(result.targets), result.rejected["row"].to_list()) == (1, [3])


def test_coco_images_may_have_keys_that_label_studio_uses(tmp_path):
    document = labels([target(A)], [{"id": 1, "original_width": 640}])
    assert figure(detslice.evaluate(*save(tmp_path, document, [found(A)]))) == 1


def test_mot_labels_whose_last_fields_are_all_ones_are_not_visdrones(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,11,11,20,40,1,1,1,1\n")
    assert detslice.evaluate(tmp_path / "gt.txt", []).catalog.facts.target_format == "mot"


def test_a_row_with_a_score_but_no_box_is_invalid_and_not_an_empty_image(csv):
    with pytest.raises(detslice.InputError, match="not_finite"):
        detslice.evaluate(labels([target(A)]), csv(f"image,class,{HEAD},score", f"1,c1,{ONE},0.9", "1,,,,,,0.9"))
