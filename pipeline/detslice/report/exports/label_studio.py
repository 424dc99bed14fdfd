"""Label Studio's JSON: one task per image, for a project with an `Image` called image.

Rectangles go to `RectangleLabels` called label, and all other outlines to `PolygonLabels` called polygon.
"""

import json
from typing import Any
from urllib.parse import quote

from detslice.model.errors import InputError
from detslice.report.exports.content import NOTE, Content, Labelled, Task, flags

LOCAL_FILES = "/data/local-files/?d="  # where Label Studio serves its own document root


def write(content: Content) -> bytes:
    if content.subject.catalog.facts.skeleton:
        raise InputError("Label Studio has no skeletons. Export keypoints as coco or cvat.")
    return json.dumps([_task(task) for task in content.tasks(need_sizes=True)]).encode()


def _task(task: Task) -> dict[str, Any]:
    assert task.size is not None
    labels, suggestions = task.labels, task.suggestions
    notes = dict.fromkeys(each.attributes[NOTE] for each in (*labels, *suggestions) if NOTE in each.attributes)
    document: dict[str, Any] = {
        "data": {"image": LOCAL_FILES + quote(task.file_name), NOTE: "; ".join(notes)},
        "annotations": [{"result": _results(labels, task.size, "label")}],
    }
    if suggestions:
        document["predictions"] = [{"model_version": "detslice", "result": _results(suggestions, task.size, "model")}]
    return document


def _results(labels: list[Labelled], size: tuple[int, int], prefix: str) -> list[dict[str, Any]]:
    """A region's choices are further results with its id. Places are in percent of the image."""
    width, height = size
    results: list[dict[str, Any]] = []
    for number, label in enumerate(labels):
        place = _place(label, width, height)
        kind, control = ("polygonlabels", "polygon") if "points" in place else ("rectanglelabels", "label")
        region = {"id": f"{prefix}-{number}", "to_name": "image", "original_width": width, "original_height": height}
        box = {"type": kind, "from_name": control, "value": place | {kind: [label.class_name]}}
        note = {"meta": {"text": [label.attributes[NOTE]]}} if NOTE in label.attributes else {}
        score = {} if label.score is None else {"score": label.score}
        results.append(region | box | note | score)
        for name, value in (label.attributes | flags(label)).items():
            if name != NOTE:
                results.append(
                    region | {"type": "choices", "from_name": name, "value": place | {"choices": [str(value)]}}
                )
    return results


def _place(label: Labelled, width: int, height: int) -> dict[str, Any]:
    """A rectangle turns about its first corner."""
    rectangle = label.shape.rectangle() if label.shape else (*label.box, 0)
    if rectangle is None:
        assert label.shape is not None
        ring = label.shape.ring()
        return {"points": [[100 * x / width, 100 * y / height] for x, y in zip(ring[::2], ring[1::2], strict=True)]}
    x, y, w, h, angle = rectangle
    place = {"x": 100 * x / width, "y": 100 * y / height, "width": 100 * w / width, "height": 100 * h / height}
    return place | {"rotation": angle} if angle else place
