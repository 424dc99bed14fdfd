"""`detslice list` and `detslice accept`: what is stored, and which of it counts as good."""

from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import say, say_json, table
from detslice.model.errors import InputError

if TYPE_CHECKING:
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
    from detslice.store.listing import listed
    from detslice.store.snapshot import Snapshot

    store = Snapshot(o.results_folder(results))
    history = History(store)
    if model or dataset or not store.root.is_dir():
        history.find(model, dataset if dataset or not model else _some_dataset(history, model))  # names a mistake
    chosen = history.every.filter(True, **o.given({"model": model, "dataset": dataset}))
    if not everything:
        chosen = chosen.filter(chosen["evaluation"].is_in(list(history.runs.unreplaced)))
    nights = listed(history, chosen)
    if as_json:
        say_json([night._asdict() for night in nights])
    elif not nights:
        say(f"{store.root} holds no complete evaluation.")
    else:
        cells = [
            [
                *(night.date, night.dataset, night.model, night.shape),
                *(f"{night.metric or ''} {number(night.value)}", night.status, night.evaluation),
            ]
            for night in nights
        ]
        table(["date", "dataset", "model", "shape", "official", "verdict", "evaluation"], cells, left=7)


def _some_dataset(history: "History", model: str) -> str | None:
    return next(iter(history.every.filter(model=model)["dataset"]), None)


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
