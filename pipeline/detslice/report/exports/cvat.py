"""CVAT XML 1.1, for images."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from detslice.model.wording import printable
from detslice.report.exports.content import SUGGESTED, Content, Labelled, Task, class_names, flags


def write(content: Content) -> bytes:
    tasks = list(content.tasks())
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    _declare(SubElement(SubElement(root, "meta"), "task"), class_names(content, tasks), tasks)
    for number, task in enumerate(tasks):
        size = dict(zip(("width", "height"), map(str, task.size or ()), strict=False))
        image = SubElement(root, "image", {"id": str(number), "name": printable(task.file_name), **size})
        for label in task.labels:
            _add_box(image, label, label.class_name, "manual")
        for suggestion in task.suggestions:
            _add_box(image, suggestion, SUGGESTED.format(suggestion.class_name), "auto")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _attributes(label: Labelled) -> dict[str, str]:
    score = {} if label.score is None else {"score": label.score}
    return {name: printable(value) for name, value in (label.attributes | flags(label) | score).items()}


def _declare(task: Element, classes: list[str], tasks: list[Task]) -> None:
    """CVAT drops an attribute that its label does not declare."""
    used = sorted({name for own in tasks for label in (*own.labels, *own.suggestions) for name in _attributes(label)})
    SubElement(task, "size").text = str(len(tasks))
    SubElement(task, "mode").text = "annotation"
    labels = SubElement(task, "labels")
    for class_name in classes:
        label = SubElement(labels, "label")
        SubElement(label, "name").text = printable(class_name)
        attributes = SubElement(label, "attributes")
        for name in used:
            attribute = SubElement(attributes, "attribute")
            fields = {"name": name, "mutable": "False", "input_type": "text", "default_value": "", "values": ""}
            for field, text in fields.items():
                SubElement(attribute, field).text = text


def _add_box(image: Element, label: Labelled, class_name: str, source: str) -> None:
    x, y, w, h = label.box
    corners = {name: f"{edge:.10g}" for name, edge in {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}.items()}
    is_occluded = label.attributes.get("occlusion", "none") != "none"
    about = {"label": printable(class_name), "source": source, "occluded": str(int(is_occluded)), "z_order": "0"}
    box = SubElement(image, "box", about | corners)
    for name, text in _attributes(label).items():
        SubElement(box, "attribute", name=name).text = text
