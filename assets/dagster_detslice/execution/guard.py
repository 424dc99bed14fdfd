"""One run at a time works on an evaluation, and a run that fails sends an alert.

Under our executor the whole run is guarded. Under any other, as when a team's own code location materializes
a single asset, each step guards itself.
"""

import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import filelock

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.project import alerts
from detslice.store.folder import Store, checked_id

RUN_LOCK_TAG = "detslice/locked_on"  # set while the run holds its evaluation's lock
STEP_LOCK_TAG = "detslice/step_locked_on"  # set while one of its steps does
INTERRUPTED_TAG = "detslice/interrupted"  # on a run that ended through no fault of its night's files


def lock(store: Store, evaluation: str) -> filelock.BaseFileLock:
    return store.lock(checked_id(evaluation))


def lock_owner(store: Store) -> str:
    """Who shares these locks: all who share a results folder, but for an object store only this machine."""
    host = "" if isinstance(store.root, Path) else socket.gethostname()
    return hashlib.sha256(f"{host}{store.root}".encode()).hexdigest()[:16]


def run_lock_mark(store: Store, run_id: str) -> str:
    """With the run's id, because a re-execution inherits its parent's tags."""
    return f"{lock_owner(store)}:{run_id}"


@contextmanager
def holding_lock(store: Store, evaluation: str) -> Iterator[None]:
    held = lock(store, evaluation)
    try:
        held.acquire(blocking=False)
    except filelock.Timeout:
        progress.log.info("Waiting for another run of this evaluation")
        held.acquire()
    try:
        yield
    finally:
        held.release()


@contextmanager
def guarded_step(instance: dg.DagsterInstance, run_id: str, store: Store, evaluation: str) -> Iterator[None]:
    if _tag(instance, run_id, RUN_LOCK_TAG).endswith(run_id):
        yield
        return
    with holding_lock(store, evaluation):
        instance.add_run_tags(run_id, {STEP_LOCK_TAG: lock_owner(store)})
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, InputError | OSError) else repr(error)
            if warning := alerts.tell_of_failure(store, evaluation, reason):
                progress.log.warning(warning)
            raise
        finally:
            instance.add_run_tags(run_id, {STEP_LOCK_TAG: ""})


def _tag(instance: dg.DagsterInstance, run_id: str, name: str) -> str:
    run = instance.get_run_by_id(run_id)
    return run.tags.get(name, "") if run else ""
