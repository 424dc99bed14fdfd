"""`detslice list` and `detslice accept`: what is stored, and which of it counts as good."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import say, say_json, table
from detslice.model.errors import InputError
from detslice.model.wording import count

if TYPE_CHECKING:
    from detslice.store.folder import Store
    from detslice.store.history import History


def list_(
    model: Annotated[Text, typer.Argument(metavar="[MODEL]", help="Only this model.", show_default=False)] = None,
    results: o.ResultsFolder = None,
    dataset: Annotated[Text, option("Only this dataset.", "NAME")] = None,
    everything: Annotated[
        bool, option("Also evaluations that a later one has superseded.", None, None, "--all")
    ] = False,
    as_json: o.AsJson = False,
) -> None:
    """Show the stored evaluations, oldest first, each with its first official figure and its verdict."""
    from detslice.report.words import number
    from detslice.store.history import History
    from detslice.store.snapshot import Snapshot

    store = Snapshot(o.results_folder(results))
    history = History(store)
    if model or dataset or not store.root.is_dir():
        history.find(model, dataset if dataset or not model else _some_dataset(history, model))  # names a mistake
    chosen = history.every.filter(True, **o.given({"model": model, "dataset": dataset}))
    if not everything:
        chosen = chosen.filter(chosen["evaluation"].is_in(list(history.runs.unreplaced)))
    figures = _first_figures(store, chosen["evaluation"].to_list())
    nights = [_described(row, figures, store, history) for row in chosen.iter_rows(named=True)]
    if as_json:
        say_json(nights)
    elif not nights:
        say(f"{store.root} holds no complete evaluation.")
    else:
        cells = [
            [
                *(night[name] for name in ("date", "dataset", "model")),
                f"{night['metric'] or ''} {number(night['value'])}",
                _status(night),
                night["evaluation"],
            ]
            for night in nights
        ]
        table(["date", "dataset", "model", "official", "verdict", "evaluation"], cells, left=6)


def _status(night: dict[str, Any]) -> str:
    floors = [count(night["failed_floors"], "failed floor")] if night["failed_floors"] else []
    return ", ".join(
        [*floors, night["verdict"], *(name for name in ("accepted", "superseded", "pruned") if night[name])]
    )


def _some_dataset(history: "History", model: str) -> str | None:
    return next(iter(history.every.filter(model=model)["dataset"]), None)


def _first_figures(store: "Store", evaluations: list[str]) -> dict[str, tuple[str, float | None]]:
    stored = [evaluation for evaluation in evaluations if store.has("summary", evaluation)]
    if not stored:
        return {}
    rows = store.scan("summary", *stored).filter(class_name="all").unique("evaluation", keep="first").collect()
    return {
        evaluation: (metric, value) for evaluation, metric, value in rows.select("evaluation", "metric", "value").rows()
    }


def _described(
    row: dict[str, Any], figures: dict[str, tuple[str, float | None]], store: "Store", history: "History"
) -> dict[str, Any]:
    from detslice.store.receipts import read_receipt

    evaluation = row["evaluation"]
    metric, value = figures.get(evaluation, (None, None))
    receipt, report = history.standings.verdict_receipt(evaluation), read_receipt(store, evaluation, "report")
    return {
        **{name: row[name] for name in ("evaluation", "dataset", "model", "date", "images", "targets", "predictions")},
        "metric": metric,
        "value": value,
        "verdict": _in_a_word(receipt.about) if receipt else "not compared",
        "failed_floors": report.about.get("failed_floors") if report else None,
        "accepted": history.standings.is_accepted(history.runs.entries[evaluation]),
        "superseded": evaluation not in history.runs.unreplaced,
        "pruned": store.is_pruned(evaluation),
    }


def _in_a_word(about: dict[str, Any]) -> str:
    """From a verdict's receipt, so that no table need be read."""
    if not about["bar"]:
        return "not compared"
    if about.get("undecided") or not about["tested"]:
        return "cannot tell"
    return {"stays_out": "regressed", "raises": "improved"}.get(about["standing"], "no regression")


def accept(
    evaluation: Annotated[str, typer.Argument(metavar="EVALUATION", help=o.WHICH, show_default=False)],
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    undo: Annotated[bool, option("Take the acceptance back.", None, None, "--undo")] = False,
) -> None:
    """Accept a night as it is. Its gate passes, floors apart, and later nights are held against it."""
    from detslice.store import standings
    from detslice.store.history import History
    from detslice.store.migration import migrate

    store = o.results_folder(results)
    history = History(store)
    night = history.runs.entries[history.find(evaluation, dataset)]
    title = f"{night.model} on {night.dataset}, {night.date}"
    if undo and not history.standings.is_accepted(night):
        raise InputError(f"{title} was not accepted by hand, so there is nothing to take back.")
    migrate(store)
    if undo:
        standings.withdraw(store, history.runs.twins(night))
        say(f"{title} is no longer accepted by hand. Its own verdict counts again.")
    else:
        standings.accept(store, night.id)
        say(f"Accepted {title}. Later nights whose baseline is `accepted` are held against it.")
    say("In a project, the next run brings the reports and checks up to date.", "dim")
