"""An evaluation and its verdict, as the terminal shows them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from detslice.cli.terminal import heading, say, table
from detslice.comparing.floors import FloorResult
from detslice.model.slice_keys import ALL, slice_name
from detslice.model.wording import count
from detslice.report import words
from detslice.report.words import number
from detslice.slices import views
from detslice.steps import finish
from detslice.steps.verdict import Verdict, own_verdict
from detslice.steps.workspace import Workspace

MOST_CLASSES, MOST_VALUES, MOST_LISTED = 8, 6, 5


def short(path: object) -> str:
    """A path as the user would type it from here."""
    return (
        str(path.relative_to(Path.cwd())) if isinstance(path, Path) and path.is_relative_to(Path.cwd()) else str(path)
    )


def _headline_figures(space: Workspace) -> dict[str, float | None]:
    return dict(space.result.summary.filter(class_name=ALL).select("metric", "value").rows())


def show_night(space: Workspace, verdict: Verdict) -> None:
    """One line."""
    metric, value = next(iter(_headline_figures(space).items()))
    outcome = words.headline(verdict.comparisons) if verdict.baseline else "Not compared"
    aside = f"  ({count(rejected, 'invalid row')} set aside)" if (rejected := space.catalog.facts.rejected) else ""
    say(f"{space.request.title}  {metric} {number(value)}  {outcome}{aside}", "red" if verdict.regressed else "")


def show_evaluation(space: Workspace) -> None:
    result, catalog = space.result, space.catalog
    say(f"{space.request.title}: {catalog.counts}", "bold")
    heading(f"Official figures ({catalog.facts.protocol})")
    figures = _headline_figures(space)
    table(list(figures), [[number(value) for value in figures.values()]], left=0)

    score = "the deployed scores" if catalog.settings.deployed else f"score {catalog.usual_score:g}"
    heading(f"Slices (precision and recall at IoU {catalog.settings.iou:g} and {score})")
    rows = list(_slice_rows(space))
    table(["", "", "targets", "AP", "interval", "precision", "recall"], rows, left=2)
    if any(row[1].endswith(" *") for row in rows):
        say(f"  * fewer than {catalog.settings.min_targets} targets", "dim")
    steps = result.by_threshold.gather_every(2)
    heading("By score threshold")
    cells = [[name, *(number(value, 2) for value in steps[name])] for name in ("precision", "recall")]
    table(["", *(f"{value:g}" for value in steps["score_threshold"])], cells if len(steps) else [])

    heading("Worst slices")
    for row in result.weak_slices.head(MOST_LISTED).iter_rows(named=True):
        say(f"  {row['rank']}. {slice_name(row)}: {words.weakness(row)}")
    if result.weak_slices.is_empty():
        say("  None stands out from the slices around it.")
    if notes := finish.notes(space):
        heading("Notes", "yellow")
        for note in notes:
            say(f"  {note}")


def _slice_rows(space: Workspace) -> Iterator[list[str]]:
    result, iou = space.result, round(space.catalog.settings.iou, 6)
    chosen = result.scan("slices").filter(views.along("attribute"))
    attributes = views.at_operating_point(chosen, result.scan("slice_ap"), iou).collect()
    groups = [
        ("class", "class_name", result.by_class.sort("targets", descending=True, maintain_order=True), MOST_CLASSES),
        ("size", "size", result.by_size, MOST_VALUES),
        ("occlusion", "occlusion", result.by_occlusion, MOST_VALUES),
        *(
            (name, "value", rows, MOST_VALUES)
            for (name,), rows in attributes.group_by("attribute", maintain_order=True)
        ),
    ]
    for title, column, rows, most in groups:
        rows = rows.filter(pl.col("targets") > 0)
        for position, row in enumerate(rows.head(most).iter_rows(named=True)):
            interval = "-" if row["ap_low"] is None else f"{row['ap_low']:.2f}-{row['ap_high']:.2f}"
            name = row[column] + " *" * row["low_support"]
            figures = [number(row["ap"]), interval, number(row["precision"]), number(row["recall"])]
            yield ["" if position else str(title), name, f"{row['targets']:,}", *figures]
        if len(rows) > most:
            yield ["", f"and {len(rows) - most} more"]


def show_verdict(verdict: Verdict, gates: list[FloorResult], *, most: int = MOST_LISTED) -> None:
    if verdict.baseline:
        heading(
            f"{words.headline(verdict.comparisons)} against {verdict.baseline}", "red" if verdict.regressed else "green"
        )
        for kind, title in (("regressed", "Worse"), ("improved", "Better")):
            found = words.findings(verdict.comparisons, kind)
            for row in found[:most]:
                say(f"  {title}: {slice_name(row)}: {words.change(row)}", "bold" if kind == "regressed" else "")
                say(f"    {words.evidence(row)}")
                lost = verdict.lost.filter(finding=row["finding"])
                if kind == "regressed" and row["metric"] != "false_positives" and len(lost):
                    images = lost["image_id"].unique(maintain_order=True)
                    first = ", ".join(images.head(6)) + ", ..." * (len(images) > 6)
                    say(f"    {count(len(lost), 'target')} lost, in images {first}")
            if len(found) > most:
                say(f"  And {len(found) - most} more in the table `comparisons`.")
        say(f"  {words.method(verdict.comparisons)}", "dim")
        if verdict.set_aside:
            say(f"  {verdict.set_aside}", "yellow")
    elif verdict.reason:
        heading(f"Not compared: {verdict.reason}", "yellow" if verdict.failed else "")
    for gate in gates:
        say(f"  Gate {gate}", "" if gate.passed else "bold red")


def show_whereabouts(space: Workspace, verdict: Verdict) -> None:
    root = short(space.results.root)
    if verdict.baseline not in (None, own_verdict(space).baseline):
        heading(f"For the report: detslice report {space.id} --baseline {verdict.baseline}")
    elif (report := space.results.report(space.id)).exists():
        heading(f"The report is {short(report)}")
    heading(f"Tables are in {root}/. To query them:")
    say("  import polars as pl")
    say(f"  rows = pl.scan_parquet({root + '/slice_ap'!r}).filter(evaluation={space.id!r})")
    say('  print(rows.filter(~pl.col("low_support")).sort("ap").head(10).collect())')


def verdict_json(verdict: Verdict, gates: list[FloorResult]) -> dict[str, Any]:
    return {
        "baseline": verdict.baseline,
        "not_compared": verdict.reason or None,
        "set_aside": verdict.set_aside or None,
        "regressions": words.findings(verdict.comparisons, "regressed"),
        "improvements": words.findings(verdict.comparisons, "improved"),
        "gates": [gate._asdict() for gate in gates],
    }


def evaluation_json(space: Workspace) -> dict[str, Any]:
    row = space.results.scan("evaluations", space.id).collect().row(0, named=True)
    kept = (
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
    return {
        **{name: row[name] for name in kept},
        "results": str(space.results.root),
        "summary": _headline_figures(space),
        **{name: space.result.table(name).to_dicts() for name in (*views.VIEWS, "weak_slices")},
    }
