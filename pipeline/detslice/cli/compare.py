"""`detslice compare`."""

from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import VERDICT, option
from detslice.cli.terminal import heading, say, say_json, showing_progress, table
from detslice.model.errors import InputError

_WHICH = "A model's name (its latest), MODEL@DATE, or an evaluation id."


def compare(
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help=f"{_WHICH} Or: previous.", show_default=False)],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help=_WHICH, show_default=False)],
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    as_json: o.AsJson = False,
    as_markdown: Annotated[bool, option("Print a summary for a pull request.", None, None, "--markdown")] = False,
    min_drop: o.MinDrop = None,
    false_alarms: Annotated[float | None, option("The chance of any false alarm. Default: 0.05.", "X", VERDICT)] = None,
    score: Annotated[float | None, option("Compare at this score, not the operating scores.", "X", VERDICT)] = None,
    floors: o.Floors = None,
) -> None:
    """Test a candidate against a baseline on every slice. Exits with 3 on a regression."""
    with showing_progress():
        from detslice.cli import overview
        from detslice.model.settings import Checks
        from detslice.report import markdown, words
        from detslice.steps import verdict as verdicts
        from detslice.steps.workspace import Workspace

        wanted = {"min_drop": min_drop, "false_alarms": false_alarms, "score": score, "gates": floors}
        checks, space = Checks.parse(o.given(wanted), "options"), o.stored_evaluation(results, candidate, dataset)
        store, earlier = space.results, verdicts.named_baseline(space, baseline)
        gates = verdicts.floor_results(space, checks.gates)
        if problem := next(filter(None, (gate.problem for gate in gates)), None):
            raise InputError(problem)
        verdict = verdicts.verdict_against(space, earlier, checks)

    if as_json:
        say_json({"candidate": space.id, **overview.verdict_json(verdict, gates)})
    elif as_markdown:
        print(
            markdown.comparison(
                verdict.comparisons, space.request.title, Workspace(store, earlier).request.title, verdict.set_aside
            )
        )
        print("".join(f"\n- Gate {markdown.text(gate)}" for gate in gates))
    else:
        say(f"{space.request.title}: {space.catalog.counts}", "bold")
        overview.show_verdict(verdict, gates, most=10)
        heading("All objects")
        table(["", "baseline", "candidate", "change (interval)", "verdict"], words.overall(verdict.comparisons))
        say()
        say(words.NOT_COVERED, "dim")
        say(f"Every slice is in {overview.short(store.root)}/comparisons, and the lost targets are in lost/ beside it.")
    if verdict.regressed or not all(gate.passed for gate in gates):
        raise typer.Exit(o.REGRESSION)
