import pytest

import detslice
from detslice.validate.numbering import COCO_IDS
from tests.support.scenes import A, B, figure, found, labels, run, target

SWAPPED = [{"id": 1, "file_name": "0002.jpg"}, {"id": 2, "file_name": "0001.jpg"}]


def test_where_id_and_stem_both_fit_the_user_must_choose():
    targets, predictions = [target(A, 1), target(B, 2)], [found(A, image=2), found(B, image=1)]
    with pytest.raises(detslice.InputError, match="--join id or --join name"):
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


def test_leading_zeros_do_not_matter_unless_they_tell_images_apart():
    assert run([target(A, "0002")], [found(A, image=2)], ["0002"]).predictions["image_id"].item() == "0002"
    result = run([target(A, "02"), target(A, "2")], [found(A, image="2")], ["02", "2"])
    assert result.targets["outcome"].to_list() == ["missed", "found"]


def test_a_stem_that_two_folders_share_joins_neither():
    images = [{"id": 1, "file_name": "a/x.jpg"}, {"id": 2, "file_name": "b/x.jpg"}]
    with pytest.raises(detslice.InputError, match="share no image"):
        run([target(A)], [found(A, image="x")], images)


def test_class_ids_off_by_one_are_refused_with_the_shift():
    targets, predictions = [target(A), target(B, label=2)], [found(A, label=0), found(B, label=1)]
    for on_invalid in ("fail", "drop"):
        with pytest.raises(detslice.InputError, match=r"--class-ids=\+1.*no class '0'"):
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
    with pytest.raises(detslice.InputError, match="--class-ids=80-to-91"):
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
