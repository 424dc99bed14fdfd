"""What an export holds, whatever its format.

A labelling tool gets every label of each selected image, so that nothing is lost when its work is taken back. The
selected ones have a note. Selected predictions come along as *suggestions*, which no format may pass off as labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import polars as pl

from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.model.shapes import BOX
from detslice.model.wording import some
from detslice.query import objects
from detslice.query.cases import Box, Case, Row, box_of, cases
from detslice.query.levels import at_iou
from detslice.query.subject import Subject
from detslice.read import suggestions
from detslice.report.exports.shapes import Exported
from detslice.report.pictures import image_size

MOST_OBJECTS = 1_000_000
NOTE = "review"  # the attribute that says why an object was selected
SUGGESTED = "{}" + suggestions.ENDING  # a suggestion's class, where a format has no place for predictions


class Labelled(NamedTuple):
    """A label or a suggestion."""

    class_name: str
    box: Box  # in pixels
    attributes: dict[str, str]
    score: float | None = None  # of a suggestion
    area: float | None = None  # of a label
    ignored_as: str | None = None
    shape: Exported | None = None  # unless upright boxes were scored


class Task(NamedTuple):
    """One image."""

    id: str
    file_name: str
    size: tuple[int, int] | None
    labels: list[Labelled]
    suggestions: list[Labelled]


@dataclass(frozen=True)
class Content:
    subject: Subject
    selection: Selection
    rows: pl.DataFrame
    cases: list[Case]  # one for each row

    def tasks(self, *, need_sizes: bool = False) -> Iterator[Task]:
        """In the order of each image's first selected object."""
        image_ids = self.rows["image_id"].unique(maintain_order=True)
        catalog, is_wanted = self.subject.catalog, pl.col("image_id").is_in(image_ids.implode())
        images = catalog.images.select("id", "file_name", "width", "height", image_id="id").filter(is_wanted)
        by_id = {image["id"]: image for image in images.iter_rows(named=True)}
        labels = self._labels(is_wanted).rows_by_key("image_id", named=True)
        suggested = self._suggestions().rows_by_key("image_id", named=True)
        for image_id in image_ids:
            image = by_id[image_id]
            size = image_size(image, self.subject.image_folder)
            if size is None and (need_sizes or not catalog.facts.pixels):
                raise InputError(
                    f"This format needs the size of the image {some([image_id])}, which the labels do not give. "
                    "Name the folder of the images with `image_folder`, or export CSV."
                )
            scale = size if size and not catalog.facts.pixels else (1, 1)
            yield Task(
                image_id,
                self.file_name(image),
                (round(size[0]), round(size[1])) if size else None,
                [_label(row, scale, self.shape(row["target"], None, scale)) for row in labels.get(image_id, [])],
                [
                    _suggestion(row, scale, self.shape(None, row["prediction"], scale))
                    for row in suggested.get(image_id, [])
                ],
            )

    def shape(self, target: int | None, prediction: int | None, scale: tuple[float, float] = (1, 1)) -> Exported | None:
        """Of one of the two: any label on a selected image, or a selected prediction."""
        row = self._shapes.get((target, prediction))
        return None if row is None else Exported(self.subject.catalog.facts.shape, row, scale)

    @cached_property
    def _shapes(self) -> dict[tuple[int | None, int | None], Row]:
        if self.subject.catalog.facts.shape == BOX:
            return {}
        on_the_images = pl.col("image_id").is_in(self.rows["image_id"].implode())
        is_wanted = pl.col("target").is_not_null() | pl.col("prediction").is_in(self.rows["prediction"].implode())
        rows = self.subject.evaluation.scan("shapes").filter(on_the_images, is_wanted).collect()
        return {(row["target"], row["prediction"]): row for row in rows.iter_rows(named=True)}

    def file_name(self, image: Row) -> str:
        """A tool finds an image by its whole name, of which some labels give only the stem."""
        folder, given = self.subject.image_folder, str(image["file_name"] or image["id"])
        found = folder.find(image) if folder else None
        if found is not None and PurePosixPath(given).name.lower() == found.stem.lower():
            return given + found.suffix
        return given

    def _notes(self, number: str) -> pl.DataFrame:
        """By the number of each selected `target` or `prediction`."""
        rows = [(getattr(case, number), case.caption) for case in self.cases]
        notes = pl.DataFrame(rows, {number: pl.Int64, "note": pl.String}, orient="row")
        return notes.drop_nulls().group_by(number).agg(pl.col("note").unique(maintain_order=True).str.join("; "))

    def _labels(self, is_wanted: pl.Expr) -> pl.DataFrame:
        """As the labels have them. A row that also stands as ignored for another class is there once."""
        rows = self.subject.evaluation.scan("targets").filter(is_wanted).collect()
        is_a_copy = pl.col("labelled_as").is_not_null() & (pl.col("labelled_as") != pl.col("class_name"))
        rows = rows.with_columns(class_name=pl.coalesce("labelled_as", "class_name"), is_a_copy=is_a_copy)
        same = ["image_id", "class_name", *"xywh"]
        is_first = (pl.col("target") == pl.col("target").min().over(same)) & pl.col("is_a_copy").all().over(same)
        rows = rows.filter(~pl.col("is_a_copy") | is_first).with_columns(
            pl.when(~pl.col("is_a_copy")).then("ignored_as")
        )
        return rows.join(self._notes("target"), on="target", how="left", maintain_order="left")

    def _suggestions(self) -> pl.DataFrame:
        notes = self._notes("prediction")
        if self.selection.table == "targets":
            notes = notes.clear()
        rows = self.subject.evaluation.scan("predictions").select(
            "prediction", "image_id", "class_name", "score", *"xywh"
        )
        return rows.join(notes.lazy(), on="prediction").sort("prediction").collect()


def gather(subject: Subject, selection: Selection) -> Content:
    rows, total = objects.page(subject, selection, 0, MOST_OBJECTS)
    if total > MOST_OBJECTS:
        raise InputError(
            f"The selection has {total:,} objects, and an export takes at most {MOST_OBJECTS:,}. "
            "Narrow it, or query the Parquet tables."
        )
    evaluation = at_iou(subject.for_selection(selection).evaluation, selection.iou)
    return Content(subject, selection, rows, cases(evaluation, selection, rows))


def _scaled(row: Row, scale: tuple[float, float]) -> Box:
    (x, y, w, h), (across, down) = box_of(row), scale
    return x * across, y * down, w * across, h * down


def _label(row: Row, scale: tuple[float, float], shape: Exported | None) -> Labelled:
    attributes = {} if row["occlusion"] == "unknown" else {"occlusion": row["occlusion"]}
    if row["note"]:
        attributes[NOTE] = row["note"]
    area = row["area"] * scale[0] * scale[1]
    return Labelled(row["class_name"], _scaled(row, scale), attributes, None, area, row["ignored_as"], shape)


def _suggestion(row: Row, scale: tuple[float, float], shape: Exported | None) -> Labelled:
    return Labelled(row["class_name"], _scaled(row, scale), {NOTE: row["note"]}, row["score"], shape=shape)


def class_names(content: Content, tasks: list[Task]) -> list[str]:
    """All of the evaluation's, so that a label can be given any of them, and then those of the suggestions."""
    of_labels = (label.class_name for task in tasks for label in task.labels)
    suggested = sorted({SUGGESTED.format(each.class_name) for task in tasks for each in task.suggestions})
    return list(dict.fromkeys([*content.subject.catalog.classes, *of_labels, *suggested]))


def flags(label: Labelled) -> dict[str, int]:
    """How an ignored label says so, in the words that our readers know."""
    if label.ignored_as is None:
        return {}
    return {"difficult": 1} if label.ignored_as == "object" else {"iscrowd": 1}
