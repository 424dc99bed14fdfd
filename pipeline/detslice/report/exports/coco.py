"""COCO JSON. Notes are in each annotation's `attributes`, where CVAT and FiftyOne look for them."""

import json
import re
from typing import Any

from detslice.report.exports.content import NOTE, SUGGESTED, Content, Labelled, Task, class_names, flags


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
    document = {
        "info": {"description": f"Exported by detslice. The attribute '{NOTE}' marks the selected objects."},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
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
    return {"bbox": label.box, "area": area, "iscrowd": 0, **flags(label), "attributes": attributes}
