"""`detslice rank`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from detslice.cli import options as o
from detslice.cli.terminal import heading, say, say_json, showing_progress, table
from detslice.model.wording import METRIC_NAMES, count

if TYPE_CHECKING:
    import polars as pl

    from detslice.comparing.ranking import Ranking

Figures = dict[str, dict[str, float | None]]  # each model's official ones
MOST_WINS = 5  # per model


def rank(
    context: typer.Context,
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help=o.WHICH, show_default=False)],
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    as_json: o.AsJson = False,
    min_drop: o.MinDrop = None,
    false_alarms: o.FalseAlarms = None,
    equal_false_positives: o.EqualFalsePositives = None,
) -> None:
    """Order models by AP, with its uncertainty and their official figures, and say where each is the best."""
    with showing_progress():
        from detslice.cli.overview import headline_figures
        from detslice.comparing.ranking import rank_models
        from detslice.model import progress

        options = o.compare_options(context.params)
        nights = {name: o.stored_night(results, name, dataset) for name in models}
        progress.log.info("Comparing every pair")
        ranking = rank_models({name: night.as_compared() for name, night in nights.items()}, options)
        official = {name: headline_figures(nights[name]) for name in ranking.models["model"]}

    catalog = nights[models[0]].catalog
    if as_json:
        rows = [
            {**row, "evaluation": nights[row["model"]].id, "summary": official[row["model"]]}
            for row in ranking.models.to_dicts()
        ]
        wins, shape = ranking.wins.to_dicts(), catalog.facts.shape
        say_json({"shape": shape, "models": rows, "wins": wins, "cautions": ranking.cautions})
        return
    _show_order(ranking, catalog.scored)
    _show_official(official)
    heading("Where each beats all the others")
    for name in official:
        _show_wins(name, ranking.wins.filter(model=name))
    say()
    say("Each model is one run, so the noise of retraining is not covered.", "dim")


def _show_order(ranking: "Ranking", scored: str) -> None:
    from detslice.report.words import difference, interval, number

    cells = []
    for row in ranking.models.iter_rows(named=True):
        gap = "" if row["gap"] is None else difference(row["gap"], row["gap_low"], row["gap_high"])
        ap = f"{number(row['ap'])} {interval(row['ap_low'], row['ap_high'])}"
        cells.append([row["rank"], row["model"], ap, gap, number(row["recall_at_score"])])
    say(f"By AP of {scored}. Models share a rank unless one is better beyond noise.", "bold")
    table(["", "", "AP (interval)", "behind the first", METRIC_NAMES["recall_at_score"]], cells, left=2)
    for caution in ranking.cautions:
        say(f"  {caution}", "yellow")


def _show_official(official: Figures) -> None:
    from detslice.report.words import number

    metrics = list(dict.fromkeys(metric for figures in official.values() for metric in figures))
    heading("Official figures, each on its whole file")
    table(["", *metrics], [[name, *(number(own.get(metric)) for metric in metrics)] for name, own in official.items()])


def _show_wins(name: str, wins: "pl.DataFrame") -> None:
    """Its broadest win in each metric stands for the slices within it."""
    from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
    from detslice.report.words import number

    shown: list[dict[str, Any]] = []
    broadest_first = wins.sort("targets", wins["class_name"] == ALL, descending=True, maintain_order=True).to_dicts()
    for row in broadest_first:
        if not any(all(wide[key] in (ALL, row[key]) for key in (*SLICE_KEY, "metric")) for wide in shown):
            shown.append(row)
    say(f"  {name}" if shown else f"  {name}: nowhere, beyond noise", "bold" if shown else "")
    for row in shown[:MOST_WINS]:
        figures = f"{number(row['figure'])}, against {number(row['runner_up_figure'])} of {row['runner_up']}"
        say(f"    {slice_name(row)}: {METRIC_NAMES[row['metric']]} {figures}")
    if len(shown) > MOST_WINS:
        say(f"    and {count(len(shown) - MOST_WINS, 'more slice')}, which --json lists")
