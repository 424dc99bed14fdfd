"""CVAT XML 1.1, for images."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from detslice.model.shapes import KEYPOINTS
from detslice.model.wording import printable
from detslice.ops.bitmaps import patch_of
from detslice.report.exports.content import SUGGESTED, Content, Labelled, Task, class_names, flags
from detslice.report.exports.shapes import Exported


def write(content: Content) -> bytes:
    tasks = list(content.tasks())
    skeleton = content.subject.catalog.facts.skeleton
    joints = list(map(printable, skeleton.names)) if skeleton else []
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    _declare(SubElement(SubElement(root, "meta"), "task"), class_names(content, tasks), joints, tasks)
    for number, task in enumerate(tasks):
        size = dict(zip(("width", "height"), map(str, task.size or ()), strict=False))
        image = SubElement(root, "image", {"id": str(number), "name": printable(task.file_name), **size})
        for label in task.labels:
            _add_object(image, label, label.class_name, "manual", joints)
        for suggestion in task.suggestions:
            _add_object(image, suggestion, SUGGESTED.format(suggestion.class_name), "auto", joints)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _attributes(label: Labelled) -> dict[str, str]:
    score = {} if label.score is None else {"score": label.score}
    has_joints = label.shape is not None and label.shape.kind == KEYPOINTS
    # OKS needs the area, and a skeleton has none.
    area = {"area": label.area} if has_joints and label.area is not None else {}
    return {name: printable(value) for name, value in (label.attributes | flags(label) | score | area).items()}


def _declare(task: Element, classes: list[str], joints: list[str], tasks: list[Task]) -> None:
    """CVAT drops an attribute that its label does not declare."""
    used = sorted({name for own in tasks for label in (*own.labels, *own.suggestions) for name in _attributes(label)})
    SubElement(task, "size").text = str(len(tasks))
    SubElement(task, "mode").text = "annotation"
    labels = SubElement(task, "labels")
    for class_name in classes:
        label = SubElement(labels, "label")
        SubElement(label, "name").text = printable(class_name)
        if joints:
            SubElement(label, "type").text = "skeleton"
        for joint in joints:
            part = SubElement(labels, "label")
            for field, text in {"name": joint, "type": "points", "parent": printable(class_name)}.items():
                SubElement(part, field).text = text
        attributes = SubElement(label, "attributes")
        for name in used:
            attribute = SubElement(attributes, "attribute")
            fields = {"name": name, "mutable": "False", "input_type": "text", "default_value": "", "values": ""}
            for field, text in fields.items():
                SubElement(attribute, field).text = text


def _add_object(image: Element, label: Labelled, class_name: str, source: str, joints: list[str]) -> None:
    is_occluded = label.attributes.get("occlusion", "none") != "none"
    about = {"label": printable(class_name), "source": source, "occluded": str(int(is_occluded)), "z_order": "0"}
    tag, geometry = _geometry(label.shape) if label.shape else ("box", _corners(*label.box))
    element = SubElement(image, tag, about | geometry)
    if label.shape and joints:
        for joint, (x, y, flag) in zip(joints, label.shape.keypoints(), strict=True):
            state = {"outside": str(int(flag == 0)), "occluded": str(int(flag == 1))}
            SubElement(element, "points", {"label": joint, "source": source, "points": _points([x, y])} | state)
    for name, text in _attributes(label).items():
        SubElement(element, "attribute", name=name).text = text


def _geometry(shape: Exported) -> tuple[str, dict[str, str]]:
    if shape.kind == KEYPOINTS:
        return "skeleton", {}
    if rectangle := shape.rectangle():
        centre_x, centre_y = np.reshape(shape.ring(), (4, 2)).mean(0)  # about which CVAT turns it
        _, _, w, h, angle = rectangle
        return "box", _corners(centre_x - w / 2, centre_y - h / 2, w, h) | {"rotation": f"{angle:.10g}"}
    if shape.is_one_polygon:
        return "polygon", {"points": _points(shape.ring())}
    patch, _ = patch_of(shape.row["mask"], shape.row["mask_height"])
    flips = np.flatnonzero(np.diff(patch.pixels.ravel(), prepend=False))
    lengths = np.diff(flips, prepend=0, append=patch.pixels.size)
    place = {"left": patch.left, "top": patch.top, "width": patch.pixels.shape[1], "height": patch.pixels.shape[0]}
    return "mask", {"rle": ", ".join(map(str, lengths))} | {name: str(number) for name, number in place.items()}


def _corners(x: float, y: float, w: float, h: float) -> dict[str, str]:
    return {name: f"{edge:.10g}" for name, edge in {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}.items()}


def _points(numbers: list[float]) -> str:
    return ";".join(f"{x:.10g},{y:.10g}" for x, y in zip(numbers[::2], numbers[1::2], strict=True))
