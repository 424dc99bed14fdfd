"""The tags of our runs, and what a run is for according to them."""

import re

import dagster as dg

from detslice.model.errors import InputError
from detslice.model.night_key import NightKey
from detslice.model.request import NightRequest
from detslice.store import predicted
from detslice.store.folder import ID, Store
from detslice.store.history import History
from detslice.store.requests import load_request
from detslice.store.snapshot import CopyingSnapshot

JOB, PREDICT_JOB = "evaluation", "predict_from_checkpoint"

PARTITION = "dagster/partition"
VERDICT = "verdict"
_HIDDEN = ".dagster/detslice_"  # the list of runs shows every other tag
EVALUATION = f"{_HIDDEN}evaluation"  # the one that was asked for. The UI's runs have none.
ATTEMPT = f"{_HIDDEN}attempt"  # on a run of a checkpoint
RUN_LOCK = f"{_HIDDEN}locked_on"  # set while the run holds its night's lock
STEP_LOCK = f"{_HIDDEN}step_locked_on"  # set while one of its steps does
INTERRUPTED = f"{_HIDDEN}interrupted"  # on a run that ended through no fault of its night's files
DELIVERIES = f"{_HIDDEN}deliveries_"  # before a step's name: how often Celery has handed it to a worker


def of_night(night: NightKey) -> dict[str, str]:
    return {PARTITION: str(night), **{f"detslice/{name}": str(value) for name, value in night._asdict().items()}}


def names_a_night(run: dg.DagsterRun) -> bool:
    """Release 0.1.0 named its partitions by evaluation."""
    return not re.fullmatch(ID, run.tags.get(PARTITION, ""))


def night_of(run: dg.DagsterRun, store: Store) -> NightKey:
    if PARTITION not in run.tags:
        raise InputError("Choose a partition: each is one night.")
    if not names_a_night(run):  # the upgrade may have killed it
        return load_request(store, run.tags[PARTITION]).night
    return NightKey.parse(run.tags[PARTITION])


def evaluation_of(run: dg.DagsterRun, store: Store) -> str | None:
    """A re-execution inherits its tags, but must not go back to files that have been put right since."""
    if EVALUATION in run.tags and run.parent_run_id is None:
        return run.tags[EVALUATION]
    return History(CopyingSnapshot(store)).newest.get(night_of(run, store))


def request_of(run: dg.DagsterRun, store: Store) -> NightRequest:
    """Raises `InputError` if the run is not for a night of this results folder."""
    evaluation = None if run.job_name == PREDICT_JOB else evaluation_of(run, store)
    return load_request(store, evaluation) if evaluation else predicted.load_request(store, night_of(run, store))
