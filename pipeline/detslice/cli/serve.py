"""The commands that keep running."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli import view
from detslice.cli.terminal import say


def ui(
    results: o.ResultsFolder = None,
    config: o.ConfigFile = None,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="Dagster's, on 127.0.0.1.")] = 3000,
    viewer_port: view.Port = None,
) -> None:
    """Open Dagster on these results, with the daemon that runs the schedule and the sensor, and the viewer."""
    from dagster_detslice.build import RESULTS_VARIABLE, build_definitions
    from dagster_detslice.execution import instance
    from detslice.model.links import HOST  # neither has a login
    from detslice.project.config import CONFIG_VARIABLE, UI_URL_VARIABLE, VIEWER_URL_VARIABLE, Project
    from detslice.store.folder import Store

    project = Project.load_if_any(config)
    store = Store(results or project.results)
    build_definitions(config, results=results)  # a mistake in the project file is clearer here than in the UI
    with view.listen(port, "--port"):  # held, so that the viewer takes another
        listener = view.viewer_listener(viewer_port, "--viewer-port")
    instance.open_instance(store).dispose()
    home = instance.home(store)
    environment = {**os.environ, "DAGSTER_HOME": str(home), RESULTS_VARIABLE: str(store.root)}
    environment[UI_URL_VARIABLE] = f"http://{HOST}:{port}"
    environment |= {CONFIG_VARIABLE: str(project.file)} if project.file.exists() else {}
    environment[VIEWER_URL_VARIABLE] = viewer_url = view.address_of(listener)
    view.start_beside(listener, str(store.root), environment)
    say(f"Dagster is starting at http://{HOST}:{port}, and the viewer at {viewer_url}. Stop them with Ctrl-C.")
    sys.stdout.flush()
    os.chdir(home)  # away from any .env, which Dagster would let override these settings
    arguments = ["dev", "-m", "dagster_detslice.definitions", "-h", HOST, "-p", str(port), "--log-level", "warning"]
    os.execve(sys.executable, [sys.executable, "-W", "ignore", "-m", "dagster", *arguments], environment)


def worker(
    config: o.ConfigFile = None,
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Steps at a time. Each uses every core.")] = 1,
) -> None:
    """Take steps from the Redis in $DETSLICE_BROKER_URL, for runs whose executor is celery."""
    from dagster_detslice.execution import cluster
    from detslice.project.config import Project

    execution = Project.load_if_any(config).config.execution
    cluster.broker()
    say("The worker is starting. Stop it with Ctrl-C.")
    import_module("dagster_detslice.build")  # once, before the worker forks
    cluster.run_worker(execution, concurrency)
