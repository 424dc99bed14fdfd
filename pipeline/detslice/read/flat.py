"""Make a reading of a flat table, whatever file it came from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl
import pyarrow as pa

from detslice.model import advice
from detslice.model.errors import InputError
from detslice.model.reading import NO_CLASS, Options, Reading
from detslice.model.wording import some
from detslice.read import conform, names, shape_fields, splits, video
from detslice.read.guess import columns as guess
from detslice.read.guess import runs
from detslice.read.records import BOX

Parts = Callable[[], Iterable[pl.DataFrame]]


def from_frame(frame: pl.DataFrame, source: str, options: Options, name: str = "table") -> Reading:
    reading = from_parts(lambda: [frame], source, options, name)
    tables = list(reading.batches())
    return replace(reading, batches=lambda: tables)


def from_parts(given: Parts, source: str, options: Options, name: str = "table") -> Reading:
    """`given` yields the table in pieces, afresh at each call."""

    def as_written() -> Iterator[pl.DataFrame]:
        for part in given():
            yield _with_corners(_with_frame_ids(_of_the_split(mapped(part, source, options), source, options)))

    first = next(as_written())
    shape_columns = _shape_columns(first, source)

    def parts() -> Iterator[pl.DataFrame]:
        return (_with_box_columns(part, shape_columns) for part in as_written())

    first = _with_box_columns(first, shape_columns)
    box_names, usual = guess.box_columns(first.columns, source, options)
    rest = [column for column in first.columns if column not in box_names]
    image = guess.image_columns(first, rest, box_names, usual, source)
    label = guess.class_columns(first, rest)
    # A row with an image and nothing else says that the image has no boxes.
    score = names.found(rest, {"score": names.BOX_FIELDS["score"]})
    of_an_object = [*box_names, *shape_columns.values(), *label.values(), *score.values()]
    blank = pl.all_horizontal(pl.col(of_an_object).is_null()) if label else pl.lit(False)
    has_blanks = first.select(blank.any()).item()
    described = "id" in image and (len(set(image.values())) > 1 or has_blanks)
    images = _distinct(parts, image) if described else None
    classes = _distinct(parts, label) if len(label) == 2 else None
    # Columns that describe the image or class have their own table, and are no property of a box.
    moved = set(image.values())
    if classes is not None:
        moved.add(label["name"])
    moved -= {image.get("id")}

    about = shape_fields.About(source, options, options.layout(usual))
    objects = first.filter(~blank) if has_blanks else first
    plan = shape_fields.plan(_fields(objects, shape_columns), objects, objects[box_names[0]].count(), about)

    def batches() -> Iterator[pa.Table]:
        done = 0
        for frame in parts():
            own = plan.columns(_fields(frame, shape_columns), frame)
            shaped = frame.drop(*moved, *shape_columns.values()).with_columns(own)
            table = _conform(shaped, label.get("id") or label.get("name"), source, options, done)
            if frame.select(blank.any()).item():
                table = table.filter(frame.select(~blank).to_series().to_arrow())
            yield table
            done += len(frame)

    notes = list(plan.notes)
    suspicions = runs.in_columns(first, source) if options.side == "predictions" else _pooled_splits(first, source)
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
        labels_are=names.label_kind(*label.values()) if len(label) == 1 else "ids",
        notes=notes,
        suspicions=suspicions + plan.suspicions,
        **plan.facts,
    )


def _with_corners(frame: pl.DataFrame) -> pl.DataFrame:
    """Four corners in eight columns become one column."""
    for numbers in ("1234", "0123"):
        corners = [name for n in numbers for axis in "xy" if (name := names.find(frame.columns, axis + n))]
        if len(corners) == 8:
            values = [conform.as_number(frame[name]) for name in corners]
            packed = pl.when(values[0].is_not_null()).then(pl.concat_list(values))
            return frame.drop(corners).with_columns(packed.alias(shape_fields.CORNERS))
    return frame


def _shape_columns(first: pl.DataFrame, source: str) -> dict[str, str]:
    """The column of each field that holds a shape."""
    found, listed = shape_fields.in_columns(first), names.find(first.columns, *names.BOX_LISTS)
    if listed and first[listed].dtype in (pl.String, pl.List, pl.Array):
        unread = unpack(first[listed], source)[0].null_count()
        if shape_fields.have_five_numbers(first[listed], unread):
            found[shape_fields.FIVE_NUMBERS] = listed
    return found


def _with_box_columns(frame: pl.DataFrame, shape_columns: dict[str, str]) -> pl.DataFrame:
    """A table with only another shape gets boxes of nulls. So does one file of a folder for a shape that it lacks."""
    if absent := [name for name in shape_columns.values() if name not in frame]:
        frame = frame.with_columns(pl.lit(None).alias(name) for name in absent)
    others = [name for name in frame.columns if name not in shape_columns.values()]
    if not shape_columns or guess.four_box_columns(others) or names.find(others, *names.BOX_LISTS):
        return frame
    return frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in "xywh")


def _fields(frame: pl.DataFrame, shape_columns: dict[str, str]) -> dict[str, pl.Series]:
    return {key: frame[name] for key, name in shape_columns.items()}


def _of_the_split(frame: pl.DataFrame, source: str, options: Options) -> pl.DataFrame:
    """A table may have a column `split`."""
    column = names.find(frame.columns, "split")
    if column is None or options.split is None:
        return frame
    own = conform.as_text(frame[column]).str.to_lowercase()
    is_wanted = own.is_in([name.lower() for name in splits.spellings(options.split)])
    if options.side == "targets" and len(frame) and not is_wanted.any():
        raise InputError(f"{source} has no split '{options.split}'. Its splits are {some(own.unique().sort())}.")
    return frame.filter(is_wanted)


def _pooled_splits(frame: pl.DataFrame, source: str) -> list[str]:
    column = names.find(frame.columns, "split")
    present = conform.as_text(frame[column]).drop_nulls().unique().sort().to_list() if column else []
    others = [name for name in present if name.lower() != "train"]
    if not others or others == present:
        return []
    return [
        f"{source} has the splits {some(present)}, and all count. For one, use {advice.setting('split', others[-1])}."
    ]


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
    group = names.find(frame.columns, *names.IMAGE_FIELDS["video"], "group")
    if image is None or group is None or names.plain(image) != "frame":
        return frame
    sequence, number = (pl.lit(conform.as_text(frame[name])) for name in (group, image))
    frame = frame.with_columns(video.image_id(sequence, number).alias(image))
    return frame.rename({group: "video"}) if names.plain(group) == "group" else frame


def _distinct(parts: Parts, columns: dict[str, str]) -> pl.DataFrame:
    picked = (part.select(**columns).drop_nulls("id").unique(maintain_order=True) for part in parts())
    return pl.concat(picked, how="vertical_relaxed").unique(maintain_order=True)


def _conform(frame: pl.DataFrame, label: str | None, source: str, options: Options, first_row: int) -> pa.Table:
    given = frame.columns
    box_names, usual = guess.box_columns(given, source, options)
    box = [frame[name] for name in box_names] if len(box_names) == 4 else unpack(frame[box_names[0]], source)
    lines = [frame["row"]] if frame.schema.get("row") == pl.Int64 and frame.columns[0] == "row" else []
    labels = frame[label] if label else pl.lit(NO_CLASS)
    frame = names.standardize(frame.drop(*box_names, *filter(None, [label])), names.BOX_FIELDS)
    required = ("image", "score") if options.side == "predictions" else ("image",)
    for field in required:
        if field not in frame:
            raise InputError(
                f"{source} has no {field} column. Name it one of {some(names.BOX_FIELDS[field], 3)}, or map it with "
                f"{options.advice('columns', {field: 'NAME'})}. Its columns are {some(given, 20)}."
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
