"""An evaluation and its verdict, as the terminal shows them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from detslice.cli.terminal import heading, say, table
from detslice.model.floors import FloorResult
from detslice.model.slice_keys import ALL, slice_name
from detslice.model.verdict import Verdict
from detslice.model.wording import count
from detslice.project.night import Night
from detslice.report import markdown, words
from detslice.report.words import number
from detslice.slices import views

MOST_CLASSES, MOST_VALUES, MOST_LISTED, MOST_IMAGES = 8, 6, 5, 6
_JSON_KEYS = (
    "evaluation",
    "dataset",
    "model",
    "date",
    "protocol",
    "images",
    "targets",
    "predictions",
    "rejected",
    "notes",
)


def short(path: object) -> str:
    """A path as the user would type it from here."""
    return (
        str(path.relative_to(Path.cwd())) if isinstance(path, Path) and path.is_relative_to(Path.cwd()) else str(path)
    )


def _headline_figures(night: Night) -> dict[str, float | None]:
    return dict(night.tables.summary.filter(class_name=ALL).select("metric", "value").rows())


def show_night(night: Night) -> None:
    """One line."""
    verdict = night.verdict
    metric, value = next(iter(_headline_figures(night).items()))
    outcome = words.headline(verdict.comparisons) if verdict.baseline else "Not compared"
    aside = f"  ({count(rejected, 'invalid row')} set aside)" if (rejected := night.catalog.facts.rejected) else ""
    say(f"{night.request.title}  {metric} {number(value)}  {outcome}{aside}", "red" if verdict.regressed else "")


def show_evaluation(night: Night) -> None:
    tables, catalog = night.tables, night.catalog
    say(f"{night.request.title}: {catalog.counts}", "bold")
    heading(f"Official figures ({catalog.protocol})")
    figures = _headline_figures(night)
    table(list(figures), [[number(value) for value in figures.values()]], left=0)

    score = "the deployed scores" if catalog.settings.deployed else f"score {catalog.usual_score:g}"
    heading(f"Slices (precision and recall at IoU {catalog.settings.iou:g} and {score})")
    rows = list(_slice_rows(night))
    table(["", "", "targets", "AP", "interval", "precision", "recall"], rows, left=2)
    if any(row[1].endswith(" *") for row in rows):
        say(f"  * fewer than {catalog.settings.min_targets} targets", "dim")
    steps = tables.by_threshold.gather_every(2)
    heading("By score threshold")
    cells = [[name, *(number(value, 2) for value in steps[name])] for name in ("precision", "recall")]
    table(["", *(f"{value:g}" for value in steps["score_threshold"])], cells if len(steps) else [])

    heading("Worst slices")
    for row in tables.weak_slices.head(MOST_LISTED).iter_rows(named=True):
        say(f"  {row['rank']}. {slice_name(row)}: {words.weakness(row)}")
    if tables.weak_slices.is_empty():
        say("  None stands out from the slices around it.")
    if notes := night.row["notes"]:
        heading("Notes", "yellow")
        for note in notes:
            say(f"  {note}")


def _slice_rows(night: Night) -> Iterator[list[str]]:
    tables, iou = night.tables, night.catalog.settings.primary_iou
    chosen = tables.scan("slices").filter(views.along("attribute"))
    attributes = views.at_operating_point(chosen, tables.scan("slice_ap"), iou).collect()
    groups = [
        ("class", "class_name", tables.by_class.sort("targets", descending=True, maintain_order=True), MOST_CLASSES),
        ("size", "size", tables.by_size, MOST_VALUES),
        ("occlusion", "occlusion", tables.by_occlusion, MOST_VALUES),
        *(
            (name, "value", rows, MOST_VALUES)
            for (name,), rows in attributes.group_by("attribute", maintain_order=True)
        ),
    ]
    for title, column, rows, most in groups:
        rows = rows.filter(pl.col("targets") > 0)
        for position, row in enumerate(rows.head(most).iter_rows(named=True)):
            interval = "-" if row["ap_low"] is None else f"{row['ap_low']:.2f}-{row['ap_high']:.2f}"
            name = f"{row[column]} *" if row["low_support"] else row[column]
            figures = [number(row["ap"]), interval, number(row["precision"]), number(row["recall"])]
            yield ["" if position else str(title), name, f"{row['targets']:,}", *figures]
        if len(rows) > most:
            yield ["", f"and {len(rows) - most} more"]


def show_verdict(verdict: Verdict, floors: list[FloorResult], *, most: int = MOST_LISTED) -> None:
    if verdict.baseline:
        colour = "red" if verdict.regressed else "green"
        heading(f"{words.headline(verdict.comparisons)} against {verdict.baseline}", colour)
        _show_findings(verdict, "regressed", most)
        _show_findings(verdict, "improved", most)
        say(f"  {words.method(verdict.comparisons)}", "dim")
        if verdict.set_aside:
            say(f"  {verdict.set_aside}", "yellow")
    elif verdict.reason:
        heading(f"Not compared: {verdict.reason}", "yellow" if verdict.failed else "")
    for result in floors:
        say(f"  Floor {result}", "" if result.passed else "bold red")


def _show_findings(verdict: Verdict, kind: str, most: int) -> None:
    found, worse = words.findings(verdict.comparisons, kind), kind == "regressed"
    for row in found[:most]:
        say(f"  {'Worse' if worse else 'Better'}: {slice_name(row)}: {words.change(row)}", "bold" if worse else "")
        say(f"    {words.evidence(row)}")
        lost = verdict.lost.filter(finding=row["finding"])
        if worse and row["metric"] != "false_positives" and len(lost):
            images = lost["image_id"].unique(maintain_order=True)
            more = ", ..." if len(images) > MOST_IMAGES else ""
            say(f"    {count(len(lost), 'target')} lost, in images {', '.join(images.head(MOST_IMAGES))}{more}")
    if len(found) > most:
        say(f"  And {len(found) - most} more in the table `comparisons`.")


def show_comparison(night: Night, verdict: Verdict, floors: list[FloorResult]) -> None:
    say(f"{night.request.title}: {night.catalog.counts}", "bold")
    show_verdict(verdict, floors, most=10)
    heading("All objects")
    table(["", "baseline", "candidate", "change (interval)", "verdict"], words.overall(verdict.comparisons))
    say()
    say(words.NOT_COVERED, "dim")
    if night.writable:
        say(f"Every slice is in {short(night.store.root)}/comparisons, and the lost targets are in lost/ beside it.")


def comparison_markdown(night: Night, baseline: str, verdict: Verdict, floors: list[FloorResult]) -> str:
    summary = markdown.comparison(verdict, night.request.title, night.beside(baseline).request.title)
    return "\n".join([summary, "", *(f"- Floor {markdown.text(result)}" for result in floors)])


def show_whereabouts(night: Night) -> None:
    root = short(night.store.root)
    if (report := night.store.report(night.id)).exists():
        heading(f"The report is {short(report)}")
    heading(f"Tables are in {root}/. To query them:")
    say("  import polars as pl")
    say(f"  rows = pl.scan_parquet({root + '/slice_ap'!r}).filter(evaluation={night.id!r})")
    say('  print(rows.filter(~pl.col("low_support")).sort("ap").head(10).collect())')


def verdict_json(verdict: Verdict, floors: list[FloorResult]) -> dict[str, Any]:
    return {
        "baseline": verdict.baseline,
        "not_compared": verdict.reason or None,
        "set_aside": verdict.set_aside or None,
        "regressions": words.findings(verdict.comparisons, "regressed"),
        "improvements": words.findings(verdict.comparisons, "improved"),
        "gates": [_floor_json(result) for result in floors],
    }


def _floor_json(result: FloorResult) -> dict[str, Any]:
    fields = result._asdict()
    return {"gate": fields.pop("floor"), **fields}


def evaluation_json(night: Night) -> dict[str, Any]:
    return {
        **{name: night.row[name] for name in _JSON_KEYS},
        "results": str(night.store.root),
        "summary": _headline_figures(night),
        **{name: night.tables.table(name).to_dicts() for name in (*views.VIEWS, "weak_slices")},
    }
