"""`detslice compare`."""

from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import VERDICT, option
from detslice.cli.terminal import say_json, showing_progress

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
        from detslice.model.verdict import Criteria
        from detslice.project import pairs

        options = o.given({"min_drop": min_drop, "false_alarms": false_alarms, "score": score})
        criteria = Criteria.parse({"options": options, "floors": floors or []}, "options")
        night = o.stored_night(results, candidate, dataset)
        earlier = pairs.named_baseline(night, baseline)
        floor_results = night.floor_results(criteria.floors)
        o.require_checkable(floor_results)
        verdict = pairs.verdict_against(night, earlier, criteria.options)

    if as_json:
        say_json({"candidate": night.id, **overview.verdict_json(verdict, floor_results)})
    elif as_markdown:
        print(overview.comparison_markdown(night, earlier, verdict, floor_results))
    else:
        overview.show_comparison(night, verdict, floor_results)
    if verdict.regressed or not all(result.passed for result in floor_results):
        raise typer.Exit(o.REGRESSION)
