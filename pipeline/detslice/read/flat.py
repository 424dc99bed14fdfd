"""Make a reading of a flat table, whatever file it came from: find its columns by their usual names."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl
import pyarrow as pa

from detslice.model.errors import InputError
from detslice.model.reading import NO_CLASS, Options, Reading
from detslice.model.settings import Layout
from detslice.model.wording import some
from detslice.read import conform, names, video
from detslice.read.records import BOX

Parts = Callable[[], Iterable[pl.DataFrame]]


def from_frame(frame: pl.DataFrame, source: str, options: Options, name: str = "table") -> Reading:
    reading = from_parts(lambda: [frame], source, options, name)
    tables = list(reading.batches())
    return replace(reading, batches=lambda: tables)


def from_parts(given: Parts, source: str, options: Options, name: str = "table") -> Reading:
    """`given` yields the table in pieces, afresh at each call."""

    def parts() -> Iterator[pl.DataFrame]:
        return (_with_frame_ids(mapped(part, source, options)) for part in given())

    first = next(parts())
    box_names, usual = _box_names(first.columns, source, options)
    rest = [column for column in first.columns if column not in box_names]
    image = _image_columns(first, rest, box_names, usual, source)
    label = _class_columns(first, rest)
    # A row with an image and nothing else says that the image has no boxes.
    blank = pl.all_horizontal(pl.col(*box_names, *label.values()).is_null()) if label else pl.lit(False)
    described = "id" in image and (len(set(image.values())) > 1 or first.select(blank.any()).item())
    images = _distinct(parts, image) if described else None
    classes = _distinct(parts, label) if len(label) == 2 else None
    # Columns that describe the image or class have their own table, and are no property of a box.
    moved = set(image.values())
    if classes is not None:
        moved.add(label["name"])
    moved -= {image.get("id")}

    def batches() -> Iterator[pa.Table]:
        done = 0
        for frame in parts():
            table = _conform(frame.drop(moved), label.get("id") or label.get("name"), source, options, done)
            if frame.select(blank.any()).item():
                table = table.filter(frame.select(~blank).to_series().to_arrow())
            yield table
            done += len(frame)

    has_name_column = names.find([label.get("name", "")], *names.CLASS_FIELDS["name"]) is not None
    notes = []
    if not label and not first.is_empty():
        notes.append(f"{source} has no class column, so all its boxes are of one class.")
    return Reading(
        name,
        source,
        batches,
        options.layout(usual),
        images=None if images is None else conform.images(images, source),
        classes=None if classes is None else conform.classes(classes["id"], classes["name"], source),
        row_name="line" if name in ("csv", "jsonl") else "row",
        labels_are_names=has_name_column and classes is None,
        notes=notes,
    )


def mapped(frame: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    """Apply the user's mapping from our names to the file's."""
    if not isinstance(options.columns, dict):
        return frame
    theirs = {ours: names.find(frame.columns, column) for ours, column in options.columns.items()}
    if absent := [options.columns[ours] for ours, column in theirs.items() if column is None]:
        raise InputError(f"{source} has no column {some(absent)}. Its columns are {some(frame.columns, 20)}.")
    # A column that is mapped wins over any that merely has a usual name for the same thing.
    rivals = {names.plain(name) for ours in theirs for name in names.synonyms(ours)}
    kept = (c for c in frame.columns if c not in theirs.values() and names.plain(c) not in rivals)
    return frame.select(*kept, **theirs)


def _with_frame_ids(frame: pl.DataFrame) -> pl.DataFrame:
    """Every video has a frame 1, so a frame is known by both."""
    image = names.find(frame.columns, *names.BOX_FIELDS["image"])
    group = names.find(frame.columns, *names.IMAGE_FIELDS["group"])
    if image is None or group is None or names.plain(image) != "frame":
        return frame
    sequence, number = (pl.lit(conform.as_text(frame[name])) for name in (group, image))
    return frame.with_columns(video.image_id(sequence, number).alias(image))


def _class_columns(first: pl.DataFrame, rest: list[str]) -> dict[str, str]:
    """The columns of the class's `id` and `name`. What `class` or `label` is shows only in its values."""
    columns = list(filter(None, (names.find(rest, name) for name in names.BOX_FIELDS["label"])))
    found = names.found(columns, names.CLASS_FIELDS)
    for column in columns or filter(None, [names.find(rest, "cls", "type")]):
        if (column not in found.values() and first[column].count()) or not found:
            numbered = conform.as_number(first[column].head(1000).drop_nulls()).is_not_null().all()
            found.setdefault("id" if numbered else "name", column)
    has_both = len(set(found.values())) == 2
    if has_both and first.select(found.values()).n_unique() <= first[found["id"]].n_unique():  # one name per id
        return found
    if not columns:
        return found
    return {field: column for field, column in found.items() if column == columns[0]}


def has_box(columns: list[str]) -> bool:
    return _box_columns(columns) is not None or names.find(columns, "bbox", "box", "boxes") is not None


def _box_columns(columns: list[str]) -> tuple[list[str], Layout] | None:
    for wanted, layout in names.BOX_COLUMNS:
        found = [name for part in wanted if (name := names.find(columns, part))]
        if len(found) == 4:
            return found, layout
    return None


def _box_names(columns: list[str], source: str, options: Options) -> tuple[list[str], Layout]:
    if four := _box_columns(columns):
        return four
    if name := names.find(columns, "bbox"):
        return [name], "xywh"
    if name := names.find(columns, "box", "boxes"):
        if options.boxes is None:
            raise InputError(
                f"{source}: '{name}' could hold corners or sizes. Pass {options.flag('boxes')} xyxy or xywh."
            )
        return [name], options.boxes
    raise InputError(
        f"{source} has no box columns. Expected x, y, w, h, or x1, y1, x2, y2, or a list named bbox. "
        f"Its columns are {some(columns, 20)}. Map them with {options.flag('columns')}."
    )


def _image_columns(
    first: pl.DataFrame, rest: list[str], box_names: list[str], layout: Layout, source: str
) -> dict[str, str]:
    fields = {**names.IMAGE_FIELDS, "id": names.BOX_FIELDS["image"]}
    image = names.found([column for column in rest if names.plain(column) != "name"], fields)  # `name` is the class
    if "id" not in image:
        return image
    # Only what is the same for all boxes of an image describes the image. A bare `width` may be the box's.
    if names.plain(image.get("width", "")) == "width" and layout == "xyxy":
        left, right, width = (conform.as_number(first[column]) for column in (*box_names[::2], image["width"]))
        if ((right - left - width).abs() <= 1).all():
            del image["width"]
    for field in [field for field in image if image[field] != image["id"]]:
        if _is_constant_per(first, image[field], image["id"]):
            continue
        if field == "group":
            raise InputError(
                f"{source}: the same '{image['id']}' occurs with several '{image[field]}'. If it numbers "
                "the frames of each video, call that column 'frame'."
            )
        del image[field]
    return image


def _is_constant_per(frame: pl.DataFrame, column: str, key: str) -> bool:
    return not frame[column].dtype.is_nested() and frame.select(key, column).n_unique() <= frame[key].n_unique()


def _distinct(parts: Parts, columns: dict[str, str]) -> pl.DataFrame:
    picked = (part.select(**columns).drop_nulls("id").unique(maintain_order=True) for part in parts())
    return pl.concat(picked, how="vertical_relaxed").unique(maintain_order=True)


def _conform(frame: pl.DataFrame, label: str | None, source: str, options: Options, first_row: int) -> pa.Table:
    given = frame.columns
    box_names, usual = _box_names(given, source, options)
    box = [frame[name] for name in box_names] if len(box_names) == 4 else unpack(frame[box_names[0]], source)
    lines = [frame["row"]] if frame.schema.get("row") == pl.Int64 and frame.columns[0] == "row" else []
    labels = frame[label] if label else pl.lit(NO_CLASS)
    frame = names.standardize(frame.drop(*box_names, *filter(None, [label])), names.BOX_FIELDS)
    required = ("image", "score") if options.side == "predictions" else ("image",)
    for field in required:
        if field not in frame:
            raise InputError(
                f"{source} has no {field} column. Name it one of {some(names.BOX_FIELDS[field], 3)}, or map it with "
                f"{options.flag('columns')} {field}=NAME. Its columns are {some(given, 20)}."
            )
    frame = frame.with_columns(*lines, *(values.alias(name) for name, values in zip(BOX, box, strict=True)))
    frame = frame.with_columns(label=labels)
    return conform.boxes(frame, source, options, usual, first_row)


def unpack(boxes: pl.Series, source: str) -> list[pl.Series]:
    """Four columns from one of lists, or of text such as '[1, 2, 3, 4]'."""
    if boxes.dtype in (pl.String, pl.Null):
        boxes = boxes.cast(pl.String).str.extract_all(r"[^\s,;\[\]()]+")
    if not isinstance(boxes.dtype, pl.List | pl.Array):
        raise InputError(f"{source}: '{boxes.name}' holds {boxes.dtype}. Expected lists of four numbers.")
    boxes = boxes.arr.to_list() if isinstance(boxes.dtype, pl.Array) else boxes
    whole = pl.select(pl.when(boxes.list.len() == 4).then(boxes)).to_series()
    return [whole.list.get(index, null_on_oob=True) for index in range(4)]
