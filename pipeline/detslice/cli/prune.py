"""`detslice prune`: thin out old nights, in the results folder and in Dagster."""

from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import say
from detslice.model.wording import count

if TYPE_CHECKING:
    from detslice.store.folder import Store


def prune(
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="Nights per model that stay whole.")] = 14,
    delete: Annotated[bool, option("Delete. Without this, only list.", None, None, "--yes")] = False,
    results: o.ResultsFolder = None,
    config: Annotated[Text, option("Its named baselines are kept. Default: ./detslice.toml.", "FILE")] = None,
) -> None:
    """Remove old nights' per-object data and reports. Their slices, figures and verdicts stay."""
    from detslice.cli.overview import short
    from detslice.project import prune as pruning
    from detslice.project.config import Project
    from detslice.store.folder import Store
    from detslice.store.migration import migrate

    project = Project.load_if_any(config)
    store = o.watched(Store(results or project.results))
    paths, nights = pruning.prunable(store, keep, [model.baseline for model in project.config.models])
    megabytes = sum(file.stat().st_size for path in paths for file in pruning.every_file(path)) / 1e6
    for path in paths:
        say(f"  {short(path)}")
    runs = _runs_in_dagster(store, nights)
    amount = f"{count(len(paths), 'item')}, {megabytes:,.1f} MB"
    if runs:
        amount += f", and {count(len(runs), 'run')} in Dagster's database"
    if not paths and not runs:
        say("Nothing to prune.")
    elif not delete:
        say(f"Would delete {amount}. Pass --yes.")
    else:
        migrate(store)
        pruning.remove(paths)
        _tell_dagster(store, project.config.execution.key_prefix, runs)
        say(f"Deleted {amount}.")


def _runs_in_dagster(store: "Store", nights: set[str]) -> list[str]:
    from dagster_detslice.execution import thinning
    from dagster_detslice.execution.instance import has_instance, open_instance

    if not nights or not has_instance(store) or not store.is_writable():
        return []
    with open_instance(store) as instance:
        return thinning.runs_of(instance, store, nights)


def _tell_dagster(store: "Store", key_prefix: str, runs: list[str]) -> None:
    """So that it shows as materialized just what is left, although the runs that made that are gone."""
    from dagster_detslice.defs import status
    from dagster_detslice.defs.keys import Naming
    from dagster_detslice.defs.prefix import prefix_of
    from dagster_detslice.execution import thinning
    from dagster_detslice.execution.instance import has_instance, open_instance

    if has_instance(store):
        naming = Naming(prefix_of(store, key_prefix))
        with open_instance(store) as instance:
            thinning.remove_runs(instance, store, runs)
            status.bring_up_to_date(instance, store, naming)
