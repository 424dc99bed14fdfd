"""Which shape is scored, and that the output says so."""

import pytest

import detslice
from detslice import InputError
from tests.support.scenes import advised, file, labels
from tests.support.shapes import block, one, pose, rectangle, rle, sized, turned

BOX = {"bbox": [10, 10, 40, 40]}
POLYGON, RUNS = {"segmentation": [[10, 10, 50, 10, 30, 50]]}, {"segmentation": rle(block(10, 10, 40, 40))}
FOUR_POINTS, CORNERS, POINTS = (
    {"segmentation": [rectangle(10, 10, 40, 40)]},
    {"poly": turned(30, 30, 30, 9, 20)},
    {"keypoints": pose()},
)


def evaluated(target, prediction, **settings):
    return detslice.evaluate(labels([one(**target)], sized()), [one(**prediction, score=0.9)], **settings)


@pytest.mark.parametrize(
    ("target", "prediction", "scored"),
    [
        (BOX, BOX, "boxes"),
        (BOX | POLYGON, BOX, "boxes"),
        (BOX | POLYGON, BOX | RUNS, "boxes"),
        (BOX | POLYGON, RUNS, "masks"),
        (BOX | POLYGON | POINTS, POINTS, "keypoints"),
        (BOX | POINTS, BOX | POINTS, "boxes"),
        (CORNERS, CORNERS, "oriented boxes"),
        (BOX | FOUR_POINTS, CORNERS, "oriented boxes"),
        (BOX | FOUR_POINTS, RUNS, "masks"),
        (BOX, RUNS, "boxes"),
        (CORNERS, BOX, "boxes"),
    ],
)
def test_the_default_is_the_box_unless_the_predictions_state_none(target, prediction, scored):
    assert repr(evaluated(target, prediction)).endswith(f"scored as {scored}>")


def test_the_notes_say_what_else_both_files_have():
    notes = evaluated(BOX | POLYGON | POINTS, BOX | RUNS).notes
    assert notes[0] == "The files also have masks. To score those, use `shape='mask'`."


def test_a_note_says_that_bare_masks_were_scored_by_their_bounds():
    result = evaluated(BOX, RUNS)
    assert (result.predictions["iou"].item(), "so upright boxes were scored" in result.notes[0]) == (
        1,
        True,
    )


def test_the_box_around_keypoints_leaves_out_those_that_are_not_placed():
    result = evaluated(BOX, {"keypoints": [10, 10, 1, 0, 0, 0, 50, 50, 1]})
    assert result.predictions.select(*"xywh").row(0) == (10, 10, 40, 40)


@pytest.mark.parametrize(
    ("both", "ways"), [(FOUR_POINTS, ("mask", "oriented")), (POLYGON | POINTS, ("mask", "keypoints"))]
)
def test_where_two_shapes_fit_it_asks(both, ways):
    with pytest.raises(InputError, match=f"`shape='{ways[0]}'`.*`shape='{ways[1]}'`") as raised:
        evaluated(both, both)
    assert repr(evaluated(both, both, **advised(str(raised.value)))).endswith("masks>")


@pytest.mark.parametrize(("task", "scored"), [("obb", "oriented boxes"), ("segment", "masks")])
def test_a_yolo_datasets_task_says_what_four_points_are(tmp_path, task, scored):
    line = "0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5"
    file(tmp_path / "labels" / "val" / "1.txt", line)
    described = file(tmp_path / "data.yaml", f"task: {task}\nval: images/val\nnames: [ship]")
    predicted = file(tmp_path / "run" / "labels" / "1.txt", f"{line} 0.9").parent
    images = file(tmp_path / "sizes.csv", "id,width,height\n1,100,100")
    assert repr(detslice.evaluate(described, predicted, images=images)).endswith(f"{scored}>")


@pytest.mark.parametrize(("target", "prediction", "side"), [(BOX, RUNS, "targets"), (POLYGON, BOX, "predictions")])
def test_a_shape_that_a_side_lacks_is_refused(target, prediction, side):
    with pytest.raises(InputError, match=f"{side} has no masks, only boxes"):
        evaluated(target, prediction, shape="mask")


def test_a_protocol_for_boxes_is_refused_for_masks():
    with pytest.raises(InputError, match="kitti cannot score masks"):
        evaluated(POLYGON, RUNS, protocol="kitti")


@pytest.mark.parametrize("setting", [{"boundary_iou": True}, {"sigmas": 0.1}])
def test_a_setting_for_another_shape_is_not_passed_over(setting):
    with pytest.raises(InputError, match="but boxes would be scored"):
        evaluated(BOX | POLYGON, BOX | RUNS, **setting)


@pytest.mark.parametrize("broken", ["text", 7, [[["x"]]], {"counts": None}])
def test_a_broken_mask_does_not_stop_the_boxes(broken):
    assert evaluated(BOX | {"segmentation": broken}, BOX | {"segmentation": broken}).predictions["iou"].item() == 1


@pytest.mark.parametrize(("shape", "fields"), [("mask", POLYGON), ("oriented", CORNERS), ("keypoints", POINTS)])
def test_an_empty_file_scores_zero_in_any_shape(shape, fields):
    empty = detslice.evaluate(labels([one(**fields)], sized()), [], shape=shape)
    assert (empty.catalog.facts.shape, empty.summary["value"][0]) == (shape, 0)


def test_a_few_labels_with_other_points_do_not_turn_oriented_boxes_into_upright_ones():
    targets = [one(**FOUR_POINTS), one(**FOUR_POINTS), one(**POLYGON)]
    result = detslice.evaluate(labels(targets, sized()), [one(**CORNERS, score=0.9)], on_invalid="drop")
    assert (result.catalog.scored, result.rejected["rule"].to_list()) == ("oriented boxes", ["wrong_point_count"])


@pytest.mark.parametrize("start", range(3))
def test_the_order_of_the_rows_has_no_say_in_the_shape(start):
    targets = [one(**BOX | (POLYGON if (start + n) % 3 else {})) for n in range(1500)]
    result = detslice.evaluate(labels(targets, sized()), [one(**RUNS, score=0.9)], on_invalid="drop")
    assert result.catalog.scored == "masks"


@pytest.mark.parametrize("odd", [[10, 10, 40, 40], None])
def test_one_odd_first_row_does_not_hide_boxes_of_five_numbers(odd):
    found = [one(bbox=box, score=0.9) for box in (odd, *[[30, 30, 30, 9, 20]] * 3)]
    result = detslice.evaluate(labels([one(**CORNERS)], sized()), found, prediction_angles="degrees", on_invalid="drop")
    assert (result.targets["iou"].item(), result.rejected["row"].to_list()) == (1, [0])


def test_a_word_under_a_shapes_key_is_a_property():
    result = evaluated(BOX | {"poly": "yes"}, BOX | {"poly": "yes"})
    assert (result.notes, "poly" in result.slice_ap["attribute"]) == ([], True)
