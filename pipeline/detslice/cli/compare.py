"""`detslice compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import VERDICT, option
from detslice.cli.terminal import heading, say, say_json, showing_progress, table

if TYPE_CHECKING:
    from detslice.model.gate import Gate
    from detslice.project.night import Night

_BASELINE = f"{o.WHICH} Several runs of one recipe, as A,B,C, cover the noise of retraining. Or: accepted, previous."


def compare(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help=_BASELINE, show_default=False)],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help=o.WHICH, show_default=False)],
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    as_json: o.AsJson = False,
    as_markdown: Annotated[bool, option("Print a summary for a pull request.", None, None, "--markdown")] = False,
    margin: o.Margin = None,
    margin_on: o.MarginOn = None,
    metrics: o.Metrics = None,
    min_drop: o.MinDrop = None,
    false_alarms: o.FalseAlarms = None,
    score: Annotated[float | None, option("Compare at this score, not the operating scores.", "X", VERDICT)] = None,
    equal_false_positives: o.EqualFalsePositives = None,
    floors: o.Floors = None,
) -> None:
    """Test a candidate against a baseline on every slice. Exits with 3 on a regression, and 4 if it cannot tell."""
    with showing_progress():
        from detslice.cli.verdict import exit_with, gate_json
        from detslice.model.floors import require_checkable
        from detslice.model.gate import Gate
        from detslice.model.verdict import Criteria
        from detslice.project import pairs
        from detslice.report import markdown

        criteria = Criteria.parse({"options": o.compare_options(context.params), "floors": floors or []}, "options")
        night = o.stored_night(results, candidate, dataset)
        runs = pairs.named_baseline(night, baseline)
        floor_results = night.floor_results(criteria.floors)
        require_checkable(floor_results)
        gate = Gate(pairs.verdict_against(night, runs, criteria.options), floor_results)

    if as_json:
        shape = night.catalog.facts.shape
        say_json({"candidate": night.id, "shape": shape, "suspicions": night.suspicions, **gate_json(gate)})
    elif as_markdown:
        latest = night.beside(gate.verdict.baseline).request.title if gate.verdict.baseline else None
        title = f"{night.request.title} ({night.catalog.scored})"
        parts = [markdown.suspicions(night.suspicions), markdown.comparison(gate, title, latest)]
        print("\n\n".join(filter(None, parts)))
    else:
        _show(night, gate)
    exit_with([gate])


def _show(night: "Night", gate: "Gate") -> None:
    from detslice.cli.overview import short, show_suspicions
    from detslice.cli.verdict import show_gate
    from detslice.report import words

    say(f"{night.request.title}: {night.catalog.headline}", "bold")
    show_suspicions(night.suspicions)
    if gate.verdict.baseline:
        show_suspicions(night.beside(gate.verdict.baseline).suspicions, "the baseline's files")
    show_gate(gate, most=10)
    if not gate.verdict.bar:
        return
    heading("All objects")
    table(["", "baseline", "candidate", "change (interval)", "verdict"], words.overall(gate.verdict.comparisons))
    if night.writable:
        say()
        say(f"Every slice is in {short(night.store.root)}/comparisons, and the lost targets are in lost/ beside it.")
