import polars as pl
import pytest

import detslice
from detslice.validate.numbering import COCO_IDS
from tests.support.scenes import A, B, figure, found, labels, run, target

SWAPPED = [{"id": 1, "file_name": "0002.jpg"}, {"id": 2, "file_name": "0001.jpg"}]


def test_where_id_and_stem_both_fit_the_user_must_choose():
    targets, predictions = [target(A, 1), target(B, 2)], [found(A, image=2), found(B, image=1)]
    with pytest.raises(detslice.InputError, match="join='id'` or `join='name'"):
        run(targets, predictions, SWAPPED)
    assert figure(run(targets, predictions, SWAPPED, join="name")) == 1
    assert figure(run(targets, predictions, SWAPPED, join="id")) == 0


def test_a_file_name_beside_the_id_settles_it():
    predictions = [{**found(A, image=2), "file_name": "0002.jpg"}]
    assert figure(run([target(A, 1)], predictions, SWAPPED)) == 1


@pytest.mark.parametrize(
    "spelling", ["val/Straße 7.v2.JPG", "Straße 7.v2.JPG", "Straße 7.v2", "C:\\d\\straße 7.v2.png"]
)
def test_images_join_by_path_name_or_stem(spelling):
    images = [{"id": 1, "file_name": "val/Straße 7.v2.JPG"}, {"id": 2, "file_name": "val/Straße 7.v3.JPG"}]
    assert figure(run([target(A)], [found(A, image=spelling)], images)) == 1


@pytest.mark.parametrize(
    "spelling", ["im 3.jpg", "im%203.jpg", "IM-3", "im_003", "im_3_jpg.rf.0123456789abcdef0123456789abcdef.jpg"]
)
def test_names_that_an_upload_respelled_are_joined_and_noted(spelling):
    images = [{"id": 1, "file_name": "im_3.jpg"}, {"id": 2, "file_name": "im_4.jpg"}]
    result = run([target(A, 1), target(A, 2)], [found(A, image=spelling), found(A, image="im_4.jpg")], images)
    assert (figure(result), f"{spelling!r} for 'im_3.jpg'" in " ".join(result.notes)) == (1, True)


def test_names_that_differ_in_punctuation_stay_apart_where_the_labels_have_both():
    images = [{"id": 1, "file_name": "a_1.jpg"}, {"id": 2, "file_name": "a-1.jpg"}]
    result = run([target(A, 1), target(A, 2)], [found(A, image="a-1.jpg")], images)
    assert result.targets["outcome"].to_list() == ["missed", "found"]


DIGITS = ["0", "1", "10", "11", "2"]  # as a tool numbers them that sorts names as text
ROW = [[30 * n, 0, 20, 20] for n in range(5)]


def digit_table(**columns):
    return pl.DataFrame({"image": "a", "bbox": ROW, **columns})


@pytest.mark.parametrize("column", ["class", "label", "class_name", "name"])
def test_labels_named_with_digits_join_the_predictions_names_and_not_their_ids(column):
    predictions = digit_table(class_id=range(5), class_name=DIGITS, score=0.9)
    assert figure(detslice.evaluate(digit_table(**{column: list(map(int, DIGITS))}), predictions)) == 1


@pytest.mark.parametrize("column", ["class", "class_id"])
def test_labels_with_ids_join_the_ids_of_predictions_that_are_named_with_digits(column):
    predictions = digit_table(class_id=range(5), class_name=DIGITS, score=0.9)
    assert figure(detslice.evaluate(digit_table(**{column: range(5)}), predictions)) == 1


@pytest.mark.parametrize("column", [{"class": DIGITS}, {"class_name": DIGITS}, {"class": range(5)}])
def test_predictions_join_declared_digit_names_by_whichever_they_hold(column):
    truth = digit_table(class_id=range(5), class_name=DIGITS)
    assert figure(detslice.evaluate(truth, digit_table(score=0.9, **column))) == 1


def test_two_labelled_classes_with_one_name_stay_two():
    document = labels([target(A), target(B, label=2)], classes=[1, 2])
    document["categories"] = [{"id": 1, "name": "bow"}, {"id": 2, "name": "bow"}]
    assert detslice.evaluate(document, document | {"annotations": [found(A)]}).by_class.select(
        "class_name", "tp"
    ).rows() == [
        ("bow (1)", 1),
        ("bow (2)", 0),
    ]


def test_leading_zeros_do_not_matter_unless_they_tell_images_apart():
    assert run([target(A, "0002")], [found(A, image=2)], ["0002"]).predictions["image_id"].item() == "0002"
    result = run([target(A, "02"), target(A, "2")], [found(A, image="2")], ["02", "2"])
    assert result.targets["outcome"].to_list() == ["missed", "found"]


def test_a_stem_that_two_folders_share_is_refused_with_both_images():
    images = [{"id": 1, "file_name": "a/x.jpg"}, {"id": 2, "file_name": "b/x.jpg"}]
    with pytest.raises(detslice.InputError, match=r"the stem 'x' names 2 images of the labels: 'a/x\.jpg', 'b/x\.jpg'"):
        run([target(A)], [found(A, image="x")], images)


def test_a_full_path_is_not_refused_for_sharing_its_stem():
    truth = pl.DataFrame({"image": ["a/x.jpg", "b/x.jpg", "a/y.jpg"], "class": "c", "bbox": [A] * 3})
    guesses = pl.DataFrame({"image": ["c/x.jpg", "a/y.jpg"], "class": "c", "bbox": [A] * 2, "score": [0.5, 0.9]})
    assert detslice.evaluate(truth, guesses).predictions["outcome"].to_list() == ["correct", "background"]


def test_class_ids_off_by_one_are_refused_with_the_shift():
    targets, predictions = [target(A), target(B, label=2)], [found(A, label=0), found(B, label=1)]
    for on_invalid in ("fail", "drop"):
        with pytest.raises(detslice.InputError, match=r"class_ids='\+1'.*no class '0'"):
            run(targets, predictions, declared=[1, 2], on_invalid=on_invalid)
    assert figure(run(targets, predictions, declared=[1, 2], class_ids="+1")) == 1


def test_a_shift_is_noticed_even_when_every_id_is_declared():
    boxes = [([30 * n, 0, 20, 20], n % 2 + 1) for n in range(30)]
    targets, predictions = (
        [target(box, label=n) for box, n in boxes],
        [found(box, label=n - 1) for box, n in boxes],
    )
    with pytest.raises(detslice.InputError, match="shifted"):
        run(targets, predictions, declared=[0, 1, 2])
    assert figure(run(targets, predictions, declared=[0, 1, 2], class_ids="same")) == 0


def test_cocos_two_numberings():
    targets, predictions = (
        [target(A, label=1), target(B, label=90)],
        [found(A, label=0), found(B, label=79)],
    )
    with pytest.raises(detslice.InputError, match="class_ids='80-to-91'"):
        run(targets, predictions, declared=COCO_IDS)
    assert figure(run(targets, predictions, declared=COCO_IDS, class_ids="80-to-91")) == 1


def test_predictions_with_their_own_classes_join_by_name():
    theirs = {**labels([found(A, label=7)]), "categories": [{"id": 7, "name": "C1"}, {"id": 1, "name": "c2"}]}
    assert figure(run([target(A)], theirs, declared=[1, 2])) == 1


def test_a_class_map_renames_merges_and_drops():
    targets = [target(A), target(B, label=2), target(B, label=3)]
    mapping = {"c1": "vehicle", "c2": "vehicle", "c3": ""}
    result = run(targets, [found(A, label=2), found(A, label=3)], declared=[1, 2, 3], class_map=mapping)
    assert result.by_class.select("class_name", "targets", "tp", "fp").rows() == [("vehicle", 2, 1, 0)]


def test_a_class_called_all_stays_apart_from_the_total():
    result = run([target(A), target(B, label=2)], [], declared=[1, 2], class_map={"c1": "all"})
    assert result.by_class.select("class_name", "targets").rows() == [("all (class)", 1), ("c2", 1)]
