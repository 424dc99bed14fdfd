"""What the columns of a table mean, from their names and values."""

import polars as pl

from detslice.model.errors import InputError
from detslice.model.reading import Options
from detslice.model.settings import Layout
from detslice.model.wording import some
from detslice.read import conform, names, shape_fields
from detslice.read.guess import layouts


def has_box(columns: list[str]) -> bool:
    return (
        four_box_columns(columns) is not None or names.find(columns, *names.BOX_LISTS, *shape_fields.KEYS) is not None
    )


def four_box_columns(columns: list[str]) -> tuple[list[str], Layout] | None:
    for wanted, layout in names.BOX_COLUMNS:
        found = [name for part in wanted if (name := names.find(columns, part))]
        if len(found) == 4:
            return found, layout
    return None


def box_columns(columns: list[str], source: str, options: Options) -> tuple[list[str], Layout]:
    """The four columns of the box, or the one that holds all four numbers, and their layout."""
    if four := four_box_columns(columns):
        return four
    if name := names.find(columns, "bbox"):
        return [name], "xywh"
    if name := names.find(columns, *names.BOX_LISTS):
        if options.boxes is None:
            raise InputError(
                f"{source}: '{name}' could hold corners or sizes. {layouts.either(['xyxy', 'xywh'], options)}"
            )
        return [name], options.boxes
    mapping = dict.fromkeys(("x1", "y1", "x2", "y2"), "NAME")
    raise InputError(
        f"{source} has no box columns. Expected x, y, w, h, or x1, y1, x2, y2, or a list named bbox. "
        f"Its columns are {some(columns, 20)}. Map them with {options.advice('columns', mapping)}."
    )


def class_columns(first: pl.DataFrame, rest: list[str]) -> dict[str, str]:
    """The columns of the class's `id` and `name`. What `class` or `label` is shows only in its values."""
    columns = list(filter(None, (names.find(rest, name) for name in names.BOX_FIELDS["label"])))
    found = names.found(columns, names.CLASS_FIELDS)
    for column in columns or filter(None, [names.find(rest, "cls", "type")]):
        if (column not in found.values() and first[column].count()) or not found:
            numbered = conform.as_number(first[column].head(1000).drop_nulls()).is_not_null().all()
            is_id = numbered and names.label_kind(column) != "names"
            found.setdefault("id" if is_id else "name", column)
    has_both = len(set(found.values())) == 2
    if has_both and first.select(found.values()).n_unique() <= first[found["id"]].n_unique():  # one name per id
        return found
    if not columns:
        return found
    return {field: column for field, column in found.items() if column == columns[0]}


def image_columns(
    first: pl.DataFrame, rest: list[str], box_names: list[str], layout: Layout, source: str
) -> dict[str, str]:
    """The columns that describe a box's image, under the names of IMAGE_FIELDS."""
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
        is_frame_number = conform.as_number(first[image["id"]]).null_count() == 0
        if field == "video" or (field == "group" and is_frame_number):
            raise InputError(
                f"{source}: the same '{image['id']}' occurs with several '{image[field]}'. If it numbers the frames "
                f"of each video, call that column 'frame'. Otherwise give '{image[field]}' another name."
            )
        del image[field]
    return image


def _is_constant_per(frame: pl.DataFrame, column: str, key: str) -> bool:
    return not frame[column].dtype.is_nested() and frame.select(key, column).n_unique() <= frame[key].n_unique()
