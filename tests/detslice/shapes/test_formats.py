"""One shape in every format that can hold it. Each is read as a label, and must be the shape that was meant."""

import base64
import io
import json
import math

import numpy as np
import polars as pl
import pytest
import shapely
import torch
from PIL import Image

import detslice
from detslice import InputError
from tests.support.scenes import advised, figure, file, labels
from tests.support.shapes import HEIGHT, POSE, WIDTH, block, one, pixels_of, pose, rectangle, rle, sized, turned

IMAGES = pl.DataFrame({"id": ["1"], "width": [WIDTH], "height": [HEIGHT]})
RING = [20.0, 15.0, 100.0, 30.0, 120.0, 90.0, 60.0, 60.0, 40.0, 105.0]
PIXELS = pixels_of([RING])
CORNERS = turned(80, 60, 70, 20, 30)
FLAGS = [2] * 10 + [1] * 5 + [0] * 2


def pairs(numbers):
    return np.reshape(numbers, (-1, 2)).tolist()


def shares(numbers):
    return " ".join(map(str, (np.reshape(numbers, (-1, 2)) / (WIDTH, HEIGHT)).ravel()))


def cvat(folder, element):
    return file(
        folder / "a.xml",
        f'<annotations><image name="1" width="{WIDTH}" height="{HEIGHT}">{element}</image></annotations>',
    )


def labelme(folder, *shapes):
    drawn = [{"label": "c", **shape} for shape in shapes]
    return file(folder / "labelme" / "1.json", {"imageWidth": WIDTH, "imageHeight": HEIGHT, "shapes": drawn}).parent


def label_studio(folder, value):
    region = {"original_width": WIDTH, "original_height": HEIGHT, "value": value | {"labels": ["c"]}}
    return file(folder / "tasks.json", [{"data": {"image": "1"}, "annotations": [{"result": [region]}]}])


def yolo(folder, line, described=""):
    file(folder / "data.yaml", f"val: images/val\nnames: [c]\n{described}")
    return file(folder / "labels" / "val" / "1.txt", f"0 {line}").parents[2] / "data.yaml"


def coco(**fields):
    return labels([one(**fields)], sized())


def table(**columns):
    return pl.DataFrame([one(**columns)])


def parquet(folder, **columns):
    table(**columns).write_parquet(folder / "a.parquet")
    return folder / "a.parquet"


def csv(folder, **columns):
    """As pandas writes lists and dicts."""
    table(**{name: repr(value) for name, value in columns.items()}).write_csv(folder / "a.csv")
    return folder / "a.csv"


def tensors(**values):
    return [{"image_id": 1, "labels": torch.tensor([1]), **values}]


def shape_read(given, shape, **settings):
    return detslice.evaluate(given, [], shape=shape, images=IMAGES, **settings).shapes.row(0, named=True)


def cvat_mask(folder):
    patch = PIXELS[10:110, 15:125].ravel()
    lengths = np.diff(np.flatnonzero(np.diff(patch, prepend=False)), prepend=0, append=patch.size)
    return cvat(
        folder, f'<mask label="c" rle="{", ".join(map(str, lengths))}" left="15" top="10" width="110" height="100"/>'
    )


def labelme_mask(folder):
    buffer = io.BytesIO()
    Image.fromarray(PIXELS[10:110, 15:125]).save(buffer, "PNG")
    return labelme(
        folder,
        {"shape_type": "mask", "points": [[15, 10], [124, 109]], "mask": base64.b64encode(buffer.getvalue()).decode()},
    )


MASKS = {
    "coco polygon": lambda _: coco(segmentation=[RING]),
    "coco polygon without its list": lambda _: coco(segmentation=RING),
    "coco rle": lambda _: coco(segmentation=rle(PIXELS)),
    "coco rle in bytes": lambda _: coco(segmentation=rle(PIXELS) | {"counts": rle(PIXELS)["counts"].encode()}),
    "yolo": lambda folder: yolo(folder, shares(RING)),
    "cvat polygon": lambda folder: cvat(
        folder, f'<polygon label="c" points="{";".join(f"{x},{y}" for x, y in pairs(RING))}"/>'
    ),
    "cvat mask": cvat_mask,
    "labelme polygon": lambda folder: labelme(folder, {"shape_type": "polygon", "points": pairs(RING)}),
    "labelme mask": labelme_mask,
    "label studio": lambda folder: label_studio(
        folder, {"points": pairs(np.array(pairs(RING)) / (WIDTH, HEIGHT) * 100)}
    ),
    "parquet polygon": lambda folder: parquet(folder, segmentation=[RING]),
    "parquet rle": lambda folder: parquet(folder, segmentation=rle(PIXELS)),
    "csv rle": lambda folder: csv(folder, segmentation=rle(PIXELS)),
    "json lines": lambda folder: file(folder / "a.jsonl", json.dumps(one(segmentation=rle(PIXELS)))),
    "tensors of truth values": lambda _: tensors(masks=torch.tensor(PIXELS)[None]),
    "tensors of probabilities": lambda _: tensors(
        masks=(0.3 + 0.4 * torch.tensor(PIXELS))[None, None].bfloat16(), boxes=torch.ones(1, 4)
    ),
    "arrays of 255": lambda _: tensors(masks=255 * PIXELS[None].astype(np.uint8)),
    "tensors with rle": lambda _: tensors(masks=[rle(PIXELS)]),
}


@pytest.mark.parametrize("format", MASKS)
def test_a_mask_has_pycocotools_pixels(tmp_path, format):
    assert shape_read(MASKS[format](tmp_path), "mask")["mask"] == rle(PIXELS)["counts"]


def test_labelmes_polygons_of_one_group_are_one_mask(tmp_path):
    parts = ({"points": pairs(rectangle(x, 10, 20, 20)), "group_id": 1} for x in (10, 60))
    assert (
        shape_read(labelme(tmp_path, *parts), "mask")["mask"]
        == rle(block(10, 10, 20, 20) | block(60, 10, 20, 20))["counts"]
    )


def test_a_circle_has_a_circles_area(tmp_path):
    circle = labelme(tmp_path, {"shape_type": "circle", "points": [[60, 60], [60, 100]]})
    assert shape_read(circle, "mask")["area"] == pytest.approx(math.pi * 40**2, rel=0.005)


RADIANS = math.radians(30)
FIRST_CORNER = {"x": 100 * CORNERS[0] / WIDTH, "y": 100 * CORNERS[1] / HEIGHT}
ORIENTED = {
    "dota": (
        lambda folder: file(
            folder / "labelTxt" / "1.txt",
            f"imagesource:GoogleEarth\ngsd:0.2\n{' '.join(map(str, CORNERS))} small vehicle 0",
        ).parents[1],
        None,
    ),
    "yolo": (lambda folder: yolo(folder, shares(CORNERS)), None),
    "cvat": (
        lambda folder: cvat(folder, '<box label="c" xtl="45" ytl="50" xbr="115" ybr="70" rotation="30.00"/>'),
        None,
    ),
    "cvat's coco": (lambda _: coco(bbox=[45, 50, 70, 20], attributes={"rotation": 30}), None),
    "coco polygon": (lambda _: coco(bbox=[0, 0, 1, 1], segmentation=[CORNERS]), None),
    "a closed ring": (lambda _: coco(segmentation=[[*CORNERS, *CORNERS[:2]]]), None),
    "ultralytics' poly": (lambda _: coco(poly=CORNERS), None),
    "ultralytics' rbox": (lambda _: coco(rbox=[80, 60, 70, 20, RADIANS]), None),
    "detectron2": (lambda _: coco(bbox=[80, 60, 70, 20, -30]), "degrees-anticlockwise"),
    "mmrotate": (lambda _: tensors(boxes=np.array([[80, 60, 20, 70, RADIANS - math.pi / 2]])), "radians"),
    "tensors of corners": (lambda _: tensors(boxes=np.reshape(CORNERS, (1, 4, 2))), None),
    "x-anylabeling": (lambda folder: labelme(folder, {"shape_type": "rotation", "points": pairs(CORNERS)}), None),
    "label studio": (
        lambda folder: label_studio(
            folder, FIRST_CORNER | {"width": 7000 / WIDTH, "height": 2000 / HEIGHT, "rotation": 30}
        ),
        None,
    ),
    "eight columns": (
        lambda _: table(**{f"{'xy'[n % 2]}{n // 2 + 1}": number for n, number in enumerate(CORNERS)}),
        None,
    ),
    "a column of angles": (
        lambda folder: csv(folder, cx=80, cy=60, w=70, h=20, angle=-RADIANS),
        "radians-anticlockwise",
    ),
    "json lines of five numbers": (
        lambda folder: file(folder / "a.jsonl", json.dumps(one(bbox=[80, 60, 70, 20, 30]))),
        "degrees",
    ),
}


@pytest.mark.parametrize("format", ORIENTED)
def test_an_oriented_box_has_its_corners(tmp_path, format):
    make, angles = ORIENTED[format]
    read = shapely.Polygon(pairs(shape_read(make(tmp_path), "oriented", target_angles=angles)["points"]))
    assert (read ^ shapely.Polygon(pairs(CORNERS))).area == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("format", [name for name, (_, angles) in ORIENTED.items() if angles])
def test_an_angle_that_could_be_any_tools_is_asked_about(tmp_path, format):
    with pytest.raises(InputError, match="tools differ in how they measure it") as raised:
        shape_read(ORIENTED[format][0](tmp_path), "oriented")
    assert advised(str(raised.value)) == {"target_angles": "radians"}


def test_a_column_of_angles_in_no_known_unit_turns_no_upright_box_and_says_so():
    targets, predictions = table(cx=80, cy=60, w=70, h=20, angle=1), table(cx=80, cy=60, w=70, h=20, score=0.9)
    result = detslice.evaluate(targets, predictions)
    assert (figure(result), "'angle' of targets was not applied" in result.notes[0]) == (1, True)


def test_a_rotation_beside_a_polygon_does_not_turn_that_polygon_again():
    exported = coco(bbox=[45, 50, 70, 20], segmentation=[CORNERS], attributes={"rotation": 30})
    assert shape_read(exported, "oriented")["points"] == CORNERS


def test_a_column_of_angles_that_are_all_zero_asks_nothing():
    both = table(cx=80, cy=60, w=70, h=20, angle=0, score=0.9)
    assert figure(detslice.evaluate(both, both)) == 1


def test_cvats_coco_export_has_oriented_boxes_even_if_none_is_turned():
    assert shape_read(coco(bbox=[45, 50, 70, 20], attributes={"rotation": 0}), "oriented")["area"] == 1400


@pytest.mark.parametrize("format", [name for name in ORIENTED if name != "coco polygon"])  # which states its own
def test_as_an_upright_box_an_oriented_one_is_its_bounds(tmp_path, format):
    make, angles = ORIENTED[format]
    result = detslice.evaluate(make(tmp_path), [], shape="box", images=IMAGES, target_angles=angles)
    left, top, right, bottom = shapely.Polygon(pairs(CORNERS)).bounds
    assert result.targets.select(*"xywh").row(0) == pytest.approx((left, top, right - left, bottom - top))


@pytest.mark.parametrize("angles", [(0, 30, 0), (30, 0, 0)])
def test_every_batch_of_a_streamed_table_is_turned_by_its_angles(tmp_path, monkeypatch, angles):
    monkeypatch.setattr("detslice.read.arrow_files.BATCH_ROWS", 1)
    rows = [one(n, cx=80, cy=60, w=70, h=20, angle=angle, score=0.9) for n, angle in enumerate(angles)]
    pl.DataFrame(rows).write_parquet(tmp_path / "found.parquet")
    targets = labels([one(n, poly=turned(80, 60, 70, 20, angle)) for n, angle in enumerate(angles)], sized(range(3)))
    result = detslice.evaluate(targets, tmp_path / "found.parquet", prediction_angles="degrees")
    assert (result.catalog.scored, result.predictions["iou"].to_list()) == ("oriented boxes", [1, 1, 1])


def test_keypoints_without_flags_are_unlabelled_at_the_images_corner():
    points = np.array([[[40, 60], [0, 0], [0, 30]]])
    assert shape_read(tensors(boxes=torch.ones(1, 4), keypoints=points), "keypoints", sigmas=0.1)["points"][2::3] == [
        2,
        0,
        2,
    ]


@pytest.mark.parametrize("key", ["masks", "keypoints"])
def test_a_single_number_under_a_shapes_key_does_not_stop_the_boxes(key):
    assert len(detslice.evaluate(tensors(boxes=torch.ones(1, 4), **{key: torch.tensor(0)}), []).targets) == 1


@pytest.mark.parametrize("name", ["Task1_small-vehicle.txt", "1.txt"])
def test_dotas_predictions_are_read_by_class_or_by_image(tmp_path, name):
    corners = " ".join(map(str, CORNERS))
    targets = file(tmp_path / "labelTxt" / "1.txt", f"{corners} small-vehicle\n0 0 9 0 9 9 0 9 small-vehicle 2").parent
    file(targets / "2.txt", "imagesource:GoogleEarth\ngsd:null")
    line = f"{corners} small-vehicle 0.9" if name == "1.txt" else f"1 0.9 {corners}"
    result = detslice.evaluate(targets, file(tmp_path / "found" / name, line).parent)
    assert (figure(result), repr(result)) == (1, "<Result: 2 images, 1 target, 1 prediction, scored as oriented boxes>")


def test_yolos_oriented_boxes_need_no_image_size(tmp_path):
    targets = yolo(tmp_path, shares(CORNERS), "task: obb")
    predictions = file(tmp_path / "run" / "x" / "1.txt", f"0 {shares(turned(80, 60, 70, 16, 30))} 0.9").parent
    assert detslice.evaluate(targets, predictions).predictions["iou"].item() == pytest.approx(0.8)


def cvat_skeleton(folder):
    points = (
        f'<points label="{n}" points="{x},{y}" outside="{int(flag == 0)}" occluded="{int(flag == 1)}"/>'
        for n, ((x, y), flag) in enumerate(zip(POSE, FLAGS, strict=True))
    )
    return cvat(folder, f'<skeleton label="c">{"".join(points)}</skeleton>')


def yolo_pose(folder):
    points = " ".join(f"{shares(point)} {flag}" for point, flag in zip(POSE, FLAGS, strict=True))
    return yolo(folder, f"0.5 0.5 0.9 0.9 {points}", "kpt_shape: [17, 3]")


KEYPOINTS = {
    "coco": lambda _: coco(bbox=[0, 0, 100, 100], keypoints=pose(flags=FLAGS)),
    "yolo": yolo_pose,
    "cvat": cvat_skeleton,
    "parquet": lambda folder: parquet(folder, keypoints=pose(flags=FLAGS)),
    "csv": lambda folder: csv(folder, keypoints=np.reshape(pose(flags=FLAGS), (17, 3)).tolist()),
    "tensors": lambda _: tensors(boxes=torch.ones(1, 4), keypoints=torch.tensor(pose(flags=FLAGS)).view(1, 17, 3)),
}


@pytest.mark.parametrize("format", KEYPOINTS)
def test_keypoints_have_their_places_and_flags(tmp_path, format):
    points = np.reshape(shape_read(KEYPOINTS[format](tmp_path), "keypoints")["points"], (17, 3))
    assert (points[:15, :2], points[:, 2].tolist()) == (pytest.approx(POSE[:15]), FLAGS)


def test_yolos_keypoints_without_flags_are_unlabelled_where_negative(tmp_path):
    described = "kpt_shape: [3, 2]\nkpt_oks_sigmas: [0.1, 0.1, 0.1]"
    result = detslice.evaluate(
        yolo(tmp_path, "0.5 0.5 0.9 0.9 0.25 0.5 -1 -1 0.5 0.25", described), [], shape="keypoints", images=IMAGES
    )
    points = result.shapes["points"].item().to_list()
    assert (points[:2], points[2::3], result.targets["occlusion"].item()) == ([40, 60], [2, 0, 2], "unknown")


def test_yolos_flip_idx_says_which_joints_are_twins(tmp_path):
    targets = yolo(
        tmp_path, "0.5 0.5 0.9 0.9 0.25 0.5 2 0.75 0.5 2 0.5 0.1 2", "kpt_shape: [3, 3]\nflip_idx: [1, 0, 2]"
    )
    mirrored = file(tmp_path / "run" / "x" / "1.txt", "0 0.5 0.5 0.9 0.9 0.75 0.5 1 0.25 0.5 1 0.5 0.1 1 0.9").parent
    result = detslice.evaluate(targets, mirrored, shape="keypoints", images=IMAGES, sigmas=0.05)
    assert result.joint_errors.filter(class_name="all", joint="all").select("good", "left_for_right").row(0) == (1, 2)


def test_normalized_masks_need_their_images_sizes(tmp_path):
    predictions = file(tmp_path / "run" / "x" / "1.txt", f"0 {shares(RING)} 0.9").parent
    with pytest.raises(InputError, match="Masks are scored in pixels, but the images' sizes are unknown"):
        detslice.evaluate(yolo(tmp_path, shares(RING)), predictions)


def test_tensors_may_have_images_without_objects():
    full = {"labels": torch.tensor([1]), "scores": torch.tensor([0.9]), "masks": torch.tensor(PIXELS)[None]}
    empty = {name: values[:0] for name, values in full.items()}
    assert figure(detslice.evaluate([empty, full, full], [empty, full, empty]), "AR100") == 0.5


def test_every_batch_of_a_streamed_table_has_its_masks(tmp_path, monkeypatch):
    monkeypatch.setattr("detslice.read.arrow_files.BATCH_ROWS", 2)
    rows = [one(image, segmentation=rle(np.roll(PIXELS, 9 * image, 1)), score=0.9) for image in range(5)]
    pl.DataFrame(rows).write_parquet(tmp_path / "found.parquet")
    assert figure(detslice.evaluate(labels(rows, sized(range(5))), tmp_path / "found.parquet")) == 1


def test_a_csv_with_only_its_header_is_a_model_that_found_nothing(tmp_path):
    empty = file(tmp_path / "found.csv", "image_id,category_id,score,segmentation\n")
    assert figure(detslice.evaluate(coco(segmentation=[RING]), empty, shape="mask")) == 0


def test_rows_for_images_without_objects_have_no_say_in_a_tables_shape():
    targets = pl.DataFrame([one(segmentation=rle(PIXELS)), *({"image_id": image} for image in range(2, 6))])
    result = detslice.evaluate(targets, [one(segmentation=rle(PIXELS), score=0.9)])
    assert repr(result) == "<Result: 5 images, 1 target, 1 prediction, scored as masks>"


def test_a_tables_mask_without_a_class_is_no_blank_row():
    targets = pl.DataFrame([one(segmentation=rle(PIXELS)), one(label=None, segmentation=rle(PIXELS))])
    assert detslice.evaluate(targets, [], shape="mask", on_invalid="drop").rejected["rule"].item() == "unknown_class"
