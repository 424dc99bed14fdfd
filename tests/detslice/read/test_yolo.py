"""YOLO datasets and results, as Ultralytics writes and reads them."""

import pytest
from PIL import Image

import detslice
from detslice.read.pictures import image_size
from tests.support.kitti import write_folder
from tests.support.scenes import A, advised, boxes, figure, file, found

BOX = "0 .5 .5 .5 .25"
SQUARE = "0 .25 .375 .75 .375 .75 .625 .25 .625"  # the same box as a polygon
IN_PIXELS = (25, 37.5, 50, 25)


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
        assert (figure(result), "class_ids='-1'" in " ".join(result.notes)) == (1, first == 1)
    with pytest.raises(detslice.InputError, match="class_ids='-1'` or `class_ids='same'"):
        detslice.evaluate(dataset, [found(box, image=7, label=1)])


@pytest.fixture
def predicted(tmp_path):
    return lambda *lines: write_folder(tmp_path / "runs" / "x" / "labels", {"0007": list(lines)})


@pytest.mark.parametrize("track", ["", " 1", " 12"])
@pytest.mark.parametrize(("points", "numbers"), [(1, 2), (1, 3), (2, 2), (2, 3), (4, 2), (17, 3)])
def test_the_labels_kpt_shape_tells_the_predictions_keypoints_from_their_score(yolo, predicted, points, numbers, track):
    line = BOX + " .4" * points * numbers
    result = detslice.evaluate(yolo([line], more=f"kpt_shape: [{points}, {numbers}]"), predicted(f"{line} .9{track}"))
    assert (boxes(result.targets), result.predictions.select(*"xywh", "score").row(0)) == (
        [IN_PIXELS],
        (*IN_PIXELS, 0.9),
    )


def test_a_model_without_keypoints_can_be_scored_on_a_pose_dataset(yolo, predicted):
    assert (
        figure(detslice.evaluate(yolo([BOX + " .4 .4 .6 .6"], more="kpt_shape: [2, 2]"), predicted(BOX + " .9"))) == 1
    )


def test_lines_that_contradict_kpt_shape_are_refused(yolo):
    with pytest.raises(detslice.InputError, match=r"line 1.*the 51 numbers of kpt_shape"):
        detslice.evaluate(yolo([SQUARE], more="kpt_shape: [17, 3]"), [])


def test_keypoints_that_show_in_the_labels_hold_for_the_predictions(tmp_path):
    truth = write_folder(tmp_path / "t", {n: ["0.0e+00 .5 .5 .2 .2 .45 .45 2 .55 .55 1"] for n in range(9)})
    guesses = write_folder(tmp_path / "p", {n: ["0 .5 .5 .2 .2 .45 .45 .9 .55 .55 .8 .7"] for n in range(9)})
    assert figure(detslice.evaluate(truth, guesses)) == 1


@pytest.mark.parametrize("keypoints", [" .45 .45 .55 .55", " .45 .45 .9 .55 .55 .8", " .5 .5 .9" * 17])
def test_keypoints_that_nothing_declares_are_not_taken_for_polygons(yolo, predicted, keypoints):
    dataset, guesses = yolo([SQUARE]), predicted(*(f"{BOX}{keypoints} .{n}" for n in range(1, 10)))
    with pytest.raises(detslice.InputError, match="keypoints") as refusal:
        detslice.evaluate(dataset, guesses)
    assert figure(detslice.evaluate(dataset, guesses, **advised(str(refusal.value)))) == 1


@pytest.mark.parametrize("declared", ["", "task: obb"])
def test_oriented_boxes_are_polygons(yolo, predicted, declared):
    guesses = predicted(*(f"{SQUARE} .{n}" for n in range(1, 10)))
    assert figure(detslice.evaluate(yolo([BOX], more=declared), guesses)) == 1


@pytest.mark.parametrize("shape", [BOX, SQUARE])
@pytest.mark.parametrize("tracks", [(" 1", " 1"), (" 3", " 4"), ("", " 2")])
def test_track_ids_follow_the_score_on_all_lines_or_on_some(yolo, predicted, shape, tracks):
    guesses = predicted(f"{shape} .9{tracks[0]}", f"{shape} .8{tracks[1]}")
    rows = detslice.evaluate(yolo([BOX]), guesses).predictions.select(*"xywh", "score").rows()
    assert rows == [(*IN_PIXELS, 0.9), (*IN_PIXELS, 0.8)]


def test_labels_may_have_track_ids_but_no_scores(yolo):
    assert boxes(detslice.evaluate(yolo([f"{BOX} 4"]), []).targets) == [IN_PIXELS]
    with pytest.raises(detslice.InputError, match="Only predictions have a score"):
        detslice.evaluate(yolo([f"{BOX} .4"]), [])


@pytest.mark.parametrize(
    ("shape", "line", "rule"),
    [
        (SQUARE, "1 .02", "not_finite"),
        (SQUARE, "1 .3 .3 .02", "not_finite"),
        (SQUARE, "1 .3 .3 .3 .4 .02", "not_finite"),
        (SQUARE, SQUARE, "invalid_score"),
        (BOX, BOX, "invalid_score"),
    ],
)
def test_a_line_without_enough_points_or_without_a_score_is_one_invalid_row(yolo, predicted, shape, line, rule):
    guesses = predicted(line, f"{shape} .9", f"{shape} .8")
    result = detslice.evaluate(yolo([BOX]), guesses, on_invalid="drop")
    assert (figure(result), result.rejected.select("row", "rule").rows()) == (1, [(1, rule)])


def test_repeated_label_lines_are_dropped_but_not_two_polygons_with_one_extent(yolo):
    triangle = "0 .25 .375 .75 .375 .75 .625"
    result = detslice.evaluate(yolo([SQUARE, triangle, SQUARE.replace(".25", "0.250")]), [])
    assert (len(result.targets), result.account.targets.apart) == (2, {"dropped as exact duplicates": 1})


@pytest.mark.parametrize("stated", [None, "yolo"])
def test_a_folder_without_files_is_a_model_that_found_nothing(yolo, tmp_path, stated):
    (tmp_path / "none").mkdir()
    result = detslice.evaluate(yolo([BOX]), tmp_path / "none", prediction_format=stated)
    assert (figure(result), "no predictions at all" in result.account.suspicions[0]) == (0, True)


def test_nc_alone_declares_the_classes(yolo):
    with pytest.raises(detslice.InputError, match="unknown_class"):
        detslice.evaluate(yolo(["2 .5 .5 .2 .2"], names="", more="nc: 2"), [])


def dataset_at(root, images="images/val", labels="labels/val", names=("a", "b"), ending="jpg"):
    write_folder(root / labels, {name: [BOX] for name in names})
    (root / images).mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", (100, 100)).save(root / images / f"{name}.{ending}")


def image_ids(path):
    result = detslice.evaluate(path, [])
    assert boxes(result.targets) == [IN_PIXELS] * len(result.images)
    return result.images["image_id"].to_list()


@pytest.mark.parametrize(
    ("root", "path", "from_folder"),
    [
        ("work/sets/d", "sets/d", "work"),
        ("work/datasets/d", "d", "work"),
        ("datasets/d", "../datasets/d", "work"),
        ("work/sets/d", "sets/d", "elsewhere"),
        ("work/cfg", "/home/someone/d", "work"),
        ("work/cfg", "D:\\sets\\d", "work"),
    ],
)
def test_path_is_meant_from_the_working_folder_or_the_datasets_folder(tmp_path, monkeypatch, root, path, from_folder):
    dataset_at(tmp_path / root)
    described = file(tmp_path / "work" / "cfg" / "d.yaml", f"path: {path}\nval: images/val\nnames: [a]")
    (tmp_path / from_folder).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / from_folder)
    assert image_ids(described) == ["a", "b"]


def test_the_datasets_folder_is_the_one_in_ultralytics_settings(tmp_path, monkeypatch):
    dataset_at(tmp_path / "store" / "d")
    file(tmp_path / "config" / "Ultralytics" / "settings.json", {"datasets_dir": str(tmp_path / "store")})
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "config"))
    assert image_ids(file(tmp_path / "d.yaml", "path: d\nval: images/val\nnames: [a]")) == ["a", "b"]


def test_where_two_folders_fit_the_working_folders_is_read_and_the_other_is_named(tmp_path, monkeypatch):
    dataset_at(tmp_path / "d", names=["here"])
    dataset_at(tmp_path / "cfg" / "d", names=["beside"])
    monkeypatch.chdir(tmp_path)
    result = detslice.evaluate(file(tmp_path / "cfg" / "d.yaml", "path: d\nval: images/val\nnames: [a]"), [])
    assert (result.images["image_id"].item(), "exists too" in result.account.suspicions[0]) == ("here", True)


@pytest.mark.parametrize("split", ["path: .\nval: images/val", "val: val.txt"])
def test_a_dataset_in_the_working_folder_does_not_take_the_place_of_the_one_that_is_asked_for(
    tmp_path, monkeypatch, split
):
    dataset_at(tmp_path / "asked")
    dataset_at(tmp_path / "working")
    write_folder(tmp_path / "working" / "labels" / "val", {"a": ["0 .1 .1 .1 .1"]})
    file(tmp_path / "asked" / "val.txt", "images/val/a.jpg\nimages/val/b.jpg")
    monkeypatch.chdir(tmp_path / "working")
    assert image_ids(file(tmp_path / "asked" / "data.yaml", f"{split}\nnames: [a]")) == ["a", "b"]


def test_polygons_may_have_their_score_second(yolo, predicted):
    guesses = predicted("0 .9" + SQUARE.removeprefix("0"))
    assert figure(detslice.evaluate(yolo([BOX]), guesses, prediction_columns=["class", "score", "polygon"])) == 1


@pytest.mark.parametrize("keypoints", [" .5 .5", " .4 .4 .5 .5"])
def test_labels_with_keypoints_that_their_data_yaml_does_not_declare_are_not_taken_for_polygons(yolo, keypoints):
    with pytest.raises(detslice.InputError, match="keypoints"):
        detslice.evaluate(yolo([f"{BOX}{keypoints}{n}" for n in range(9)]), [])


@pytest.mark.parametrize("prefix", ["./", "", "ds/", "data/", "/mnt/old/set/", "C:\\old\\set\\", "../set/"])
def test_a_list_of_images_may_have_any_machines_prefix(tmp_path, monkeypatch, prefix):
    dataset_at(tmp_path / "ds", names="abc")
    file(tmp_path / "ds" / "val.txt", f"{prefix}images/val/a.jpg\n{prefix}images/val/c.jpg\n")
    monkeypatch.chdir(tmp_path)
    assert image_ids(file(tmp_path / "ds" / "data.yaml", "val: val.txt\nnames: [a]")) == ["a", "c"]


def test_links_among_the_images_are_followed_but_not_in_a_circle(tmp_path):
    dataset_at(tmp_path, names=["a"])
    dataset_at(tmp_path, "elsewhere", "labels/val/more", ["b"])
    (tmp_path / "images" / "val" / "more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "images" / "val")
    assert image_ids(file(tmp_path / "data.yaml", "val: images/val\nnames: [a]")) == ["a", "b"]


@pytest.mark.parametrize("labels", ["store/labels/val", "ds/labels/val"])
def test_a_split_that_is_a_link_has_its_labels_beside_the_target_or_the_link(tmp_path, labels):
    dataset_at(tmp_path, "store/images/val", labels)
    (tmp_path / "ds" / "images").mkdir(parents=True)
    (tmp_path / "ds" / "images" / "val").symlink_to(tmp_path / "store" / "images" / "val")
    assert image_ids(file(tmp_path / "ds" / "data.yaml", "val: images/val\nnames: [a]")) == ["a", "b"]


@pytest.mark.parametrize("ending", ["avif", "jp2", "mpo", "webp", "tiff", "BMP"])
def test_every_image_type_is_an_image(tmp_path, ending):
    dataset_at(tmp_path, ending=ending)
    assert image_ids(file(tmp_path / "data.yaml", "val: images/val\nnames: [a]")) == ["a", "b"]


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_every_image_type_is_turned_by_its_exif(tmp_path, ending, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (100, 40)).save(tmp_path / f"a.{ending}", exif=exif)
    assert image_size(tmp_path / f"a.{ending}") == ((40, 100) if orientation >= 5 else (100, 40))


def test_notes_in_a_subfolder_do_not_stop_the_reading(yolo, tmp_path):
    yolo([BOX])
    for folder in (tmp_path / "docs", tmp_path / "labels" / "val" / "docs"):
        folder.mkdir()
        (folder / "notes.txt").write_bytes("café".encode("latin-1"))
    assert [len(detslice.evaluate(path, []).targets) for path in (tmp_path, tmp_path / "labels" / "val")] == [1, 1]
