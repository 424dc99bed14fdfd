"""CVAT XML 1.1, for images and for video tracks, of a task or of a whole project."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import polars as pl

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.paths import Location, stem
from detslice.model.reading import Options, Reading
from detslice.model.shapes import KEYPOINTS, MASK, ORIENTED
from detslice.model.wording import some
from detslice.read import conform, names, outlines, records, shapes, skeletons, splits, suggestions
from detslice.read.files import read_xml
from detslice.read.formats import cvat_shapes
from detslice.read.nested import SHAPELESS, Record
from detslice.read.source import Source
from detslice.read.video import MAX_FRAMES

_NO_SUBSET = "default"
_WITH_AREA, _WITHOUT_AREA = ("box", "polygon", "mask", "ellipse"), ("points", "polyline", "skeleton", "cuboid")
_ELEMENT = "its element"


def files(source: Source, options: Options) -> list[Location]:
    return [source.path if source.suffix else source.path / "annotations.xml"]


def read(source: Source, options: Options) -> Reading:
    (path,) = files(source, options)
    root = read_xml(path) if source.xml is None else source.xml
    has_tracks = root.find("track") is not None
    if has_tracks and root.find("image") is not None:
        raise InputError(f"{path} has both images and tracks. Export it as 'CVAT for images' or 'CVAT for video'.")
    # A skeleton is an object of its own, which no box goes with. So a file is read for its skeletons, or without them.
    present = {shape.tag for shape in root.iterfind("*/*")}
    of_skeletons = "skeleton" in present and (options.shape == KEYPOINTS or present.isdisjoint(_WITH_AREA))
    tags = ("skeleton",) if of_skeletons else _WITH_AREA
    try:
        found = (_frames if has_tracks else _images)(root, _tasks(root, path), tags)
    except InputError:
        raise
    except (KeyError, ValueError, OverflowError):
        raise InputError(f"{path}: a task or a frame number is missing, or is not a whole number.") from None
    images, boxes = _of_the_split(found, path, options.split)
    frame = names.standardize(records.columns(boxes, str(path), skip=[_ELEMENT]), names.BOX_FIELDS)
    if boxes and options.side == "predictions" and "score" not in frame:
        raise InputError(f"{path}: no box has a 'score' attribute. Are the targets and predictions swapped?")
    frame = frame.with_columns(pl.lit(None, pl.String).alias(n) for n in ("image", "label", "score") if n not in frame)
    joints = cvat_shapes.joint_names(root)
    shaped = _skeletons(boxes, joints) if of_skeletons else _shapes(images, boxes, "skeleton" in present, options)
    corners = records.box_columns([cvat_shapes.corners(box[_ELEMENT]) for box in boxes])
    frame = frame.with_columns(*corners, *shaped.columns)
    labels = (label for label in root.iterfind("meta/*/labels/label") if not label.findtext("parent"))  # no joints
    declared = pl.Series([name.strip() for label in labels if (name := label.findtext("name"))], dtype=pl.String)
    unread = {*_WITH_AREA, *_WITHOUT_AREA} - {*tags}
    declared = declared.unique(maintain_order=True)
    frame, classes, skipped = suggestions.accepted(frame, conform.classes(declared, declared, str(path)))
    return conform.reading(
        "cvat",
        frame,
        str(path),
        options,
        "xyxy",
        images=conform.images(records.columns(images, str(path)) if images else pl.DataFrame(schema=["id"]), str(path)),
        classes=classes,
        lists_every_image=True,
        lists_every_class=len(declared) > 0,
        row_name="box",
        labels_are="names",
        skipped=skipped | {SHAPELESS: sum(1 for shape in root.iterfind("*/*") if shape.tag in unread)},
        skeleton=skeletons.declared(names=joints),
        **shaped.facts,
    )


def _skeletons(boxes: list[Record], joints: list[str]) -> shapes.Found:
    points = [cvat_shapes.keypoints(box[_ELEMENT], joints) for box in boxes]
    return shapes.Found([KEYPOINTS], KEYPOINTS, outlines.of_keypoints(points))


def _shapes(images: list[Record], boxes: list[Record], has_skeletons: bool, options: Options) -> shapes.Found:
    values = []
    if options.shape in (MASK, ORIENTED):
        by_id = {image["id"]: image for image in images}
        values = [cvat_shapes.outline(box[_ELEMENT], by_id[box["image_id"]], options.shape) for box in boxes]
    found = shapes.drawn([cvat_shapes.kinds(box[_ELEMENT]) for box in boxes], values, options)
    return found._replace(has=[*found.has, KEYPOINTS]) if has_skeletons else found


class _Task(NamedTuple):
    """One video or set of images. A project numbers the frames of a subset through, from one task to the next."""

    name: str
    subset: str
    frames: range
    size: dict[str, str | None]
    is_video: bool


def _tasks(root: Element, path: Location) -> dict[str | None, _Task]:
    """By their ids. The one task or job of any other export has the id None."""
    in_project = root.findall("meta/project/tasks/task")
    elements = in_project or [next(iter(root.findall("meta/task") + root.findall("meta/job")), Element("task"))]
    tasks: dict[str | None, _Task] = {}
    offsets: Counter[str] = Counter()
    for element in elements:
        subset = (element.findtext("subset") if in_project else None) or _NO_SUBSET
        start, stop = (int(element.findtext(f"{end}_frame") or 0) for end in ("start", "stop"))
        step = int((element.findtext("frame_filter") or "").removeprefix("step=") or 1)
        frames = range(offsets[subset] + start, offsets[subset] + stop + 1, step)
        if max(stop - start, frames.stop) > MAX_FRAMES:
            raise InputError(f"{path} declares more than {MAX_FRAMES:,} frames.")
        offsets[subset] += start + step * len(frames)
        home = element if in_project else root
        size = {side: home.findtext(f".//original_size/{side}") for side in ("width", "height")}
        name = element.findtext("name") or stem(path)
        key = element.findtext("id") if in_project else None
        is_taken = any(task.name == name for task in tasks.values())
        tasks[key] = _Task(f"{name} ({key})" if is_taken else name, subset, frames, size, size["width"] is not None)
    return tasks


def _images(root: Element, tasks: dict[str | None, _Task], tags: tuple[str, ...]) -> list[tuple[Record, list[Record]]]:
    """Each image with its boxes. Images go by name: CVAT's own ids are positions, which no other file shares."""
    found = []
    for element in root.iterfind("image"):
        task = tasks.get(element.get("task_id")) if "task_id" in element.attrib else None
        image = {key: element.get(key) for key in ("width", "height", "subset")}
        image |= {"id": element.get("name"), "file_name": element.get("name")}
        found.append((image | {"video": task.name if task and task.is_video else None}, list(_objects(element, tags))))
    return found


def _frames(root: Element, tasks: dict[str | None, _Task], tags: tuple[str, ...]) -> list[tuple[Record, list[Record]]]:
    """Each frame of each video, with the boxes of the tracks that cross it."""
    boxes: dict[str | None, dict[int, list[Record]]] = {key: {} for key in tasks}
    for track in root.iterfind("track"):
        own = boxes[track.get("task_id") if len(tasks) > 1 else next(iter(tasks))]
        for box in _objects(track, tags):
            own.setdefault(int(box.pop("frame")), []).append(box | {"class_name": track.get("label")})
    return [
        (
            {"id": f"frame_{number:06}", "video": task.name, "subset": task.subset, **task.size},
            boxes[key].get(number, []),
        )
        for key, task in tasks.items()
        for number in sorted({*task.frames, *boxes[key]})
    ]


def _of_the_split(
    found: list[tuple[Record, list[Record]]], path: Location, split: str | None
) -> tuple[list[Record], list[Record]]:
    """The images and their boxes. A project's subsets are read together unless one is asked for."""
    subsets = sorted({image["subset"] or _NO_SUBSET for image, _ in found})
    if split and subsets != [_NO_SUBSET]:
        wanted = [name.lower() for name in splits.spellings(split)]
        found = [(image, own) for image, own in found if (image["subset"] or _NO_SUBSET).lower() in wanted]
        if not found:
            raise InputError(f"{path} has no subset '{split}'. Its subsets are {some(subsets)}.")
    if len({image["id"] for image, _ in found}) < len({(image["subset"], image["id"]) for image, _ in found}):
        raise InputError(
            f"The subsets of {path} use the same names for their images: {some(subsets)}. "
            f"Choose one, such as {advice.setting('split', subsets[0])}."
        )
    images = [image if len(subsets) > 1 else image | {"subset": None} for image, _ in found]
    return images, [box | {"image_id": image["id"]} for image, own in found for box in own]


def _objects(parent: Element, tags: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for shape in parent:
        if shape.tag in tags and shape.get("outside") != "1":
            custom = {(a.get("name") or ""): a.text for a in shape.iterfind("attribute")}
            own: dict[str, Any] = {key: shape.get(key) for key in ("occluded", "frame", "score") if key in shape.attrib}
            yield {**custom, **own, "class_name": shape.get("label"), _ELEMENT: shape}
