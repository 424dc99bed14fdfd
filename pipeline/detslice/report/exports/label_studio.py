"""Label Studio's JSON: one task per image, for a project with an `Image` called image and `RectangleLabels` label."""

import json
from typing import Any
from urllib.parse import quote

from detslice.report.exports.content import NOTE, Content, Labelled, Task, flags

LOCAL_FILES = "/data/local-files/?d="  # where Label Studio serves its own document root


def write(content: Content) -> bytes:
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
        x, y, w, h = label.box
        place = {"x": 100 * x / width, "y": 100 * y / height, "width": 100 * w / width, "height": 100 * h / height}
        region = {"id": f"{prefix}-{number}", "to_name": "image", "original_width": width, "original_height": height}
        box = {
            "type": "rectanglelabels",
            "from_name": "label",
            "value": place | {"rectanglelabels": [label.class_name]},
        }
        note = {"meta": {"text": [label.attributes[NOTE]]}} if NOTE in label.attributes else {}
        score = {} if label.score is None else {"score": label.score}
        results.append(region | box | note | score)
        for name, value in (label.attributes | flags(label)).items():
            if name != NOTE:
                results.append(
                    region | {"type": "choices", "from_name": name, "value": place | {"choices": [str(value)]}}
                )
    return results
