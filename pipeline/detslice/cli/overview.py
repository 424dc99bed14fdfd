"""An evaluation, as the terminal shows them."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from detslice.cli.terminal import heading, say, table
from detslice.model.gate import Answer
from detslice.model.slice_keys import ALL
from detslice.model.tables import JOINT_OUTCOMES
from detslice.model.wording import count
from detslice.project.night import Night
from detslice.protocols import AT_ONE_IOU
from detslice.query.evaluation import Evaluation
from detslice.report import findings, words
from detslice.report.words import number
from detslice.slices import views

MOST_CLASSES, MOST_VALUES, MOST_LISTED, MOST_POCKETS = 8, 6, 5, 3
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
)


def short(path: object) -> str:
    """A path as the user would type it from here."""
    return (
        str(path.relative_to(Path.cwd())) if isinstance(path, Path) and path.is_relative_to(Path.cwd()) else str(path)
    )


def headline_figures(night: Night) -> dict[str, float | None]:
    return dict(night.tables.summary.filter(class_name=ALL).select("metric", "value").rows())


def show_night(night: Night) -> None:
    """One line."""
    gate = night.gate()
    metric, value = next(iter(headline_figures(night).items()))
    aside = f"  ({count(rejected, 'invalid row')} set aside)" if (rejected := night.catalog.facts.rejected) else ""
    style = "red" if gate.answer == Answer.FAILED else ""
    say(
        f"{night.request.title}  {metric} {number(value)} ({night.catalog.scored})  {words.headline(gate)}{aside}",
        style,
    )
    show_suspicions(night.suspicions)


def show_suspicions(suspicions: list[str], whose: str = "the files") -> None:
    for suspicion in suspicions:
        say(f"  Check {whose}: {suspicion}", "bold yellow")


def show_evaluation(night: Night) -> None:
    tables, catalog = night.tables, night.catalog
    say(f"{night.request.title}: {catalog.headline}", "bold")
    account, unscored = night.account, night.request.spelling(catalog.unscored)
    show_suspicions(night.suspicions)
    if unscored:
        say(f"  {unscored}", "bold")
    for line in account.lines if account else ():
        say(f"  {line}")
    heading(f"Official figures ({catalog.protocol})")
    figures = headline_figures(night)
    table(list(figures), [[number(value) for value in figures.values()]], left=0)
    if catalog.protocol in AT_ONE_IOU:
        say("  This is at IoU 0.5 alone, like `ap50`. Slices, floors and verdicts take AP over IoU 0.5 to 0.95.", "dim")

    score = "the deployed scores" if catalog.settings.deployed else f"score {catalog.usual_score:g}"
    heading(f"Slices (precision and recall at {catalog.words.similarity} {catalog.settings.iou:g} and {score})")
    rows = list(_slice_rows(night))
    table(["", "", "targets", "AP", "interval", "precision", "recall"], rows, left=2)
    if any(row[1].endswith(" *") for row in rows):
        say(f"  * fewer than {catalog.settings.min_targets} targets", "dim")
    steps = tables.by_threshold.gather_every(2)
    heading("By score threshold")
    cells = [[name, *(number(value, 2) for value in steps[name])] for name in ("precision", "recall")]
    table(["", *(f"{value:g}" for value in steps["score_threshold"])], cells if len(steps) else [])

    if catalog.facts.skeleton:
        _show_joints(tables)
    _show_findings(tables)
    notes = [note for note in night.notes if note != unscored]
    if notes := account.besides(notes) if account else notes:
        heading("Notes", "yellow")
        for note in notes:
            say(f"  {note}")


def _show_joints(tables: Evaluation) -> None:
    rows = tables.joint_errors.filter(class_name=ALL)
    worst = rows.filter(pl.col("joint") != ALL).sort("similarity").head(MOST_VALUES)
    shown = pl.concat([rows.filter(joint=ALL), worst]).to_dicts()
    heading("Joints (the worst, of the targets that a prediction at that score finds or nearly finds)")
    shares = [[f"{row[name] / row['joints']:.0%}" for name in JOINT_OUTCOMES] for row in shown]
    cells = [[row["joint"], f"{row['joints']:,}", *own] for row, own in zip(shown, shares, strict=True)]
    table(["", "labelled", *(name.replace("_", " ") for name in JOINT_OUTCOMES)], cells)


def _show_findings(tables: Evaluation) -> None:
    heading("Worst slices")
    _show_listed(findings.weak_slices(tables, MOST_LISTED), len(tables.weak_slices), "weak_slices")
    if tables.weak_slices.is_empty():
        say("  None stands out from the slices around it.")
    if tables.scan("pixels").head(1).collect().is_empty():
        say("  Brightness, contrast and sharpness were not searched: no images were found (see --image-folder).", "dim")
    if len(tables.false_pockets):
        heading("Pockets of false positives")
        _show_listed(findings.false_pockets(tables, MOST_POCKETS), len(tables.false_pockets), "false_pockets")
    if places := len(tables.label_mistakes):
        heading("Labels")
        say(f"  Sure predictions contradict them in {count(places, 'place')}. `detslice mistakes` ranks those.")


def _show_listed(shown: list[findings.Worded], total: int, table_name: str) -> None:
    for finding in shown:
        say(f"  {finding.row['rank']}. {finding.name}: {finding.claim}")
        say(f"     {finding.cost}", "dim")
    if total > len(shown):
        say(f"  And {total - len(shown)} more in the table {table_name}.", "dim")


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


def show_whereabouts(night: Night) -> None:
    root = short(night.store.root)
    if (report := night.store.report(night.id)).exists():
        heading(f"The report is {short(report)}")
        say(f"  To go from any number to its pictures, run: detslice view --results {shlex.quote(root)}")
    heading(f"Tables are in {root}/. To query them:")
    say("  import polars as pl")
    say(f"  rows = pl.scan_parquet({root + '/slice_ap'!r}).filter(evaluation={night.id!r})")
    say('  print(rows.filter(~pl.col("low_support")).sort("ap").head(10).collect())')


def evaluation_json(night: Night) -> dict[str, Any]:
    return {
        **{name: night.row[name] for name in _JSON_KEYS},
        "shape": night.catalog.facts.shape,
        "other_shapes": night.catalog.facts.other_shapes,
        "notes": night.notes,
        "account": night.account.model_dump() if night.account else None,
        "results": str(night.store.root),
        "summary": headline_figures(night),
        **{name: night.tables.table(name).to_dicts() for name in (*views.VIEWS, "weak_slices", "false_pockets")},
    }
