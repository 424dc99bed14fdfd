"""Gather what a night's report shows."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from detslice.attributes.pixels import ImageFiles
from detslice.explain.agreement import agreed
from detslice.model.account import Account
from detslice.model.catalog import Catalog
from detslice.model.floors import FloorResult
from detslice.model.gate import Gate
from detslice.model.pixels import pixel_notes
from detslice.model.report import Report
from detslice.model.request import Request
from detslice.model.verdict import Verdict
from detslice.model.wording import count
from detslice.query.evaluation import Evaluation
from detslice.report import findings, markdown, page
from detslice.report.explorer import explorer_data
from detslice.report.galleries import Gallery, galleries

SHOWN_TABLES = (
    *("summary", "slices", "slice_ap", "targets", "predictions"),
    *("errors", "confusions", "thresholds", "calibration"),
    *("pixels", "weak_slices", "false_pockets", "label_mistakes"),
)


class OtherNight(NamedTuple):
    title: str
    evaluation: Evaluation | None  # None if its per-object tables were pruned


def compose_report(
    request: Request,
    evaluation: str,
    catalog: Catalog,
    evaluations: pl.LazyFrame,
    verdict: Verdict,
    floor_results: list[FloorResult],
    accepted: bool,
    image_folder: ImageFiles,
    history: Callable[[str], pl.LazyFrame],
    earlier_mistakes: Callable[[], list[pl.DataFrame]],
    other_night: Callable[[str], OtherNight],
    **tables: pl.LazyFrame,
) -> Report:
    """`tables` are SHOWN_TABLES. `history` gives a table's rows for this night and the model's earlier ones."""
    own, gate = Evaluation(catalog, tables.__getitem__, evaluation), Gate(verdict, floor_results, accepted)
    baseline = other_night(verdict.baseline) if verdict.baseline else None
    mistakes = agreed(own.label_mistakes, earlier_mistakes())
    before = baseline.evaluation if baseline else None
    shown, blanks = galleries(
        own, before, verdict.comparisons, verdict.lost, mistakes, image_folder.places.folder(catalog)
    )
    notes = list(
        map(request.spelling, [*evaluations.select("notes").collect().item(), *pixel_notes(own.scan("pixels"))])
    )
    if blanks:
        missing = f"No image file was found for {count(blanks, 'picture')}; name the folder with `image_folder`."
        notes.append(request.spelling(missing))
    account = catalog.facts.account.spelled(request.spelling) if catalog.facts.account else None
    contents = page.Contents(
        title=request.title,
        evaluation=own,
        gate=gate,
        baseline=baseline.title if baseline else None,
        account=account,
        notes=account.besides(notes) if account else notes,
        galleries=shown,
        explorer=explorer_data(own, verdict.comparisons, history("slice_ap")),
    )
    first_screen = _first_screen(request.title, own, gate, account)
    return Report(page.render(contents), first_screen, _pictures(shown[0]), len(gate.failed_floors))


def _first_screen(title: str, evaluation: Evaluation, gate: Gate, account: Account | None) -> str:
    parts = [markdown.suspicions(account.suspicions)] if account and account.suspicions else []
    if gate.verdict.bar or gate.floors:
        parts.append(markdown.comparison(gate, title))
    weakest, pockets = (
        "\n".join(f"- {markdown.text(finding)}" for finding in worded)
        for worded in (findings.weak_slices(evaluation, 5), findings.false_pockets(evaluation, 3))
    )
    parts += ["### Weakest slices", weakest or "None stands out."]
    return "\n\n".join([*parts, "### Pockets of false positives", pockets] if pockets else parts)


def _pictures(gallery: Gallery) -> str:
    order = " (baseline, then candidate)" if gallery.paired else ""
    parts = [f"### {markdown.text(gallery.title)}{order}"]
    for picture in gallery.pictures[:3]:
        panes = [markdown.image(jpeg, "jpeg", "crop") for jpeg in (picture.baseline, picture.candidate) if jpeg]
        parts += [" ".join(panes), markdown.text(f"{picture.case.caption}, image {picture.case.image_id}")]
    return "\n\n".join(parts)
