"""COCO JSON. Notes are in each annotation's `attributes`, where CVAT and FiftyOne look for them."""

import json
import re
from typing import Any

from detslice.model.shapes import KEYPOINTS, ORIENTED
from detslice.model.skeleton import Skeleton
from detslice.report.exports.content import NOTE, SUGGESTED, Content, Labelled, Task, class_names, flags
from detslice.report.exports.shapes import Exported


def write(content: Content) -> bytes:
    tasks = list(content.tasks())
    categories = {name: number for number, name in enumerate(class_names(content, tasks), 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, task in zip(_image_ids(tasks), tasks, strict=True):
        size = dict(zip(("width", "height"), task.size or (), strict=False))
        images.append({"id": image_id, "file_name": task.file_name, **size})
        suggestions = [each._replace(class_name=SUGGESTED.format(each.class_name)) for each in task.suggestions]
        for label in (*task.labels, *suggestions):
            numbers = {"id": len(annotations) + 1, "image_id": image_id, "category_id": categories[label.class_name]}
            annotations.append(numbers | _annotation(label))
    joints = _joints(content.subject.catalog.facts.skeleton)
    document = {
        "info": {"description": f"Exported by detslice. The attribute '{NOTE}' marks the selected objects."},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": number, "name": name, **joints} for name, number in categories.items()],
    }
    return json.dumps(document).encode()


def _image_ids(tasks: list[Task]) -> list[int]:
    """COCO's ids are whole numbers. Where the labels' are not, the file names identify the images."""
    if all(re.fullmatch(r"0|[1-9][0-9]{0,14}", task.id) for task in tasks):
        return [int(task.id) for task in tasks]
    return list(range(1, len(tasks) + 1))


def _annotation(label: Labelled) -> dict[str, Any]:
    _, _, w, h = label.box
    attributes: dict[str, Any] = dict(label.attributes)
    if label.score is not None:
        attributes["score"] = label.score
    area = w * h if label.area is None else label.area
    shape = _shape(label.shape) if label.shape else {}
    return {"bbox": label.box, "area": area, **shape, "iscrowd": 0, **flags(label), "attributes": attributes}


def _shape(shape: Exported) -> dict[str, Any]:
    """Labelling tools know an oriented box only as a polygon."""
    key, value = shape.as_field()
    if shape.kind == KEYPOINTS:
        return {key: value, "num_keypoints": sum(flag > 0 for _, _, flag in shape.keypoints())}
    return {key: value, "segmentation": [value]} if shape.kind == ORIENTED else {key: value}


def _joints(skeleton: Skeleton | None) -> dict[str, Any]:
    if skeleton is None:
        return {}
    links = [[first + 1, second + 1] for first, second in skeleton.links]
    return {"keypoints": skeleton.names, "skeleton": links, "sigmas": skeleton.sigmas}
