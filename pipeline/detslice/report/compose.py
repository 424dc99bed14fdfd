"""Gather what a night's report shows."""

from collections.abc import Callable

import polars as pl

from detslice.attributes.pixels import ImageFiles
from detslice.model.catalog import Catalog
from detslice.model.floors import FloorResult
from detslice.model.gate import Gate
from detslice.model.pixels import pixel_notes
from detslice.model.report import Report
from detslice.model.request import Request
from detslice.model.verdict import Verdict
from detslice.query.evaluation import Evaluation
from detslice.query.subject import Shown, Subject
from detslice.report import findings, markdown, selections
from detslice.report.drawing import draw
from detslice.report.galleries import Gallery
from detslice.report.page.night import report_page
from detslice.slices.patterns import Slicer

SHOWN_TABLES = (
    *("summary", "slices", "slice_ap", "by_class", "targets", "predictions", "shapes"),
    *("errors", "joint_errors", "confusions", "thresholds", "calibration"),
    *("pixels", "weak_slices", "false_pockets", "label_mistakes"),
)
IN_THE_UI = 3  # pictures


def compose_report(
    request: Request,
    evaluation: str,
    catalog: Catalog,
    evaluations: pl.LazyFrame,
    slicer: Slicer,
    verdict: Verdict,
    floor_results: list[FloorResult],
    accepted: bool,
    image_folder: ImageFiles,
    history: Callable[[str], pl.LazyFrame],
    earlier_mistakes: Callable[[], list[pl.DataFrame]],
    other_night: Callable[[str], Shown],
    **tables: pl.LazyFrame,
) -> Report:
    """`tables` are SHOWN_TABLES. `history` gives a table's rows for this night and the model's earlier ones."""
    notes = [*evaluations.select("notes").collect().item(), *pixel_notes(tables["pixels"])]
    subject = Subject(
        Shown(request.title, Evaluation(catalog, tables.__getitem__, evaluation), lambda: slicer),
        other_night(verdict.baseline) if verdict.baseline else None,
        Gate(verdict, floor_results, accepted),
        image_folder.places.folder(catalog),
        request.spelling,
        lambda: notes,
        history,
        earlier_mistakes,
    )
    page = report_page(subject)
    pictures = _pictures(subject, page.offline.galleries[0])
    return Report(page.html, _first_screen(subject), pictures, len(subject.gate.failed_floors))


def _first_screen(subject: Subject) -> str:
    evaluation, gate, account = subject.evaluation, subject.gate, subject.account
    parts = [markdown.suspicions(account.suspicions)] if account and account.suspicions else []
    if gate.verdict.bar or gate.floors:
        parts.append(markdown.comparison(gate, subject.candidate.title))
    weakest, pockets = (
        "\n".join(f"- {markdown.text(finding)}" for finding in worded)
        for worded in (findings.weak_slices(evaluation, 5), findings.false_pockets(evaluation, 3))
    )
    parts += ["### Weakest slices", weakest or "None stands out."]
    return "\n\n".join([*parts, "### Pockets of false positives", pockets] if pockets else parts)


def _pictures(subject: Subject, gallery: Gallery) -> str:
    parts = [f"### {markdown.text(selections.title(gallery.selection))}"]
    for picture in gallery.pictures[:IN_THE_UI]:
        drawn = draw(picture, subject.image_folder, gallery.selection.drawn_from, whole=False)
        caption = markdown.text(f"{picture.case.caption}, image {picture.case.image_id}")
        parts += [markdown.image(drawn.jpeg, "jpeg", "crop"), caption]
    return "\n\n".join(parts)
