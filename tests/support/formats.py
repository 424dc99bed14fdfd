"""One small dataset, and a writer of it for every format. Each writer applies its format's own conventions."""

import json

import polars as pl
import pyarrow.parquet as pq
from PIL import Image

from tests.support import kitti

WIDTH, HEIGHT = 512, 256  # powers of two, so that normalized numbers are exact
IMAGES = ["0007", "0010", "0012"]
CLASSES = ["car", "pedestrian"]
# image, class, x, y, w, h, and occlusion level or score
TARGETS = [
    ("0007", "car", 16, 32, 128, 96, 0),
    ("0007", "pedestrian", 200, 40, 16, 48, 2),
    ("0010", "pedestrian", 300, 100, 32, 80, 1),
    ("0012", "car", 40, 120, 64, 40, 0),
]
PREDICTIONS = [
    ("0007", "car", 20, 32, 128, 96, 0.875),
    ("0007", "car", 400, 200, 24, 24, 0.25),
    ("0010", "pedestrian", 300, 108, 32, 80, 0.75),
    ("0012", "pedestrian", 40, 120, 64, 40, 0.5),
]


def _text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def _per_image(folder, rows, line, ending="txt", wrap=lambda image, lines: lines):
    for image in IMAGES:
        _text(folder / f"{image}.{ending}", wrap(image, [line(*row[1:]) for row in rows if row[0] == image]))
    return folder


def _joined(*values, by=" "):
    return by.join(map(str, values))


def _records(rows):
    last = "score" if rows is PREDICTIONS else "occlusion"
    return [dict(zip(("image_id", "class_name", "x", "y", "w", "h", last), row, strict=True)) for row in rows]


def coco(folder, rows, **of_images):
    last = "score" if rows is PREDICTIONS else "occlusion"
    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT, **of_images} for n in IMAGES],
        "categories": [{"id": n + 1, "name": name} for n, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": i, "category_id": CLASSES.index(c) + 1, "bbox": box, last: v} for i, c, *box, v in rows
        ],
    }
    return _text(folder / "coco.json", [json.dumps(document)])


def lvis(folder, rows):
    """Every class is verified in every image, as the other formats assume."""
    path = coco(folder, rows, not_exhaustive_category_ids=[])
    document = json.loads(path.read_text())
    for image in document["images"]:
        present = {name for own, name, *_ in rows if own == image["id"]}
        image["neg_category_ids"] = [n + 1 for n, name in enumerate(CLASSES) if name not in present]
    return _text(path, [json.dumps(document)])


def parquet(folder, rows):
    pl.DataFrame(_records(rows)).write_parquet(folder / "t.parquet")
    return folder / "t.parquet"


def csv(folder, rows):
    header = f"filename,width,height,class,xmin,ymin,xmax,ymax,{'conf' if rows is PREDICTIONS else 'occlusion'}"
    lines = [_joined(f"{i}.jpg", WIDTH, HEIGHT, c, x + 0.0, y, x + w, y + h, v, by=",") for i, c, x, y, w, h, v in rows]
    return _text(folder / "t.csv", [header, *lines])


def jsonl(folder, rows):
    return _text(folder / "t.jsonl", map(json.dumps, _records(rows)))


def huggingface(folder, rows):
    last = "score" if rows is PREDICTIONS else "occlusion"
    own = {image: [row for row in rows if row[0] == image] for image in IMAGES}
    table = pl.DataFrame(
        {
            "image": {"bytes": b"", "path": f"{image}.jpg"},
            "width": WIDTH,
            "height": HEIGHT,
            "objects": {
                "bbox": [[float(v) for v in row[2:6]] for row in boxes],
                "category": [CLASSES.index(row[1]) for row in boxes],
                last: [row[6] for row in boxes],
            },
        }
        for image, boxes in own.items()
    ).to_arrow()
    features = {"objects": {"feature": {"category": {"names": CLASSES, "_type": "ClassLabel"}}, "_type": "Sequence"}}
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}),
        folder / "hf.parquet",
    )
    return folder / "hf.parquet"


def openimages(folder, rows):
    _text(folder / "class-descriptions-boxable.csv", [f"/m/0{n},{name}" for n, name in enumerate(CLASSES)])
    is_labels = rows is TARGETS
    lines = [
        _joined(
            i,
            f"/m/0{CLASSES.index(c)}" if is_labels else c,
            x / WIDTH,
            (x + w) / WIDTH,
            y / HEIGHT,
            (y + h) / HEIGHT,
            min(v, 1),
            by=",",
        )
        for i, c, x, y, w, h, v in rows
    ]
    return _text(
        folder / "boxes.csv",
        [f"ImageID,LabelName,XMin,XMax,YMin,YMax,{'IsOccluded' if is_labels else 'Score'}", *lines],
    )


def yolo(folder, rows):
    def line(c, x, y, w, h, v):
        return _joined(
            CLASSES.index(c),
            (x + w / 2) / WIDTH,
            (y + h / 2) / HEIGHT,
            w / WIDTH,
            h / HEIGHT,
            *[v] * (rows is PREDICTIONS),
        )

    if rows is PREDICTIONS:
        _text(folder / "classes.txt", CLASSES)
        return _per_image(folder / "labels", rows, line)
    _per_image(folder / "valid" / "labels", rows, line)
    (folder / "valid" / "images").mkdir()
    for image in IMAGES:
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / "valid" / "images" / f"{image}.jpg")
    return _text(folder / "data.yaml", [f"names: {CLASSES}", "val: ../valid/images"])


def voc(folder, rows):
    def line(c, x, y, w, h, v):
        box = f"<xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
        more = f"<score>{v}</score>" if rows is PREDICTIONS else f"<occluded>{min(v, 1)}</occluded>"
        return f"<object><name>{c}</name>{more}<bndbox>{box}</bndbox></object>"

    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return _per_image(
        folder / "Annotations", rows, line, "xml", lambda _, lines: ["<annotation>", size, *lines, "</annotation>"]
    )


def voc_results(folder, rows):
    for name in CLASSES:
        lines = [_joined(i, v, x + 1, y + 1, x + w, y + h) for i, c, x, y, w, h, v in rows if c == name]
        _text(folder / "results" / f"comp4_det_test_{name}.txt", lines)
    return folder / "results"


def cvat(folder, rows):
    lines = [
        "<annotations><meta><task><labels>",
        *(f"<label><name>{c}</name></label>" for c in CLASSES),
        "</labels></task></meta>",
    ]
    for number, image in enumerate(IMAGES):
        lines.append(f'<image id="{number}" name="{image}.jpg" width="{WIDTH}" height="{HEIGHT}">')
        for _, c, x, y, w, h, v in (row for row in rows if row[0] == image):
            attribute = f'<attribute name="{"score" if rows is PREDICTIONS else "occlusion"}">{v}</attribute>'
            lines.append(
                f'<box label="{c}" occluded="0" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}">{attribute}</box>'
            )
        lines.append("</image>")
    return _text(folder / "annotations.xml", [*lines, "</annotations>"])


def bdd(folder, rows):
    def label(c, x, y, w, h, v):
        more = {"score": v} if rows is PREDICTIONS else {"attributes": {"Occluded": v > 0}}
        return {"category": c, "box2d": {"x1": x, "y1": y, "x2": x + w - 1, "y2": y + h - 1}, **more}

    frames = [{"name": f"{n}.jpg", "labels": [label(*row[1:]) for row in rows if row[0] == n]} for n in IMAGES]
    return _text(folder / "bdd.json", [json.dumps(frames)])


def _kitti_line(rows):
    last = "score" if rows is PREDICTIONS else "occluded"
    return lambda c, x, y, w, h, v: kitti.line(c, [x, y, x + w, y + h], **{last: v})


def kitti_object(folder, rows):
    return _per_image(folder / "label_2", rows, _kitti_line(rows))


def kitti_tracking(folder, rows):
    return _text(
        folder / "label_02" / "0000.txt", [f"{int(row[0])} 1 {_kitti_line(rows)(*row[1:])}" for row in rows]
    ).parent


def mot(folder, rows):
    def line(i, c, x, y, w, h, v):
        label = {"pedestrian": 1, "car": 3}[c]
        rest = (v, label, -1) if rows is PREDICTIONS else (1, label, [1, 0.7, 0.3][v])
        return _joined(int(i), 1, x + 1, y + 1, w, h, *rest, by=",")

    if rows is PREDICTIONS:
        return _text(folder / "det" / "MOT17-02-SDP.txt", [line(*row) for row in rows]).parent
    _text(
        folder / "gt" / "MOT17-02-DPM" / "seqinfo.ini",
        ["[Sequence]", "seqLength=12", f"imWidth={WIDTH}", f"imHeight={HEIGHT}"],
    )
    _text(folder / "gt" / "MOT17-02-DPM" / "gt" / "gt.txt", [line(*row) for row in rows])
    return folder / "gt"


def visdrone(folder, rows):
    def line(c, x, y, w, h, v):
        label = {"pedestrian": 1, "car": 4}[c]
        return _joined(x, y, w, h, *((v, label, -1, -1) if rows is PREDICTIONS else (1, label, 0, v)), "", by=",")

    return _per_image(folder / "annotations", rows, line)


def dota(folder, rows):
    def line(c, x, y, w, h, v):
        return _joined(x, y, x + w, y, x + w, y + h, x, y + h, c, v if rows is PREDICTIONS else 0)

    return _per_image(folder / "labelTxt", rows, line)


def text(folder, rows):
    return _per_image(
        folder / "boxes", rows, lambda c, x, y, w, h, v: _joined(c, *[v] * (rows is PREDICTIONS), x, y, x + w, y + h)
    )


def visdrone_vid(folder, rows):
    def line(i, c, x, y, w, h, v):
        label = {"pedestrian": 1, "car": 4}[c]
        return _joined(
            int(i), 1, x, y, w, h, *((v, label, -1, -1) if rows is PREDICTIONS else (1, label, 0, v)), by=","
        )

    return _text(folder / "annotations" / "uav0000086.txt", [line(*row) for row in rows]).parent


def _own(rows, image):
    return [row[1:] for row in rows if row[0] == image]


def labelme(folder, rows):
    def shape(c, x, y, w, h, v):
        more = {"score": v} if rows is PREDICTIONS else {"flags": {"occluded": v > 0}}
        return {"label": c, "points": [[x + w, y + h], [x, y]], "shape_type": "rectangle", "group_id": None, **more}

    for image in IMAGES:
        about = {"imagePath": f"..\\{image}.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT, "imageData": None}
        _text(folder / f"{image}.json", [json.dumps({"shapes": [shape(*row) for row in _own(rows, image)], **about})])
    return folder


def label_studio(folder, rows):
    def region(c, x, y, w, h, v):
        box = {"x": 100 * x / WIDTH, "y": 100 * y / HEIGHT, "width": 100 * w / WIDTH, "height": 100 * h / HEIGHT}
        score = {"score": v} if rows is PREDICTIONS else {}
        return {"original_width": WIDTH, "original_height": HEIGHT, "value": {**box, "rectanglelabels": [c]}, **score}

    key = "predictions" if rows is PREDICTIONS else "annotations"
    tasks = [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-{n}.jpg"},
            key: [{"result": [region(*row) for row in _own(rows, n)]}],
        }
        for n in IMAGES
    ]
    return _text(folder / "export.json", [json.dumps(tasks)])


def darknet(folder, rows):
    def thing(c, x, y, w, h, v):
        box = {
            "center_x": (x + w / 2) / WIDTH,
            "center_y": (y + h / 2) / HEIGHT,
            "width": w / WIDTH,
            "height": h / HEIGHT,
        }
        return {"class_id": CLASSES.index(c), "name": c, "relative_coordinates": box, "confidence": v}

    frames = [
        {"frame_id": number, "filename": f"data/obj/{image}.jpg", "objects": [thing(*row) for row in _own(rows, image)]}
        for number, image in enumerate(IMAGES, 1)
    ]
    return _text(folder / "result.json", [json.dumps(frames)])


def crowdhuman(folder, rows):
    def thing(c, x, y, w, h, v):
        if rows is PREDICTIONS:
            return {"tag": 1, "box": [x, y, w, h], "score": v}
        return {"tag": "person", "fbox": [x, y, w, h], "vbox": [x, y, w, h * [1, 0.75, 0.25][v]], "extra": {}}

    key = "dtboxes" if rows is PREDICTIONS else "gtboxes"
    return _text(
        folder / "a.odgt", [json.dumps({"ID": n, key: [thing(*row) for row in _own(rows, n)]}) for n in IMAGES]
    )


def wider(folder, rows):
    def block(image, name):
        faces = [
            _joined(*box, *([v] if rows is PREDICTIONS else [0, 0, 0, 0, v, 0])) for _, *box, v in _own(rows, image)
        ]
        return [name, len(faces), *faces]

    if rows is TARGETS:
        return _text(folder / "val_bbx_gt.txt", [line for n in IMAGES for line in block(n, f"0--Parade/{n}.jpg")])
    for image in IMAGES:
        _text(folder / "0--Parade" / f"{image}.txt", block(image, image))
    return folder


def torchvision(folder, rows):
    def item(image):
        own = _own(rows, image)
        last = "scores" if rows is PREDICTIONS else "occlusion"
        corners = [[x, y, x + w, y + h] for _, x, y, w, h, _ in own]
        return {"image_id": image, "boxes": corners, "labels": [row[0] for row in own], last: [row[-1] for row in own]}

    return _text(folder / "dicts.json", [json.dumps(list(map(item, IMAGES)))])


WRITERS = {
    "coco": coco,
    "lvis": lvis,
    "table": parquet,
    "csv": csv,
    "jsonl": jsonl,
    "huggingface": huggingface,
    "openimages": openimages,
    "yolo": yolo,
    "voc": voc,
    "voc-results": voc_results,
    "cvat": cvat,
    "bdd100k": bdd,
    "kitti": kitti_object,
    "kitti-tracking": kitti_tracking,
    "mot": mot,
    "visdrone": visdrone,
    "visdrone-vid": visdrone_vid,
    "text": text,
    "labelme": labelme,
    "label-studio": label_studio,
    "darknet": darknet,
    "dota": dota,
    "crowdhuman": crowdhuman,
    "wider": wider,
    "torchvision": torchvision,
}
LABEL_FORMATS = [name for name in WRITERS if name not in ("voc-results", "darknet")]
ONE_CLASS = {"crowdhuman": "person", "wider": "face"}


def write(folder, name, rows):
    folder = folder / ("p" if rows is PREDICTIONS else "t") / "data"
    folder.mkdir(parents=True)
    return WRITERS[name](folder, rows)
