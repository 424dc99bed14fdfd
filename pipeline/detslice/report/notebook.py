"""What a notebook shows of a `Result`. A notebook may run no script, so only the report has one."""

import base64
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path

import polars as pl

from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.model.slice_keys import slice_name
from detslice.model.wording import count
from detslice.query.levels import known_iou
from detslice.query.slicing import select
from detslice.query.subject import Subject
from detslice.report import charts, findings, galleries, headline, selections
from detslice.report.drawing import draw
from detslice.report.page import html, slices
from detslice.report.saving import save_pictures
from detslice.slices.views import VIEWS

MOST_CLASSES, MOST_FINDINGS, MOST_BARS = 10, 5, 40
CHARTS = (*VIEWS, "curve", "errors")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Chart:
    svg: str

    def _repr_html_(self) -> str:
        """As an image, so that nothing in it can reach the notebook."""
        return f'<img alt="chart" src="data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}">'

    def save(self, path: PathLike) -> None:
        """As SVG or PNG, by the file's ending."""
        ending = Path(path).suffix.lower()
        if ending not in (".svg", ".png"):
            raise InputError(f"A chart is saved as .svg or .png, and {path} is neither.")
        Path(path).write_bytes(charts.png(self.svg) if ending == ".png" else self.svg.encode())


@dataclass(frozen=True, repr=False)
class Page:
    html: str

    def _repr_html_(self) -> str:
        frame = 'title="detslice report" sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'

    def save(self, path: PathLike) -> None:
        Path(path).write_text(self.html, encoding="utf-8")


class Pictures:
    def __init__(self, subject: Subject, selection: Selection, most: int) -> None:
        chosen = galleries.worst(subject, selection, most)
        self._subject = subject
        self._gallery = galleries.gallery(subject, chosen, paired=selection.needs_baseline)
        self.total = chosen.total  # the objects of the whole selection

    def __len__(self) -> int:
        return len(self._gallery.pictures)

    def __repr__(self) -> str:
        return f"<{selections.title(self._gallery.selection)}: {count(len(self), 'picture')} of {self.total:,}>"

    def _repr_html_(self) -> str:
        subject, selection = self._subject, self._gallery.selection
        shown = [
            (picture, draw(picture, subject.image_folder, selection.drawn_from, whole=False))
            for picture in self._gallery.pictures
        ]
        words = {"title": selections.title(selection), "about": selections.about(selection, subject.catalog)}
        return html.environment().get_template("notebook_pictures.html").render(**words, shown=shown, total=self.total)

    def save(self, folder: PathLike) -> list[Path]:
        """Each case on its whole image, as `detslice show` saves it."""
        return save_pictures(self._subject, self._gallery, Path(folder)).files


def overview(subject: Subject) -> str:
    evaluation = subject.evaluation
    return (
        html.environment()
        .get_template("notebook_overview.html")
        .render(
            subject=subject,
            figures=headline.figures(subject),
            operating=selections.operating_words(subject.catalog),
            classes=evaluation.by_class.sort("targets", descending=True, maintain_order=True).head(MOST_CLASSES),
            weak=findings.weak_slices(evaluation, MOST_FINDINGS),
        )
    )


def chart(subject: Subject, name: str, what: str, iou: float | None) -> Chart:
    """`what` names the slice of a `curve` or of `errors`."""
    evaluation = subject.evaluation
    if name not in CHARTS:
        raise InputError(f"There is no chart '{name}'. The charts are {', '.join(CHARTS)}.")
    key = select(what, evaluation)
    if (name in VIEWS and key != headline.EVERYTHING) or (name != "curve" and iou is not None):
        raise InputError("Only the charts 'curve' and 'errors' take a slice, and only 'curve' takes an IoU.")
    if name == "by_threshold":
        return Chart(charts.against_threshold(evaluation.by_threshold))
    if name in VIEWS:
        view = evaluation.table(name)
        largest = view.sort("targets", descending=True, maintain_order=True).head(MOST_BARS)
        is_cut = len(view) > MOST_BARS
        note = f"The {MOST_BARS} with the most targets, of {len(view):,}" if is_cut else ""
        return Chart(charts.bars(largest if name == "by_class" else view, VIEWS[name], note))
    if evaluation.slice_ap.filter(pl.col("targets") > 0, **key).is_empty():
        raise InputError(f"'{what}' has no targets, or is a finding and no slice of its own.")
    if name == "errors":
        return Chart(charts.errors(evaluation.errors.filter(**key), slice_name(key)))
    iou = known_iou(subject.catalog, iou)
    (curves,) = slices.curves(subject, [tuple(key.values())], iou)
    if curves["candidate"] is None:
        raise InputError("This night was pruned, and a curve needs its objects. Evaluate it again.")
    return Chart(charts.curves(curves, f"{slice_name(key)}, at {subject.catalog.words.similarity} {iou:g}"))
