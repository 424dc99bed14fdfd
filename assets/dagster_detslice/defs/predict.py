"""The asset before all others, in a project with checkpoints: it runs a model's `predict` command through Pipes."""

import os
import shlex
import sys
import warnings
from functools import cache

import dagster as dg

from dagster_detslice.defs.describe import Metadata
from dagster_detslice.defs.keys import NIGHTS, Naming
from dagster_detslice.defs.resources import IO_KEY, ResultsFolder
from dagster_detslice.execution.cluster import BROKER_VARIABLE
from detslice.model import progress
from detslice.model.errors import InputError, RunError
from detslice.model.night_key import NightKey
from detslice.project.config import Project
from detslice.project.pending import survey
from detslice.project.predicting import LAST_LINES, PREDICT_ASSET, predict
from detslice.project.submit import submit
from detslice.store import predicted
from detslice.store.folder import Store

_SUPERVISOR = [sys.executable, "-P", "-m", "dagster_detslice.execution.supervisor"]


@cache
def build_asset(naming: Naming) -> dg.AssetsDefinition:
    @dg.asset(
        key=naming.key(PREDICT_ASSET),
        description="The files that the model's `predict` command wrote from the night's checkpoint.",
        group_name="predict",
        partitions_def=NIGHTS,
        kinds={"python"},
        io_manager_key=IO_KEY,
    )
    def from_checkpoint(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> dg.Output[None]:
        with detslice_results.working(context) as store:
            if detslice_results.project_file is None:
                raise InputError("A checkpoint can be run only with its detslice.toml.")
            project, night = Project.load(detslice_results.project_file), NightKey.parse(context.partition_key)
            command = _Command(context, project)
            predict(project, store, night, command.run)
            if not command.metadata:
                context.log.info("Nothing was run: there is no checkpoint, or it has been run before.")
            if len(context.job_def.asset_layer.selected_asset_keys) > 1:
                _ask_for_its_evaluation(project, store, night)
            stored = predicted.stored(store, night.dataset, night.model)
            return dg.Output(None, metadata=metadata(stored.get(night.date)) | command.metadata)

    return from_checkpoint


def _ask_for_its_evaluation(project: Project, store: Store, night: NightKey) -> None:
    """So that the run's later steps work on the new predictions. In a run of this step alone, the sensor asks."""
    for pending in survey(project, store).pending:
        if pending.request.night == night:
            submit(store, pending.request)


def metadata(stored: predicted.Predicted | None) -> Metadata:
    if stored is None:
        return {"note": "This night has no checkpoint. Its predictions came as files."}
    return {"path": dg.MetadataValue.path(str(stored.folder)), "checkpoint_fingerprint": stored.checkpoint}


class _Command:
    def __init__(self, context: dg.AssetExecutionContext, project: Project) -> None:
        self._context, self._project = context, project
        self.metadata: Metadata = {}  # of the command that was run, with any that it reported itself

    def run(self, words: list[str], minutes: float) -> str | None:
        self._context.log.info(f"Running {shlex.join(words)}")
        progress.log.info(f"Running {shlex.join(words)}")
        order = {
            "command": words,
            "folder": str(self._project.file.parent),
            "minutes": minutes,
            "secrets": [self._project.config.nightly.webhook_variable, BROKER_VARIABLE],  # it could log them
            "step_process": os.getpid(),
        }
        try:
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of its own inner call
                ended = dg.PipesSubprocessClient().run(context=self._context, command=_SUPERVISOR, extras=order)
        except dg.DagsterError as error:
            raise RunError(f"The process that watches over `predict` died: {error}") from None
        for result in ended.get_results(implicit_materializations=False):
            self.metadata |= result.metadata or {}
        self.metadata["command"] = shlex.join(words)
        ((problem, last_lines),) = ended.get_custom_messages()
        if problem is None:
            return None
        return f"{problem}{LAST_LINES}{last_lines}" if last_lines else str(problem)
