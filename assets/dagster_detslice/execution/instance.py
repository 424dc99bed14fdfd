"""The Dagster instance that command-line runs and the UI share."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template

import dagster as dg
import filelock

from detslice.store.folder import Store


def home(store: Store) -> Path:
    """$DAGSTER_HOME if it is set; else `_dagster` in the results folder."""
    return Path(os.environ.get("DAGSTER_HOME") or store.local_folder / "_dagster").expanduser().absolute()


def is_our_own() -> bool:
    return not os.environ.get("DAGSTER_HOME")


def has_instance(store: Store) -> bool:
    return home(store).is_dir()


def open_instance(store: Store) -> dg.DagsterInstance:
    folder = home(store)
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".detslice.lock"):  # processes that create one instance together corrupt it
        if is_our_own():
            # Written each time, since it holds a path and the folder may have moved.
            partial = folder / "dagster.yaml.partial"
            template = Template(files("dagster_detslice").joinpath("templates", "dagster.yaml").read_text())
            partial.write_text(template.substitute(storage=json.dumps(str(folder), ensure_ascii=False)), "utf-8")
            partial.replace(folder / "dagster.yaml")
        instance = dg.DagsterInstance.from_config(str(folder))
        instance.get_runs(limit=1)  # storage is created on first use
        return instance
